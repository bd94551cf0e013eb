package plugin

// Copy is how far a source is with one table or collection of a snapshot. The zero Copy means none.
type Copy struct {
	// Name says what is being copied, such as "public.orders (table 2 of 5)".
	Name string `json:"name"`
	// Done counts Units, such as "rows". Total is an estimate, which Done may pass, or 0 if there is none.
	Done  int64  `json:"done"`
	Total int64  `json:"total"`
	Unit  string `json:"unit"`
}

// CopyHost is a Host that shows a snapshot's progress, as the worker's does.
type CopyHost interface {
	Copying(Copy)
}

// ReportCopy shows progress in the task's status, until the next report or the end of the run.
func ReportCopy(host Host, progress Copy) {
	if h, ok := host.(CopyHost); ok {
		h.Copying(progress)
	}
}

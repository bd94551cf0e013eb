package debezium

// Repeats says why a connector with this mode cannot deliver exactly once, or "" if it can.
func (s Snapshot) Repeats() string {
	if s.Always {
		return "snapshot.mode=" + s.Mode + " reads all the data again at each start"
	}
	return ""
}

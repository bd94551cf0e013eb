package check

import (
	"encoding/json"
	"slices"

	"github.com/millrace-cdc/millrace/internal/cli/output"
	"github.com/millrace-cdc/millrace/plugin"
)

// Verdict says whether something would run.
type Verdict string

// The verdicts.
const (
	Ready      Verdict = "ready"
	NeedsLines Verdict = "needs-lines"
	Blocked    Verdict = "blocked"
)

// Exit returns the error that gives the verdict's exit code, or nil.
func (v Verdict) Exit() error {
	const needsLines = output.Exit(3)
	return map[Verdict]error{Blocked: output.Unwell, NeedsLines: needsLines}[v]
}

// Report is what a check has found. It holds no secret.
type Report struct {
	Verdict    Verdict     `json:"verdict"`
	Worker     *Worker     `json:"worker,omitempty"`
	Connectors []Connector `json:"connectors"`
	// Scripts are the .sql files that were parsed. FileFaults and FileNotices each start with a file's path.
	Scripts     []string `json:"scripts,omitempty"`
	FileFaults  []string `json:"file_faults,omitempty"`
	FileNotices []string `json:"file_notices,omitempty"`
}

// Remark is something to know of an option.
type Remark struct {
	Key     string `json:"key"`
	Message string `json:"message"`
}

// Worker is the part of a report on the worker's file.
type Worker struct {
	File    string   `json:"file"`
	Cluster *Cluster `json:"cluster,omitempty"`
	Faults  []Remark `json:"faults,omitempty"`
	Notices []Remark `json:"notices,omitempty"`
	// Differences are the safe defaults that change what is written or read.
	Differences []Remark `json:"differences,omitempty"`
	// Lines are the options to add. Unless LinesRequired, they only open the REST API to other machines.
	Lines         map[string]string `json:"lines,omitempty"`
	LinesRequired bool              `json:"lines_required"`
}

// Cluster says who runs a cluster now.
type Cluster struct {
	Group string `json:"group"`
	// New says that its topics do not exist.
	New     bool `json:"new"`
	Members int  `json:"members"`
	Java    bool `json:"java"`
}

// Connector is the part of a report on one connector.
type Connector struct {
	Name  string `json:"name"`
	File  string `json:"file,omitempty"`
	Class string `json:"class"`
	Type  string `json:"type"`
	// State is the one that it would start in.
	State   string  `json:"state"`
	Verdict Verdict `json:"verdict"`
	// Connected says that its prerequisites were checked, unless its config has a fault.
	Connected   bool     `json:"connected"`
	NeedsLines  bool     `json:"-"`
	Faults      []Remark `json:"faults,omitempty"`
	Notices     []Remark `json:"notices,omitempty"`
	Differences []Remark `json:"differences,omitempty"`
	// Resume is nil if it is not known.
	Resume *Resume `json:"resume,omitempty"`
}

// Resume is where a connector would go on from.
type Resume struct {
	Group   string     `json:"group,omitempty"`
	Offsets []Position `json:"offsets"`
}

// Position is in the form of Connect's REST API.
type Position struct {
	Partition json.RawMessage `json:"partition"`
	Offset    json.RawMessage `json:"offset"`
}

func remarks(faults plugin.Faults) (all []Remark) {
	for _, f := range faults {
		all = append(all, Remark(f))
	}
	return all
}

func verdictOf(blocked, needsLines bool) Verdict {
	switch {
	case blocked:
		return Blocked
	case needsLines:
		return NeedsLines
	default:
		return Ready
	}
}

func (r *Report) conclude() {
	r.Connectors = append([]Connector{}, r.Connectors...)
	for i, c := range r.Connectors {
		r.Connectors[i].Verdict = verdictOf(len(c.Faults) > 0, c.NeedsLines)
	}
	blocked := len(r.FileFaults) > 0 || slices.ContainsFunc(r.Connectors, func(c Connector) bool { return c.Verdict == Blocked })
	r.Verdict = verdictOf(blocked || r.Worker != nil && len(r.Worker.Faults) > 0, r.Worker != nil && r.Worker.LinesRequired)
}

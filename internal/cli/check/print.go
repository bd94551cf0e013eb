package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/cli/output"
)

// maxPositions keeps a bucket's thousand partitions from filling the screen.
const maxPositions = 6

// page is a report for people.
type page struct{ strings.Builder }

func (p *page) heading(format string, args ...any) {
	if p.Len() > 0 {
		p.WriteByte('\n')
	}
	fmt.Fprintln(p, output.Plain(fmt.Sprintf(format, args...)))
}

func (p *page) item(label, text string) {
	const indent = "           "
	fmt.Fprintf(p, "  %-9s%s\n", label, output.Lines(text, indent))
}

func (p *page) remarks(faults, notices, differences []Remark) {
	for i, list := range [][]Remark{faults, notices, differences} {
		for _, r := range list {
			p.item([]string{"FAULT", "notice", "differs"}[i], r.Key+": "+r.Message)
		}
	}
}

// String words the report for people.
func (r *Report) String() string {
	var p page
	if r.Worker != nil {
		p.worker(r.Worker)
	}
	for _, c := range r.Connectors {
		p.connector(c)
	}
	if len(r.Scripts)+len(r.FileFaults)+len(r.FileNotices) > 0 {
		p.heading("Files")
	}
	for _, fault := range r.FileFaults {
		p.item("FAULT", fault)
	}
	for _, notice := range r.FileNotices {
		p.item("notice", notice)
	}
	for _, script := range r.Scripts {
		p.item("parsed", script)
	}
	if r.Worker != nil {
		p.lines(r.Worker)
	}
	p.heading("%s", r.summary())
	return p.String()
}

func (p *page) worker(w *Worker) {
	p.heading("Worker %s", w.File)
	switch c := w.Cluster; {
	case c == nil:
	case c.New:
		p.item("cluster", "none of its topics exists, so there is nothing to take over: a worker would start a new cluster")
	case c.Members == 0:
		p.item("cluster", "group "+c.Group+" has no workers now")
	case c.Java:
		p.item("cluster", "group "+c.Group+" has "+output.Count(c.Members, "Java worker")+"; Millrace can start once all have stopped")
	default:
		p.item("cluster", "group "+c.Group+" has "+output.Count(c.Members, "Millrace worker"))
	}
	p.remarks(w.Faults, w.Notices, w.Differences)
}

func (p *page) connector(c Connector) {
	facts := slices.DeleteFunc([]string{c.Type, strings.ToLower(c.State), c.File}, func(fact string) bool { return fact == "" || fact == "unknown" || fact == "running" })
	verdict := map[Verdict]string{Ready: "can run", NeedsLines: "can run with the lines below", Blocked: "CANNOT RUN"}[c.Verdict]
	name := cmp.Or(c.Name, "A connector without a name")
	if len(facts) > 0 {
		name += " (" + strings.Join(facts, ", ") + ")"
	}
	p.heading("%s: %s", name, verdict)
	p.remarks(c.Faults, c.Notices, c.Differences)
	if !c.Connected && c.NeedsLines {
		p.item("skipped", "connecting, since the worker may not read its secrets yet: add the lines, and check again")
	} else if !c.Connected && c.Verdict != Blocked {
		p.item("skipped", "connecting")
	}
	if c.Resume != nil {
		p.resume(c.Resume)
	}
}

func (p *page) resume(r *Resume) {
	var lines []string
	switch {
	case len(r.Offsets) == 0 && r.Group == "":
		lines = []string{"from the beginning: no offset is stored"}
	case len(r.Offsets) == 0:
		lines = []string{"where a new sink would: group " + r.Group + " has no offsets"}
	case r.Group != "":
		lines = []string{"in group " + r.Group}
	}
	for _, at := range r.Offsets[:min(len(r.Offsets), maxPositions)] {
		lines = append(lines, string(at.Partition)+" at "+string(at.Offset))
	}
	if more := len(r.Offsets) - maxPositions; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more, which --json lists", more))
	}
	p.item("resumes", strings.Join(lines, "\n"))
}

func (p *page) lines(w *Worker) {
	if len(w.Lines) == 0 {
		return
	}
	if w.LinesRequired {
		p.heading("Add these lines to %s:", w.File)
	} else {
		p.heading("The REST API will answer on loopback only. To reach it from other machines, as with Java, add to %s:", w.File)
	}
	for _, key := range slices.Sorted(maps.Keys(w.Lines)) {
		fmt.Fprintf(p, "  %s\n", output.Plain(key+"="+strings.ReplaceAll(w.Lines[key], `\`, `\\`)))
	}
	if w.Lines["millrace.auth"] != "" {
		fmt.Fprintln(p, "  # That file has user=password lines. millrace.auth=none in place of both lets anyone in.")
	}
}

func (r *Report) summary() string {
	blocked := 0
	for _, c := range r.Connectors {
		if c.Verdict == Blocked {
			blocked++
		}
	}
	connectors := output.Count(len(r.Connectors), "connector")
	checked := connectors
	if scripts := output.Count(len(r.Scripts), "script"); len(r.Scripts) > 0 {
		if checked += " and " + scripts; len(r.Connectors) == 0 {
			checked = scripts
		}
	}
	switch {
	case blocked > 0:
		return fmt.Sprintf("Not ready: %d of %s cannot run.", blocked, connectors)
	case r.Verdict == Blocked:
		return "Not ready: mend the faults above, and check again."
	case r.Verdict == NeedsLines:
		return "Ready once the lines are added: " + checked + " checked."
	default:
		return "Ready: " + checked + " checked."
	}
}

package shell

import (
	"os"
	"regexp"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/millrace-cdc/millrace/internal/ksql/entity"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

const maxHistory = 1000

// maySecret matches the input that is recalled within a session but never written to the file.
var maySecret = regexp.MustCompile(`(?is)connector.*with|define|password|secret|jaas|user\.info|token`)

// history holds whole statements, each on one line, where the line editor would keep single lines.
type history struct {
	path    string
	entries []string
}

func readHistory(path string) *history {
	text, _ := os.ReadFile(path) // a missing history is an empty one
	h := &history{path: path}
	for line := range strings.Lines(string(text)) {
		h.entries = append(h.entries, entity.Printable(strings.TrimRight(line, "\r\n")))
	}
	return h
}

func (h *history) Add(string)      {}
func (h *history) Len() int        { return len(h.entries) }
func (h *history) At(n int) string { return h.entries[len(h.entries)-1-n] }

func (h *history) remember(input string) error {
	line := oneLine(input)
	if line == "" || h.Len() > 0 && h.At(0) == line {
		return nil
	}
	if h.entries = append(h.entries, line); h.path == "" || maySecret.MatchString(line) {
		return nil
	}
	stored := readHistory(h.path).entries // another shell may have added to it
	stored = append(stored, line)
	return renameio.WriteFile(h.path, []byte(strings.Join(stored[max(0, len(stored)-maxHistory):], "\n")+"\n"), 0o600)
}

// oneLine joins lines. A comment at the end of one would swallow the next, so such a statement is written afresh.
func oneLine(input string) string {
	var parts []string
	pieces, _ := syntax.Split(input)
	for _, piece := range pieces {
		if strings.Contains(piece.Text, "--") && strings.Contains(piece.Text, "\n") {
			if statement, err := piece.Parse(nil); err == nil {
				piece.Text = syntax.Format(statement)
			}
		}
		for line := range strings.Lines(piece.Text) {
			parts = append(parts, strings.TrimSpace(line))
		}
	}
	return strings.Join(parts, " ")
}

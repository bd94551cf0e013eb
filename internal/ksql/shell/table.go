package shell

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/width"

	"github.com/millrace-cdc/millrace/internal/ksql/entity"
)

const (
	// A live table cannot know its rows, so its columns are as wide as their types suggest.
	narrowColumn, wideColumn, leastColumn = 13, 24, 4
	// padding is what a column takes besides its text.
	padding = len(" | ")
)

// printableLines is [entity.Printable] for a message, whose line breaks and tabs are meant.
func printableLines(text string) string {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\t", " ").Replace(text), "\n")
	for i, line := range lines {
		lines[i] = entity.Printable(line)
	}
	return strings.Join(lines, "\n")
}

type printableError struct{ error }

func (e printableError) Error() string { return printableLines(e.error.Error()) }
func (e printableError) Unwrap() error { return e.error }

func runeWidth(r rune) int {
	switch kind := width.LookupRune(r).Kind(); {
	case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		return 0
	case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
		return 2
	default:
		return 1
	}
}

func textWidth(text string) (n int) {
	for _, r := range text {
		n += runeWidth(r)
	}
	return n
}

// cut returns as much of text as fits a column, and the rest.
func cut(text string, room int) (fits, rest string) {
	for i, r := range text {
		if room -= runeWidth(r); room < 0 && i > 0 {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

// grid writes rows in columns of fixed widths. A longer cell goes on in the next line if the grid wraps, and otherwise sticks out.
type grid struct {
	out    io.Writer
	widths []int
	wraps  bool
}

// newGrid narrows the widest columns until all fit the terminal, if there is one.
func newGrid(out io.Writer, terminal int, widths []int) grid {
	for terminal > 0 {
		total, widest := 1, 0
		for i, w := range widths {
			if total += w + padding; w > widths[widest] {
				widest = i
			}
		}
		if total <= terminal || len(widths) == 0 || widths[widest] <= leastColumn {
			break
		}
		widths[widest] = min(widths[widest]-1, terminal)
	}
	return grid{out, widths, terminal > 0}
}

func (g grid) rule() {
	var line strings.Builder
	for _, w := range g.widths {
		line.WriteString("+" + strings.Repeat("-", w+2))
	}
	fmt.Fprintln(g.out, line.String()+"+")
}

func (g grid) row(cells []string) error {
	rest := make([]string, len(g.widths))
	for i := range min(len(rest), len(cells)) {
		rest[i] = entity.Printable(cells[i])
	}
	var text strings.Builder
	for more := true; more; text.WriteString("|\n") {
		more = false
		for i, w := range g.widths {
			part := rest[i]
			if g.wraps {
				part, rest[i] = cut(part, w)
				more = more || rest[i] != ""
			}
			text.WriteString("| " + part + strings.Repeat(" ", max(0, w-textWidth(part))+1))
		}
	}
	_, err := io.WriteString(g.out, text.String())
	return err
}

func (g grid) heading(names []string) {
	g.rule()
	_ = g.row(names) // if the output is gone, the first row says so
	g.rule()
}

// table writes rows that are all known, in columns that fit them.
func (s *Shell) table(names []string, rows [][]string) {
	widths := make([]int, len(names))
	for _, row := range append([][]string{names}, rows...) {
		for i, cell := range row {
			widths[i] = max(widths[i], textWidth(entity.Printable(cell)))
		}
	}
	g := newGrid(s.Out, s.Width(), widths)
	g.heading(names)
	for _, row := range rows {
		if g.row(row) != nil {
			return
		}
	}
	if len(rows) > 0 {
		g.rule()
	}
}

// liveTable shows a query's rows as they arrive.
type liveTable struct {
	grid
	rows int
}

func startLiveTable(out io.Writer, terminal int, header entity.QueryHeader) *liveTable {
	widths := make([]int, len(header.ColumnNames))
	for i, name := range header.ColumnNames {
		widths[i] = narrowColumn
		if i < len(header.ColumnTypes) && !slices.Contains([]string{"BOOLEAN", "INTEGER", "BIGINT", "DATE", "TIME"}, header.ColumnTypes[i]) {
			widths[i] = max(wideColumn, terminal)
		}
		widths[i] = max(widths[i], textWidth(name))
	}
	t := &liveTable{grid: newGrid(out, terminal, widths)}
	t.heading(header.ColumnNames)
	return t
}

func (t *liveTable) row(line []byte) error {
	var values []jsontext.Value
	if err := json.Unmarshal(line, &values, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)); err != nil {
		return fmt.Errorf("a row cannot be read: %w", err)
	}
	cells := make([]string, len(values))
	for i, value := range values {
		if text, err := jsontext.AppendUnquote(nil, value); err == nil {
			value = text
		}
		cells[i] = string(value)
	}
	t.rows++
	return t.grid.row(cells)
}

// end closes the table, which may be nil.
func (t *liveTable) end() {
	if t == nil {
		return
	}
	if t.wraps {
		fmt.Fprint(t.out, "\r") // over the ^C that the terminal may have echoed
	}
	t.rule()
	if t.rows == 1 {
		fmt.Fprintln(t.out, "1 row")
	} else {
		fmt.Fprintln(t.out, t.rows, "rows")
	}
}

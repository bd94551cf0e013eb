// Package output prints what the commands find: tables for people, JSON for scripts, and exit codes.
package output

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
)

// Exit is the error of a command that has printed its verdict, and has only its exit code left to give.
type Exit int

func (e Exit) Error() string { return fmt.Sprint("exit code ", int(e)) }

// Unwell is the exit code of a command that worked, and found something wrong. Other errors give 1.
const Unwell Exit = 2

// JSON prints a value, indented.
func JSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}

// Table prints rows in columns. Its cells are made [Plain].
func Table(w io.Writer, rows [][]string) error {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(columns, Plain(cell), "\t")
		}
		fmt.Fprintln(columns)
	}
	_ = columns.Flush() // a builder takes any write
	for line := range strings.Lines(text.String()) {
		if _, err := fmt.Fprintln(w, strings.TrimRight(line, " \n")); err != nil {
			return err
		}
	}
	return nil
}

// Plain keeps text from a server or a record from forging a line or steering a terminal.
func Plain(text string) string {
	var plain strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) {
			plain.WriteRune(r)
		} else {
			plain.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return plain.String()
}

// Lines is [Plain] for text of several lines, of which it indents the later ones.
func Lines(text, indent string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Plain(line)
	}
	return strings.Join(lines, "\n"+indent)
}

// Count words a number of things, such as "1 task" and "2 tasks".
func Count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

var shellSafe = regexp.MustCompile(`^[\w./:@][\w./:@-]*$`)

// Word quotes text for a command line that the user may paste.
func Word(text string) string {
	if shellSafe.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(Plain(text), "'", `'\''`) + "'"
}

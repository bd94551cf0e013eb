//go:build integration

// Package statements runs what the SQL Server and Oracle dialects generate on H2, in
// its modes for those databases, and has sqlglot parse it. Neither is the real server:
// this shows that the statements are well formed and what they do, and nothing of locks or the wire.
package statements

import (
	"bufio"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/test/rig"
)

// h2 is a Java process with one database open at a time.
type h2 struct {
	in  io.Writer
	out *bufio.Reader
}

func startH2(t *testing.T) *h2 {
	cmd := rig.Java(t, "StatementRunner", rig.Jars(t, "h2"))
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	rig.Must(t, err)
	out, err := cmd.StdoutPipe()
	rig.Must(t, err)
	rig.Must(t, cmd.Start())
	t.Cleanup(func() {
		in.Close()
		rig.Must(t, cmd.Wait())
	})
	return &h2{in, bufio.NewReader(out)}
}

func (h *h2) call(t *testing.T, verb string, values ...any) string {
	t.Helper()
	for _, value := range values {
		switch v := value.(type) {
		case nil:
			verb += " n"
		case []byte:
			verb += fmt.Sprintf(" b%x", v)
		default:
			verb += fmt.Sprintf(" s%x", fmt.Sprint(v))
		}
	}
	_, err := fmt.Fprintln(h.in, verb)
	rig.Must(t, err)
	line, err := h.out.ReadString('\n')
	rig.Must(t, err)
	status, encoded, _ := strings.Cut(strings.TrimSpace(line), " ")
	text, err := hex.DecodeString(encoded)
	if rig.Must(t, err); status != "ok" {
		t.Fatalf("%s", text)
	}
	return string(text)
}

func parseWithSQLGlot(t *testing.T, dialect string, statements []string) {
	for i := range statements { // sqlglot lacks this clause, and placeholders that are numbers
		statements[i] = oracleArgument.ReplaceAllString(strings.TrimSuffix(statements[i], " WITH VALUES"), "$1:v")
	}
	input, err := json.Marshal(statements)
	rig.Must(t, err)
	if len(statements) == 0 {
		t.Fatal("there is nothing to parse")
	}
	if faults := rig.Output(t, exec.Command(rig.Python(t, "sqlglot==30.41.0"), "testdata/parse.py", dialect), input); len(faults) > 0 {
		t.Errorf("%s", faults)
	}
}

package shell

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/millrace-cdc/millrace/internal/ksql/client"
)

// answering returns a shell on a server that gives every request the same answer.
func answering(t *testing.T, status int, body string, width int) (*Shell, *strings.Builder) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	c, err := client.New(server.URL, nil)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	return &Shell{Client: c, Out: &out, Err: &out, Width: func() int { return width }}, &out
}

func TestNothingFromTheServerCanControlTheTerminal(t *testing.T) {
	const hostile = `\u001b[2J\u009b0m\u0007\r\u202e`
	rows := `{"columnNames":["` + hostile + `","B"],"columnTypes":["STRING","ARRAY<STRING>"]}` + "\n" + `["` + hostile + "\",[\"\u009b\u007f\"]]\n"
	for _, c := range []struct {
		statement, body string
		status          int
	}{
		{"SELECT * FROM s;", rows, 200},
		{"PRINT t;", "key: \x1b[2J\x9b\n", 200},
		{"SHOW STREAMS;", `[{"@type":"streams","streams":[{"name":"` + hostile + `"}],"warnings":[{"message":"` + hostile + `"}]}]`, 200},
		{"DESCRIBE s;", `[{"@type":"sourceDescription","sourceDescription":{"errorStats":"` + hostile + `"}}]`, 200},
		{"DROP STREAM s;", `{"@type":"statement_error","error_code":40001,"message":"` + hostile + `"}`, 400},
	} {
		for _, asJSON := range []bool{false, true} {
			s, out := answering(t, c.status, c.body, 0)
			s.JSON = asJSON
			err := s.Run(t.Context(), "", c.statement)
			shown := fmt.Sprint(out, err)
			if !strings.Contains(shown, `\u001b[2J`) || strings.ContainsFunc(shown, func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }) {
				t.Errorf("%s shows %q", c.statement, shown)
			}
		}
	}
}

func TestALiveTableFitsTheTerminal(t *testing.T) {
	s, out := answering(t, 200, `{"columnNames":["N","TEXT"],"columnTypes":["INTEGER","STRING"]}`+"\n"+`[1,"水車小屋 by the old millpond"]`+"\n[null,\"\"]\n", 30)
	if err := s.Run(t.Context(), "", "SELECT * FROM s"); err != nil {
		t.Fatal(err)
	}
	const want = `+-------------+--------------+
| N           | TEXT         |
+-------------+--------------+
| 1           | 水車小屋 by  |
|             | the old mill |
|             | pond         |
| null        |              |
` + "\r" + `+-------------+--------------+
2 rows
`
	if out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", out, want)
	}
}

func TestAFailureAmongTheRowsFailsTheScript(t *testing.T) {
	s, _ := answering(t, 200, `{"columnNames":["N"],"columnTypes":["INTEGER"]}`+"\n[1]\n"+`{"@type":"generic_error","error_code":50303,"message":"going down"}`+"\n", 0)
	if err := s.Run(t.Context(), "a.sql", "\n\nSELECT * FROM s;"); err == nil || err.Error() != "a.sql, statement at line 3: going down" {
		t.Errorf("got %v", err)
	}
}

func TestHistoryKeepsWholeStatementsButNoSecret(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	h := readHistory(path)
	for _, input := range []string{
		"SELECT a, -- the first\n b FROM s;\n", "show\n  streams;\n", "show streams;\n",
		"CREATE SINK CONNECTOR c\nWITH ('connection.url'='jdbc:x://u:hunter22@h');\n", "DEFINE p = 'hunter22';\n",
	} {
		if err := h.remember(input); err != nil {
			t.Fatal(err)
		}
	}
	if h.Len() != 4 || h.At(0) != "DEFINE p = 'hunter22';" {
		t.Errorf("the session recalls %q", h.entries)
	}
	if stored, _ := os.ReadFile(path); string(stored) != "SELECT A, B FROM S;\nshow streams;\n" {
		t.Errorf("the file has %q", stored)
	}
}

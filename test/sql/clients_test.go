//go:build integration

package sql_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/test/rig"
)

// Each script creates a stream and a query, inserts rows, and prints what a push query and a pull query give.
func TestOtherPeoplesClients(t *testing.T) {
	t.Parallel()
	s := startServer(t, rig.WorkerConfig{})
	for name, client := range map[string]func(*testing.T) *exec.Cmd{
		"node": func(t *testing.T) *exec.Cmd {
			return rig.Node(t, []string{"ksqldb-client@1.0.5"}, "testdata/client.js", s.url)
		},
		"python": func(t *testing.T) *exec.Cmd {
			return exec.Command(rig.Python(t, "ksqldb==1.0.1", "httpx[http2]==0.28.1"), "testdata/client.py", s.url)
		},
	} {
		t.Run(name, func(t *testing.T) {
			const want = "created SUCCESS\ninserted ok ok ok\npushed a=30 c=50\npulled a=30 b=5 c=50\nrefused 40001\n"
			if got := string(rig.Output(t, client(t), nil)); strings.ReplaceAll(got, "\r", "") != want {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
		})
	}
}

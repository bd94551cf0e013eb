package millrace_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/millrace-cdc/millrace"
	"github.com/millrace-cdc/millrace/data"
)

// TestMain puts this test binary on the PATH as the millrace command.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"millrace": func() { millrace.Main() }})
}

func TestCommandLine(t *testing.T) { testscript.Run(t, testscript.Params{Dir: "testdata/script"}) }

// running is a millrace process whose output goes to a file.
type running struct {
	t      *testing.T
	cmd    *exec.Cmd
	output string
}

func start(t *testing.T, dir string, args ...string) *running {
	out, err := os.CreateTemp(t.TempDir(), "output")
	must(t, err)
	defer out.Close()
	r := &running{t, exec.CommandContext(t.Context(), "millrace", args...), out.Name()}
	r.cmd.Dir, r.cmd.Stdout, r.cmd.Stderr = dir, out, out
	must(t, r.cmd.Start())
	t.Cleanup(func() { _ = r.cmd.Wait() }) // the context has killed it, unless it was stopped
	return r
}

// await returns the groups of the first match of pattern in the output.
func (r *running) await(pattern string) []string {
	r.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(20 * time.Millisecond) {
		text, err := os.ReadFile(r.output)
		must(r.t, err)
		if match := regexp.MustCompile(pattern).FindStringSubmatch(string(text)); match != nil {
			return match
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("no %q in:\n%s", pattern, text)
		}
	}
}

func (r *running) stop(signal os.Signal) {
	r.t.Helper()
	must(r.t, r.cmd.Process.Signal(signal))
	must(r.t, r.cmd.Wait())
}

func TestDemoGoesOnWithoutGapsOrRepeats(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	ports := []string{"--kafka-port", "0", "--port", "0", "--registry-port", "0"}
	for range 2 {
		demo := start(t, dir, append([]string{"demo"}, ports...)...)
		demo.await(`millrace-demo/shop.db .* shop.orders.* millrace-demo/warehouse.db`)
		demo.await(`topic [1-9]\d*  →  warehouse [1-9]\d*   large: [1-9]`)
		demo.stop(os.Interrupt)
	}

	demo := start(t, dir, append([]string{"demo"}, ports...)...)
	broker := demo.await(`--bootstrap-server (\S+)`)[1]
	orders := demo.await(`shop (\d+) `)[1]
	topic, err := exec.Command("millrace", "topics", "consume", "--bootstrap-server", broker, "--topic", "shop.orders", "--from-beginning", "--max-messages", orders).Output()
	must(t, err)
	n := int64(0)
	for line := range bytes.Lines(topic) {
		envelope, err := data.ParseJSON(line)
		must(t, err)
		payload, _ := envelope.Get("payload")
		id, _ := payload.Get("id")
		if n++; id.Int() != n {
			t.Fatalf("record %d of the topic is order %v", n, id)
		}
	}
	if fmt.Sprint(n) != orders {
		t.Fatalf("the topic gave %d of %s orders", n, orders)
	}

	db, err := sql.Open("sqlite", filepath.Join(dir, "millrace-demo", "shop.db")+"?_pragma=busy_timeout(30000)")
	must(t, err)
	defer db.Close()
	db.SetMaxOpenConns(1)
	_, err = db.Exec(`ATTACH ? AS warehouse`, filepath.Join(dir, "millrace-demo", "warehouse.db"))
	must(t, err)
	const columns = "id, product, quantity, cents"
	for deadline, missing := time.Now().Add(2*time.Minute), 1; missing > 0; time.Sleep(20 * time.Millisecond) {
		must(t, db.QueryRow(`SELECT count(*) FROM (SELECT `+columns+` FROM main.orders WHERE id <= ? EXCEPT SELECT `+columns+` FROM warehouse.orders)`, n).Scan(&missing))
		if time.Now().After(deadline) {
			t.Fatalf("%d orders never reached the warehouse", missing)
		}
	}
	demo.stop(syscall.SIGTERM)
}

func TestUnreachableServersAreRetriedAndReportedInOneLine(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	closed := listener.Addr().String()
	must(t, listener.Close())
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "worker.properties"), []byte("bootstrap.servers="+closed+
		"\nkey.converter=StringConverter\nvalue.converter=StringConverter\noffset.storage.file.filename=offsets\nlisteners=http://127.0.0.1:0\n"), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "sink.properties"), []byte("name=s\nconnector.class=JdbcSink\ntopics=t\n"+
		"connection.url=jdbc:postgresql://"+closed+"/db?user=u&password=hunter22\n"), 0o600))

	worker := start(t, dir, "standalone", "worker.properties")
	worker.await(`retrying: Kafka at ` + closed + ` .*connection refused`)
	second, err := exec.Command("sh", "-c", `cd "$0" && millrace standalone worker.properties`, dir).CombinedOutput()
	if err == nil || !strings.Contains(string(second), "in use by another worker") {
		t.Fatalf("a second worker on the same offset file: %v, %s", err, second)
	}
	worker.stop(syscall.SIGTERM)

	worker = start(t, dir, "standalone", "worker.properties", "sink.properties")
	worker.await(`\[s\|0\] retrying: .*` + closed + `.*connection refused`)
	worker.stop(syscall.SIGTERM)
	if all := worker.await(`(?s).*`)[0]; strings.Contains(all, "hunter22") {
		t.Fatal(all)
	}
}

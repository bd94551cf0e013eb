package commands_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/millrace-cdc/millrace/test/rig"
)

// cutter stands before two workers, and loses the reply to the request at which its count runs out.
type cutter struct{ left atomic.Int32 }

func (c *cutter) before(t *testing.T, w *dev) string {
	target, err := url.Parse(w.rest.URL)
	rig.Must(t, err)
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		// The server closes a request's body when the answer begins, which would cut the proxy's connection if it were still reading.
		body, err := io.ReadAll(r.Body)
		if err != nil {
			t.Error(err)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		if r.Method != http.MethodGet && c.left.Add(-1) == 0 {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			out.WriteHeader(http.StatusBadGateway)
			return
		}
		proxy.ServeHTTP(out, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// The worker that is left is a second Millrace here, so that every step can be cut. test/takeover imports from Java.
func TestImportCanBeRepeatedAfterAnyStep(t *testing.T) {
	d := newDesk(t)
	there, here := d.startDev(), d.startDev()
	db := d.database("shop.db", threeOrders)
	cut := &cutter{}
	from, to := cut.before(t, there), cut.before(t, here)
	const changes = 7 // two validations, then create, stop, offsets, config and resume
	for step := 1; step <= changes; step++ {
		name := fmt.Sprint("orders", step)
		path := "/connectors/" + name
		there.rest.Expect(201, "PUT "+path+"/config", db.source(name))
		there.rest.Await(path+"/offsets", `"incrementing":3`)
		move := func() rig.Result { return d.run("connectors import --settle 0s", name, "--from", from, "--url", to) }

		cut.left.Store(int32(step))
		if first := move(); step != 2 { // the import does without the other side's validation
			first.Expect(1, "answers 502")
		}
		if here.rest.Do("GET "+path+"/status", nil).Has("RUNNING") && !there.rest.Do("GET "+path+"/status", nil).Has("STOPPED") {
			t.Fatalf("after step %d it runs on both sides", step)
		}
		if second := move().Expect(0); step == changes-1 {
			second.Expect(0, "stopped on both sides. To run it: millrace connectors resume "+name)
			d.run("connectors resume", name).Expect(0)
		}
		here.rest.Await(path+"/status", `"connector":{"state":"RUNNING"`)
		here.rest.Expect(200, "GET "+path+"/offsets", nil, `"incrementing":3`)
		there.rest.Expect(200, "GET "+path+"/status", nil, "STOPPED")
		expectEqual(t, "the config", fmt.Sprint(here.rest.Config(name)), fmt.Sprint(there.rest.Config(name)))
	}

	// Once it has run here, a repeat must not put the old offsets back.
	db.exec("INSERT INTO orders VALUES (4, 'oats', '')")
	here.rest.Await("/connectors/orders1/offsets", `"incrementing":4`)
	d.run("connectors stop orders1").Expect(0)
	d.run("connectors import orders1 --from", from).Expect(0, "is here already")
	d.run("connectors offsets orders1").Expect(0, `"incrementing":4`)
	d.run("topics consume --topic orders1.orders --from-beginning --max-messages 1 --bootstrap-server", here.kafka).Expect(0, "oats")

	d.run("connectors resume orders1 --url", from).Expect(0)
	d.run("connectors import orders1 --from", from).Expect(1, "exists here already", "Nothing was changed")
	d.run("connectors import orders1 --from", to).Expect(0, "is here already")
	d.run("connectors import absent --from", from).Expect(1, "has no connector absent")

	there.rest.Expect(201, "PUT /connectors/faulty/config", db.source("faulty").With(rig.Props{"incrementing.column.name": "absent"}))
	d.run("connectors import faulty --from", from).Expect(1, "it cannot run here", "absent")
	there.rest.Expect(200, "GET /connectors/faulty/status", nil, `"connector":{"state":"RUNNING"`)
}

func TestAnAnswerThatBreaksOffIsNamed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		out.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(out, `{"orders":`)
	}))
	defer server.Close()
	newDesk(t).run("connectors list --url", server.URL).Expect(1, "broke off")
}

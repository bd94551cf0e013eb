package couchbase_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/millrace-cdc/millrace/internal/source/couchbase"
	"github.com/millrace-cdc/millrace/internal/tlsconf/tlstest"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/test/dcpserver"
)

// faults returns what validation says about the config with more in it.
func (s *shop) faults(more props) string {
	config := maps.Clone(s.config)
	maps.Copy(config, more)
	o := plugin.NewOptions(config)
	source := couchbase.Type().New(o)
	faults, _ := o.Finish()
	if len(faults) > 0 {
		return faults.Error()
	}
	faults, err := source.Check(s.t.Context())
	if err != nil {
		return err.Error()
	}
	return faults.Error()
}

func TestValidationNamesWhatIsWrong(t *testing.T) {
	s := small(t, nil)
	s.CreateCollection("app.orders")
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	expect(t, []string{s.faults(props{"couchbase.collections": "app.orders", "couchbase.black.hole.topic": "x"})}, "")
	for _, c := range [][3]string{
		{"couchbase.password", "wrong", "refuses user"},
		{"couchbase.password", "", "is required"},
		{"couchbase.bucket", "shoe", `no bucket "shoe"`},
		{"couchbase.scope", "apps", "did you mean app?"},
		{"couchbase.collections", "app.order", "did you mean app.orders?"},
		{"couchbase.collections", "orders", "scope.collection"},
		{"couchbase.source.handler", "com.example.MyHandler", "loads no Java classes"},
		{"couchbase.event.filter", "RawJsonSourceHandler", "AllPassFilter"},
		{"couchbase.seed.nodes", "couchbases://a", "host:port"},
		{"couchbase.headers", "seqNo", "did you mean seqno?"},
		{"couchbase.topic[orders]", "t", "[scope.collection]"},
		{"couchbase.collection.to.topic", "app.orders", "=topic"},
		{"couchbase.jsonpath.filter[app.orders]", "$[?(@.a size 2)]", "filter with"},
		{"couchbase.value.schema", `"string"`, "must be a record"},
		{"couchbase.flow.control.buffer", "16", "such as 4m"},
		{"couchbase.flow.control.buffer", "1b", "from 1k to 1g"},
		{"couchbase.network", "external", "no node has an alternate address"},
		{polling, "99999999999d", "such as 100ms"},
		{"couchbase.client.certificate.path", "x", "couchbase.enable.tls"},
	} {
		mention(t, s.faults(props{c[0]: c[1]}), c[0]+": ", c[2])
	}
	mention(t, s.faults(props{"couchbase.seed.nodes": web.Listener.Addr().String(), timeout: "200ms"}), "cannot reach Couchbase", web.Listener.Addr().String())
	mention(t, s.faults(props{"couchbase.enable.tls": "true"}), "no TLS answers", "11207")
	s.FailRequests(dcpserver.OpOpen, dcpserver.StatusNoAccess, -1)
	mention(t, s.faults(nil), "couchbase.username: ", "Data DCP Reader")
}

func TestSeedsWithASchemeAndExternalAddresses(t *testing.T) {
	t.Parallel()
	s := newShop(t, dcpserver.Options{Nodes: 2, Replicas: 1, VBuckets: 1, External: true}, props{"couchbase.network": "external"})
	s.config["couchbase.seed.nodes"] = "couchbase://" + s.config["couchbase.seed.nodes"]
	s.set("a")
	expect(t, keys(s.readAll(nil).Records()), "a")
}

func TestTheEnvironmentOverridesThePassword(t *testing.T) {
	t.Setenv("KAFKA_COUCHBASE_PASSWORD", dcpserver.Password)
	expect(t, []string{newShop(t, dcpserver.Options{}, nil).faults(props{"couchbase.password": "wrong"})}, "")
}

func TestTLS(t *testing.T) {
	t.Parallel()
	authority := tlstest.NewAuthority(t, "cluster")
	clients := x509.NewCertPool()
	clients.AddCert(authority.Cert)
	s := newShop(t, dcpserver.Options{VBuckets: 1, TLS: &tls.Config{
		Certificates: []tls.Certificate{authority.Issue(t, "127.0.0.1").TLS()}, ClientCAs: clients, ClientAuth: tls.VerifyClientCertIfGiven,
	}}, props{"couchbase.enable.tls": "true"})
	s.config["couchbase.seed.nodes"] = s.TLSSeeds()[0]
	s.set("a")
	mention(t, s.faults(nil), "couchbase.trust.certificate.path: ", "not trusted")
	mention(t, s.faults(props{"couchbase.enable.hostname.verification": "false"}), "cannot be false")

	s.config["couchbase.trust.certificate.path"] = tlstest.File(t, authority.CertPEM())
	expect(t, keys(s.readAll(nil).Records()), "a")

	user := authority.Issue(t, dcpserver.Username)
	keyStore, err := pkcs12.Modern.Encode(user.Key, user.Cert, nil, "key secret")
	trustStore, trustErr := pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{authority.Cert}, "trust secret")
	if err != nil || trustErr != nil {
		t.Fatal(err, trustErr)
	}
	maps.Copy(s.config, props{
		"couchbase.username": "", "couchbase.password": "", "couchbase.trust.certificate.path": "",
		"couchbase.trust.store.path": tlstest.File(t, trustStore), "couchbase.trust.store.password": "trust secret",
		"couchbase.client.certificate.path": tlstest.File(t, keyStore), "couchbase.client.certificate.password": "key secret",
	})
	mention(t, s.faults(props{"couchbase.client.certificate.password": "no"}), "couchbase.client.certificate.password: ")
	expect(t, keys(s.readAll(nil).Records()), "a")
}

func TestTasksGetJavasRanges(t *testing.T) {
	t.Parallel()
	s := newShop(t, dcpserver.Options{VBuckets: 8}, nil)
	for maxTasks, want := range map[int]string{1: "0..7", 3: "0..2 3..5 6;7", 9: "0 1 2 3 4 5 6 7"} {
		var got []string
		err := s.source().Plan(t.Context(), maxTasks, func(tasks []plugin.TaskConfig) {
			for _, task := range tasks {
				got = append(got, task["couchbase.partitions"])
			}
		})
		expect(t, append(got, fmt.Sprint(err)), append(strings.Fields(want), "<nil>")...)
	}
}

func TestPositionsAreJavas(t *testing.T) {
	s := small(t, nil)
	s.set("a", "b")
	run := s.readAll(storedAt(parse(t, `{"bySeqno":1}`))) // as release 3.4 stored it
	expect(t, keys(run.Records()), "b")
	want := parse(t, `{"bySeqno":2,"vbuuid":%d,"snapshotStartSeqno":1,"snapshotEndSeqno":2,"collectionsManifestUid":0}`, int64(s.VBucket(0).FailoverLog[0].UUID))
	expect(t, []string{run.Stored().Offset(partition(0)).String()}, want.String())

	checker := s.source().(plugin.PositionChecker)
	for _, c := range [][3]string{
		{`{"partition":"3","bucket":"shop"}`, `{"bySeqno":4,"vbuuid":-5}`, "<nil>"},
		{`{"bucket":"earlier"}`, `null`, "<nil>"},
		{`{"bucket":"shop","partition":3}`, `{"bySeqno":4}`, "as a string"},
		{`{"bucket":"shop","partition":"3"}`, `{"seqno":4}`, "no bySeqno"},
		{`{"bucket":"shop","partition":"3"}`, `{"bySeqno":"4"}`, "whole number"},
		{`{"bucket":"shop","partition":"3"}`, `{"bySeqno":4,"snapshotEndSeqno":3}`, "must lie"},
	} {
		mention(t, checker.CheckPosition(plugin.Position{Partition: parse(t, "%s", c[0]), Offset: parse(t, "%s", c[1])}), c[2])
	}

	s.config["couchbase.connector.name.in.offsets"] = "true"
	run = s.run(nil)
	run.AwaitIdle()
	expect(t, []string{run.Batches()[0].Positions[0].Partition.String()}, parse(t, `{"bucket":"shop","connector":"orders","partition":"0"}`).String())
}

//go:build integration

package couchbase_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/couchbase/gocbcore/v10"

	"github.com/millrace-cdc/millrace/test/dcpserver"
	"github.com/millrace-cdc/millrace/test/rig"
)

// collection is a new collection, in a scope of its own, on any server.
type collection struct {
	agent       *gocbcore.Agent
	scope, name string
	vbuckets    int
	// props connect a connector to it.
	props rig.Props
}

// serverURL has the form couchbase://user:password@host:port/bucket.
func serverURL(t *testing.T) *url.URL {
	address := os.Getenv("MILLRACE_TEST_COUCHBASE_URL")
	if address == "" {
		cluster := dcpserver.Start(t, dcpserver.Options{Nodes: 3, Replicas: 1, VBuckets: 1024})
		address = fmt.Sprintf("couchbase://%s:%s@%s/%s", dcpserver.Username, dcpserver.Password, cluster.Seeds()[0], dcpserver.Bucket)
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Port() == "" || len(parsed.Path) < 2 {
		t.Fatal("MILLRACE_TEST_COUCHBASE_URL must look like couchbase://user:password@host:11210/bucket")
	}
	return parsed
}

func newCollection(t *testing.T, name string) *collection {
	server := serverURL(t)
	password, _ := server.User.Password()
	bucket := server.Path[1:]
	agent, err := gocbcore.CreateAgent(&gocbcore.AgentConfig{
		BucketName:           bucket,
		SeedConfig:           gocbcore.SeedConfig{MemdAddrs: []string{server.Host}},
		SecurityConfig:       gocbcore.SecurityConfig{Auth: gocbcore.PasswordAuthProvider{Username: server.User.Username(), Password: password}},
		IoConfig:             gocbcore.IoConfig{UseCollections: true},
		DefaultRetryStrategy: gocbcore.NewBestEffortRetryStrategy(nil),
	})
	rig.Must(t, err)
	t.Cleanup(func() { _ = agent.Close() })
	c := &collection{agent: agent, scope: "millrace-" + rand.Text(), name: name}
	c.props = rig.Props{
		"couchbase.seed.nodes":  server.Host,
		"couchbase.bucket":      bucket,
		"couchbase.username":    server.User.Username(),
		"couchbase.password":    password,
		"couchbase.collections": c.scope + "." + name,
	}
	snapshot := await(t, func(done func(*gocbcore.WaitForConfigSnapshotResult, error)) (gocbcore.PendingOp, error) {
		return agent.WaitForConfigSnapshot(deadline(), gocbcore.WaitForConfigSnapshotOptions{}, done)
	})
	c.vbuckets, err = snapshot.Snapshot.NumVbuckets()
	rig.Must(t, err)

	scopes := "/pools/default/buckets/" + bucket + "/scopes"
	c.manage(t, http.MethodPost, scopes, "name="+c.scope)
	t.Cleanup(func() { c.manage(t, http.MethodDelete, scopes+"/"+c.scope, "") })
	c.manage(t, http.MethodPost, scopes+"/"+c.scope+"/collections", "name="+name)
	// The write is retried until the collection has reached the data service.
	c.set(t, "earlier", "{}")
	return c
}

func deadline() time.Time { return time.Now().Add(rig.Patience) }

// await makes one of gocbcore's calls and waits for its callback.
func await[R any](t *testing.T, call func(done func(R, error)) (gocbcore.PendingOp, error)) (result R) {
	t.Helper()
	finished := make(chan error, 1)
	_, err := call(func(r R, err error) { result = r; finished <- err })
	rig.Must(t, err)
	rig.Must(t, <-finished)
	return result
}

func (c *collection) manage(t *testing.T, method, path, form string) {
	response := await(t, func(done func(*gocbcore.HTTPResponse, error)) (gocbcore.PendingOp, error) {
		return c.agent.DoHTTPRequest(&gocbcore.HTTPRequest{
			Service: gocbcore.MgmtService, Method: method, Path: path, Deadline: deadline(),
			ContentType: "application/x-www-form-urlencoded", Body: []byte(form),
		}, done)
	})
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		t.Fatalf("%s %s: status %d: %s", method, path, response.StatusCode, strings.TrimSpace(string(body)))
	}
}

func (c *collection) set(t *testing.T, key, value string) {
	t.Helper()
	await(t, func(done func(*gocbcore.StoreResult, error)) (gocbcore.PendingOp, error) {
		return c.agent.Set(gocbcore.SetOptions{
			ScopeName: c.scope, CollectionName: c.name, Key: []byte(key), Value: []byte(value), Deadline: deadline(),
		}, done)
	})
}

func (c *collection) delete(t *testing.T, key string) {
	t.Helper()
	await(t, func(done func(*gocbcore.DeleteResult, error)) (gocbcore.PendingOp, error) {
		return c.agent.Delete(gocbcore.DeleteOptions{ScopeName: c.scope, CollectionName: c.name, Key: []byte(key), Deadline: deadline()}, done)
	})
}

// awaitStart waits until a connector that starts from now has fixed that moment.
func (c *collection) awaitStart(t *testing.T, worker *rig.Worker, connector string) {
	t.Helper()
	worker.Eventually(t, "the start positions", func() error {
		offsets, err := storedOffsets(worker, connector)
		if err == nil && len(offsets) != c.vbuckets {
			err = fmt.Errorf("%d of %d vBuckets have an offset", len(offsets), c.vbuckets)
		}
		return err
	})
}

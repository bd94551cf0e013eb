//go:build integration

// Package mongokafka tests MongoDB's own source connector on real servers, and the MongoDB example.
package mongokafka

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"testing"

	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/millrace-cdc/millrace/test/rig"
)

const (
	class           = "com.mongodb.kafka.connect.MongoSourceConnector"
	formatters      = "com.mongodb.kafka.connect.source.json.formatter."
	stringConverter = "org.apache.kafka.connect.storage.StringConverter"
	bytesConverter  = "org.apache.kafka.connect.converters.ByteArrayConverter"
)

var (
	servers rig.Shared
	shared  struct {
		sync.Mutex
		mongo     *rig.Mongo
		failPoint sync.Mutex
	}
)

func TestMain(m *testing.M) {
	defer servers.Close()
	m.Run()
}

func replicaSet(t *testing.T) *rig.Mongo {
	shared.Lock()
	defer shared.Unlock()
	if shared.mongo == nil {
		shared.mongo = rig.StartMongo(servers.Outlive(t), rig.MongoConfig{Auth: true, Args: []string{"--setParameter", "enableTestCommands=1"}})
	}
	return shared.mongo
}

// disturb makes the shared server fail or delay commands until restore is called. It has one such fail point, so tests take turns.
func disturb(t *testing.T, m *rig.Mongo, data ...any) (restore func()) {
	shared.failPoint.Lock()
	restore = sync.OnceFunc(func() {
		defer shared.failPoint.Unlock()
		m.Admin(t, "configureFailPoint", "failCommand", "mode", "off")
	})
	t.Cleanup(restore)
	m.Admin(t, "configureFailPoint", "failCommand", "mode", "alwaysOn", "data", rig.Doc(data...))
	return restore
}

// watching returns the config of a connector on a collection.
func watching(m *rig.Mongo, c *mongo.Collection) rig.Props {
	return rig.Props{"connection.uri": m.LoginURI(), "database": c.Database().Name(), "collection": c.Name(), "poll.await.time.ms": "100"}
}

func insert(t *testing.T, c *mongo.Collection, docs ...any) {
	t.Helper()
	_, err := c.InsertMany(context.Background(), docs)
	rig.Must(t, err)
}

// done fails the test on the error of a write.
func done(t *testing.T) func(any, error) {
	return func(_ any, err error) {
		t.Helper()
		rig.Must(t, err)
	}
}

// get reads a reply of a worker's REST API.
func get(w *rig.Worker, path string, reply any) error {
	response, err := http.Get(w.URL + path)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", path, response.Status)
	}
	return json.NewDecoder(response.Body).Decode(reply)
}

// awaitOffset returns a connector's one offset once it is as wanted.
func awaitOffset(t *testing.T, w *rig.Worker, connector string, wanted func(map[string]string) bool) (offset map[string]string) {
	t.Helper()
	w.Eventually(t, "the offset of "+connector, func() error {
		var reply struct {
			Offsets []struct{ Offset map[string]string }
		}
		if err := get(w, "/connectors/"+connector+"/offsets", &reply); err != nil {
			return err
		}
		if len(reply.Offsets) != 1 || !wanted(reply.Offsets[0].Offset) {
			return fmt.Errorf("there are %v", reply.Offsets)
		}
		offset = reply.Offsets[0].Offset
		return nil
	})
	return offset
}

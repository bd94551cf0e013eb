//go:build integration

package sqlserver_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/test/rig"
	"github.com/millrace-cdc/millrace/test/sqlserver"
)

func TestExample(t *testing.T) {
	db := sqlserver.New(t)
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(rig.Root(t), "examples", "sqlserver", name))
		rig.Must(t, err)
		return string(text)
	}
	_, err := db.SQL.Exec(strings.Split(read("library.sql"), "\nGO\n")[2]) // the test has a database of its own
	rig.Must(t, err)
	connector := strings.Replace(read("members-source.json"),
		"jdbc:sqlserver://localhost:1433;databaseName=Library;trustServerCertificate=true", db.Props["connection.url"], 1)

	kafka, port := strconv.Itoa(rig.FreePort(t)), strconv.Itoa(rig.FreePort(t))
	worker := rig.Start(t, "millrace", rig.Millrace(t, "dev", "--data", t.TempDir(), "--kafka-port", kafka, "--port", port, "--sql-port", "0", "--registry-port", "0"))
	worker.Eventually(t, "the connector", func() error {
		response, err := http.Post("http://127.0.0.1:"+port+"/connectors", "application/json", strings.NewReader(connector))
		if err != nil {
			return err
		}
		if response.Body.Close(); response.StatusCode != http.StatusCreated {
			return fmt.Errorf("status %s", response.Status)
		}
		return nil
	})
	client, err := kgo.NewClient(kgo.SeedBrokers("127.0.0.1:"+kafka), kgo.ConsumeTopics("library.Member"))
	rig.Must(t, err)
	defer client.Close()
	fetches := client.PollRecords(t.Context(), 1)
	rig.Must(t, fetches.Err())
	if got, want := string(fetches.Records()[0].Value), `"payload":{"id":500,"name":"First reader","card":"A-0001","joined":20458}}`; !strings.HasSuffix(got, want) {
		t.Errorf("got %s, want it to end in %s", got, want)
	}
}

// Package stddbtest helps to test a dialect's URLs and logins without its database.
package stddbtest

import (
	"maps"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// Password is the one in every config. No message may show it.
const Password = "hunter2"

// Configure reads a URL and more options.
func Configure(dialect sqldb.Dialect, url string, more map[string]string) (db *sqldb.DB, faults, notices plugin.Faults) {
	config := map[string]string{"connection.url": url, "connection.user": "reader", "connection.password": Password}
	maps.Copy(config, more)
	o := plugin.NewOptions(config)
	db = sqldb.Declare(o, []sqldb.Dialect{dialect})
	faults, notices = o.Finish()
	return db, faults, notices
}

// ExpectFaults checks that each URL is refused with its words.
func ExpectFaults(t *testing.T, dialect sqldb.Dialect, words map[string]string) {
	t.Helper()
	for url, want := range words {
		if _, faults, _ := Configure(dialect, url, nil); !strings.Contains(faults.Error(), want) || strings.Contains(faults.Error(), Password) {
			t.Errorf("%s: got %q, want %q and no password", url, faults.Error(), want)
		}
	}
}

// ExpectLogin connects to a URL, which must fail with an error of that class and with those words.
func ExpectLogin(t *testing.T, dialect sqldb.Dialect, url string, class plugin.Class, words string) {
	t.Helper()
	db, faults, _ := Configure(dialect, url, nil)
	if len(faults) > 0 {
		t.Fatalf("%s: %v", url, faults)
	}
	_, err := db.Connect(t.Context(), sqldb.ForReading)
	if err == nil || plugin.ClassOf(err, ^class) != class || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), Password) {
		t.Errorf("%s:\n got class %d, %v\nwant class %d, %q and no password", url, plugin.ClassOf(err, ^class), err, class, words)
	}
}

// Listen serves each connection on a free port of 127.0.0.1, which it returns, until the test ends.
func Listen(t *testing.T, serve func(net.Conn)) (port string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var group sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		group.Wait()
	})
	group.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			group.Go(func() {
				defer conn.Close()
				serve(conn)
			})
		}
	})
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return port
}

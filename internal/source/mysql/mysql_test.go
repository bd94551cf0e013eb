package mysql

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/mysql/ddl"
	"github.com/millrace-cdc/millrace/plugin"
)

func configured(more map[string]string) (*source, plugin.Faults) {
	config := map[string]string{"database.hostname": "db", "database.user": "u", "database.server.id": "5", "topic.prefix": "p", "schema.history.internal.kafka.topic": "h"}
	maps.Copy(config, more)
	o := plugin.NewOptions(config)
	s := declare(o)
	faults, _ := o.Finish()
	return s, faults
}

func TestOptions(t *testing.T) {
	if _, faults := configured(map[string]string{"snapshot.mode": "SCHEMA_ONLY_RECOVERY", "database.allowPublicKeyRetrieval": "true", "database.history.kafka.topic": "h"}); len(faults) > 0 {
		t.Error(faults)
	}
	for key, value := range map[string]string{
		"time.precision.mode": "adaptive", "database.server.id": "0", "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
		"snapshot.locking.mode": "custom", "event.deserialization.failure.handling.mode": "warn", "database.sslCipherOfMine": "x", "database.ssl.mode": "maybe",
	} {
		if _, faults := configured(map[string]string{key: value}); len(faults) != 1 || faults[0].Key != key {
			t.Errorf("%s=%s gives %v", key, value, faults)
		}
	}
}

const server = "3e11fa47-71ca-11e1-9e33-c80aa9429562"

func parseOffset(t *testing.T, members string) (offset, error) {
	v, err := data.ParseJSON([]byte("{" + strings.ReplaceAll(members, "@", server) + "}"))
	if err != nil {
		t.Fatal(err)
	}
	return readOffset(v)
}

func TestOffsets(t *testing.T) {
	o, err := parseOffset(t, `"file": "b.000002", "pos": "4", "gtids": "@:1-5", "event": 2, "row": 7, "millrace_server": "@"`)
	o.prepared, o.inXA = []preparedAt{{"X'61',X'',1", position{place: place{"b.000001", 900}}}}, true
	stored := data.Map(o.members())
	back, _ := readOffset(stored)
	shown, _ := stored.Get(keyPos)
	if _, skips := stored.Get(keyEvent); err != nil || !reflect.DeepEqual(back, o) || shown.Int() != 900 || skips {
		t.Errorf("%+v is stored as %v: %v", o, stored, err)
	}
	for _, wrong := range []string{`"pos": 4`, `"file": "b.1", "pos": -1`, `"file": "b.1", "pos": "x"`, `"file": "b.1", "gtids": "1-5"`} {
		if _, err := parseOffset(t, wrong); err == nil {
			t.Errorf("%s passes", wrong)
		}
	}
}

func TestWhichHistoryIsInEffect(t *testing.T) {
	const ours = `, "millrace_server": "@"`
	for _, c := range []struct {
		record, offset string
		want           bool
	}{
		{`"gtids": "@:1-5", "snapshot": true`, `"gtids": "@:1-5"`, true},
		{`"gtids": "@:1-5"`, `"gtids": "@:1-5"`, false}, // Java's record of transaction 6, which will be read again
		{`"gtids": "@:1-5"`, `"gtids": "@:1-6"`, true},
		{`"gtids": "@:1-6"` + ours, `"gtids": "@:1-6"`, true},
		{`"gtids": "@:1-6", "event": 1` + ours, `"gtids": "@:1-6", "event": 5`, false},
		{`"file": "b.999999", "pos": 900`, `"file": "b.1000000", "pos": 4`, true},
		{`"file": "b.000001", "pos": 900`, `"file": "b.000001", "pos": 900`, true},
		{`"file": "b.000001", "pos": 901`, `"file": "b.000001", "pos": 900`, false},
		{`"file": "b.000009", "pos": 4`, `"file": "other.000001", "pos": 4, "gtids": "@:1"`, true},
	} {
		record, _ := parseOffset(t, c.record)
		at, _ := parseOffset(t, c.offset)
		if record.inEffectAt(&at, gtidOptions{}) != c.want {
			t.Errorf("%s at %s is not %v", c.record, c.offset, c.want)
		}
	}
}

func TestHistoryRebuildsTheSchema(t *testing.T) {
	s, _ := configured(map[string]string{"include.schema.comments": "true"})
	live, rebuilt := ddl.NewSchema("ascii", false), ddl.NewSchema("ascii", false)
	for _, sql := range []string{
		"CREATE DATABASE `a.\"b` CHARSET latin1", "CREATE TABLE t (id SERIAL, e ENUM('x', 'y') DEFAULT 'x' COMMENT 'c', d DEC(4,1))", "CREATE TABLE u LIKE t",
		"ALTER TABLE t RENAME TO v", "DROP TABLE u", "CREATE TABLE w LIKE unknown",
	} {
		changes, _ := live.Apply(ddl.Statement{SQL: sql, Database: `a."b`})
		var r historyRecord
		if err := json.Unmarshal(s.encodeHistory(changes[0], offset{}, false), &r); err != nil {
			t.Fatal(err)
		}
		for i := range r.Changes {
			r.Changes[i].Previous = "" // as Java writes it
		}
		r.follow(rebuilt)
	}
	want, _ := json.Marshal(live.Tables())
	if got, _ := json.Marshal(rebuilt.Tables()); len(live.Tables()) != 1 || strings.ReplaceAll(string(got), "[]", "null") != string(want) {
		t.Errorf(" got: %s\nwant: %s", got, want)
	}
}

func TestNoTopicShowsATablesPassword(t *testing.T) {
	s, _ := configured(nil)
	for _, option := range []string{`CONNECTION='mysql://ann:hush@db:3306/shop/t'`, `connection "mysql://ann:a@hush@db/shop/t"`, `CONNECTION = 'mysql://ann:it''s hush@db/shop/t' COMMENT 'a@b'`} {
		changes, err := ddl.NewSchema("ascii", false).Apply(ddl.Statement{SQL: "CREATE TABLE t (id INT) ENGINE=FEDERATED " + option, Database: "shop"})
		if err != nil {
			t.Fatal(err)
		}
		announced, _ := s.newAnnouncer().announce(changes[0], nil)
		for _, text := range []string{string(s.encodeHistory(changes[0], offset{}, false)), announced.Value.Items()[4].Text()} {
			if strings.Contains(text, "hush") || !strings.Contains(text, "mysql://ann:***@db") {
				t.Errorf("a topic has %s", text)
			}
		}
	}
}

func TestPrivateStatements(t *testing.T) {
	for sql, want := range map[string]bool{
		"ALTER USER a IDENTIFIED BY 'x'": true, "set password = 'x'": true, "CREATE ALGORITHM=UNDEFINED DEFINER=`a`@`%` SQL SECURITY DEFINER VIEW v AS SELECT 1": true,
		"CREATE DEFINER=`table`@`%` PROCEDURE p() DO 1": true, "CREATE TABLE user (view INT)": false, "DROP DATABASE role": false, "FLUSH TABLES": false,
	} {
		if isPrivate(ddl.Statement{SQL: sql}) != want {
			t.Errorf("%s is not %v", sql, want)
		}
	}
}

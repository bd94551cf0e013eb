//go:build integration

package sink

import (
	"encoding/hex"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/test/rig"
	"github.com/millrace-cdc/millrace/test/sink/suite"
)

func TestPostgresTriggerCompletesANewRow(t *testing.T) {
	f := newFixture(t)
	f.Exec(`CREATE TABLE t (id bigint PRIMARY KEY, v text, stamp text NOT NULL);
		CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.stamp = 'made'; RETURN NEW; END $$;
		CREATE TRIGGER stamp BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION stamp(); INSERT INTO t VALUES (0)`)
	f.Write(f.Task(suite.Upserts()), rows("t", "a")...)
	f.Expect("SELECT count(*), min(v), min(stamp) FROM t", "150,a,made")
}

func TestPostgresKindsOfForeignKey(t *testing.T) {
	f := newFixture(t)
	f.Exec(`CREATE TABLE parent (id bigint PRIMARY KEY, v text); INSERT INTO parent VALUES (1), (2);
		CREATE TABLE strict (parent bigint REFERENCES parent ON DELETE RESTRICT); INSERT INTO strict VALUES (1);
		CREATE TABLE following (parent bigint REFERENCES parent ON UPDATE CASCADE ON DELETE CASCADE); INSERT INTO following VALUES (2);
		CREATE TABLE late (parent bigint REFERENCES parent INITIALLY DEFERRED)`)
	f.Waits(0, "strict_parent_fkey", f.Task(suite.Replica()), suite.Tombstone("parent", 1))
	f.Waits(0, "late_parent_fkey", f.Task(), suite.JSON("late", `{"parent":9}`))

	moved := suite.JSON("parent", `{"id":3,"v":"whole"}`)
	moved.Before = suite.JSON("", `{"id":2}`).Value
	f.Write(f.Task(suite.Upserts()), moved)
	f.Expect("SELECT * FROM following", "3")
}

// The expected text is PostGIS's EWKB of SRID=4326;POINT(1 2). PostGIS itself is not installed.
func TestPostgresGeometriesAndFigures(t *testing.T) {
	f := newFixture(t)
	f.Exec("CREATE TABLE t (id bigint, shape text, raw bytea, disc circle, ray line, stamps bigint[], blobs bytea[])")
	const coordinates, ewkb = "000000000000F03F0000000000000040", "0101000020E6100000"
	wkb, err := hex.DecodeString("0101000000" + coordinates)
	rig.Must(t, err)
	geometry := suite.Named("data.geometry.Geometry", data.TypeStruct, "wkb", data.TypeBytes, "srid", data.TypeInt32)
	point := suite.Named("data.geometry.Point", data.TypeStruct, "x", data.TypeFloat64, "y", data.TypeFloat64, "srid", data.TypeInt32)
	one, two := data.Float64(1), data.Float64(2)
	row := suite.Struct("id", data.TypeInt64, "shape", geometry, "raw", point,
		"disc", suite.Named("data.geometry.Circle", data.TypeStruct, "center", point, "radius", data.TypeFloat64),
		"ray", suite.Named("data.geometry.Line", data.TypeStruct, "a", data.TypeFloat64, "b", data.TypeFloat64, "c", data.TypeFloat64),
		"stamps", suite.Optional(data.Spec{Type: data.TypeArray, Elem: suite.Named("time.MicroDuration", data.TypeInt64)}))
	f.Write(f.Task(), suite.Record("t", row, 1, suite.Fields(data.Bytes(wkb), 4326), suite.Fields(one, two, 4326),
		suite.Fields(suite.Fields(one, two, nil), two), suite.Fields(one, two, one), data.Array([]data.Value{data.Int64(5)})),
		suite.JSON("t", `{"id":2,"stamps":[1,null],"blobs":["aGk="]}`))
	f.Expect("SELECT shape, upper(encode(raw, 'hex')), disc, ray, stamps FROM t WHERE id = 1", ewkb+coordinates+","+ewkb+coordinates+",<(1,2),2>,{1,2,1},{5}")
	f.Expect("SELECT stamps, blobs[1] FROM t WHERE id = 2", "{1,NULL},hi")
	f.Refuses(0, "plain values", f.Task(), suite.JSON("t", `{"stamps":{}}`))
}

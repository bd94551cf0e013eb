package bsonjson_test

import (
	"errors"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsontest"
	parity "github.com/millrace-cdc/millrace/test/parity/bson"
)

func TestTextsRecordedFromJava(t *testing.T) {
	parity.CheckTexts(t, parity.Golden[parity.Text](t, "testdata/java.json.gz"))
}

func TestParsingGivesBackWhatWasWritten(t *testing.T) {
	for _, doc := range parity.Documents(2000)[:2000] {
		for _, style := range []bsonjson.Style{bsonjson.Legacy | bsonjson.Compact, bsonjson.Relaxed | bsonjson.PlusExponent, bsonjson.Canonical | bsonjson.Indented} {
			text, _ := style.AppendDocument(nil, doc)
			parsed, err := bsonjson.ParseDocument(nil, text)
			if again, _ := style.AppendDocument(nil, parsed); err != nil || string(again) != string(text) {
				t.Fatalf("%s\nbecame\n%s\n%v", text, again, err)
			}
		}
	}
}

func TestShellSyntax(t *testing.T) {
	for text, want := range map[string]string{
		`[{$match: {'ns.coll': /^a\/b/i, n: {$gt: NumberLong(5)}}},]`: `[{"$match": {"ns.coll": {"$regex": "^a\\/b", "$options": "i"}, "n": {"$gt": {"$numberLong": "5"}}}}]`,
		`{a: {$regex: "x"}, b: {$type: "string"}, c: 3000000000}`:     `{"a": {"$regex": "x"}, "b": {"$type": "string"}, "c": {"$numberLong": "3000000000"}}`,
		`[ISODate("1970-01-02"), new Date(5), Timestamp(1, 2)]`:       `[{"$date": 86400000}, {"$date": 5}, {"$timestamp": {"t": 1, "i": 2}}]`,
		`[ObjectId("0123456789abcdef01234567"), BinData(0, "AA==")]`:  `[{"$oid": "0123456789abcdef01234567"}, {"$binary": "AA==", "$type": "00"}]`,
	} {
		v, err := bsonjson.Parse(nil, []byte(text))
		if got, _ := bsonjson.Legacy.AppendValue(nil, v); err != nil || string(got) != want {
			t.Errorf("%s gave %s, %v", text, got, err)
		}
	}
	for _, text := range []string{``, `{`, `{a}`, `{"a\u0000": 1}`, `[1] 2`, `"\d"`, `/a\`, `ObjectId("1")`, `[,]`, `secret`, strings.Repeat("[", 1e6)} {
		if _, err := bsonjson.Parse(nil, []byte(text)); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.20s gave %v", text, err)
		}
	}
}

func TestDamagedInputNeverPanics(t *testing.T) {
	g, refused := bsontest.New(2), 0
	for _, doc := range parity.Documents(3000)[:3000] {
		text, _ := bsonjson.Canonical.AppendDocument(nil, doc)
		if _, err := bsonjson.Parse(nil, text[:g.IntN(len(text))]); err == nil {
			t.Fatalf("a part of %s was parsed", text)
		}
		for range 5 {
			doc[g.IntN(len(doc))] = bsontest.Pick(g, 0, 1, 4, 0xff, byte(g.IntN(20)))
			if _, err := bsonjson.Legacy.AppendDocument(nil, doc); errors.Is(err, bsonjson.ErrMalformed) {
				refused++
			}
		}
	}
	if refused < 3000 {
		t.Errorf("only %d damaged documents were refused", refused)
	}
}

func TestTooDeep(t *testing.T) {
	doc := bson.D{}
	for range bsonjson.MaxDepth {
		doc = bson.D{{Key: "a", Value: doc}}
	}
	if _, err := bsonjson.Legacy.AppendDocument(nil, bsontest.Marshal(doc)); !errors.Is(err, bsonjson.ErrTooDeep) {
		t.Error(err)
	}
}

func TestWritingDoesNotAllocate(t *testing.T) {
	docs, buf := parity.Documents(200), make([]byte, 0, 1<<16)
	if n := testing.AllocsPerRun(1, func() {
		for _, doc := range docs {
			_, _ = (bsonjson.Relaxed | bsonjson.PlusExponent).AppendDocument(buf, doc)
		}
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkAppendDocument(b *testing.B) {
	doc, err := bsonjson.ParseDocument(nil, []byte(`{_id: ObjectId("0123456789abcdef01234567"), first_name: "Annabel", last_name: "Lindqvist",
		email: "annabel.lindqvist@example.com", rate: 3500.75, status: "contract", visits: NumberLong(1234), active: true,
		address: {street: "12 Mill Lane", city: "Uppsala", zip: 75320}, tags: ["new", "north"], created_at: Date(1700000000000), updated_at: Date(1700000000120)}`))
	if err != nil {
		b.Fatal(err)
	}
	b.SetBytes(int64(len(doc)))
	var buf []byte
	for b.Loop() {
		buf, _ = (bsonjson.Legacy | bsonjson.Compact).AppendDocument(buf[:0], doc)
	}
}

// Package bson compares the BSON writer and the MongoDB transforms with the Java
// driver and Debezium. Its integration tests ask Java about generated cases, and
// record some of the answers for tests that need no Java.
package bson

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	driver "go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsontest"
)

// Text is a document and what the Java driver wrote for it.
type Text struct {
	Style bsonjson.Style
	BSON  []byte
	Java  string
}

// CheckTexts fails t where the writer differs from Java.
func CheckTexts(t *testing.T, texts []Text) {
	if len(texts) == 0 {
		t.Fatal("there are no cases")
	}
	for _, c := range texts {
		if ours, err := c.Style.AppendDocument(nil, c.BSON); err != nil || string(ours) != c.Java {
			t.Fatalf("style %b of %x: %v\nours %s\nJava %s", c.Style, c.BSON, err, ours, c.Java)
		}
	}
}

// Documents returns n generated documents, and then ones with every 16-bit character and with broken UTF-8.
func Documents(n int) (docs [][]byte) {
	g := bsontest.New(1)
	for i := range n {
		docs = append(docs, bsontest.Marshal(append(g.Document(3), driver.E{Key: fmt.Sprint("k", i), Value: g.Scalar(i % bsontest.Kinds)})))
	}
	for first := rune(0); first <= 0xffff; first += 0x100 {
		var whole, broken strings.Builder
		for r := range rune(0x100) {
			whole.WriteRune(first + r)
			broken.WriteByte(bsontest.Pick[byte](g, 'a', utf8.RuneSelf, 0x90, 0xa0, 0xbf, 0xc0, 0xc3, 0xe0, 0xe2, 0xed, 0xf0, 0xf4, 0xf5))
		}
		docs = append(docs, bsontest.Marshal(driver.D{{Key: "whole", Value: whole.String()}, {Key: "broken", Value: broken.String()}, {Key: "late", Value: driver.Timestamp{T: g.Uint32()}}}))
	}
	return docs
}

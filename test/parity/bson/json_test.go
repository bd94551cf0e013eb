//go:build integration

package bson

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
	"github.com/millrace-cdc/millrace/test/rig"
)

func TestSameTextAsTheJavaDriver(t *testing.T) {
	type style struct {
		bsonjson.Style
		java string
	}
	styles := []style{{bsonjson.Simplified, "SIMPLIFIED spaced"}}
	for _, dialect := range []style{{bsonjson.Legacy, "STRICT"}, {bsonjson.Relaxed, "RELAXED"}, {bsonjson.Canonical, "EXTENDED"}} {
		for _, layout := range []style{{0, " spaced"}, {bsonjson.Compact, " compact"}, {bsonjson.Indented, " indented"}} {
			styles = append(styles, style{dialect.Style | layout.Style, dialect.java + layout.java})
		}
	}
	docs := Documents(3000)
	var golden []Text
	// The first jars of the classpath decide which release of the driver answers.
	for _, driver := range []struct {
		jars     string
		spelling bsonjson.Style
	}{{"debezium-mongodb", 0}, {"mongo-kafka", bsonjson.PlusExponent}} {
		var texts []Text
		var questions []byte
		for _, doc := range docs {
			for _, s := range styles {
				texts = append(texts, Text{Style: s.Style | driver.spelling, BSON: doc})
				questions = fmt.Appendln(questions, s.java, base64.StdEncoding.EncodeToString(doc))
			}
		}
		cmd := rig.JVM{Jars: "mongo-kafka", Classpath: []string{rig.Libraries(t, driver.jars)}}.Command(t, "BsonOracle")
		answers := strings.Split(string(rig.Output(t, cmd, questions)), "\x00")
		for i := range texts {
			texts[i].Java = answers[i]
		}
		CheckTexts(t, texts)
		golden = slices.Concat(golden, texts[:150*len(styles)], texts[3000*len(styles):][:4*len(styles)])
	}
	Record(t, filepath.Join(rig.Root(t), "internal/source/mongodb/bsonjson/testdata/java.json.gz"), golden)
}

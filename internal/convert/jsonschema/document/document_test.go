package document_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/internal/convert/jsonschema/document"
	"github.com/millrace-cdc/millrace/internal/registry"
)

func parse(t *testing.T, text string, imports ...registry.Import) *document.Document {
	t.Helper()
	parsed, err := document.Format{}.Parse(text, imports)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return parsed.(*document.Document)
}

func TestText(t *testing.T) {
	d := parse(t, `{ "type": "number", "title": "<T>", "maximum": 1.50 }`)
	if d.Name() != "<T>" || d.Text(false) != `{"type":"number","title":"<T>","maximum":1.50}` || d.Text(true) != `{"maximum":1.50,"title":"<T>","type":"number"}` {
		t.Error(d.Name(), d.Text(false), d.Text(true))
	}
}

func TestReferencesAndValidation(t *testing.T) {
	imports := []registry.Import{
		{Name: "code.json", Text: `{"definitions":{"a b/c":{"type":"string","title":"Code","pattern":"^(?!x)."}}}`},
		{Name: "https://example.com/geo/city.json", Text: `{"$id":"https://example.com/geo/city.json","$ref":"code.json#/definitions/a%20b~1c"}`},
	}
	d := parse(t, `{"$id":"https://example.com/order.json","properties":{"to":{"$ref":"geo/city.json"}}}`, imports...)
	if title := d.Keywords(d.Root.Properties["to"].Ref.Ref)["title"]; title != "Code" {
		t.Error(title)
	}
	if err := d.Validate([]byte(`{"to":"ax"}`)); err != nil {
		t.Error(err)
	}
	if err := d.Validate([]byte(`{"to":"xsecret"}`)); err == nil || !strings.HasSuffix(err.Error(), "/pattern") || strings.Contains(err.Error(), "secret") {
		t.Error(err)
	}
}

func TestBadSchemasAreRefused(t *testing.T) {
	file := filepath.Join(t.TempDir(), "valid.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		`{"$ref":"file://` + file + `"}`:    "not among the schema's references",
		`{"$schema":"file://` + file + `"}`: "not among the schema's references",
		`{"$ref":"#/definitions/none"}`:     "not found",
		`{"type":"text"}`:                   "/type",
		`{"pattern":"("}`:                   "pattern",
		`{"maximum":1e999999999}`:           "digits",
		`message A {}`:                      "not valid JSON",
		strings.Repeat(`{"not":`, 300) + "{}" + strings.Repeat("}", 300): "nested more than",
	} {
		if _, err := (document.Format{}).Parse(text, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: %v", text, err)
		}
	}
}

func TestCompatibility(t *testing.T) {
	const a, b, closed = `"a":{"type":"string"}`, `"b":{"type":"integer"}`, `"additionalProperties":false`
	const modern = `"$schema":"https://json-schema.org/draft/2020-12/schema","unevaluatedProperties":false`
	const tree = `{"type":"object","properties":{"kids":{"type":"array","items":{"$ref":"#"}},"v":{"type":"%s"}}}`
	for _, c := range []struct{ written, read, want string }{
		{`{"type":"integer"}`, `{"type":"number"}`, ""},
		{`{"type":"string"}`, `{"oneOf":[{"type":"null"},{"type":"string"}]}`, ""},
		{`{"oneOf":[{"type":"null"},{"enum":["x"]}]}`, `{"type":["string","null"]}`, ""},
		{`{"enum":["x"]}`, `{"enum":["y","x"]}`, ""},
		{`{"type":"number","exclusiveMinimum":1,"multipleOf":4}`, `{"minimum":1,"multipleOf":2}`, ""},
		{`{"properties":{` + a + `},` + closed + `}`, `{"properties":{` + a + `,` + b + `},` + closed + `}`, ""},
		{`{"properties":{` + a + `,` + b + `}}`, `{"properties":{` + a + `}}`, ""},
		{`{"allOf":[{"properties":{` + a + `}},{"required":["a"]}]}`, `{"properties":{` + a + `},"required":["a"]}`, ""},
		{fmt.Sprintf(tree, "integer"), fmt.Sprintf(tree, "number"), ""},
		{fmt.Sprintf(tree, "number"), fmt.Sprintf(tree, "integer"), "#/properties/v: a value of type number"},
		{`{` + modern + `,"properties":{` + a + `}}`, `{` + modern + `,"properties":{` + a + `,` + b + `}}`, ""},
		{`{"type":["string","null"]}`, `{"type":"string"}`, "type null"},
		{`{"enum":["y","x"]}`, `{"enum":["x"]}`, "enum"},
		{`{"maxLength":5}`, `{"maxLength":4}`, "maxLength"},
		{`{"minimum":1}`, `{"exclusiveMinimum":1}`, "exclusiveMinimum"},
		{`{"pattern":"a"}`, `{"pattern":"b"}`, "pattern"},
		{`{"properties":{` + a + `}}`, `{"properties":{` + a + `,` + b + `}}`, `property "b" may have been written with any value`},
		{`{"properties":{` + a + `,` + b + `},` + closed + `}`, `{"properties":{` + a + `},` + closed + `}`, "forbids"},
		{`{"properties":{` + a + `}}`, `{"properties":{` + a + `},"required":["a"]}`, `required "a"`},
		{`{"items":{"type":"string"}}`, `{"items":[{"type":"string"},{"type":"integer"}]}`, "#/items/1"},
	} {
		problems := parse(t, c.read).CannotRead(parse(t, c.written))
		if (len(problems) == 0) != (c.want == "") || !strings.Contains(fmt.Sprint(problems), c.want) {
			t.Errorf("%s read as %s: %q", c.written, c.read, problems)
		}
	}
}

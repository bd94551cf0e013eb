// Package registry is what the Avro, Protobuf and JSON Schema converters share:
// the options of Confluent's serializers, their wire format, and a client of
// the Schema Registry.
package registry

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/sr"
)

// Format is a schema language. The client and the embedded registry both use it.
type Format interface {
	// Type is the language's name in the registry.
	Type() sr.SchemaType
	// Parse reads a schema. Each of imports follows those that it needs itself.
	Parse(text string, imports []Import) (Parsed, error)
}

// Import is a schema that another refers to.
type Import struct {
	// Name is what the referring schema calls it: a type, a file or a URL.
	Name string
	Text string
}

// Parsed is a valid schema of some Format. It is safe for concurrent use.
type Parsed interface {
	// Name is the name that the record name strategies use, or "" if there is none.
	Name() string
	// Text is the form that a registry stores; two schemas with the same Text are one.
	// With normalize it is also free of orderings that have no meaning.
	Text(normalize bool) string
	// CannotRead lists why this schema cannot read all that writer, a schema of
	// the same Format, can write. It is empty if it can.
	CannotRead(writer Parsed) []string
}

// maxImports bounds the schemas that one schema reaches through its references.
const maxImports = 1000

// Imports follows references to their ends, and returns them as [Format.Parse] takes them.
func Imports(references []sr.SchemaReference, fetch func(sr.SchemaReference) (sr.Schema, error)) ([]Import, error) {
	var imports []Import
	seen := map[string]bool{}
	var follow func([]sr.SchemaReference) error
	follow = func(references []sr.SchemaReference) error {
		for _, reference := range references {
			if seen[reference.Name] {
				continue
			}
			if seen[reference.Name] = true; len(seen) > maxImports {
				return fmt.Errorf("the schema refers to more than %d others", maxImports)
			}
			schema, err := fetch(reference)
			if err != nil {
				return fmt.Errorf("reference %q to version %d of subject %q: %w", reference.Name, reference.Version, reference.Subject, err)
			}
			if err := follow(schema.References); err != nil {
				return err
			}
			imports = append(imports, Import{reference.Name, schema.Schema})
		}
		return nil
	}
	err := follow(references)
	return imports, err
}

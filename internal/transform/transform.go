// Package transform holds the transforms and predicates that come with Kafka Connect.
//
// Most transforms edit one side of a record, its key or its value. For a struct
// they compile a layout per schema; a value without a schema is a map, edited by name.
package transform

import (
	"fmt"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

const javaPackage = "org.apache.kafka.connect.transforms."

// Types returns the transforms and predicates.
func Types() []plugin.Plugin {
	const keepsSide, cutsSide = true, false
	return slices.Concat(
		forBothSides(javaPackage+"Cast", "Casts fields of the %s, or the whole of it, to other primitive types.", keepsSide, newCast),
		forBothSides(javaPackage+"ExtractField", "Replaces the %s with one of its fields.", cutsSide, newExtractField),
		forBothSides(javaPackage+"Flatten", "Lifts the nested fields of the %s to its top level, under joined names.", keepsSide, newFlatten),
		forBothSides(javaPackage+"HeaderFrom", "Moves or copies fields of the %s to headers.", cutsSide, newHeaderFrom),
		forBothSides(javaPackage+"HoistField", "Wraps the %s in a struct or map of one field.", keepsSide, newHoistField),
		forBothSides(javaPackage+"InsertField", "Adds the record's topic, partition, offset or timestamp, or a fixed text, to the %s.", keepsSide, newInsertField),
		forBothSides(javaPackage+"MaskField", "Replaces fields of the %s with their type's empty value, or with a fixed one.", cutsSide, newMaskField),
		forBothSides(javaPackage+"ReplaceField", "Drops or renames fields of the %s.", cutsSide, newReplaceField),
		forBothSides(javaPackage+"SetSchemaMetadata", "Sets the name or version of the %s's schema.", keepsSide, newSetSchemaMetadata),
		forBothSides(javaPackage+"TimestampConverter", "Converts a time in the %s between text, a Unix time, and Date, Time or Timestamp.", keepsSide, newTimestampConverter),
		[]plugin.Plugin{
			transformType(javaPackage+"DropHeaders", "Removes headers by name.", plugin.KeyPart|plugin.ValuePart, newDropHeaders),
			transformType(javaPackage+"Filter", "Drops each record that it is applied to. Give it a predicate.", 0, newFilter),
			transformType(javaPackage+"InsertHeader", "Adds a header with a fixed value.", plugin.AllParts, newInsertHeader),
			transformType(javaPackage+"RegexRouter", "Renames the topics that match a regular expression.", plugin.AllParts, newRegexRouter),
			transformType(javaPackage+"TimestampRouter", "Adds the record's timestamp to the name of its topic.", plugin.AllParts, newTimestampRouter),
			transformType(javaPackage+"ValueToKey", "Replaces the key with fields of the value.", plugin.ValuePart|plugin.HeaderPart, newValueToKey),
			predicateType("HasHeaderKey", "Is true for records with a header of the given name.", newHasHeaderKey),
			predicateType("RecordIsTombstone", "Is true for records whose value is null.", newRecordIsTombstone),
			predicateType("TopicNameMatches", "Is true for records whose topic matches a regular expression.", newTopicNameMatches),
		},
	)
}

// ReplicateTimestampTypes returns the two classes of Michelin's variant of TimestampConverter, under the given name.
func ReplicateTimestampTypes(class string) []plugin.Plugin {
	return forBothSides(class, "Converts a time in the %s as TimestampConverter does, but reads a Unix time in microseconds and writes one in milliseconds.",
		true, newReplicateTimestampConverter)
}

func transformType(class, doc string, keeps plugin.Parts, create func(*plugin.Options) plugin.Transform) plugin.Plugin {
	return plugin.TransformType{Info: plugin.Info{Class: class, Doc: doc}, Keeps: keeps, New: create}
}

func predicateType(class, doc string, create func(*plugin.Options) plugin.Predicate) plugin.Plugin {
	return plugin.PredicateType{Info: plugin.Info{Class: javaPackage + "predicates." + class, Doc: doc}, New: create}
}

func forBothSides(class, doc string, keepsSide bool, create func(*plugin.Options, side) editor) []plugin.Plugin {
	variant := func(suffix string, s side, part plugin.Parts) plugin.Plugin {
		keeps := plugin.AllParts
		if !keepsSide {
			keeps &^= part
		}
		return transformType(class+suffix, fmt.Sprintf(doc, s), keeps, func(o *plugin.Options) plugin.Transform {
			return s.transform(create(o, s))
		})
	}
	return []plugin.Plugin{variant("$Key", keySide, plugin.KeyPart), variant("$Value", valueSide, plugin.ValuePart)}
}

// rewrite is a transform that makes one record of each, by changing a copy.
type rewrite func(rec *data.Record, slab *data.Slab) error

func (r rewrite) Apply(out []data.Record, rec *data.Record, slab *data.Slab) ([]data.Record, error) {
	out = append(out, *rec)
	if err := r(&out[len(out)-1], slab); err != nil {
		return out[:len(out)-1], err
	}
	return out, nil
}

type filter struct{}

func newFilter(*plugin.Options) plugin.Transform { return filter{} }

func (filter) Apply(out []data.Record, _ *data.Record, _ *data.Slab) ([]data.Record, error) {
	return out, nil
}

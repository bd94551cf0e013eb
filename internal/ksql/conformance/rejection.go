package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/ksql/reason"
)

// meaning says which of our reasons a kind of ksqlDB message stands for.
type meaning struct {
	pattern string
	reasons []reason.Code
}

// means has several reasons only where ksqlDB has one message for faults that we tell apart.
func means(pattern string, reasons ...reason.Code) meaning { return meaning{pattern, reasons} }

// meanings lists the kinds of message. The first that matches decides, so the particular come before the general.
// None stands for [reason.Unsupported]: to lack a feature is never the right reason.
func meanings() []meaning {
	return []meaning{
		means(`invalid numeric literal|overflows double|not a number:`, reason.Number),
		means(`syntax error|mismatched input|extraneous input|no viable alternative|reserved (key)?word|expecting \{|single character escape|unknown statement|`+
			`include a subject name|id must be an integer|value must be integer|' is missing|missing '.' at|did you mean '\w+'`, reason.Syntax),
		means(`too large to parse`, reason.TooLarge),
		means(`function '(transform|filter|reduce)' does not|does not accept.*(lambda|=>)|check your lambda|was expecting \d+ arguments`, reason.NoSignature, reason.Lambda),
		means(`instance of generic schema|cannot map .* to both|cannot (infer|resolve) generics`, reason.NoSignature, reason.Lambda),
		means(`lambda`, reason.Lambda),
		means(`source names may only contain|illegal argument at`, reason.InvalidName),

		means(`map keys, including|keys.*that contain maps`, reason.MapKey),
		means(`only supports? maps?\b|does not support type|non-string keys`, reason.FormatType),
		means(`only supports a single field|can only be used when no columns`, reason.FormatColumns),
		means(`not compatible with (avro|protobuf)|illegal (initial )?character`, reason.FormatName),
		means(`format does not support schema`, reason.FormatType, reason.FormatColumns, reason.FormatName),
		means(`is not a boolean value`, reason.InvalidProperty),
		means(`wrap_single_value|wrapping|single-field|anonymous type`, reason.Wrapping),
		means(`unknown format`, reason.UnknownFormat),
		means(`schema_id (is provided|cannot both)|support registering in|cannot both exist|support schema inference|configs: \[schemaid\]`, reason.SchemaID),
		means(`does not exist in the schema registry|schema id.* not found|without configuring|could not get (latest )?schema|schema for message (keys|values)`, reason.NoSchema),
		means(`schema from schema registry is|not in the expected format|schema type.* different|could not register schema|schema id registered|unable to verify if|`+
			`does not include any columns with types|schema must be structured`, reason.SchemaMismatch),
		means(`multiple schema definitions|specify a schema full name|missing the '\w+' property|missing required (property|configuration)`, reason.MissingProperty),
		means(`cannot supply both`, reason.PropertyConflict),
		means(`invalid config variable`, reason.UnknownProperty),
		means(`timestamp column|timestamp field|timestamp_format' set|specifying the timestamp_format|should be long\(int64\)|extract timestamp`, reason.TimestampColumn),
		means(`configuration \w+ is invalid|invalid (delimiter )?value|delimiter (cannot|must) be|cannot be empty\. format|does not support the following configs|`+
			`can only be enabled with|invalid datetime format|query ids (must|may)|non-empty topic|not column reference`, reason.InvalidProperty),
		means(`topic with the name.*already exists|different partition/replica`, reason.TopicMismatch),
		means(`topic '[^']*' does not exist|kafka topic does not exist|cannot determine partitions`, reason.UnknownTopic),

		means(`read-only|not supported on source`, reason.ReadOnly),
		means(`headers? columns?|header\('|contains a headers?\b`, reason.HeaderColumn),
		means(`'primary key' column`, reason.PrimaryKey),
		means(`reserved column name|inserting into column.*not allowed`, reason.ReservedName),
		means(`no columns supplied|does not define any columns`, reason.NoColumns),
		means(`no value columns`, reason.NoValueColumns),
		means(`key column.*more than once`, reason.KeySelectedTwice),
		means(`missing from projection|must include the (key|partitioning)`, reason.KeyNotSelected),
		means(`duplicate|clash with key|column with the same name|cannot add column`, reason.Duplicate),
		means(`same name already exists|already registered|query id.*already exists`, reason.Exists),
		means(`partition by multiple columns|partition by requires|stream without key columns`, reason.PartitionBy),
		means(`incompatible schema between|(result|sink) schema is`, reason.SinkMismatch),
		means(`incompatible data source type`, reason.WrongKind),
		means(`cannot drop|refusing to delete`, reason.InUse),
		means(`upgrade|replace for sink|alter command is not supported|key columns must be identical`, reason.Upgrade),
		means(`changed, missing or reordered`, reason.Upgrade, reason.SchemaMismatch),
		means(`expected a value for each column|expected type .* for field|failed to insert values|numeric field overflow|cannot fit decimal|`+
			`columns and values to match|expected some values|unsupported column reference|(timestamp|time|date) format must be`, reason.InsertValues),
		means(`table functions? cannot|limit clause`, reason.Misplaced),

		means(`ambiguous method|resolved due to ambiguous`, reason.AmbiguousCall),
		means(`does not accept|valid alternatives`, reason.NoSignature),
		means(`find any (\w+ )?functions|unknown function`, reason.UnknownFunction),
		means(`cast of \w+|unsupported cast`, reason.Cast),
		means(`comparison with null`, reason.CompareNull),
		means(`cannot compare|unsupported comparison`, reason.Comparison),
		means(`unsupported arithmetic|arithmetic on types`, reason.Arithmetic),
		means(`invalid input syntax|failed to parse (timestamp|date|time)|required format is`, reason.BadLiteral),
		means(`operator does not exist|mismatching types|types? mismatch|type for all 'then'|default clause|add explicit type casts`, reason.NoCommonType),
		means(`all case branches have null|constructor cannot be empty|with (all )?null (values|keys|elements)|infer a type of null`, reason.Untyped),
		means(`should evaluate to boolean|type error in \w+ expression|operand type should be boolean`, reason.NotBoolean),
		means(`could not find field|field .* not found on struct`, reason.UnknownField),
		means(`expected struct type|not a struct type|subscript expression|struct access|dereference (operator|struct)`, reason.Operand),
		means(`decimal (precision|scale)|precision must|scale must`, reason.InvalidType),

		means(`cannot be resolved|must be a column in the source|column name .* does not exist|unknown column`, reason.UnknownColumn),
		means(`unknown (primitive )?type|^type .* does not exist`, reason.UnknownType),
		means(`not a valid stream/table name|unknown (stream|source)|does not exist|no data source with name|hint: .*source name`, reason.UnknownSource),
		// A case may quote only the start of a message, which several faults share.
		means(`invalid case expression`, reason.NoCommonType, reason.Untyped),
		means(`error in \w+ expression`, reason.Comparison, reason.CompareNull, reason.Arithmetic, reason.NoSignature),
		means(`error processing expression`, reason.Arithmetic), // ksqlDB starts no other message so
	}
}

// checkRejection says why err is not the rejection that ksqlDB words as message.
func checkRejection(message string, err error) error {
	if err == nil {
		return fmt.Errorf("accepted, want %q", message)
	}
	// A quoted statement could hold the words of any pattern.
	words, _, _ := strings.Cut(message, "Statement: ")
	for _, m := range meanings() {
		if !regexp.MustCompile("(?is)" + m.pattern).MatchString(words) {
			continue
		}
		if got := reason.Of(err); !slices.Contains(m.reasons, got) {
			return fmt.Errorf("rejected as %q (%w), want %q (%q)", got, err, m.reasons, message)
		}
		return nil
	}
	return fmt.Errorf("rejected as %q (%w), but the expected message cannot be classified: %q", reason.Of(err), err, message)
}

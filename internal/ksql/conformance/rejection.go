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
		means(`syntax error|mismatched input|extraneous input|no viable alternative|reserved (key)?word|expecting \{|single character escape|unknown statement|must include a subject`, reason.Syntax),
		means(`too large to parse`, reason.TooLarge),
		means(`does not accept parameters.*(lambda|=>)|check your lambda`, reason.NoSignature, reason.Lambda),
		means(`lambda`, reason.Lambda),
		means(`source names may only contain|illegal argument at`, reason.InvalidName),

		means(`map keys, including|keys.*that contain maps`, reason.MapKey),
		means(`only supports? maps?\b|does not support type|non-string keys`, reason.FormatType),
		means(`only supports a single field|can only be used when no columns`, reason.FormatColumns),
		means(`not compatible with (avro|protobuf)|illegal (initial )?character`, reason.FormatName),
		means(`format does not support schema`, reason.FormatType, reason.FormatColumns, reason.FormatName),
		means(`wrap_single_value|wrapping|single-field|anonymous type`, reason.Wrapping),
		means(`unknown format`, reason.UnknownFormat),
		means(`schema_id (is provided|cannot both)|cannot both exist|support schema inference|configs: \[schemaid\]`, reason.SchemaID),
		means(`does not exist in the schema registry|schema id.* not found|without configuring`, reason.NoSchema),
		means(`schema from schema registry is|not in the expected format|schema type.* different|could not register schema|schema id registered|unable to verify if`, reason.SchemaMismatch),
		means(`multiple schema definitions|missing the '\w+' property|missing required (property|configuration)`, reason.MissingProperty),
		means(`cannot supply both`, reason.PropertyConflict),
		means(`invalid config variable`, reason.UnknownProperty),
		means(`timestamp column|timestamp field|timestamp_format' set`, reason.TimestampColumn),
		means(`configuration \w+ is invalid|invalid (delimiter )?value|cannot be empty\. format|does not support the following configs|`+
			`can only be enabled with|invalid datetime format|query ids (must|may)|non-empty topic|not column reference`, reason.InvalidProperty),
		means(`topic with the name.*already exists`, reason.TopicMismatch),
		means(`topic '[^']*' does not exist|kafka topic does not exist`, reason.UnknownTopic),

		means(`read-only|not supported on source`, reason.ReadOnly),
		means(`headers? columns?|header\('`, reason.HeaderColumn),
		means(`'primary key' column`, reason.PrimaryKey),
		means(`reserved column name|inserting into column.*not allowed`, reason.ReservedName),
		means(`no columns supplied|does not define any columns`, reason.NoColumns),
		means(`no value columns`, reason.NoValueColumns),
		means(`key column.*more than once`, reason.KeySelectedTwice),
		means(`missing from projection|must include the (key|partitioning)`, reason.KeyNotSelected),
		means(`duplicate|clash with key|column with the same name`, reason.Duplicate),
		means(`same name already exists|already registered|query id.*already exists`, reason.Exists),
		means(`partition by multiple columns|partition by requires|stream without key columns`, reason.PartitionBy),
		means(`incompatible schema between|(result|sink) schema is`, reason.SinkMismatch),
		means(`incompatible data source type`, reason.WrongKind),
		means(`cannot drop|refusing to delete`, reason.InUse),
		means(`upgrade|replace for sink|alter command is not supported|changed, missing or reordered|key columns must be identical`, reason.Upgrade),
		means(`expected a value for each column|expected type .* for field|failed to insert values|numeric field overflow|cannot fit decimal`, reason.InsertValues),
		means(`table functions? cannot|limit clause`, reason.Misplaced),

		means(`ambiguous method`, reason.AmbiguousCall),
		means(`does not accept parameters|valid alternatives|instance of generic schema`, reason.NoSignature),
		means(`find any (\w+ )?functions|unknown function`, reason.UnknownFunction),
		means(`cast of .* is not supported`, reason.Cast),
		means(`comparison with null`, reason.CompareNull),
		means(`cannot compare`, reason.Comparison),
		means(`unsupported arithmetic|arithmetic on types`, reason.Arithmetic),
		means(`invalid input syntax|failed to parse (timestamp|date|time)|required format is`, reason.BadLiteral),
		means(`operator does not exist|mismatching types|types? mismatch|type for all 'then'|default clause`, reason.NoCommonType),
		means(`all case branches have null|constructor cannot be empty|with (all )?null (values|keys|elements)|infer a type of null`, reason.Untyped),
		means(`should evaluate to boolean|operand type should be boolean`, reason.NotBoolean),
		means(`could not find field|field .* not found on struct`, reason.UnknownField),
		means(`expected struct type|not a struct type|subscript expression|struct access`, reason.Operand),
		means(`decimal (precision|scale)|precision must|scale must`, reason.InvalidType),

		means(`column.* cannot be resolved|column name .* does not exist|unknown column`, reason.UnknownColumn),
		means(`unknown (primitive )?type|^type .* does not exist`, reason.UnknownType),
		means(`not a valid stream/table name|unknown (stream|source)|does not exist|hint: .*source name`, reason.UnknownSource),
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

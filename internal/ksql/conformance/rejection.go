package main

import (
	"fmt"
	"regexp"

	"github.com/millrace-cdc/millrace/internal/ksql/reason"
)

// meaning says which of our reasons a kind of ksqlDB message stands for.
type meaning struct {
	pattern string
	reason  reason.Code
}

// meanings lists the kinds of message. The first that matches decides, so the particular come before the general.
// None stands for [reason.Unsupported]: to lack a feature is never the right reason.
func meanings() []meaning {
	return []meaning{
		{`invalid numeric literal|overflows double|not a number:`, reason.Number},
		{`syntax error|mismatched input|extraneous input|no viable alternative|reserved (key)?word|expecting \{|escape.*single character`, reason.Syntax},
		{`source names may only contain|illegal argument at`, reason.InvalidName},

		{`map keys, including|keys.*that contain maps`, reason.MapKey},
		{`only supports? maps?\b|does not support type|non-string keys`, reason.FormatType},
		{`only supports a single field|can only be used when no columns`, reason.FormatColumns},
		{`not compatible with (avro|protobuf)|illegal (initial )?character`, reason.FormatName},
		{`wrap_single_value|wrapping|single-field|anonymous type`, reason.Wrapping},
		{`unknown format`, reason.UnknownFormat},
		{`schema_id (is provided|cannot both)`, reason.SchemaID},
		{`does not exist in the schema registry|schema.* not found|without configuring`, reason.NoSchema},
		{`schema from schema registry is|incorrect format|schema type.* different|could not register schema|schema id registered|unable to verify if`, reason.SchemaMismatch},
		{`multiple schema definitions|missing the '\w+' property|missing required (property|configuration)`, reason.MissingProperty},
		{`cannot supply both`, reason.PropertyConflict},
		{`invalid config variable`, reason.UnknownProperty},
		{`timestamp column|timestamp field|timestamp_format' set`, reason.TimestampColumn},
		{`configuration \w+ is invalid|invalid (delimiter )?value|cannot be empty\. format|does not support the following configs|` +
			`can only be enabled with|invalid datetime format|query ids (must|may)|non-empty topic`, reason.InvalidProperty},
		{`topic with the name.*already exists`, reason.TopicMismatch},
		{`topic '[^']*' does not exist|kafka topic does not exist`, reason.UnknownTopic},

		{`read-only|not supported on source`, reason.ReadOnly},
		{`headers? columns?|header\('`, reason.HeaderColumn},
		{`'primary key' column`, reason.PrimaryKey},
		{`reserved column name|inserting into column.*not allowed`, reason.ReservedName},
		{`no columns supplied|does not define any columns`, reason.NoColumns},
		{`no value columns`, reason.NoValueColumns},
		{`key column.*more than once`, reason.KeySelectedTwice},
		{`missing from projection|must include the (key|partitioning)`, reason.KeyNotSelected},
		{`duplicate|clash with key|column with the same name`, reason.Duplicate},
		{`same name already exists|already registered|query id.*already exists`, reason.Exists},
		{`partition by multiple columns|partition by requires|stream without key columns`, reason.PartitionBy},
		{`incompatible schema between|(result|sink) schema is`, reason.SinkMismatch},
		{`incompatible data source type`, reason.WrongKind},
		{`cannot drop|refusing to delete`, reason.InUse},
		{`upgrade|replace for sink|alter command is not supported|changed, missing or reordered|key columns must be identical`, reason.Upgrade},
		{`expected a value for each column|expected type .* for field|failed to insert values`, reason.InsertValues},
		{`table functions? cannot|limit clause`, reason.Misplaced},

		{`ambiguous method`, reason.AmbiguousCall},
		{`does not accept parameters|valid alternatives`, reason.NoSignature},
		{`can't find any functions|unknown function`, reason.UnknownFunction},
		{`lambda`, reason.Lambda},
		{`cast of .* is not supported`, reason.Cast},
		{`comparison with null`, reason.CompareNull},
		{`cannot compare`, reason.Comparison},
		{`unsupported arithmetic|arithmetic on types|error processing expression`, reason.Arithmetic},
		{`invalid input syntax|failed to parse (timestamp|date|time)`, reason.BadLiteral},
		{`operator does not exist|mismatching types|types? mismatch|type for all 'then'|default clause`, reason.NoCommonType},
		{`all case branches have null|constructor cannot be empty|with (all )?null (values|keys|elements)|infer a type of null`, reason.Untyped},
		{`should evaluate to boolean|operand type should be boolean`, reason.NotBoolean},
		{`could not find field|field .* not found on struct`, reason.UnknownField},
		{`expected struct type|not a struct type|unsupported container type`, reason.Operand},
		{`decimal (precision|scale)|precision must|scale must`, reason.InvalidType},

		{`column.* cannot be resolved|column name .* does not exist`, reason.UnknownColumn},
		{`cannot resolve unknown type|^type .* does not exist`, reason.UnknownType},
		{`not a valid stream/table name|unknown (stream|source)|does not exist`, reason.UnknownSource},
	}
}

// checkRejection says why err is not the rejection that ksqlDB words as message.
func checkRejection(message string, err error) error {
	if err == nil {
		return fmt.Errorf("accepted, want %q", message)
	}
	for _, m := range meanings() {
		if !regexp.MustCompile("(?is)" + m.pattern).MatchString(message) {
			continue
		}
		if got := reason.Of(err); got != m.reason {
			return fmt.Errorf("rejected as %q (%w), want %q (%q)", got, err, m.reason, message)
		}
		return nil
	}
	return fmt.Errorf("rejected as %q (%w), but the expected message cannot be classified: %q", reason.Of(err), err, message)
}

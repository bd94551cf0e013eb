package registry

import (
	"strings"

	"github.com/millrace-cdc/millrace/plugin"
)

// Declare declares the options that Confluent's converters share, and returns the
// client for one part of records in one format. It does no I/O.
func Declare(o *plugin.Options, part plugin.Parts, format Format) *Client {
	c := &Client{format: format, part: partName(part)}
	c.connection = declareConnection(o.Group("Schema Registry"))

	o = o.Group("Schemas")
	c.autoRegister = o.Bool("auto.register.schemas", true,
		"Register each schema that is written. If false, it must be registered already, unless use.schema.id or use.latest.version picks another.")
	c.normalize = o.Bool("normalize.schemas", false, "Have the registry normalize schemas when it registers them or looks them up.")
	c.useID = o.Int("use.schema.id", -1, "Write with the schema of this id. Needs auto.register.schemas=false.", plugin.AtLeast(-1))
	c.strictID = o.Bool("id.compatibility.strict", true, "Require that the schema of use.schema.id can read the records' own schema.")
	c.useLatest = o.Bool("use.latest.version", false,
		"Read with the subject's latest schema, and with auto.register.schemas=false write with it too. It is looked up once for each schema that a task meets.")
	c.strictLatest = o.Bool("latest.compatibility.strict", true, "Require that the latest schema can read the records' own schema before writing with it.")
	if c.autoRegister && c.useID >= 0 {
		o.Notice("use.schema.id", "has no effect unless %s is false", o.Key("auto.register.schemas"))
	}
	if c.autoRegister && c.useLatest {
		o.Notice("use.latest.version", "has no effect on writing unless %s is false", o.Key("auto.register.schemas"))
	}
	o.Ignore("the latest schema is looked up whenever a task meets a new schema, and when it restarts", "latest.cache.ttl.sec")
	for _, part := range []string{"key", "value"} {
		strategy := class(o, part+".subject.name.strategy", "io.confluent.kafka.serializers.subject.",
			"How the subject of a "+part+" is named: <topic>-"+part+", the record's name, or <topic>-<record's name>.",
			byTopic, byRecord, byTopicAndRecord)
		const ids = "io.confluent.kafka.serializers.schema.id."
		class(o, part+".schema.id.serializer", ids, "Where the schema id of a "+part+" is written: in front of its bytes.", "PrefixSchemaIdSerializer")
		reader := class(o, part+".schema.id.deserializer", ids,
			"Where the schema id of a "+part+" is read: from a header and else in front of its bytes, or only in front.",
			"DualSchemaIdDeserializer", "PrefixSchemaIdDeserializer")
		if part == c.part {
			c.strategy = strategy
			if reader == "DualSchemaIdDeserializer" {
				c.idHeader = idHeaderOf(part)
			}
		}
	}
	declareUnsupported(o)
	return c
}

// class declares a choice of Java classes in one package, the first being the default, and returns the short name.
func class(o *plugin.Options, key, pkg, doc string, names ...string) string {
	classes := make([]string, len(names))
	for i, name := range names {
		classes[i] = pkg + name
	}
	return strings.TrimPrefix(o.Choice(key, classes[0], classes, doc, plugin.ShownAs(plugin.TypeClass)), pkg)
}

func declareUnsupported(o *plugin.Options) {
	const noRules = "data contract rules and field encryption are not run, and skipping them could expose or corrupt data"
	o.Ignore("caches size themselves", "max.schemas.per.subject", "latest.cache.size", "schemas.cache.config", "missing.cache.size",
		"missing.id.cache.ttl.sec", "missing.version.cache.ttl.sec", "missing.schema.cache.ttl.sec")
	o.Ignore("it is about Java classes", "schema.reflection", "use.apache.http.client")
	o.Ignore("no rules are run: a schema that has one stops the task", "rule.service.loader.enable", "rule.metrics.enable",
		"execution.environment", "validation.rules.executor.class", "validation.rules.fail.fast")
	o.Refuse(noRules+": use the Java converter for this topic", "rule.executors", "rule.executors.", "rule.actions", "rule.actions.")
	o.Choice("validation.rules.execution", "DISABLED", []string{"DISABLED"}, "Must be DISABLED: validation rules are not run.")
	o.Refuse("pick the schema with use.schema.id or use.latest.version", "use.schema.guid", "use.latest.with.metadata")
	o.Refuse("schemas are read as the registry stores them: remove it", "schema.format")
	o.Refuse("subjects are not looked up by association: set a subject name strategy", "subject.name.strategy.")
	class(o, "context.name.strategy", "io.confluent.kafka.serializers.context.",
		"Only the default works. To use a schema context, end schema.registry.url with /contexts/.name.", "NullContextNameStrategy")
	for _, key := range []string{"propagate.schema.tags", "schema.backup.enabled"} {
		if o.Bool(key, false, "Only false is supported.") {
			o.Fault(key, "is not supported: remove it")
		}
	}
}

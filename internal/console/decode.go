package console

import (
	"bytes"
	"context"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/convert/jsonconv"
	"github.com/millrace-cdc/millrace/internal/ksql/engine"
	"github.com/millrace-cdc/millrace/internal/ksql/format"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
)

const (
	// maxPartBytes is how much is shown of one key, value or header.
	maxPartBytes = 64 << 10
	// maxLenders is how many of a topic's connectors are asked for their converters.
	maxLenders = 4
	// registryPatience is for a whole page, which is shown undecoded if the registry is out of reach.
	registryPatience = 15 * time.Second
)

// part is a key, a value or a header's value. It is text even if it is JSON, since a browser would round its long numbers.
type part struct {
	Format string `json:"format"`
	Text   string `json:"text"`
	Bytes  int    `json:"bytes"`
	Cut    bool   `json:"cut,omitempty"`
}

func newPart(format, text string, size int) *part {
	return &part{format, text[:min(len(text), maxPartBytes)], size, len(text) > maxPartBytes}
}

type header struct {
	Name  string `json:"name"`
	Value *part  `json:"value"`
}

type contents struct {
	Key     *part    `json:"key"`
	Value   *part    `json:"value"`
	Headers []header `json:"headers,omitempty"`
}

type record struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset,string"`
	Timestamp int64 `json:"timestamp"`
	contents
}

type guesser func(ctx context.Context, from *data.Origin, b []byte) (name, text string)

// decoder shows a page of a topic whose format nobody has declared.
type decoder struct {
	// converters know the registries, and the logins there, that the topic's connectors use.
	converters         func() []spec.Converters
	key, value, header guesser
	deadline           time.Time
}

func (c *console) newDecoder(topic string) *decoder {
	var registry *format.Registry
	if c.Engine != nil {
		registry = c.Engine.Registry()
	}
	return &decoder{
		converters: sync.OnceValue(func() []spec.Converters { return c.convertersOf(topic) }),
		key:        engine.Guesser(registry, topic, true), value: engine.Guesser(registry, topic, false), header: engine.Guesser(nil, topic, false),
		deadline: time.Now().Add(registryPatience),
	}
}

// convertersOf returns those of the connectors that use a topic, and then the worker's.
func (c *console) convertersOf(topic string) (all []spec.Converters) {
	for _, name := range c.Worker.Names() {
		if wiring := c.Worker.Wiring(name); len(all) < maxLenders && (wiring.DeadLetterTopic == topic || slices.Contains(wiring.Topics, topic)) {
			if converters, err := c.Worker.Converters(name); err == nil {
				all = append(all, converters)
			}
		}
	}
	// Any connector that names no converters gets the worker's.
	if classes := c.Worker.Spec.Catalog.Filter(spec.IsConnector).Classes(); len(classes) > 0 {
		plain, _ := c.Worker.Spec.ReadConnector(map[string]string{"connector.class": classes[0]}, config.FromREST)
		all = append(all, plain.Converters)
	}
	return all
}

func (d *decoder) record(ctx context.Context, o *data.Origin) record {
	ctx, cancel := context.WithDeadline(ctx, d.deadline)
	defer cancel()
	r := record{Partition: o.Partition, Offset: o.Offset, Timestamp: o.Timestamp}
	if r.Key = d.convert(ctx, o, o.Key, func(c spec.Converters) spec.Converter { return c.Key }); r.Key == nil {
		r.Key = d.key.part(ctx, o, o.Key)
	}
	if r.Value = d.convert(ctx, o, o.Value, func(c spec.Converters) spec.Converter { return c.Value }); r.Value == nil {
		r.Value = d.value.part(ctx, o, o.Value)
	}
	for _, h := range o.Headers {
		r.Headers = append(r.Headers, header{h.Name, d.header.part(ctx, o, h.Value)})
	}
	return r
}

// registryConverter finds the format in the class of a converter that reads by a registry's schemas. The others would take any bytes.
var registryConverter = regexp.MustCompile(`(Avro|Protobuf|JsonSchema)Converter$`)

// convert returns nil unless b starts with a schema id, and one of the converters can read it.
func (d *decoder) convert(ctx context.Context, o *data.Origin, b []byte, pick func(spec.Converters) spec.Converter) *part {
	if len(b) < 5 || b[0] != 0 {
		return nil
	}
	for _, converters := range d.converters() {
		converter := pick(converters)
		name := registryConverter.FindStringSubmatch(converter.Class)
		if name == nil || converter.Converter == nil {
			continue
		}
		if schema, value, err := converter.Decode(ctx, o, b, new(data.Slab)); err == nil {
			if text, err := jsonconv.AppendValue(nil, schema, value); err == nil {
				return newPart(strings.Replace(name[1], "Json", "JSON ", 1), string(text), len(b))
			}
		}
	}
	return nil
}

func (guess guesser) part(ctx context.Context, o *data.Origin, b []byte) *part {
	if b == nil {
		return nil
	}
	name, text := guess(ctx, o, b)
	switch name {
	case string(format.Avro):
		name = "Avro"
	case string(format.Protobuf):
		name = "Protobuf"
	case string(format.JSONSchema):
		name = "JSON Schema"
	case "JSON or KAFKA_STRING":
		name = "JSON"
	case "KAFKA_STRING":
		name = "text"
	default: // four or eight bytes may be a number, but as well a short Avro record
		name, text = "bytes", hex.EncodeToString(b[:min(len(b), maxPartBytes)])
	}
	return newPart(name, text, len(b))
}

// isConnectConfig knows a record of any Connect cluster's config topic, whatever that is called.
func isConnectConfig(o *data.Origin) bool {
	starts := func(text string) bool { return bytes.HasPrefix(o.Key, []byte(text)) }
	has := func(text string) bool { return bytes.Contains(o.Value, []byte(text)) }
	return (starts("connector-") || starts("task-")) && has(`"properties"`) && has(`.class"`) || string(o.Key) == "session-key" && has(`"algorithm"`)
}

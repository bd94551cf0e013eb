package format

import (
	"context"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/registry"
	"github.com/millrace-cdc/millrace/plugin"
)

const registryPrefix = "ksql.schema.registry."

// RegistryURLKey is the server's option that names the Schema Registry.
const RegistryURLKey = registryPrefix + "url"

// Registry is the server's Schema Registry, safe for concurrent use. A nil one refuses what needs it.
type Registry struct{ access registry.Access }

// DeclareRegistry reads the server's options. It returns nil if they name no registry.
func DeclareRegistry(o *plugin.Options) *Registry {
	url := o.String(RegistryURLKey, "", "The URLs of the Schema Registry, which the formats AVRO, JSON_SR and PROTOBUF need.", plugin.Destination)
	settings := o.Prefixed(registryPrefix, "A setting of the registry's client, named as for the converters, such as basic.auth.user.info or ssl.truststore.location.",
		plugin.ShownAs(plugin.TypePassword))
	if url == "" {
		return nil
	}
	const clientPrefix = "schema.registry."
	config := map[string]string{clientPrefix + "url": url}
	for key, value := range settings {
		if strings.HasPrefix(key, "ssl.") || strings.HasPrefix(key, "url") {
			key = clientPrefix + key
		}
		config[key] = value
	}
	inner := plugin.NewOptions(config)
	r := &Registry{registry.DeclareAccess(inner)}
	faults, notices := inner.Finish()
	for _, f := range faults {
		o.Fault(registryPrefix+strings.TrimPrefix(f.Key, clientPrefix), "%s", f.Message)
	}
	for _, n := range notices {
		o.Notice(registryPrefix+strings.TrimPrefix(n.Key, clientPrefix), "%s", n.Message)
	}
	return r
}

// RegistryAt returns the registry at a valid URL, which needs no login.
func RegistryAt(url string) *Registry {
	return DeclareRegistry(plugin.NewOptions(map[string]string{RegistryURLKey: url}))
}

func (r *Registry) client(p Part) (*registry.Client, error) {
	if r == nil {
		return nil, reason.Errorf(reason.NoSchema, "the format %s needs a Schema Registry: set %s on the server", p.Name, RegistryURLKey)
	}
	return r.access.Client(p.side(), p.language().Format, p.SchemaID), nil
}

// schemaOf returns the schema of the part's id, or else its subject's latest.
func (r *Registry) schemaOf(ctx context.Context, p Part) (stored *registry.Schema, schema *data.Schema, err error) {
	client, err := r.client(p)
	if err != nil {
		return nil, nil, err
	}
	if p.SchemaID != 0 {
		stored, err = client.Writer(ctx, p.Topic, registry.ID{Number: p.SchemaID})
	} else {
		stored, err = client.Latest(ctx, p.Topic)
	}
	switch {
	case registry.IsMissing(err) && p.SchemaID != 0:
		return nil, nil, reason.Errorf(reason.NoSchema, "the registry has no schema of id %d", p.SchemaID)
	case registry.IsMissing(err):
		return nil, nil, reason.Errorf(reason.NoSchema, "the registry has no schema under the subject %q: declare the columns, or first write a record to the topic", p.subject())
	case err == nil:
		if schema, err = p.language().toConnect(stored.Parsed); err == nil && schema == nil {
			return nil, nil, reason.Errorf(reason.SchemaMismatch, "the schema of id %d allows any value, so it names no columns: declare them", stored.ID)
		}
	}
	if err != nil && plugin.ClassOf(err, plugin.ClassBadRecord) == plugin.ClassBadRecord {
		err = reason.Errorf(reason.SchemaMismatch, "the registry's schema for %q cannot be used as %s: %v", p.subject(), p.Name, err)
	}
	return stored, schema, err
}

// Inferred is what a registered schema says of a part.
type Inferred struct {
	Columns []sqltype.Field
	// SchemaName is the record's or message's full name, if it has one.
	SchemaName string
	SchemaID   int
}

// Infer returns the columns of the part's schema id, in their own letter case, or else those of its
// subject's latest schema, in upper case. An unwrapped part has the one column ROWKEY or ROWVAL.
func (r *Registry) Infer(ctx context.Context, p Part) (Inferred, error) {
	stored, schema, err := r.schemaOf(ctx, p)
	if err != nil {
		return Inferred{}, err
	}
	if names := messageNames(stored.Parsed); len(names) > 1 && p.SchemaName == "" {
		return Inferred{}, reason.Errorf(reason.MissingProperty, "the schema of %q has several messages: name one of %s in %s_SCHEMA_FULL_NAME",
			p.subject(), strings.Join(names, ", "), strings.ToUpper(p.sideName()))
	}
	t, err := inferType(schema, p.SchemaID != 0)
	if err != nil {
		return Inferred{}, err
	}
	found := Inferred{Columns: t.Fields, SchemaID: stored.ID}
	if t.Kind == sqltype.Struct {
		found.SchemaName = schema.Name()
	}
	switch {
	case p.Unwrapped && p.Key:
		found.Columns = []sqltype.Field{{Name: "ROWKEY", Type: t}}
	case p.Unwrapped:
		found.Columns = []sqltype.Field{{Name: "ROWVAL", Type: t}}
	case t.Kind != sqltype.Struct:
		err = reason.Errorf(reason.Wrapping, "the schema of %q is a bare %s, not a record: add WRAP_SINGLE_VALUE=false", p.subject(), t)
	case len(t.Fields) == 0:
		err = reason.Errorf(reason.SchemaMismatch, "the schema of %q has no fields to make columns of", p.subject())
	}
	return found, err
}

// Register puts the part's schema under its topic's subject. It does nothing for a format
// without a registry, nor with onlyIfNone where the subject has a schema.
func (r *Registry) Register(ctx context.Context, p Part, onlyIfNone bool) error {
	if !p.Name.UsesRegistry() || len(p.Columns) == 0 {
		return nil
	}
	client, err := r.client(p)
	if err != nil {
		return err
	}
	if onlyIfNone {
		if has, err := client.Has(ctx, p.subject(), 0); has || err != nil {
			return err
		}
	}
	if _, err := NewEncoder(ctx, p, r); err != nil || p.SchemaID == 0 {
		return err
	}
	stored, _, err := r.schemaOf(ctx, p)
	if err != nil {
		return err
	}
	return p.explain(client.Adopt(ctx, p.Topic, stored))
}

// Delete soft-deletes the subject of a part, if its format has one.
func (r *Registry) Delete(ctx context.Context, p Part) error {
	if !p.Name.UsesRegistry() {
		return nil
	}
	client, err := r.client(p)
	if err != nil {
		return err
	}
	return client.Delete(ctx, p.Topic)
}

// Has reports whether the registry holds a subject, a schema id, or that id under that subject. Either may be left zero.
func (r *Registry) Has(ctx context.Context, subject string, id int) (bool, error) {
	client, err := r.client(Part{Spec: Spec{Name: Avro}})
	if err != nil {
		return false, err
	}
	return client.Has(ctx, subject, id)
}

// explain turns the refusal of a schema into that of the statement. An outage stays one.
func (p Part) explain(err error) error {
	if err == nil || plugin.ClassOf(err, plugin.ClassBadRecord) != plugin.ClassBadRecord {
		return err
	}
	return reason.Errorf(reason.SchemaMismatch, "the columns cannot be written to topic %q: %v", p.Topic, err)
}

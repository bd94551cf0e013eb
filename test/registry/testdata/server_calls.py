"""Takes Confluent's client through its calls on the empty registry whose URL is the argument."""

import json
import sys

from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
)
from confluent_kafka.schema_registry.error import SchemaRegistryError


def client():
    """Returns a new client, so that no answer comes from a cache."""
    return SchemaRegistryClient({"url": sys.argv[1]})


def record(name, *fields, references=()):
    return Schema(json.dumps({"type": "record", "name": name, "fields": fields}), "AVRO", list(references))


def same(got, want):
    assert got == want, f"got {got!r}, want {want!r}"


def refused(status, code, call):
    try:
        got = call(client())
    except SchemaRegistryError as e:
        same((e.http_status_code, e.error_code), (status, code))
    else:
        raise AssertionError(f"got {got!r}, want error {code}")


a, b = {"name": "a", "type": "int"}, {"name": "b", "type": "string"}
v1, v2, breaking = record("R", a), record("R", a, b | {"default": ""}), record("R", a | {"type": "string"})
subject = "a/b c-value"

same(client().get_schema_types(), ["AVRO"])
same(client().get_contexts(), ["."])
same(client().register_schema(subject, v1), 1)
same(client().register_schema(subject, v1, normalize_schemas=True), 1)
second = client().register_schema_full_response(subject, v2)
same((second.schema_id, second.version), (2, 2))
same(client().register_schema("other", v1), 1)
refused(409, 40901, lambda c: c.register_schema(subject, breaking))
refused(422, 42201, lambda c: c.register_schema(subject, Schema('{"type":"what"}', "AVRO")))

same(client().get_subjects(), [subject, "other"])
same(client().get_versions(subject), [1, 2])
same(json.loads(client().get_schema(1).schema_str), json.loads(v1.schema_str))
same(json.loads(client().get_schema_by_guid(second.guid).schema_str), json.loads(v2.schema_str))
same(client().get_schema(1).schema_type, "AVRO")
same(client().get_subjects_by_schema_id(1), [subject, "other"])
same([(v.subject, v.version) for v in client().get_schema_versions(1)], [(subject, 1), ("other", 1)])
same(client().get_latest_version(subject).schema_id, 2)
same(client().get_version(subject, 1).schema_id, 1)
same(client().lookup_schema(subject, v2).version, 2)
refused(404, 40403, lambda c: c.get_schema(99))
refused(404, 40403, lambda c: c.lookup_schema(subject, breaking))
refused(404, 40401, lambda c: c.get_latest_version("missing"))
refused(404, 40402, lambda c: c.get_version(subject, 9))

same(client().test_compatibility(subject, record("R", a, b)), True)
same(client().test_compatibility(subject, record("R", a, b), 1), False)
same(client().test_compatibility_all_versions(subject, record("R", a, b)), True)
same(client().get_compatibility(), "BACKWARD")
client().set_compatibility(subject, "BACKWARD_TRANSITIVE")
same(client().get_compatibility(subject), "BACKWARD_TRANSITIVE")
same(client().test_compatibility_all_versions(subject, record("R", a, b)), False)
same(client().get_config(subject).compatibility_level.value, "BACKWARD_TRANSITIVE")
client().delete_config(subject)
refused(404, 40408, lambda c: c.get_compatibility(subject))
refused(422, 42203, lambda c: c.set_compatibility(subject, "SOMETIMES"))

same(client().get_global_mode(), "READWRITE")
client().update_mode(subject, "READONLY")
same(client().get_mode(subject), "READONLY")
refused(422, 42205, lambda c: c.register_schema(subject, record("R")))
client().delete_mode(subject)

outer = record("Outer", {"name": "r", "type": "R"}, references=[SchemaReference("R", "other", 1)])
same(client().register_schema("outer", outer), 3)
same(client().get_schema(3).references, outer.references)
same(client().get_referenced_by("other", 1), [3])
refused(422, 42206, lambda c: c.delete_subject("other"))

same(client().delete_version(subject, 1), 1)
same(client().get_versions(subject), [2])
same(client().get_versions(subject, deleted=True), [1, 2])
same(client().delete_subject(subject), [2])
same(client().get_subjects(deleted=True), [subject, "other", "outer"])
same(client().delete_subject(subject, permanent=True), [1, 2])
same(client().get_subjects(deleted=True), ["other", "outer"])
refused(404, 40403, lambda c: c.get_schema(2))
print("done")

"""Checks the JSON Schema record on standard input, and prints one of its own. The argument is the registry's URL."""

import base64
import json
import sys

from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
)
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

registry = SchemaRegistryClient({"url": sys.argv[1]})

# The deserializer validates the record against the registered schema.
read = JSONDeserializer(None, schema_registry_client=registry)
got = read(sys.stdin.buffer.read(), SerializationContext("orders", MessageField.VALUE))
assert got == {
    "id": -7,
    "note": None,
    "empty": "",
    "price": base64.b64encode((-12950).to_bytes(2, signed=True)).decode(),
    "day": -1,
    "clock": 3723004,
    "at": 1700000000123,
    "counts": [{"key": 1, "value": 0.5}],
}, got

registry.register_schema("address", Schema('{"type": "object", "properties": {"city": {"type": "string"}}}', "JSON"))
properties = {
    "id": {"type": "integer"},
    "state": {"enum": ["OPEN", "PAID"]},
    "to": {"$ref": "address.json"},
    "means": {"oneOf": [{"type": "string"}, {"$ref": "#/definitions/coins"}]},
    "extra": {"type": "object"},
    "absent": {"type": "boolean"},
}
for index, schema in enumerate(properties.values()):
    schema["connect.index"] = index
properties["absent"].pop("connect.index")
text = json.dumps({"title": "Payment", "type": "object", "properties": properties, "definitions": {"coins": {"type": "integer"}}})
write = JSONSerializer(Schema(text, "JSON", [SchemaReference("address.json", "address", 1)]), registry)
payment = {"means": 0, "id": 1 << 40, "state": "PAID", "to": {"city": "Köln"}, "extra": {"a": [1]}}
json.dump([{"Value": base64.b64encode(write(payment, SerializationContext("payments", MessageField.VALUE))).decode()}], sys.stdout)

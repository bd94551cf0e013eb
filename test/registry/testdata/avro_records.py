"""Checks the Avro records on standard input, and prints two of its own. The argument is the registry's URL."""

import base64
import json
import sys
from datetime import date, datetime, time, timezone
from decimal import Decimal
from uuid import UUID

from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

registry = SchemaRegistryClient({"url": sys.argv[1]})
at = datetime(2023, 11, 14, 22, 13, 20, 123000, timezone.utc)
nothing = dict.fromkeys(["boolean", "bytes", "double", "float", "int", "long", "string", "array", "map"])
expected = {
    "orders": {
        "id": -7,
        "note": None,
        "price": Decimal("-129.50"),
        "day": date(1969, 12, 31),
        "clock": time(1, 2, 3, 4000),
        "at": at,
        "counts": [{"key": 1, "value": 0.5}],
    },
    "blobs": b"raw",
    "loose": nothing | {"array": [nothing | {"string": "é"}]},
}
for (topic, want), encoded in zip(expected.items(), json.load(sys.stdin), strict=True):
    got = AvroDeserializer(registry)(base64.b64decode(encoded), SerializationContext(topic, MessageField.VALUE))
    assert got == want, f"{topic}: got {got}, want {want}"


def record(name, fields):
    return json.dumps({"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t, _ in fields]})


def text(raw):
    return base64.b64encode(raw).decode()


registry.register_schema("address", Schema(record("geo.Address", [("city", "string", None)]), "AVRO"))
price = {"type": "fixed", "name": "Price", "size": 8, "logicalType": "decimal", "precision": 9, "scale": 2}
fields = [
    ("id", "long", 1 << 40),
    ("state", {"type": "enum", "name": "State", "symbols": ["OPEN", "PAID"]}, "PAID"),
    ("to", "geo.Address", {"city": "Köln"}),
    ("either", ["int", "string"], "x"),
    ("price", price, Decimal("-12.50")),
    ("tag", {"type": "fixed", "name": "Tag", "size": 2}, b"\x00\xff"),
    ("uuid", {"type": "string", "logicalType": "uuid"}, UUID("12345678" * 4)),
    ("micros", {"type": "long", "logicalType": "timestamp-micros"}, at.replace(microsecond=123456)),
    ("clock", {"type": "long", "logicalType": "time-micros"}, time(1, 2, 3, 4)),
    ("millis", {"type": "long", "logicalType": "timestamp-millis"}, at),
    ("nested", {"type": "map", "values": {"type": "array", "items": ["null", "float"]}}, {"a": [1.5, None]}),
    ("none", ["string", "null"], None),
]
schema = Schema(record("shop.Payment", fields), "AVRO", [SchemaReference("geo.Address", "address", 1)])
records = []
for conf in ({}, {"schema.id.serializer": header_schema_id_serializer}):
    context = SerializationContext("payments", MessageField.VALUE, [])
    value = AvroSerializer(registry, schema, conf=conf)({n: v for n, _, v in fields}, context)
    records.append({"Value": text(value), "Headers": [{"Name": n, "Value": text(v)} for n, v in context.headers]})
json.dump(records, sys.stdout)

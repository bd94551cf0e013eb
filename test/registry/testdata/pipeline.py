"""Reads or writes rows of id, name, price and note with Confluent's serializers.

pipeline.py read|write FORMAT BROKER REGISTRY TOPIC COUNT

Rows are a JSON array, on standard output for read and on standard input for write.
"""

import json
import sys
import time

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import (
    ProtobufDeserializer,
    ProtobufSerializer,
)
from confluent_kafka.serialization import MessageField, SerializationContext
from protos import message_class


def avro(registry):
    types = {"id": "long", "name": "string", "price": "double", "note": ["null", "string"]}
    schema = {"type": "record", "name": "Item", "fields": [{"name": n, "type": t} for n, t in types.items()]}
    return AvroSerializer(registry, json.dumps(schema)), AvroDeserializer(registry)


def json_schema(registry):
    registry.register_schema("note", Schema('{"type": ["string", "null"]}', "JSON"))
    types = {"id": "integer", "name": "string", "price": "number"}
    properties = {n: {"type": t} for n, t in types.items()} | {"note": {"$ref": "note.json"}}
    text = json.dumps({"title": "Item", "type": "object", "properties": properties, "required": list(types)})
    schema = Schema(text, "JSON", [SchemaReference("note.json", "note", 1)])
    return JSONSerializer(schema, registry), JSONDeserializer(None, schema_registry_client=registry)


def protobuf(registry):
    item = message_class(
        """name: "item.proto" syntax: "proto3" message_type { name: "Item" oneof_decl { name: "_note" }
        field { name: "id" number: 1 type: TYPE_INT64 } field { name: "name" number: 2 type: TYPE_STRING }
        field { name: "price" number: 3 type: TYPE_DOUBLE }
        field { name: "note" number: 4 type: TYPE_STRING oneof_index: 0 proto3_optional: true } }"""
    )
    write, read = ProtobufSerializer(item, registry), ProtobufDeserializer(item, {}, registry)

    def as_row(m):
        return {"id": m.id, "name": m.name, "price": m.price, "note": m.note if m.HasField("note") else None}

    return lambda row, context: write(item(**row), context), lambda b, context: as_row(read(b, context))


# Each gives a serializer and a deserializer of rows as dicts.
FORMATS = {"avro": avro, "json": json_schema, "protobuf": protobuf}

action, name, broker, url, topic, count = sys.argv[1:]
serialize, deserialize = FORMATS[name](SchemaRegistryClient({"url": url}))
context = SerializationContext(topic, MessageField.VALUE)
if action == "write":
    producer, outcomes = Producer({"bootstrap.servers": broker}), []
    for row in json.load(sys.stdin):
        producer.produce(topic, serialize(row, context), on_delivery=lambda error, _: outcomes.append(error))
    producer.flush(120)
    assert outcomes == [None] * int(count), outcomes
else:
    consumer = Consumer({"bootstrap.servers": broker, "group.id": "python", "enable.auto.commit": False})
    rows, deadline = [], time.monotonic() + 120
    while topic not in consumer.list_topics(timeout=120).topics and time.monotonic() < deadline:
        time.sleep(0.1)
    consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
    while len(rows) < int(count) and time.monotonic() < deadline:
        if message := consumer.poll(1):
            assert not message.error(), message.error()
            rows.append(deserialize(message.value(), context))
    consumer.close()
    json.dump(rows, sys.stdout)

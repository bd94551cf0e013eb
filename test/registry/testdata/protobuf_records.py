"""Checks the Protobuf record on standard input, and prints two of its own. The argument is the registry's URL."""

import base64
import json
import sys
from decimal import Decimal

from confluent_kafka.schema_registry import (
    SchemaRegistryClient,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.common.protobuf import (
    decimal_to_protobuf,
    protobuf_to_decimal,
)
from confluent_kafka.schema_registry.protobuf import (
    ProtobufDeserializer,
    ProtobufSerializer,
)
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, json_format
from protos import message_class

registry = SchemaRegistryClient({"url": sys.argv[1]})

# The class is made of the descriptor that the registry serves.
served = registry.get_latest_version("orders-value", fmt="serialized").schema.schema_str
order = message_class(str(descriptor_pb2.FileDescriptorProto.FromString(base64.b64decode(served))), "shop.Order")
got = ProtobufDeserializer(order, {}, registry)(sys.stdin.buffer.read(), SerializationContext("orders", MessageField.VALUE))
assert protobuf_to_decimal(got.price) == Decimal("-129.50"), got
got.ClearField("price")
assert json_format.MessageToDict(got) == {
    "id": -7,
    "empty": "",
    "day": {"year": 1969, "month": 12, "day": 31},
    "clock": {"hours": 1, "minutes": 2, "seconds": 3, "nanos": 4000000},
    "at": "2023-11-14T22:13:20.123Z",
    "counts": [{"key": 1, "value": 0.5}],
}, got

message_class('name: "geo/address.proto" syntax: "proto3" message_type { name: "Address" field { name: "city" number: 1 type: TYPE_STRING } }')
payment = message_class(
    """name: "payment.proto" package: "bank" syntax: "proto3"
    dependency: ["geo/address.proto", "confluent/type/decimal.proto", "confluent/meta.proto", "google/protobuf/timestamp.proto"]
    message_type { name: "Unused" }
    message_type { name: "Ledger"
      field { name: "totals" number: 1 label: LABEL_REPEATED type_name: ".bank.Ledger.TotalsEntry" }
      nested_type { name: "TotalsEntry" options { map_entry: true }
        field { name: "key" number: 1 type: TYPE_STRING } field { name: "value" number: 2 type: TYPE_SINT32 } }
      nested_type { name: "Payment" oneof_decl { name: "means" }
        enum_type { name: "State" value { name: "OPEN" number: 0 } value { name: "PAID" number: 1 } }
        field { name: "id" number: 1 type: TYPE_FIXED32 }
        field { name: "state" number: 2 type_name: ".bank.Ledger.Payment.State" }
        field { name: "to" number: 3 type_name: ".Address" }
        field { name: "price" number: 4 type_name: ".confluent.type.Decimal"
          options { [confluent.field_meta] { params { key: "scale" value: "2" } } } }
        field { name: "at" number: 5 type_name: ".google.protobuf.Timestamp" }
        field { name: "ledger" number: 6 type_name: ".bank.Ledger" }
        field { name: "card" number: 7 type: TYPE_STRING oneof_index: 0 }
        field { name: "coins" number: 8 type: TYPE_INT32 oneof_index: 0 } } }""",
    "bank.Ledger.Payment",
)
message = payment(
    id=4294967295,
    state="PAID",
    to={"city": "Köln"},
    price=decimal_to_protobuf(Decimal("-12.50"), 2),
    at={"seconds": 1700000000, "nanos": 123000000},
    ledger={"totals": {"a": -1}},
    coins=0,
)


def text(raw):
    return base64.b64encode(raw).decode()


records = []
for conf in ({}, {"schema.id.serializer": header_schema_id_serializer}):
    context = SerializationContext("payments", MessageField.VALUE, [])
    value = ProtobufSerializer(payment, registry, conf)(message, context)
    # A client that has registered a schema caches its text, which its deserializer cannot read.
    assert ProtobufDeserializer(payment, {}, SchemaRegistryClient({"url": sys.argv[1]}))(value, context) == message
    records.append({"Value": text(value), "Headers": [{"Name": n, "Value": text(v)} for n, v in context.headers]})
json.dump(records, sys.stdout)

"""Writes and reads the records of formats_test.go with Python's libraries.

    peer.py URL write        prints each case's payload in hex, as JSON
    peer.py URL read JSON    fails unless each payload holds its case's record

It runs in the folder of the schemas.
"""

import datetime as dt
import io
import json
import sys
import tempfile
from decimal import Decimal

import avro.io
import avro.schema
import grpc_tools.protoc
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import (
    ProtobufDeserializer,
    ProtobufSerializer,
)
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    message_factory,
    timestamp_pb2,
    wrappers_pb2,
)
from google.type import date_pb2

JSON_SCHEMA = '{"$schema":"http://json-schema.org/draft-07/schema#","title":"Order","type":"object"}'
CREATED = dt.datetime(2026, 1, 31, 12, 0, 0, 123456, dt.UTC)
COMMON = {
    "count": -7,
    "paid": True,
    "ratio": 0.25,
    "weight": 0.1,
    "raw": b"\xff\x00",
    "state": "SENT",
    "stops": [{"city": "风暴"}, {"city": ""}],
}
ORDER = dict(
    COMMON,
    id=-(2**63),
    note="é😀",
    coupon=None,
    amount=Decimal("-12345678901234567890.10"),
    tax=Decimal("-0.0129"),
    created=CREATED,
    born=dt.datetime(1969, 12, 31, 23, 59, 59, 0, dt.UTC),
    due=dt.date(2026, 1, 31),
    opens=dt.time(9, 30, 0, 250000),
    tags={"b": 1, "a": 2},
)


def order_message():
    with tempfile.TemporaryDirectory() as folder:
        known = descriptor_pb2.FileDescriptorSet()
        for module in decimal_pb2, date_pb2, timestamp_pb2, wrappers_pb2:
            module.DESCRIPTOR.CopyToProto(known.file.add())
        with open(f"{folder}/in", "wb") as file:
            file.write(known.SerializeToString())
        pool = descriptor_pool.Default()
        for name in "shop/address.proto", "shop/order.proto":
            assert (
                grpc_tools.protoc.main(
                    [
                        "protoc",
                        "-I.",
                        f"--descriptor_set_in={folder}/in",
                        f"-o{folder}/out",
                        name,
                    ]
                )
                == 0
            )
            with open(f"{folder}/out", "rb") as file:
                pool.Add(
                    descriptor_pb2.FileDescriptorSet.FromString(file.read()).file[0]
                )
    return message_factory.GetMessageClass(
        pool.FindMessageTypeByName("shop.Events.Order")
    )(
        **COMMON,
        id=2**64 - 1,
        note={"value": "é😀"},
        created=CREATED,
        due={"year": 2026, "month": 1, "day": 31},
        tags={"a": 2},
        sizes=[1, -1],
        amount={
            "value": (-1234567890123456789010).to_bytes(9, "big", signed=True),
            "precision": 22,
            "scale": 2,
        },
    )


def cases(client):
    """Returns a record, a writer and a reader for each name."""
    with open("order.avsc", encoding="utf-8") as file:
        text = file.read()
    schema, message = avro.schema.parse(text), order_message()

    def write_avro(record, _):
        out = io.BytesIO()
        avro.io.DatumWriter(schema).write(record, avro.io.BinaryEncoder(out))
        return out.getvalue()

    def read_avro(payload, _):
        return avro.io.DatumReader(schema).read(
            avro.io.BinaryDecoder(io.BytesIO(payload))
        )

    def confluent_avro(record, schema):
        return record, AvroSerializer(client, schema), AvroDeserializer(client)

    client.register_schema(
        "place",
        Schema(
            '{"type":"record","name":"shop.Place","fields":[{"name":"city","type":"string"}]}',
            "AVRO",
        ),
    )
    trip = Schema(
        '{"type":"record","name":"shop.Trip","fields":[{"name":"to","type":"shop.Place"}]}',
        "AVRO",
        [SchemaReference("shop.Place", "place", 1)],
    )
    return {
        "avro-file": (ORDER, write_avro, read_avro),
        "avro": confluent_avro(ORDER, text),
        "avro-string": confluent_avro("key", '"string"'),
        "avro-bytes": confluent_avro(b"\xff\x00", '"bytes"'),
        "avro-reference": confluent_avro({"to": {"city": "Oslo"}}, trip),
        "protobuf-file": (
            message,
            lambda m, _: m.SerializeToString(),
            lambda payload, _: type(message).FromString(payload),
        ),
        "protobuf": (
            message,
            ProtobufSerializer(type(message), client),
            ProtobufDeserializer(type(message), None, client),
        ),
        "json": (
            {"id": 2**64 - 1},
            JSONSerializer(JSON_SCHEMA, client),
            JSONDeserializer(None, None, client),
        ),
    }


def main(url, verb, payloads="{}"):
    known = cases(SchemaRegistryClient({"url": url}))
    if verb == "write":
        print(
            json.dumps(
                {
                    name: write(
                        record, SerializationContext(name, MessageField.VALUE)
                    ).hex()
                    for name, (record, write, _) in known.items()
                }
            )
        )
    for name, payload in json.loads(payloads).items():
        record, _, read = known[name.split()[0]]
        got = read(
            bytes.fromhex(payload),
            SerializationContext(name.replace(" ", "-"), MessageField.VALUE),
        )
        assert got == record, f"{name}: got {got}, want {record}"


main(*sys.argv[1:])

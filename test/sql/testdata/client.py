"""Drives the SQL server at the URL in the argument through the ksqldb package."""

import asyncio
import sys

import requests
from ksqldb import KSQLdbClient

TIMEOUT = 120
client = KSQLdbClient(sys.argv[1])


def show(rows):
    return " ".join(f"{key}={kilos}" for key, kilos in rows)


async def insert_and_stream():
    query = client.query_async("SELECT * FROM py_heavy EMIT CHANGES;", timeout=TIMEOUT)
    header = await anext(query)
    sacks = [{"id": key, "kilos": kilos} for key, kilos in [("a", 30), ("b", 5), ("c", 50)]]
    print("inserted", *(ack["status"] for ack in client.inserts_stream("py_sacks", sacks)))
    rows = [await anext(query), await anext(query)]
    assert client.close_query(header["queryId"])
    print("pushed", show(rows + [row async for row in query]))


client.ksql(
    "CREATE STREAM py_sacks (id STRING KEY, kilos INT)"
    " WITH (KAFKA_TOPIC='py_sacks', VALUE_FORMAT='JSON', PARTITIONS=1);"
)
created = client.ksql("CREATE STREAM py_heavy AS SELECT * FROM py_sacks WHERE kilos > 10;")
print("created", created[0]["commandStatus"]["status"])
asyncio.run(insert_and_stream())
print("pulled", show(client.query_sync("SELECT * FROM py_sacks;", timeout=TIMEOUT)[1:]))
try:
    client.ksql("DROP STREAM py_sacks;")
except requests.HTTPError as error:
    print("refused", error.response.json()["error_code"])

"""Runs a connector's whole life with kafka-connect-py: life.py URL USER:PASSWORD FILE."""

import sys
import time

from kafka_connect import KafkaConnect
from requests import HTTPError

url, auth, path = sys.argv[1:]
client = KafkaConnect(url=url, auth=auth)
name = "python"
config = {
    "connector.class": "FileStreamSource",
    "name": name,
    "file": path,
    "topic": "python",
}


def await_value(read, wanted):
    deadline = time.monotonic() + 120
    while (got := read()) != wanted:
        assert time.monotonic() < deadline, (got, wanted)
        time.sleep(0.02)


def states():
    status = client.get_connector_status(name)
    return [part["state"] for part in [status["connector"], *status["tasks"]]]


def expect_error(code, call):
    try:
        call()
    except HTTPError as error:
        assert error.response.status_code == code, error
    else:
        raise AssertionError(f"no error {code}")


expect_error(401, KafkaConnect(url=url).list_connectors)
await_value(lambda: bool(client.get_cluster_info()["kafka_cluster_id"]), True)
assert "filestream.FileStreamSourceConnector" in [
    p["class"] for p in client.list_connector_plugins()
]
assert client.validate_connector_config("FileStreamSource", config)["error_count"] == 0
assert (
    client.validate_connector_config("FileStreamSource", {**config, "topic": ""})[
        "error_count"
    ]
    == 1
)

assert client.create_connector({"name": name, "config": config})["config"] == config
await_value(states, ["RUNNING", "RUNNING"])
await_value(lambda: client.list_connector_topics(name), {name: {"topics": ["python"]}})
assert client.list_connectors() == [name]
assert list(client.list_connectors(expand="status", state="running")) == [name]
assert client.get_connector(name)["tasks"] == [{"connector": name, "task": 0}]
assert client.list_connector_tasks(name)[0]["config"]["file"] == path

client.update_connector(
    name, {**client.get_connector_config(name), "topic": "python-2"}
)
assert client.get_connector_config(name)["topic"] == "python-2"
await_value(states, ["RUNNING", "RUNNING"])
client.reset_connector_topics(name)
assert "python" not in client.list_connector_topics(name)[name]["topics"]
client.restart_connector(name, include_tasks=True)
client.restart_connector_task(name, 0)
assert client.get_connector_task_status(name, 0)["state"] == "RUNNING"

client.pause_connector(name)
await_value(states, ["PAUSED", "PAUSED"])
client.stop_connector(name)
await_value(states, ["STOPPED"])
client.resume_connector(name)
await_value(states, ["RUNNING", "RUNNING"])
client.delete_connector(name)
assert client.list_connectors() == []
expect_error(404, lambda: client.get_connector(name))
print("done")

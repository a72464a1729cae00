"""A spout of a few words, and a bolt that makes a file for each word, named by its task and the label."""

import json
import os
import pathlib
import sys
import time
from typing import Any


def read() -> Any:
    return json.loads(
        "".join(iter(lambda: sys.stdin.readline() or sys.exit(), "end\n"))
    )


def send(message: dict[str, Any]) -> None:
    print(json.dumps(message) + "\nend", flush=True)


setup = read()
send({"pid": os.getpid()})
conf, context = setup["conf"], setup["context"]
component = context["task->component"][str(context["taskid"])]
index = sorted(
    int(task) for task, name in context["task->component"].items() if name == component
).index(context["taskid"])
while True:
    message = read()
    if sys.argv[1] == "spout":
        time.sleep(0.2)
        for word in conf["words"] if message["command"] == "next" else []:
            send({"command": "emit", "tuple": [word], "need_task_ids": False})
        send({"command": "sync"})
    elif message["stream"] == "__heartbeat":
        send({"command": "sync"})
    else:
        (
            pathlib.Path(conf["out"])
            / f"{component} {conf['label']} {message['tuple'][0]} {index}"
        ).touch()
        send({"command": "ack", "id": message["id"]})

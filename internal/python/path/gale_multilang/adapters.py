"""Run unchanged spouts and bolts of pystorm over a Link.

An adapter replaces the two methods of the component's serializer, so all of pystorm works
on top of it. It also replaces a few methods of the instance, for the common cases alone.
"""

from __future__ import annotations

import functools
import logging
import time
from collections.abc import Callable
from typing import Any

from .library import Library
from .link import Link

# Any other message is sent at once, since the worker waits for it or the child may be about to end.
BUFFERED_COMMANDS = ("emit", "ack", "metrics")
SHORT_EMIT_KEYS = {"command", "tuple", "need_task_ids", "anchors", "id"}
# A spout is asked for more tuples only for this long, so that its acks do not wait.
NEXT_SECONDS = 0.002


class Adapter:
    def __init__(self, pystorm: Any, component: Any, context: Any, link: Link) -> None:
        self.pystorm = pystorm
        self.component = component
        self.link = link
        self.fields: dict[str, list[str]] = context["stream->outputfields"]
        self.uses_short_forms = False
        self.step: Callable[[], None] = component._run

    def attach(self, library: Library) -> None:
        """Takes over the component's I/O."""
        started = False

        def run() -> None:
            nonlocal started
            # Only now has initialize run, which may have set hooks that shortcuts would skip.
            if not started and library.has_plain_io(self.component):
                self.add_shortcuts(library)
            started = True
            self.step()

        library.trust(run, type(self).read_message, type(self).send_message)
        self.component._run = run
        self.component.serializer.read_message = self.read_message
        self.component.serializer.send_message = self.send_message

    def add_shortcuts(self, library: Library) -> None:
        self.uses_short_forms = True

    def enqueue(self, messages: list[Any]) -> None:
        self.link.queue.extend(messages)

    def read_message(self) -> Any:
        with self.component._reader_lock:
            try:
                while not self.link.queue:
                    self.enqueue(self.link.receive())
            except (EOFError, OSError):
                raise self.pystorm.exceptions.StormWentAwayError from None
            message = self.link.queue.popleft()
        return message.get("task_ids", message) if type(message) is dict else message

    def send_message(self, message: dict[str, Any]) -> None:
        command = message.get("command")
        if command == "emit" and "tuple" in message:
            self.check_fields(message.get("stream") or "default", message["tuple"])
        try:
            self.link.write(self.encode(message))
            if command not in BUFFERED_COMMANDS:
                self.link.flush()
        except OSError:
            raise self.pystorm.exceptions.StormWentAwayError from None
        except Exception:
            # This is what pystorm does with a message that it cannot encode.
            logging.getLogger("pystorm.serializers.serializer").exception(
                "Failed to send message: %r", message
            )

    def encode(self, message: dict[str, Any]) -> bytes:
        if not self.uses_short_forms:
            encoded = self.component.serializer.serialize_dict(message)
            return encoded.encode() if isinstance(encoded, str) else bytes(encoded)
        if message.get("need_task_ids") is False and message.keys() <= SHORT_EMIT_KEYS:
            origins = message.get("anchors") or [message.get("id")]
            if len(origins) == 1:
                return self.link.encoding.encode_emit(origins[0], message["tuple"])
        return self.link.encoding.encode(message)

    def check_fields(self, stream: str, values: Any) -> None:
        """The worker would refuse such an emit too, but only a traceback can name its line."""
        fields = self.fields.get(stream)
        if fields is None:
            raise ValueError(
                f"emit on the stream {stream!r}, which is not declared; declare it with its fields"
            )
        if len(values) != len(fields):
            raise ValueError(
                f"emit of {len(values)} values on the stream {stream!r}, which has the {len(fields)} fields {fields}"
            )


class SpoutAdapter(Adapter):
    emits = 0
    owes_sync = False

    def attach(self, library: Library) -> None:
        super().attach(library)
        self.step = self.run_command

    def send_message(self, message: dict[str, Any]) -> None:
        command = message.get("command")
        # pystorm sends a sync after each error, which the worker would take for an answer.
        if command != "sync":
            self.emits += command == "emit"
            super().send_message(message)

    def run_command(self) -> None:
        """Handles one command. Its sync is sent by the next call, and so also after an exception."""
        if self.owes_sync:
            self.owes_sync = False
            super().send_message({"command": "sync"})
        command = self.component.read_command()
        name = command["command"]
        if name in ("ack", "fail"):
            getattr(self.component, name)(command["id"])
            return
        self.owes_sync = True
        if name == "next":
            self.call_next_tuple(command["limit"])
        elif name in ("activate", "deactivate"):
            getattr(self.component, name)()

    def call_next_tuple(self, limit: int) -> None:
        last, deadline = self.emits + limit, time.monotonic() + NEXT_SECONDS
        for _ in range(limit):
            before = self.emits
            self.component.next_tuple()
            if not before < self.emits < last or time.monotonic() > deadline:
                return


class BoltAdapter(Adapter):
    # The last tuple that came in its long form, and the number of the last in either.
    source: dict[str, Any]
    number = 0

    def add_shortcuts(self, library: Library) -> None:
        super().add_shortcuts(library)
        bolt = self.component
        if library.is_unchanged(bolt, ["ack"]):
            bolt.ack = self.fast_ack(bolt.ack)
        # The batching bolts have their own loop, and anchor to whole batches.
        if not isinstance(bolt, self.pystorm.BatchingBolt):
            self.step = self.fast_run(self.step)
            if library.is_unchanged(bolt, ["emit"]) and "default" in self.fields:
                bolt.emit = self.fast_emit(bolt.emit)

    def enqueue(self, messages: list[Any]) -> None:
        """Queues each short form as the Tuple that pystorm would make of the long one."""
        append = self.link.queue.append
        new, tuple_type = tuple.__new__, self.pystorm.Tuple
        values_type = None
        for message in messages:
            if type(message) is dict:
                append(message)
                if "tuple" in message:
                    self.source, self.number = message, int(message["id"])
                    values_type = None
                continue
            if values_type is None:
                comp, stream, task = (
                    self.source[k] for k in ("comp", "stream", "task")
                )
                types = self.component._source_tuple_types[comp]
                values_type = types.get(stream, tuple)
            self.number += 1
            values = new(values_type, message)
            append(new(tuple_type, (str(self.number), comp, stream, task, values)))

    def read_message(self) -> Any:
        message = super().read_message()
        if type(message) is self.pystorm.Tuple:
            return dict(zip(("id", "comp", "stream", "task", "tuple"), message))
        return message

    def fast_run(self, run: Callable[[], None]) -> Callable[[], None]:
        bolt, queue, tuple_type = self.component, self.link.queue, self.pystorm.Tuple
        # pystorm moves messages there while it waits for task ids, and they come first.
        earlier = bolt._pending_commands

        def run_batch() -> None:
            while not earlier:
                try:
                    tup = queue.popleft()
                except IndexError:
                    break
                if type(tup) is not tuple_type or tup.task < 0:
                    queue.appendleft(tup)
                    break
                bolt._current_tups = [tup]
                bolt.process(tup)
                if bolt.auto_ack:
                    bolt.ack(tup)
            bolt._current_tups = []
            run()

        return run_batch

    def fast_ack(self, ack: Callable[[Any], None]) -> Callable[[Any], None]:
        write, encode = self.link.write, self.link.encoding.encode
        tuple_type = self.pystorm.Tuple

        def ack_tuple(tup: Any) -> None:
            if type(tup) is tuple_type and type(tup.id) is str:
                write(encode(tup.id))
            else:
                ack(tup)

        return ack_tuple

    def fast_emit(self, emit: Callable[..., Any]) -> Callable[..., Any]:
        bolt, write = self.component, self.link.write
        encode = self.link.encoding.encode_emit
        width = len(self.fields["default"])

        @functools.wraps(emit)
        def emit_tuple(tup: Any, *args: Any, **options: Any) -> Any:
            current = bolt._current_tups
            if (
                args
                or options
                or len(current) != 1
                or not isinstance(tup, (list, tuple))
                or len(tup) != width
            ):
                return emit(tup, *args, **options)
            try:
                data = encode(current[0].id if bolt.auto_anchor else None, tup)
            except Exception:  # noqa: BLE001 (The general way reports it.)
                return emit(tup)
            write(data)
            return None

        return emit_tuple

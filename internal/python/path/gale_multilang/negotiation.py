"""Decides in the handshake whether a component of pystorm speaks the batched protocol."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from typing import Any

from . import encodings
from .adapters import BoltAdapter, SpoutAdapter
from .link import Link

PROTOCOL_VERSION = 1
# The adapters depend on pystorm's private methods, so each release is checked before it is added.
KNOWN_RELEASES = ("3.1.0", "3.1.1", "3.1.2", "3.1.3", "3.1.4")
IO_METHODS = (
    "run",
    "_run",
    "read_handshake",
    "read_message",
    "read_command",
    "read_task_ids",
    "read_tuple",
    "send_message",
    "is_heartbeat",
    "is_tick",
)
SERIALIZER_METHODS = ("read_message", "send_message", "serialize_dict")


class Library:
    """pystorm as it was at its import, before a program could change it."""

    def __init__(self, pystorm: Any) -> None:
        self._pystorm = pystorm
        self._read_handshake = pystorm.Component.read_handshake
        self._json = sys.modules["pystorm.serializers.json_serializer"]
        self._msgpack = sys.modules["pystorm.serializers.msgpack_serializer"]
        self._simplejson = self._json.json
        classes = {
            *pystorm.TicklessBatchingBolt.__mro__,
            *pystorm.ReliableSpout.__mro__,
            *self._json.JSONSerializer.__mro__,
            self._msgpack.MsgpackSerializer,
        }

        def read_handshake(component: Any) -> Any:
            return self._negotiate(component)

        pystorm.Component.read_handshake = read_handshake
        self._functions = [
            getattr(cls, name)
            for cls in classes
            for name in vars(cls)
            if not name.startswith("__")
        ]

    def is_unchanged(self, instance: Any, names: Iterable[str]) -> bool:
        """Reports whether the methods with these names are pystorm's own."""
        methods = (getattr(instance, name) for name in names if hasattr(instance, name))
        return all(
            getattr(method, "__func__", method) in self._functions for method in methods
        )

    def _negotiate(self, component: Any) -> Any:
        encoding = self._encoding_of(component)
        if encoding is None:
            return self._read_handshake(component)
        send = component.send_message
        component.send_message = lambda answer: send(
            {**answer, "batched": PROTOCOL_VERSION}
        )
        try:
            conf, context = self._read_handshake(component)
        finally:
            del component.send_message
        adapter = (
            BoltAdapter if isinstance(component, self._pystorm.Bolt) else SpoutAdapter
        )
        adapter(self._pystorm, component, context, Link(encoding)).attach(
            lambda name: self.is_unchanged(component, [name])
        )
        return conf, context

    def _encoding_of(self, component: Any) -> encodings.Encoding | None:
        """Returns None if the component must keep Storm's protocol."""
        serializer = component.serializer
        if not (
            isinstance(component, (self._pystorm.Bolt, self._pystorm.Spout))
            and self.is_unchanged(component, IO_METHODS)
            and self.is_unchanged(serializer, SERIALIZER_METHODS)
            and uses_standard_streams(serializer)
        ):
            return None
        if (
            type(serializer) is self._json.JSONSerializer
            and self._json.json is self._simplejson
        ):
            return encodings.JSON(
                self._simplejson.JSONEncoder(namedtuple_as_object=False).encode
            )
        if type(serializer) is self._msgpack.MsgpackSerializer:
            return encodings.MessagePack(self._msgpack.msgpack)
        return None


def uses_standard_streams(serializer: Any) -> bool:
    try:
        return (
            serializer.input_stream.fileno(),
            serializer.output_stream.fileno(),
        ) == (0, 1)
    except (AttributeError, OSError):
        return False


def install(pystorm: Any) -> None:
    """Lets the components of pystorm accept the worker's offer of the batched protocol."""
    offered = str(PROTOCOL_VERSION) in os.environ.get(
        "GALE_MULTILANG_BATCHED", ""
    ).split(",")
    if offered and getattr(pystorm, "__version__", None) in KNOWN_RELEASES:
        Library(pystorm)

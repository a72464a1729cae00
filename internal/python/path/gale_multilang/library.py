"""Tells pystorm's own code from what a program has put in its place."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any

from . import encodings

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
        self._json = sys.modules["pystorm.serializers.json_serializer"]
        self._msgpack = sys.modules["pystorm.serializers.msgpack_serializer"]
        self._simplejson = self._json.json
        classes = {
            *pystorm.TicklessBatchingBolt.__mro__,
            *pystorm.ReliableSpout.__mro__,
            *self._json.JSONSerializer.__mro__,
            self._msgpack.MsgpackSerializer,
        }
        self._trusted = {id(unbound(v)): v for c in classes for v in vars(c).values()}

    def trust(self, *functions: Any) -> None:
        """Makes gale's own replacements count as unchanged."""
        self._trusted.update((id(function), function) for function in functions)

    def is_unchanged(self, instance: Any, names: Iterable[str]) -> bool:
        """Reports whether neither the instance nor any of its classes changes these methods."""
        # A mixin counts also behind pystorm's class, which calls it through super.
        owners = [vars(owner) for owner in (instance, *type(instance).__mro__)]
        methods = (owner[name] for name in names for owner in owners if name in owner)
        return all(id(unbound(method)) in self._trusted for method in methods)

    def has_plain_io(self, component: Any) -> bool:
        return (
            self.is_unchanged(component, IO_METHODS)
            and self.is_unchanged(component.serializer, SERIALIZER_METHODS)
            and self._json.json is self._simplejson
        )

    def encoding_of(self, serializer: Any) -> encodings.Encoding | None:
        """Returns None unless the serializer is one of pystorm's."""
        if type(serializer) is self._json.JSONSerializer:
            encoder = self._simplejson.JSONEncoder(namedtuple_as_object=False)
            return encodings.JSON(encoder.encode)
        if type(serializer) is self._msgpack.MsgpackSerializer:
            return encodings.MessagePack(self._msgpack.msgpack)
        return None


def unbound(method: Any) -> Any:
    return getattr(method, "__func__", method)

"""The two encodings of messages. Each turns values into the same bytes as pystorm does."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from json.encoder import encode_basestring_ascii as quote
from typing import Any, Protocol

TERMINATOR = b"\nend\n"


class Encoding(Protocol):
    def encode(self, message: Any) -> bytes:
        """Encodes any message."""

    def encode_emit(self, origin: Any, values: Iterable[Any]) -> bytes:
        """Encodes the short form of an emit. origin is its anchor or its message id."""

    def decode(self, data: bytes) -> list[Any]:
        """Takes more input, and returns the messages that it completes."""


class JSON:
    def __init__(self, encode_value: Callable[[Any], str]) -> None:
        self._encode_value = encode_value
        self._input = bytearray()

    def encode(self, message: Any) -> bytes:
        text = quote(message) if type(message) is str else self._encode_value(message)
        return f"{text}\nend\n".encode()

    def encode_emit(self, origin: Any, values: Iterable[Any]) -> bytes:
        # A call of the general encoder costs ten times as much as these common cases.
        text = quote(origin) if type(origin) is str else self._encode_other(origin)
        for value in values:
            text += "," + (
                quote(value) if type(value) is str else self._encode_other(value)
            )
        return f"[{text}]\nend\n".encode()

    def _encode_other(self, value: Any) -> str:
        kind = type(value)
        if kind is int or (kind is float and value - value == 0):
            return repr(value)
        return "null" if value is None else self._encode_value(value)

    def decode(self, data: bytes) -> list[Any]:
        searched = max(len(self._input) - len(TERMINATOR), 0)
        self._input += data
        end = self._input.rfind(TERMINATOR, searched)
        if end < 0:
            return []
        complete = bytes(self._input[:end])
        del self._input[: end + len(TERMINATOR)]
        messages: list[Any] = json.loads(b"[%b]" % complete.replace(TERMINATOR, b","))
        return messages


class MessagePack:
    def __init__(self, msgpack: Any) -> None:
        self._pack: Callable[[Any], bytes] = msgpack.packb
        self._unpacker = msgpack.Unpacker()

    def encode(self, message: Any) -> bytes:
        return self._pack(message)

    def encode_emit(self, origin: Any, values: Iterable[Any]) -> bytes:
        return self._pack([origin, *values])

    def decode(self, data: bytes) -> list[Any]:
        self._unpacker.feed(data)
        return list(self._unpacker)

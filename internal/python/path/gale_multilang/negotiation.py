"""Decides in the handshake whether a component of pystorm speaks the batched protocol."""

from __future__ import annotations

import os
from typing import Any

from .adapters import BoltAdapter, SpoutAdapter
from .library import Library
from .link import Link
from .sampler import Sampler

VERSION = 1
# The adapters depend on pystorm's private methods, so each release is checked before it is added.
KNOWN_RELEASES = ("3.1.0", "3.1.1", "3.1.2", "3.1.3", "3.1.4")


def install(pystorm: Any) -> None:
    """Lets the components of pystorm accept the worker's offer of the batched protocol."""
    offered = os.environ.get("GALE_MULTILANG_BATCHED", "").split(",")
    release = getattr(pystorm, "__version__", None)
    if release not in KNOWN_RELEASES:
        return
    if "GALE_MULTILANG_MANAGED" in os.environ:
        pystorm.Component.run = lambda component: run_managed(pystorm, component)
    if str(VERSION) not in offered:
        return
    library = Library(pystorm)
    read_handshake = pystorm.Component.read_handshake

    def negotiate(component: Any) -> Any:
        encoding = library.encoding_of(component.serializer)
        if not (
            encoding
            and isinstance(component, (pystorm.Bolt, pystorm.Spout))
            and library.has_plain_io(component)
            and uses_standard_streams(component.serializer)
        ):
            return read_handshake(component)
        send = component.send_message
        component.send_message = lambda answer: send({**answer, "batched": VERSION})
        try:
            conf, context = read_handshake(component)
        finally:
            del component.send_message
        adapter = BoltAdapter if isinstance(component, pystorm.Bolt) else SpoutAdapter
        # The worker writes these modules into a folder of its directory for process ids.
        pid_dir = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
        link = Link(encoding, Sampler(pid_dir, context["componentid"]))
        adapter(pystorm, component, context, link).attach(library)
        return conf, context

    library.trust(negotiate)
    pystorm.Component.read_handshake = negotiate


def run_managed(pystorm: Any, component: Any) -> None:
    """Runs a bolt that keeps its state in gale's checkpoints."""
    from gale._runtime.pystorm_bolt import serve

    serve(pystorm, component)


def uses_standard_streams(serializer: Any) -> bool:
    streams = serializer.input_stream, serializer.output_stream
    try:
        return [stream.fileno() for stream in streams] == [0, 1]
    except (AttributeError, OSError):
        return False

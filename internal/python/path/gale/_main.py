"""The entry point of a topology's program."""

from __future__ import annotations

import os
import sys

from ._topology import Topology


def main(topology: Topology) -> None:
    """Ends a program. It describes the topology to gale, or runs one of its tasks."""
    # Each job imports only what it needs, since every task starts a process.
    if file := os.environ.pop("GALE_DESCRIBE_TO", None):
        from ._describe import write_description

        write_description(topology, file)
    elif "GALE_MULTILANG_MANAGED" in os.environ:
        from ._runtime.serve import serve

        def find(id: str) -> object:
            if id not in topology._components:
                raise LookupError(
                    f"the program has not declared {id!r}, as it did at the submit"
                )
            return topology._components[id].code

        serve(find)
    else:
        sys.exit(f"This is a gale topology. Run it with: gale local {sys.argv[0]}")

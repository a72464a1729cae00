"""Imports the real pystorm in its own place, and adds the batched protocol to it.

gale puts this directory first on a child's PYTHONPATH. So this file runs only in a
program that imports pystorm. Its syntax must also suit Python 2.
"""

import os
import sys

# Python 2 would clear these globals once nothing refers to the module.
_shim = sys.modules.pop(__name__)
_here = os.path.dirname(os.path.abspath(__file__))
_path = sys.path[:]
sys.path[:] = [entry for entry in _path if os.path.abspath(entry) != _here]
try:
    _library = __import__(__name__)
finally:
    sys.path[:] = _path

if sys.version_info >= (3, 8):  # noqa: UP036
    from gale_multilang import negotiation

    negotiation.install(_library)

"""Describes the exceptions of the user's code for the operator."""

from __future__ import annotations

import os
import socket
import sysconfig
import traceback

_PACKAGE = os.path.dirname(os.path.abspath(__file__)) + os.sep
_LIBRARIES = tuple(
    {sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")}
)
_OUTAGES = (ConnectionError, TimeoutError, socket.timeout, socket.gaierror)
MAX_CAUSES = 20
MAX_CHARACTERS = 16_000


def describe(error: BaseException, context: str) -> str:
    """Returns a line with the exception, its place and its context, and then the traceback."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [f for f in report.stack if not f.filename.startswith(_PACKAGE)]
    own = [f for f in report.stack if not f.filename.startswith(_LIBRARIES)]
    message = "".join(report.format_exception_only()).strip().splitlines()[0]
    place = f"at {os.path.basename(own[-1].filename)}:{own[-1].lineno}, " if own else ""
    summary = f"{message:.500} ({place}{context:.1000})"
    if not report.stack:
        return summary
    return summary + "\n" + "".join(report.format()).rstrip()[-MAX_CHARACTERS:]


def is_transient(error: BaseException) -> bool:
    """Reports whether an exception, or one of its causes, tells of an outage."""
    cause: BaseException | None = error
    for _ in range(MAX_CAUSES):
        if cause is None or isinstance(cause, _OUTAGES):
            break
        cause = cause.__cause__ or cause.__context__
    return isinstance(cause, _OUTAGES)


def failure(error: BaseException, context: str) -> dict[str, object]:
    """Returns the action that fails a tuple."""
    text = describe(error, context)
    return {"do": "fail", "error": text, "transient": is_transient(error)}

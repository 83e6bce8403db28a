"""Codex hands the model its errors as Rust's debug text, in which each nested string is escaped once more."""

from __future__ import annotations

import re
from typing import NamedTuple

_STRING = re.compile(r'(?:[^"\\]++|\\.)*+', re.DOTALL)
_ESCAPE = re.compile(r"\\(?:u\{([0-9a-f]{1,5})\}|(.))", re.DOTALL)
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r", "0": "\0"}
_OPENINGS = ('CreateProcess { message: "', 'ProcessFailed { message: "')
_COMMAND_OUTPUT = re.compile(r"ExecToolCallOutput \{ exit_code: (-?\d{1,10})")


class CommandOutput(NamedTuple):
    exit_code: int
    printed: str
    #: Whether Codex says that the sandbox stopped it. The other cause is a timeout.
    was_denied: bool


def unescaped(literal: str) -> str:
    def character(escape: re.Match[str]) -> str:
        if not escape[1]:
            return _CONTROLS.get(escape[2], escape[2])
        code = int(escape[1], 16)
        return "\ufffd" if 0xD800 <= code <= 0xDFFF else chr(code)

    return _ESCAPE.sub(character, literal)


def string_after(error: str, opening: str) -> str | None:
    """The string that the last `opening` starts. It is the last, because the text before it may quote the command."""
    start = error.rfind(opening)
    found = _STRING.match(error, start + len(opening)) if start >= 0 else None
    return unescaped(found[0]) if found else None


def cause(notice: str) -> str:
    """The error inside `exec_command failed`. Any other text comes back as it is."""
    return string_after(notice, max(_OPENINGS, key=notice.rfind)) or notice


def command_output(notice: str) -> CommandOutput | None:
    """The result of a command that ran, if the error carries one."""
    error = cause(notice)
    if error.startswith("Rejected(") or not (found := _COMMAND_OUTPUT.search(error)):
        return None
    printed = string_after(error, 'aggregated_output: StreamOutput { text: "')
    printed = printed or string_after(error, 'stderr: StreamOutput { text: "') or ""
    return CommandOutput(int(found[1]), printed, "Denied {" in error[: found.start()])

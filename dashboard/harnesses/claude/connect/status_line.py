"""Notes the size of the context window and the limits that Claude Code gives its status line, and runs the user's own.

Like capture's wrapper, it imports only what the interpreter loads anyway.
"""

import os
import sys
import time

from supervisor import Fields, become, decode, encode, fields, log_failure  # type: ignore[import-not-found]

_TAIL_BYTES = 1024


def _reading(given: Fields) -> Fields:
    window = fields(given.get("context_window"))
    reading: Fields = {"window_size": window.get("context_window_size")}
    # Until a session has had a response, the limits are those of the session before it.
    if window.get("current_usage"):
        limits = fields(given.get("rate_limits")).items()
        wanted = ("used_percentage", "resets_at")
        reading["limits"] = {name: {key: fields(limit).get(key) for key in wanted} for name, limit in limits}
    return reading


def _record(folder: str, stdin: bytes) -> None:
    given = decode(stdin) or {}
    session = str(given.get("session_id") or "")
    if not session.replace("-", "").isalnum():
        return
    ending = b',"reading":' + b"".join(encode(_reading(given))) + b"}\n"
    os.makedirs(folder, 0o700, exist_ok=True)
    os.makedirs(f"{folder}/status", 0o700, exist_ok=True)
    file = os.open(f"{folder}/status/{session}.jsonl", os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o600)
    if not os.pread(file, _TAIL_BYTES, max(0, os.fstat(file).st_size - _TAIL_BYTES)).endswith(ending):
        os.write(file, time.strftime('{"timestamp":"%Y-%m-%dT%H:%M:%SZ","v":1', time.gmtime()).encode() + ending)


def main(folder: str, shell: str = "", command: str = "") -> None:
    stdin = sys.stdin.buffer.read()
    try:
        _record(folder, stdin)
    except Exception:
        log_failure(folder)
    if not command:
        return
    reading_end, writing_end = os.pipe()
    os.set_blocking(writing_end, False)
    written = os.write(writing_end, stdin)
    if written < len(stdin) and not os.fork():
        for descriptor in (1, 2, reading_end):
            os.close(descriptor)
        os.set_blocking(writing_end, True)
        os.write(writing_end, stdin[written:])
        os._exit(0)
    os.dup2(reading_end, 0)
    become([shell, "-c", command])

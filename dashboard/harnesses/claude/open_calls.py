"""The calls that a prompt could be about, read from the ends of a session's transcripts.

The index has neither every open call nor its arguments, and it may be a moment behind. A decision needs all three.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dashboard.harnesses.claude.ids import SESSION_ID
from dashboard.harnesses.claude.transcript import decisions, messages
from dashboard.harnesses.claude.transcript.decisions import Decision
from dashboard.harnesses.claude.transcript.records import Record
from dashboard.sources import discovery
from dashboard.sources.formats import Signature
from dashboard.sources.values import Json, mapping, parse, shaped, string

_CHUNK_BYTES = 1 << 18


class Call(NamedTuple):
    """A use of a tool that has no result, and is not known to have started."""

    #: The id of the session or the sub-agent that made it.
    session_id: str
    log: Path
    id: str
    at: float
    tool: str
    arguments: Json
    folder: str


class Transcripts:
    """Those of one session and its sub-agents. Every method blocks, and may raise OSError."""

    def __init__(self, home: Path, session_id: str) -> None:
        self._projects = home / "projects"
        self._session_id = session_id
        self._own: list[Path] = []
        self._known: dict[Path, tuple[Signature, list[Call]]] = {}

    def own(self) -> list[Path]:
        """There are several if the project was moved. The id comes from a file, so it must not pass for a pattern."""
        if not self._own and SESSION_ID.fullmatch(self._session_id):
            self._own = sorted(self._projects.glob(f"*/{self._session_id}.jsonl"))
        return self._own

    def open_calls(self, since: float) -> list[Call]:
        """Those that were made since a time, each log's in their order. A log is read again only if it has changed."""
        of_subagents = [path for own in self.own() for path in own.with_suffix("").glob("subagents/**/agent-*.jsonl")]
        known = {}
        for path in [*self.own(), *sorted(of_subagents)]:
            found = discovery.signature(str(path))
            if found and found.mtime_ns / 1e9 >= since:
                is_same = path in self._known and self._known[path][0] == found
                known[path] = self._known[path] if is_same else (found, _open_calls(path))
        self._known = known
        return list({call.id: call for _, calls in known.values() for call in calls if call.at >= since}.values())


def latest_first(path: Path) -> Iterator[Record]:
    """A log's records from its end. A line that is still being written is an empty record."""
    with path.open("rb") as file:
        position, rest = file.seek(0, 2), b""
        while position:
            # A long line takes ever larger steps, so that it is not copied over and over.
            size = min(position, max(_CHUNK_BYTES, len(rest)))
            position = file.seek(position - size)
            lines = (file.read(size) + rest).split(b"\n")
            rest = lines.pop(0) if position else b""
            for line in reversed(lines):
                yield shaped(parse(line), Record)


def _blocks(record: Record, kind: str) -> list[Json]:
    return [block for block in record.blocks() if block.get("type") == kind]


def _open_calls(path: Path) -> list[Call]:
    """Only the calls of the last response can be open."""
    session_id = path.stem.removeprefix("agent-")
    calls: list[Call] = []
    settled: set[str] = set()
    last_response = None
    for record in latest_first(path):
        if record.type == "call-started":
            settled.add(record.tool_use_id)
        elif record.type == "user":
            settled.update(string(block.get("tool_use_id")) for block in _blocks(record, "tool_result"))
        elif record.type == "assistant":
            response = record.message.id
            if last_response not in (None, response):
                break
            last_response = response
            at, folder = record.time(), record.cwd
            for block in reversed(_blocks(record, "tool_use")):
                call_id, tool = string(block.get("id")), string(block.get("name"))
                calls.append(Call(session_id, path, call_id, at, tool, mapping(block.get("input")), folder))
    return [call for call in reversed(calls) if call.id not in settled]


def decision_on(call: Call) -> Decision | None:
    """What the log says has become of a call. None until it has a result, or is known to have started."""
    for record in latest_first(call.log):
        if result := record.block_with("tool_use_id", call.id):
            error = messages.joined(result.get("content")) if result.get("is_error") else None
            return decisions.of_result(record, error)
        if record.type == "call-started" and record.tool_use_id == call.id:
            return Decision("allowed")
        if record.block_with("id", call.id):
            break
    return None


def answers_to(call: Call) -> Json | None:
    """The answers that the log has for a question."""
    for record in latest_first(call.log):
        if record.block_with("tool_use_id", call.id):
            return mapping(record.result().answers)
        if record.block_with("id", call.id):
            break
    return None


def has_queued(path: Path, message: str, since: float) -> bool:
    """Whether Claude Code has put this message in its queue since a time."""
    for record in latest_first(path):
        at = record.time()
        if record.type == "queue-operation" and record.operation == "enqueue" and at >= since:
            if string(record.content).split() == message.split():
                return True
        elif record.type in ("user", "assistant") and at and at < since:
            break
    return False

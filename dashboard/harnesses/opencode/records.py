"""Turns a message of either generation into the records of a mirror.

A message is written over and over while the model works. A record is made only of what will not change again.
"""

from __future__ import annotations

from collections.abc import Iterator

from dashboard.harnesses.opencode.database import MessageRow, Part
from dashboard.sources.values import Json, integer, mapping, sequence, string

#: A record, with a name that is unique within its message.
Named = tuple[str, Json]
_OF_NO_INTEREST = frozenset({"agent-switched", "model-switched", "location-switched", "synthetic", "system", "skill"})
_USERS_REFUSALS = ("The user rejected permission", "The user declined", "The user dismissed")
_WITH_FEEDBACK = "with the following feedback:"
_BY_RULE = ("The user has specified a rule", "Permission denied: ")
_TOOLS = {"shell": "bash", "subagent": "task", "apply_patch": "patch"}


def of_message(message: MessageRow, *, is_superseded: bool) -> Iterator[Named]:
    """One that is superseded will never be finished."""
    data, at = message.data, message.created_ms
    match message.kind:
        case "user":
            yield from _of_user(message)
        case "assistant":
            yield from _of_assistant(message, is_superseded=is_superseded)
        case "compaction":
            yield "", {"type": "compacting", "at": at, "is_auto": data.get("reason") != "manual"}
            if data.get("status") not in ("running", "pending"):
                ending = {"summary": string(data.get("summary")), "tokens": data.get("tokens"), "error": _error(data)}
                yield "end", {"type": "compacted", "at": at, "model": _model(data), **ending}
        case "idle":
            yield "", {"type": "idle", "at": at, "outcome": data.get("outcome"), "error": _error(data)}
        case "shell":
            if data.get("status") != "running" or is_superseded:
                output = string(mapping(data.get("output")).get("output") or data.get("output"))
                yield "", {"type": "own_command", "at": at, "command": data.get("command"), "output": output}
        case kind if kind not in _OF_NO_INTEREST:
            yield "", {"type": "unknown", "at": at, "kind": kind}


def _model(data: Json) -> str:
    return string(data.get("modelID") or mapping(data.get("model")).get("id"))


def _error(data: Json) -> str:
    error = mapping(data.get("error"))
    return string(mapping(error.get("data")).get("message") or error.get("message") or error.get("name"))


def _of_user(message: MessageRow) -> Iterator[Named]:
    at, parts = message.created_ms, [part.data for part in message.parts]
    for part in parts:
        if part.get("type") == "compaction":
            yield "compacting", {"type": "compacting", "at": at, "is_auto": part.get("auto") is True}
    typed = [string(part.get("text")) for part in parts if part.get("type") == "text" and not part.get("synthetic")]
    tasks = [string(part.get("prompt")) for part in parts if part.get("type") == "subtask"]
    if words := "\n".join(typed or tasks) or string(message.data.get("text")):
        yield "", {"type": "prompt", "at": at, "text": words}


def _of_assistant(message: MessageRow, *, is_superseded: bool) -> Iterator[Named]:
    data, at = message.data, message.created_ms
    times = mapping(data.get("time"))
    ended_at = integer(times.get("completed"))
    is_over = bool(ended_at or data.get("error") or is_superseded)
    parts = message.parts or [Part(str(n), at, mapping(each)) for n, each in enumerate(sequence(data.get("content")))]
    if data.get("summary") is True:
        if is_over:
            summary = "\n".join(string(part.data.get("text")) for part in parts if part.data.get("type") == "text")
            ending = {"summary": summary, "tokens": data.get("tokens"), "error": _error(data)}
            yield "", {"type": "compacted", "at": ended_at or at, "model": _model(data), **ending}
        return
    yield "", {"type": "step", "at": at, "model": _model(data)}
    was_refused = False
    for part in parts:
        kind, own_times = part.data.get("type"), mapping(part.data.get("time"))
        if kind == "tool":
            for name, record in _of_tool(part):
                was_refused |= record.get("refused_by") == "user" and not record.get("feedback")
                yield name, record
        elif kind in ("text", "reasoning") and string(part.data.get("text")).strip():
            said_at = integer(own_times.get("end") or own_times.get("completed"))
            if said_at or is_over or times.get("streamed") or (part is not parts[-1] and not message.parts):
                said_at = said_at or (integer(times.get("streamed")) if part is parts[-1] else None) or part.created_ms
                yield part.id, {"type": kind, "at": said_at, "text": part.data["text"]}
    if is_over:
        ending = {"outcome": _outcome(data, was_refused), "tokens": data.get("tokens"), "error": _error(data)}
        yield "end", {"type": "done", "at": ended_at, **ending}


def _outcome(data: Json, was_refused: bool) -> str | None:
    """None if the turn goes on."""
    if error := mapping(data.get("error")):
        return (
            "interrupted" if error.get("name") == "MessageAbortedError" or error.get("type") == "aborted" else "error"
        )
    if not mapping(data.get("time")).get("completed"):
        return "unfinished"
    if was_refused:
        return "interrupted"
    return None if data.get("finish") in ("tool-calls", "unknown") else "completed"


def _of_tool(part: Part) -> Iterator[Named]:
    state = mapping(part.data.get("state"))
    status, facts = state.get("status"), mapping(state.get("metadata"))
    if status not in ("running", "completed", "error"):
        return
    tool = string(part.data.get("tool") or part.data.get("name"))
    times = mapping(state.get("time")) | mapping(part.data.get("time"))
    # Old versions set a command's start again whenever it prints.
    at = integer(times.get("ran") or (tool != "bash" and times.get("start"))) or part.created_ms
    yield (
        part.id,
        {"type": "call", "at": at, "id": part.id, "tool": _TOOLS.get(tool, tool), "input": state.get("input")},
    )
    agent_id = facts.get("sessionId") or facts.get("sessionID")
    if facts and status == "running":
        yield f"{part.id} started", {"type": "started", "id": part.id, "is_fleeting": True, "agent_id": agent_id}
    if status == "running":
        return
    error = string(state.get("error")) or string(mapping(state.get("error")).get("message"))
    texts = (string(mapping(block).get("text")) for block in sequence(state.get("content")))
    refused_by = "user" if error.startswith(_USERS_REFUSALS) else "policy" if error.startswith(_BY_RULE) else None
    result = {
        "type": "result",
        "at": integer(times.get("end") or times.get("completed")) or at,
        "id": part.id,
        "began_at": at,
        "has_failed": status == "error",
        "output": error or string(state.get("output")) or "".join(texts) or string(facts.get("output")),
        "refused_by": refused_by,
        "feedback": error.partition(_WITH_FEEDBACK)[2].strip(),
        "agent_id": agent_id,
    }
    yield (
        f"{part.id} result",
        result | {name: facts[name] for name in ("exit", "exists", "diff", "files") if name in facts},
    )

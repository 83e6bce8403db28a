"""The text in a record, and how to tell what a person typed from what Claude Code wrote in their name."""

from __future__ import annotations

import re

from dashboard.sources.values import Json, mapping, sequence, string

#: Longer prompts and replies are cut in the index.
INDEXED_TEXT = 1_000_000
INTERRUPTED = "[Request interrupted by user"
#: These are about commands that Claude Code handles by itself, with no turn.
_LOCAL = (
    "<command-name>",
    "<local-command-",
    "<user-memory-input>",
    "<user-prompt-submit-hook>",
    "<session-start-hook>",
    "<post-tool-use-hook>",
    "Caveat: The messages below",
)
#: Context that Claude Code or an editor puts in front of a prompt.
_CONTEXT = re.compile(r"(?:\s*<(system-reminder|fork-boilerplate|ide_[a-z_]+)>.*?</\1>)+\s*", re.DOTALL)
_COMPACT = re.compile(r"/compact(?:\s|$)")
_SENDER = re.compile(r'<[\w-]+ [^>]*?(?:teammate_id|from|source)="([^"]*)"[^>]*>(.*)</', re.DOTALL)
_FROM_PROGRAMS = ("<task-notification>", "<teammate-message", "<cross-session-message", "<channel ", "<hcom>")
_PLACEHOLDERS = {"image": "[image]", "document": "[document]"}


def content_of(record: Json) -> object:
    return mapping(record.get("message")).get("content")


def block_of(record: Json, key: str, call_id: str | None) -> Json:
    """The block that has a call's id under a key. Old versions put several blocks in one record."""
    return next((block for block in map(mapping, sequence(content_of(record))) if block.get(key) == call_id), {})


def texts(content: object) -> list[str]:
    """The parts of a message or a tool's result, with a word in the place of each image."""
    if type(content) is str:
        return [content]
    found = []
    for block in map(mapping, sequence(content)):
        if part := string(block.get("text")) or _PLACEHOLDERS.get(string(block.get("type"))):
            found.append(part)
    return found


def joined(content: object) -> str:
    return content if type(content) is str else "\n".join(texts(content))


def without_context(content: object) -> str:
    parts = []
    for part in texts(content):
        context = _CONTEXT.match(part)
        parts.append(part[context.end() :] if context else part)
    return "\n".join(filter(None, parts))


def between(written: str, tag: str) -> str:
    """The text inside the first element with this tag."""
    return written.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0]


def is_local(written: str, record: Json) -> bool:
    """Some versions also log `/compact` as it was typed, before they carry it out."""
    return written.startswith(_LOCAL) or ("promptSource" not in record and _COMPACT.match(written) is not None)


def is_from_program(written: str, record: Json) -> bool:
    """Whether it came from a background task, another agent or a timer."""
    origin = mapping(record.get("origin")).get("kind")
    if origin not in (None, "human") or record.get("promptSource") == "system":
        return True
    return written.startswith(_FROM_PROGRAMS)


def sender_and_text(written: str, record: Json) -> tuple[str, str]:
    if written.startswith("<task-notification>"):
        return "background task", between(written, "summary") or written
    if found := _SENDER.match(written):
        return found[1], found[2].strip()
    return string(mapping(record.get("origin")).get("kind")) or "Claude Code", written


def as_typed(written: str) -> str:
    """A skill or a custom command is logged as markup, and is shown as the user typed it."""
    if not written.startswith("<command-message>"):
        return written
    name = between(written, "command-name") or between(written, "command-message")
    return f"/{name.removeprefix('/')} {between(written, 'command-args')}".strip()

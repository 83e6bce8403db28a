"""The text in a record, and how to tell what a person typed from what Claude Code wrote in their name."""

from __future__ import annotations

import re

from msgspec import UNSET

from dashboard.harnesses.claude.transcript.records import Record
from dashboard.sources.values import mapping, parse, sequence, string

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
_CONTEXT = re.compile(
    r"(?:\s*<(system-reminder|system[-_]instruction|fork-boilerplate|ide_[a-z_]+)>.*?</\1>)+\s*", re.DOTALL
)
_COMPACT = re.compile(r"/compact(?:\s|$)")
_ENVELOPE = re.compile(r'<([\w-]+) [^<>]*?(?:teammate_id|from|source)="([^"]*)"[^<>]*>')
_FROM_PEER = re.compile(r"Another Claude session sent a message[^:\n]*:\n")
_AFTER_PEER = "\n\nThis came from another Claude session"
_NOTIFICATIONS = ("<task-notification>", "<agent-notification>", "<bash-notification>")
_FROM_PROGRAMS = (*_NOTIFICATIONS, "<teammate-message", "<cross-session-message", "<channel ", "<hcom>")
_PASTE_TAG = re.compile(r'</?pasted_content(?: id="[^"]*")?>\n?')
_PLACEHOLDERS = {"image": "[image]", "document": "[document]"}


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


def is_local(written: str, record: Record) -> bool:
    """Some versions also log `/compact` as it was typed, before they carry it out."""
    return written.startswith(_LOCAL) or (record.prompt_source is UNSET and _COMPACT.match(written) is not None)


def is_from_program(written: str, record: Record) -> bool:
    """Whether it came from a background task, another agent or a timer."""
    origin = mapping(record.origin).get("kind")
    if origin not in (None, "human") or record.prompt_source == "system":
        return True
    return written.startswith(_FROM_PROGRAMS) or _FROM_PEER.match(written) is not None


def is_notification(written: str) -> bool:
    return written.startswith(_NOTIFICATIONS)


def is_sent(record: Record) -> bool:
    """Whether a record that Claude Code hides from the user is a message all the same, and not context."""
    is_from_peer = mapping(record.origin).get("kind") in ("peer", "channel", "coordinator")
    return is_from_peer or _is_scheduled(record)


def _is_scheduled(record: Record) -> bool:
    has_schedule = record.scheduled_task_id is not UNSET or record.wakeup_source is not UNSET
    return has_schedule or record.turn_origin == "scheduled"


def senders_and_texts(written: str, record: Record) -> list[tuple[str, str]]:
    """One record can deliver the messages of several teammates."""
    if is_notification(written):
        return [("background task", between(written, "summary") or written)]
    sender = string(mapping(record.origin).get("kind")) or "Claude Code"
    if introduction := _FROM_PEER.match(written):
        sender, written = "peer", written[introduction.end() :]
        written = written.rpartition(_AFTER_PEER)[0] or written
    elif _is_scheduled(record):
        sender = "scheduled task"
    elif record.plan_content:
        sender = "accepted plan"
    if first := _ENVELOPE.match(written):
        parts = (part.strip() for part in written.split(f"</{first[1]}>"))
        return [
            (found[2], _in_words(part[found.end() :].strip())) for part in parts if (found := _ENVELOPE.match(part))
        ]
    return [(sender, written)]


def _in_words(said: str) -> str:
    """Teammates tell each other of their state in JSON."""
    notice = mapping(parse(said)) if said.startswith('{"type"') else {}
    if notice.get("type") != "idle_notification":
        return said
    return string(notice.get("result") or notice.get("summary")) or "(idle)"


def as_typed(written: str) -> str:
    """A skill, a custom command and pasted text are logged as markup, and are shown as the user typed them."""
    if written.startswith(("<command-message>", "<command-name>")):
        name = between(written, "command-name") or between(written, "command-message")
        written = f"/{name.removeprefix('/')} {between(written, 'command-args')}".strip()
    return _PASTE_TAG.sub("", written).strip() if "<pasted_content" in written else written


def size_of(content: object) -> int:
    if type(content) is str:
        return len(content)
    return sum(len(string(mapping(block).get("text"))) for block in sequence(content))

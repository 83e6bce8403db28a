"""A timeline as plain text or Markdown. Text from the logs stays text in both.

Each text is masked before it is clipped, escaped or indented, because any of those could disguise a secret.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from msgspec import structs

from dashboard import text, units
from dashboard.model.hosts import bare
from dashboard.model.items import (
    Body,
    Command,
    Commit,
    Compaction,
    Escalation,
    Hook,
    Message,
    Patch,
    Plan,
    Question,
    Reply,
    SavedRule,
    Script,
    Tool,
    ToolCall,
    Turn,
)
from dashboard.model.session import Session
from dashboard.reports.transcripts.timeline import Entry

#: Gives a text with its secrets masked.
Mask = Callable[[str], str]
_PLAN_BOXES = {"completed": "[x]", "in_progress": "[>]"}
_HTML_OR_IMAGE = re.compile(r"<[A-Za-z/!?]|!\[")


class _Part(NamedTuple):
    language: str
    text: str


def unmasked(content: str) -> str:
    return content


def without_repeats(entry: Entry, body: Body) -> Body:
    """A script's commands are entries of their own, so a script that only printed their output is given none."""
    detail = entry.item.detail
    if isinstance(detail, Script) and detail.fully_reported and entry.item.outcome == "completed":
        return structs.replace(body, output="")
    return body


def _heading(entry: Entry, mask: Mask) -> str:
    """What an entry is and how it ended, without its text."""
    item, detail = entry.item, entry.item.detail
    name = item.name if isinstance(detail, Tool | Message | Turn | Commit) else ""
    facts: list[str | None] = [entry.outcome]
    if entry.hook:
        name = entry.hook.name
        facts.insert(0, entry.hook.event)
    if entry.escalation and entry.escalation.decided_by:
        facts.append(f"by {entry.escalation.decided_by}")
    if isinstance(detail, Compaction):
        facts.append(detail.trigger)
        if detail.tokens_before:
            facts.append(f"{units.count(detail.tokens_before)} → {units.count(detail.tokens_after) or '?'} tokens")
    if item.exit_code is not None:
        facts.append(f"exit {item.exit_code}")
    facts += [units.duration(item.duration_ms), entry.mark]
    known = ", ".join(filter(None, facts))
    return text.one_line(f"{item.kind} {mask(name)} ({mask(known)})" if known else f"{item.kind} {mask(name)}")


def _own_text(entry: Entry, body: Body) -> str:
    item = entry.item
    match item.detail:
        case Plan(steps=steps):
            return "\n".join(f"{_PLAN_BOXES.get(step.status, '[ ]')} {step.text}" for step in steps)
        case Question(options=options):
            return "\n- ".join([item.text, *options])
        case Escalation(justification=justification):
            reason = entry.escalation.reason if entry.escalation else None
            return "\n".join(filter(None, [item.text, justification, reason]))
        case Compaction(encrypted=True) if not item.text:
            return "The summary is encrypted."
        case SavedRule(prefix=prefix):
            return " ".join(prefix)
        case Hook():
            return ""
        case Patch():
            return item.text
    # Any other item's text is only the start of its source.
    return "" if body.source else item.text


def _parts(entry: Entry, body: Body, mask: Mask) -> list[_Part]:
    kind = type(entry.item.detail)
    parts = [
        _Part("sh" if kind is Command else "text", _own_text(entry, body)),
        _Part({Script: "js", Patch: "diff"}.get(kind, "text"), body.source),
        _Part("text", "" if kind is Plan else text.without_escapes(body.output)),
    ]
    if isinstance(entry.item.detail, ToolCall) and entry.item.detail.was_rewritten:
        parts.append(_Part("text", ToolCall.REWRITTEN))
    return [_Part(part.language, text.block(mask(part.text)).strip("\n")) for part in parts if part.text.strip()]


def _title(session: Session, mask: Mask) -> str:
    return text.one_line(mask(session.title or bare(session.id)))


def _session_facts(session: Session, mask: Mask) -> dict[str, str]:
    facts = {
        "Session": bare(session.id),
        "Host": session.host,
        "Folder": session.cwd,
        "Branch": session.branch,
        "Model": session.model,
        "Started": units.local(session.started_at),
        "Tokens": session.tokens and session.tokens.bound + units.count(session.tokens.total),
    }
    return {name: text.one_line(mask(value)) for name, value in facts.items() if value}


def plain_header(session: Session, mask: Mask) -> str:
    facts = [f"{name}: {value}" for name, value in _session_facts(session, mask).items()]
    return "\n".join([_title(session, mask), *facts])


def plain(entry: Entry, body: Body, mask: Mask) -> str:
    indented = [f"    {line}".rstrip() for part in _parts(entry, body, mask) for line in part.text.split("\n")]
    return "\n".join([f"\n{units.local(entry.item.at, '%H:%M:%S')} {_heading(entry, mask)}", *indented])


def markdown_header(session: Session, mask: Mask) -> str:
    facts = [f"- {name}: {_escaped(value)}" for name, value in _session_facts(session, mask).items()]
    return "\n".join([f"# {_escaped(_title(session, mask))}", "", *facts])


def markdown(entry: Entry, body: Body, mask: Mask) -> str:
    detail = entry.item.detail
    label = f"{units.local(entry.item.at, '%H:%M:%S')} {_escaped(_heading(entry, mask))}".strip()
    blocks = [f"\n## {label}" if isinstance(detail, Turn) else f"\n**{label}**"]
    for part in _parts(entry, body, mask):
        blocks.append(_quoted(part.text) if isinstance(detail, Reply) else _fenced(part))
    return "\n\n".join(blocks)


def _escaped(line: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&|~#!]", r"\\\g<0>", line)


def _fenced(part: _Part) -> str:
    longest_run = max(map(len, re.findall(r"`+", part.text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}{part.language}\n{part.text}\n{fence}"


def _quoted(reply: str) -> str:
    """A reply keeps its Markdown, in a quote that closes whatever it leaves open. HTML or an image is fenced."""
    if _HTML_OR_IMAGE.search(reply) and _HTML_OR_IMAGE.search(_outside_fences(reply)):
        return _fenced(_Part("markdown", reply))
    return "\n".join(f"> {line}".rstrip() for line in reply.split("\n"))


def _outside_fences(reply: str) -> str:
    """Viewers disagree about code in tables and in deep lists, but not about a fence that stands on its own."""
    from markdown_it import MarkdownIt

    lines = reply.split("\n")
    for token in MarkdownIt().parse(reply):
        if token.type == "fence" and token.level == 0 and token.map:
            start, end = token.map
            lines[start:end] = [""] * (end - start)
    return "\n".join(lines)

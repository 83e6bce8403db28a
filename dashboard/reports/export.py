"""A timeline as plain text, Markdown or JSON. Text from the logs stays text in each."""

from __future__ import annotations

import re
from collections.abc import AsyncIterator

from dashboard import text, units
from dashboard.events import Json, Session
from dashboard.index.queries import Index
from dashboard.reports import bodies
from dashboard.reports.bodies import Body
from dashboard.reports.timeline import Entry, Timeline

_AT_ONCE = 500
_PLAN_BOXES = {"completed": "[x]", "in_progress": "[>]"}


async def with_bodies(index: Index, timeline: Timeline) -> AsyncIterator[tuple[Entry, Body]]:
    for start in range(0, len(timeline.entries), _AT_ONCE):
        entries = timeline.entries[start : start + _AT_ONCE]
        loaded = await bodies.load(index, [entry.item for entry in entries])
        for entry in entries:
            body = loaded[entry.item.id]
            # A script's commands are entries of their own, with the same output.
            repeats = (
                entry.item.kind == "script" and entry.item.outcome == "completed" and entry.item.data.get("reported")
            )
            yield entry, body._replace(output="") if repeats else body


def as_json(entry: Entry, body: Body) -> Json:
    item = entry.item
    internal = ("position", "earlier_outputs", "digest", "reported")
    details = (
        entry.escalation.as_json() if entry.escalation else {k: v for k, v in item.data.items() if k not in internal}
    )
    return {
        "at": units.iso(item.at or None),
        "kind": item.kind,
        "name": (entry.hook.name if entry.hook else item.name) or None,
        "text": None if item.kind in ("script", "hook") else item.text or None,
        "outcome": entry.outcome,
        "exit_code": item.exit_code,
        "duration_ms": item.duration_ms,
        "mark": entry.mark or None,
        "source": body.source or None,
        "output": body.output or None,
        "details": details,
    }


def heading(entry: Entry) -> str:
    """What an entry is and how it ended, without its text."""
    item, data = entry.item, entry.item.data
    name = entry.hook.name if entry.hook else item.name if item.kind in ("tool", "message", "turn") else ""
    facts = [entry.hook.event if entry.hook else data.get("trigger"), entry.outcome]
    if entry.escalation and entry.escalation.decided_by:
        facts.append(f"by {entry.escalation.decided_by}")
    if item.kind == "compaction" and data["tokens_before"]:
        facts.append(f"{units.count(data['tokens_before'])} → {units.count(data['tokens_after']) or '?'} tokens")
    facts += [
        f"exit {item.exit_code}" if item.exit_code is not None else "",
        units.duration(item.duration_ms),
        entry.mark,
    ]
    details = ", ".join(filter(None, facts))
    return text.one_line(f"{item.kind} {name}".strip() + (f" ({details})" if details else ""))


def parts(entry: Entry, body: Body) -> list[tuple[str, str]]:
    """An entry's texts, each with the language that it is in."""
    item, data = entry.item, entry.item.data
    own = item.text
    if item.kind == "plan":
        own = "\n".join(f"{_PLAN_BOXES.get(status, '[ ]')} {step}" for step, status in data["steps"])
    elif item.kind == "question":
        own = "\n- ".join([own, *data["options"]])
    elif item.kind == "escalation":
        own = "\n".join(
            filter(None, [own, data.get("justification"), entry.escalation.reason if entry.escalation else ""])
        )
    elif item.kind == "compaction" and data["encrypted"] and not own:
        own = "The summary is encrypted."
    elif item.kind == "rule":
        own = " ".join(data["prefix"])
    elif item.kind == "hook" or (body.source and item.kind != "patch"):
        own = ""
    language = {"script": "js", "patch": "diff"}.get(item.kind, "text")
    output = "" if item.kind == "plan" else text.without_escapes(body.output)
    found = [("sh" if item.kind == "command" else "text", own), (language, body.source), ("text", output)]
    return [(language, text.block(words).strip("\n")) for language, words in found if words.strip()]


def facts(session: Session) -> list[tuple[str, str]]:
    known = {
        "Session": session.id,
        "Folder": session.cwd,
        "Branch": session.branch,
        "Model": session.model,
        "Started": units.local(session.started_at),
        "Tokens": units.count(session.total_tokens),
    }
    return [(name, text.one_line(value)) for name, value in known.items() if value]


def plain_header(session: Session) -> str:
    return "\n".join(
        [text.one_line(session.title or session.id), *(f"{name}: {value}" for name, value in facts(session))]
    )


def plain(entry: Entry, body: Body) -> str:
    texts = (f"    {line}".rstrip() for _, words in parts(entry, body) for line in words.split("\n"))
    return "\n".join([f"\n{units.local(entry.item.at, '%H:%M:%S')} {heading(entry)}", *texts])


def _escaped(words: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&|~#!]", r"\\\g<0>", words)


def markdown_header(session: Session) -> str:
    listed = (f"- {name}: {_escaped(value)}" for name, value in facts(session))
    return "\n".join([f"# {_escaped(text.one_line(session.title or session.id))}", "", *listed])


def markdown(entry: Entry, body: Body) -> str:
    label = f"{units.local(entry.item.at, '%H:%M:%S')} {_escaped(heading(entry))}".strip()
    blocks = [f"\n## {label}" if entry.item.kind == "turn" else f"\n**{label}**"]
    for language, words in parts(entry, body):
        blocks.append(_quoted(words) if entry.item.kind == "reply" else _fenced(language, words))
    return "\n\n".join(blocks)


def _fenced(language: str, words: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", words))])
    return f"{fence}{language}\n{words}\n{fence}"


def _quoted(reply: str) -> str:
    """A reply keeps its Markdown, in a quote that ends whatever it leaves open. HTML or an image is fenced."""
    from markdown_it import MarkdownIt

    tokens = MarkdownIt().parse(reply)
    kinds = {inner.type for token in tokens for inner in (token, *(token.children or ()))}
    if kinds & {"html_block", "html_inline", "image"}:
        return _fenced("markdown", reply)
    return "\n".join(f"> {line}".rstrip() for line in reply.split("\n"))

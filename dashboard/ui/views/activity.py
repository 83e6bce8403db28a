"""The activity pane's rows."""

from __future__ import annotations

from dashboard.events import Item
from dashboard.live.snapshot import Activity
from dashboard.ui.lines import Line, brief, cell, spread
from dashboard.ui.views.context import Context

EMPTY = "Prompts, commands, edits and replies appear here as agents work."
_MARKS = {"prompt": ("❯", "accent"), "reply": ("•", "muted"), "question": ("?", "warn"), "subagent": ("└", "info")}


def words(entry: Activity, context: Context) -> str:
    who = (
        context.snapshot.label(entry.session) if entry.session else " ".join([entry.item.name, *entry.item.data["to"]])
    )
    return f"{who} {entry.item.kind} {entry.item.text}"


def line_counts(patch: Item) -> Line:
    if "added" not in patch.data:
        return []
    return [(f"+{patch.data['added']}", "good"), (f" -{patch.data['removed']}", "bad")]


def ending(item: Item) -> Line:
    """How a call ended, unless it ended well."""
    if item.exit_code:
        return [(f"exit {item.exit_code}", "bad")]
    roles = {"failed": "bad", "declined": "bad", "aborted": "warn", "background": "muted"}
    return [(item.outcome, roles[item.outcome])] if item.outcome in roles else []


def row(entry: Activity, width: int, context: Context) -> list[Line]:
    item, when = entry.item, context.when(entry.item.at, width)
    if entry.session is None:
        sender = cell(item.name, context.name_width(width), "info")
        return [
            [
                *when,
                sender,
                (" → ", "info"),
                brief(", ".join(item.data["to"]) or "all", "info"),
                (" ", ""),
                brief(item.text),
            ]
        ]
    glyph, role = _MARKS.get(item.kind, ("$", "muted"))
    what: Line = [(f"{glyph} ", role), brief(item.text, "muted" if item.kind == "reply" else "")]
    end = ending(item)
    if item.kind == "patch":
        what, end = (
            [({"completed": "edited ", None: "editing "}.get(item.outcome, "edit "), "muted"), brief(item.text)],
            end or line_counts(item),
        )
    return [spread([*when, context.who(entry.session, width), (" ", ""), *what], end, width)]

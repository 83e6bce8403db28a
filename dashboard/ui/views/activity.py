"""The activity pane's rows."""

from __future__ import annotations

from dashboard import text
from dashboard.live.snapshot import Activity
from dashboard.model.items import AnyItem, Message, Patch
from dashboard.ui.lines import Line, brief, cell, spread
from dashboard.ui.views.context import Context

EMPTY_MESSAGE = "Prompts, commands, edits and replies appear here as agents work."
_MARKS = {"prompt": ("❯", "accent"), "reply": ("❮", "muted"), "question": ("asks", "warn"), "subagent": ("└", "info")}
_OUTCOME_ROLES = {"failed": "bad", "declined": "bad", "aborted": "warn", "background": "muted"}
_PATCH_VERBS: dict[str | None, str] = {"completed": "edited ", None: "editing "}


def filter_text(entry: Activity, context: Context) -> str:
    item = entry.item
    names = [context.snapshot.label(entry.session)] if entry.session else [item.name, *recipients(item)]
    return " ".join([*names, item.kind, item.text])


def recipients(item: AnyItem) -> list[str]:
    return item.detail.recipients if isinstance(item.detail, Message) else []


def line_counts(item: AnyItem) -> Line:
    """How many lines an item added and removed, if it is a patch."""
    patch = item.detail
    if not isinstance(patch, Patch) or not any(change.has_counts for change in patch.files):
        return []
    return [(f"+{patch.added}", "good"), (f" -{patch.removed}", "bad")]


def outcome_mark(item: AnyItem) -> Line:
    """How a call ended, unless it ended well."""
    if item.exit_code:
        return [(f"exit {item.exit_code}", "bad")]
    if item.outcome in _OUTCOME_ROLES:
        return [(item.outcome, _OUTCOME_ROLES[item.outcome])]
    return []


def _hcom_message(item: AnyItem, width: int, context: Context) -> Line:
    sender = cell(item.name, context.name_width(width), "info")
    to = brief(", ".join(recipients(item)) or "all", "info")
    return [*context.time_column(item.at, width), sender, (" → ", "info"), to, (" ", ""), brief(item.text)]


def row(entry: Activity, width: int, context: Context) -> list[Line]:
    item = entry.item
    if entry.session is None:
        return [_hcom_message(item, width, context)]
    left = [*context.time_column(item.at, width), context.name_cell(entry.session, width), (" ", "")]
    right, said = outcome_mark(item), text.near(entry.session.cwd, item.text[:2000])
    if isinstance(item.detail, Patch):
        verb = "changed " if item.detail.during_command else _PATCH_VERBS.get(item.outcome, "edit ")
        left += [(verb, "muted"), brief(said)]
        right = right or line_counts(item)
    else:
        glyph, role = _MARKS.get(item.kind, ("$", "muted"))
        words = brief(text.without_markdown(said), "muted") if item.kind == "reply" else brief(said)
        left += [(f"{glyph} ", role), words]
    return [spread(left, right, width)]

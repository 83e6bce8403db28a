"""A compaction as a row, a session's context over time, and the window before one compaction."""

from __future__ import annotations

from bisect import bisect_right
from itertools import pairwise
from typing import TYPE_CHECKING

from dashboard import units
from dashboard.events import Item
from dashboard.reports.compactions import Compaction, tally
from dashboard.ui.lines import BLANK, Line, brief, cell, facts, heading, paragraph, spread
from dashboard.ui.views import charts
from dashboard.ui.views.context import ROOMY, Context

if TYPE_CHECKING:
    from dashboard.reports.compaction_detail import Held, Window

EMPTY = "No context has been compacted. When one is, what it dropped is shown here."
_CHART_HEIGHT = 5
_FATES = {True: ("✓ kept", "good"), False: ("✗ dropped", "bad"), None: ("? unknown", "muted")}
_NOUNS = {"prompts": "prompt", "replies": "reply", "tool_calls": "call"}


def sizes(item: Item) -> str:
    return " → ".join(units.count(item.data[side]) or "?" for side in ("tokens_before", "tokens_after"))


def words(entry: Compaction, context: Context) -> str:
    return f"{context.snapshot.label(entry.session)} {entry.item.data['trigger']} {entry.session.title}"


def row(entry: Compaction, width: int, context: Context) -> list[Line]:
    item = entry.item
    start = [*context.when(item.at, width), ("↯ ", "info"), context.who(entry.session, width), (" ", "")]
    start += [cell(item.data["trigger"], 7, "muted"), (sizes(item), "")]
    dropped = tally(item.data.get("dropped"))
    lost = brief(f"dropped {dropped}" * bool(dropped), "warn" if "prompt" in dropped else "muted")
    if width >= 90 or not dropped:
        return [[*start, ("  ", ""), lost]]
    return [start, [(" " * (9 if width >= ROOMY else 2), ""), lost]]


def chart(window: Window, width: int) -> list[Line]:
    """Time runs left to right. Each column is the fullest that the context was in its stretch."""
    points, room = sorted(window.fill, key=lambda point: point[0]), width - charts.AXIS
    if len(points) < 2 or room < 8 or points[-1][0] <= points[0][0]:
        return []
    times, start, step = [at for at, _ in points], points[0][0], (points[-1][0] - points[0][0]) / room
    edges = [0, *(bisect_right(times, start + step * (column + 1)) for column in range(room - 1)), len(points)]
    values = [max(size for _, size in points[max(0, min(a, b - 1)) : max(b, 1)]) for a, b in pairwise(edges)]
    marks = {min(room - 1, max(0, int((item.at - start) / step))): item for item in window.chain}
    marks[min(room - 1, max(0, int((window.compaction.item.at - start) / step)))] = window.compaction.item
    roles = ["warn" if column in marks else "accent" for column in range(room)]
    under: Line = [
        ("▲", "warn bold")
        if marks.get(column) is window.compaction.item
        else ("↯", "info")
        if column in marks
        else ("─", "faint")
        for column in range(room)
    ]
    first, last = ([(units.local(at, "%b %d %H:%M:%S"), "muted")] for at in (start, times[-1]))
    margin: Line = [(" " * (charts.AXIS - 1), "")]
    top = max(window.compaction.session.context_window or 0, *values)
    plot = charts.columns(values, roles, top, _CHART_HEIGHT)
    return [*plot, [*margin, ("└", "faint"), *under], spread([*margin, (" ", ""), *first], [*last], width)]


def overview(window: Window, width: int, context: Context) -> list[Line]:
    entry, item = window.compaction, window.compaction.item
    is_known = "kept" in item.data
    pairs = [
        ("trigger", item.data["trigger"] or "the log does not say"),
        ("tokens", sizes(item)),
        ("took", units.duration(item.duration_ms)),
        ("kept", tally(window.counts(kept=True)) if is_known else "this Codex did not record it"),
        ("dropped", tally(window.counts(kept=False)) if is_known else None),
    ]
    chain: list[Line] = [
        [
            ("▲ " if link.id == item.id else "↯ ", "warn bold" if link.id == item.id else "info"),
            cell(f"{number} → {number + 1}", 9),
            *context.when(link.at, width),
            cell(link.data["trigger"], 7, "muted"),
            (sizes(link), ""),
        ]
        for number, link in enumerate(window.chain, 1)
    ]
    place = next((number for number, link in enumerate(window.chain) if link.id == item.id), 0)
    hidden = (
        "The summary is encrypted: only the model's vendor can read it."
        if item.data["encrypted"]
        else "It has no summary."
    )
    return [
        [brief(context.snapshot.label(entry.session), "bold"), ("  ", ""), brief(entry.session.title, "muted")],
        *chart(window, width),
        BLANK,
        *facts(pairs, width),
        *heading(f"Chain of {len(chain) + 1} windows"),
        *chain[max(0, place - 4) : place + 5],
        *heading("Summary"),
        *(paragraph(item.text, width) if item.text else paragraph(hidden, width, "muted")),
    ]


def held(entry: Held, width: int) -> list[Line]:
    word, role = _FATES[entry.kept]
    noun = "edit" if entry.item and entry.item.kind == "patch" else _NOUNS[entry.group]
    is_loss = entry.group == "prompts" and entry.kept is False
    start: Line = [cell(word, 10, role if is_loss or entry.kept else "muted"), cell(noun, 7, "muted")]
    if is_loss:
        return paragraph(entry.text[:600], width, "bold", start)[:4]
    carried: Line = [("carried over", "faint")] if entry.carried_over and width >= 56 else []
    return [spread([*start, brief(entry.text, "" if entry.kept else "muted")], carried, width)]

"""A compaction as a row, a session's context over time, and the window before one compaction."""

from __future__ import annotations

from bisect import bisect_right
from itertools import pairwise
from typing import TYPE_CHECKING

from dashboard import units
from dashboard.model.items import Compaction, Item
from dashboard.reports.compactions import CompactionRow, in_words
from dashboard.ui.lines import BLANK, Line, brief, cell, facts, heading, paragraph, spread
from dashboard.ui.views import charts, output
from dashboard.ui.views.context import Context, second_line

if TYPE_CHECKING:
    from dashboard.reports.compaction_detail import CompactionDetail, HeldEntry

EMPTY_MESSAGE = "No compactions. A compaction replaces most of an agent's context with a summary, to make room."
_CHART_HEIGHT = 5
#: How many compactions are listed on each side of the one that is shown.
_CHAIN_NEIGHBOURS = 4
_KEPT_LABELS = {True: ("✓ kept", "good"), False: ("- dropped", "bad"), None: ("? unknown", "muted")}
_NOUNS = {"prompts": "prompt", "replies": "reply", "tool_calls": "call"}


def token_change(compaction: Compaction) -> str:
    """The context's size before and after a compaction."""
    return " → ".join(units.count(size) or "?" for size in (compaction.tokens_before, compaction.tokens_after))


def filter_text(entry: CompactionRow, context: Context) -> str:
    return f"{context.snapshot.label(entry.session)} {entry.item.detail.trigger} {entry.session.title}"


def row(entry: CompactionRow, width: int, context: Context) -> list[Line]:
    item = entry.item
    start = [*context.time_column(item.at, width), ("↯ ", "info"), context.name_cell(entry.session, width), (" ", "")]
    start += [cell(item.detail.trigger, 7, "muted"), (token_change(item.detail), "")]
    dropped = in_words(item.detail.dropped)
    note = brief(f"dropped {dropped}" if dropped else "", "warn" if "prompt" in dropped else "muted")
    if width >= 90 or not dropped:
        return [[*start, ("  ", ""), note]]
    return [start, second_line(note, width)]


def _peaks(times: list[float], sizes: list[int], step: float, columns: int) -> list[int]:
    """The largest size in each stretch of time. A stretch with no point repeats the point before it."""
    edges = [bisect_right(times, times[0] + step * column) for column in range(1, columns)]
    peaks = []
    for start, end in pairwise([0, *edges, len(times)]):
        stretch = sizes[start:end]
        peaks.append(max(stretch) if stretch else sizes[end - 1])
    return peaks


def _chart(detail: CompactionDetail, width: int) -> list[Line]:
    """The context's size over time, with each compaction marked on the axis."""
    points = sorted(detail.fill, key=lambda point: point.at)
    times = [point.at for point in points]
    columns = width - charts.AXIS
    if len(times) < 2 or columns < 8 or times[-1] <= times[0]:
        return []
    step = (times[-1] - times[0]) / columns

    def column_of(item: Item[Compaction]) -> int:
        return min(columns - 1, max(0, int((item.at - times[0]) / step)))

    axis: Line = [("─", "faint")] * columns
    roles = ["accent"] * columns
    for item in (*detail.chain, detail.compaction.item):
        axis[column_of(item)] = ("↯", "info")
        roles[column_of(item)] = "warn"
    axis[column_of(detail.compaction.item)] = ("▲", "warn bold")

    peaks = _peaks(times, [point.tokens for point in points], step, columns)
    top = max(detail.compaction.session.context.size or 0, *peaks)
    margin = (" " * (charts.AXIS - 1), "")
    first, last = (units.local(at, "%b %d %H:%M:%S") for at in (times[0], times[-1]))
    return [
        *charts.columns(peaks, roles, top, _CHART_HEIGHT),
        [margin, ("└", "faint"), *axis],
        spread([margin, (" ", ""), (first, "muted")], [(last, "muted")], width),
    ]


def _chain(detail: CompactionDetail, width: int, context: Context) -> list[Line]:
    """The session's compactions around this one."""
    lines: list[Line] = []
    own_position = 0
    for position, item in enumerate(detail.chain):
        mark = ("↯ ", "info")
        if item.id == detail.compaction.item.id:
            mark = ("▲ ", "warn bold")
            own_position = position
        numbers = cell(f"{position + 1} → {position + 2}", 9)
        trigger = cell(item.detail.trigger, 7, "muted")
        lines.append([mark, numbers, *context.time_column(item.at, width), trigger, (token_change(item.detail), "")])
    nearby = lines[max(0, own_position - _CHAIN_NEIGHBOURS) : own_position + _CHAIN_NEIGHBOURS + 1]
    return [*heading(f"Chain of {len(lines) + 1} windows"), *nearby]


def _summary(item: Item[Compaction], width: int) -> list[Line]:
    if item.text:
        return output.markdown(item.text, width)
    if item.detail.encrypted:
        return paragraph("The summary is encrypted: only the model's vendor can read it.", width, "muted")
    return paragraph("It has no summary.", width, "muted")


def overview(detail: CompactionDetail, width: int, context: Context) -> list[Line]:
    """One compaction in full: the chart, what it kept and dropped, its neighbours and its summary."""
    entry, item = detail.compaction, detail.compaction.item
    is_known = item.detail.kept is not None
    pairs = [
        ("trigger", item.detail.trigger or "the log does not say"),
        ("tokens", token_change(item.detail)),
        ("took", units.duration(item.duration_ms)),
        ("kept", in_words(detail.contents(kept=True)) if is_known else "the log does not say"),
        ("dropped", in_words(detail.contents(kept=False)) if is_known else None),
    ]
    return [
        [brief(context.snapshot.label(entry.session), "bold"), ("  ", ""), brief(entry.session.title, "muted")],
        *_chart(detail, width),
        BLANK,
        *facts(pairs, width),
        *_chain(detail, width, context),
        *heading("Summary"),
        *_summary(item, width),
    ]


def held_row(entry: HeldEntry, width: int) -> list[Line]:
    """Something that was in the context window, and whether it was kept. A dropped prompt is shown at more length."""
    word, role = _KEPT_LABELS[entry.kept]
    noun = "edit" if entry.item and entry.item.kind == "patch" else _NOUNS[entry.group]
    is_dropped_prompt = entry.group == "prompts" and entry.kept is False
    start: Line = [cell(word, 10, role if is_dropped_prompt or entry.kept else "muted"), cell(noun, 7, "muted")]
    if is_dropped_prompt:
        return paragraph(entry.text[:600], width, "bold", start)[:4]
    carried: Line = [("carried over", "faint")] if entry.carried_over and width >= 56 else []
    return [spread([*start, brief(entry.text, "" if entry.kept else "muted")], carried, width)]

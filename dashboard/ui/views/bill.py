"""A session's bill."""

from __future__ import annotations

from dashboard import units
from dashboard.model.cost import dollars
from dashboard.model.items import Instruction
from dashboard.reports.costs.bill import Bill, BilledTurn, Filler, squeezed
from dashboard.ui.lines import BLANK, Line, brief, cell, heading_line, joined, paragraph, spread
from dashboard.ui.views import account, charts
from dashboard.ui.views.context import ROOMY, Context

_CHART_HEIGHT = 5
_MARKS = {("↯", "info"): "compacted", ("↻", "warn"): "cache rebuilt"}


def summary(bill: Bill, width: int) -> list[Line]:
    notes = []
    if bill.subagents:
        paid = bill.subagent_cost.label or "nothing that is logged"
        notes.append(f"{units.plural(bill.subagents, 'sub-agent')} cost another {paid}.")
    if bill.cost.in_words:
        notes.append(f"Its own cost is {bill.cost.in_words}.")
    said = paragraph(" ".join(notes), width, "muted") if notes else []
    return account.stacked([account.time_and_cost(bill.account, width) + said, account.avoidable(bill.account, width)])


def filler_heading(width: int) -> list[Line]:
    titles = "tokens requests   cost" if width >= ROOMY else "tokens   cost"
    return [
        BLANK,
        spread(
            [*heading_line("In the context"), ("  estimated" if width >= ROOMY else " est.", "muted")],
            [(titles, "muted")],
            width,
        ),
    ]


def filler(entry: Filler, width: int) -> list[Line]:
    item = entry.item
    is_told = isinstance(item.detail, Instruction)
    lead = "told " if is_told else "$ " if item.kind == "command" else f"{item.name} "
    figures = [cell(f"~{units.count(entry.tokens)}", 6, "muted", right=True)]
    if width >= ROOMY:
        figures.append(cell(f"{entry.requests:,}", 9, "muted", right=True))
    figures.append(cell("$?" if entry.usd is None else dollars(entry.usd), 7, right=True))
    return [spread([(brief(lead)[0] + " ", "muted"), brief(item.name if is_told else item.text)], figures, width)]


def _chart(bill: Bill, width: int) -> list[Line]:
    if len(bill.context) < 2 or width - charts.AXIS < 8:
        return []
    points = squeezed(bill.context, min(width - charts.AXIS, 4 * len(bill.context)))
    sizes = [point.tokens for point in points]
    axis: Line = [
        ("↯", "info") if each.is_compacted else ("↻", "warn") if each.has_rebuild else ("─", "faint") for each in points
    ]
    title = [*heading_line("Context"), (f"  over {units.plural(bill.requests, 'request')}", "muted")]
    margin: Line = [(" " * (charts.AXIS - 1), "")]
    legend = joined(([mark, (f" {name}", "muted")] for mark, name in _MARKS.items() if mark in axis), "  ")
    plot = charts.columns(sizes, ["accent"] * len(sizes), max(sizes), _CHART_HEIGHT)
    drawn = [BLANK, title, *plot, [*margin, ("└", "faint"), *axis]]
    return [*drawn, [*margin, (" ", ""), *legend]] if legend else drawn


def turns_heading(bill: Bill, width: int) -> list[Line]:
    return [*_chart(bill, width), BLANK, spread(heading_line("Turns"), [("time    cost", "muted")], width)]


def turn(entry: BilledTurn, bill: Bill, dearest: float, width: int, context: Context) -> list[Line]:
    left: Line = [cell(str(entry.number), len(str(len(bill.turns))), "accent", right=True), (" ", "")]
    if width >= ROOMY:
        left.append((f"{units.moment(entry.item.at, context.now)} ", "muted"))
    left.append(brief(entry.prompt) if entry.prompt else ("(no prompt)", "muted"))
    right: Line = [("↯" if entry.is_compacted else " ", "info"), ("↻" if entry.has_rebuild else " ", "warn")]
    if width >= account.TWO_COLUMN_WIDTH:
        right += [(" ", ""), *charts.bar(entry.cost.usd, dearest, 16)]
    right += [cell(units.span(entry.time.total_ms), 6, "muted", right=True), cell(entry.cost.label, 8, right=True)]
    return [spread(left, right, width)]

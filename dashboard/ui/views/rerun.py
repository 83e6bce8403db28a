"""Running a hook again: what would run, its output, and the verdict."""

from __future__ import annotations

from dashboard import text
from dashboard.model.replay import Replayed
from dashboard.model.rerun import Place, RerunPlan, RerunResult
from dashboard.reports.hooks.hook_runs import OUTCOME_GLYPHS
from dashboard.ui.lines import BLANK, Line, brief, cell, length, paragraph, spread, wrap
from dashboard.ui.views import hooks
from dashboard.ui.views.context import Context, second_line
from dashboard.ui.views.request import revealed

_INDENT: Line = [("  ", "")]
_LABEL_WIDTH = 8
_KINDS = {"script": "script", "definition": "definition", "output": "in output"}


def _command(command: str, width: int) -> list[Line]:
    """A line break starts another command, so it is marked, to tell it from a line that was wrapped."""
    *rows, last = command.split("\n")
    lines = [*([*revealed(row, "bold"), ("⏎", "warn")] for row in rows), revealed(last, "bold")]
    return [wrapped for line in lines for wrapped in wrap(line, width, _INDENT)]


def has_hidden(*texts: str) -> bool:
    return any(role == "hit" for each in texts for row in each.split("\n") for _, role in revealed(row, ""))


def question(commands: list[str], cautions: list[str], facts: list[tuple[str, str]], width: int) -> list[Line]:
    drawn = [line for command in commands for line in _command(command, width)]
    for caution in cautions:
        drawn += paragraph(caution, width, "warn", [("⚠ ", "warn")])
    drawn.append(BLANK)
    for label, value in facts:
        drawn += wrap(revealed(text.from_home(value), ""), width, [cell(label, _LABEL_WIDTH, "muted")])
    return drawn


def replayed(row: Replayed, width: int, context: Context) -> list[Line]:
    role = hooks.ROLES[row.outcome] if row.differs or row.outcome != "passed" else "muted"
    left = [*context.time_column(row.call.at, width), (f"{OUTCOME_GLYPHS[row.outcome]} ", role)]
    left.append(brief(row.call.text, "bold" if row.differs else "muted"))
    drawn = [spread(left, [(f"{row.was}, now {row.decision or row.outcome}", role)] if row.differs else [], width)]
    return [*drawn, second_line(brief(row.reason, "muted"), width)] if row.reason else drawn


def refusal(plan: RerunPlan, width: int) -> list[Line]:
    drawn = paragraph(plan.refusal or "", width, "warn")
    if plan.to_copy:
        drawn += [BLANK, *paragraph("To run it yourself:", width, "muted"), *_command(plan.to_copy, width)]
    return drawn


def lead_in(plan: RerunPlan, saved: list[str], width: int) -> list[Line]:
    """What stands above the output."""
    drawn = _command(plan.command, width)
    if plan.input_size is None:
        drawn += paragraph("It gets no input.", width, "warn", [("⚠ ", "warn")])
    if saved:
        drawn += paragraph(f"Saved: {text.from_home(', '.join(saved))}", width, "muted")
    return [*drawn, BLANK]


def verdict(result: RerunResult, width: int) -> list[Line]:
    if result.outcome is None or result.effect is None:
        return paragraph(result.verdict, width, "warn", [("? ", "warn")])
    role = hooks.ROLES[result.outcome]
    drawn = paragraph(result.verdict, width, role, [(f"{OUTCOME_GLYPHS[result.outcome]} ", role)])
    return [*drawn, *hooks.effect(result.effect, width, _INDENT)]


def place(entry: Place, width: int) -> list[Line]:
    """A path that is too long loses its start, because its end says more."""
    kind = [cell(_KINDS[entry.kind], 11, "muted")]
    where = text.from_home(entry.path) + (f":{entry.line}" if entry.line else "")
    room = max(2, width - length(kind))
    return [[*kind, brief(where if len(where) <= room else f"…{where[1 - room :]}")]]

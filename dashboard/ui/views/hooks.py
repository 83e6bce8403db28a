"""Hook runs: the feed, a hook's health, and one run in full."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from dashboard import units
from dashboard.reports.hook_health import Health, HookWarning
from dashboard.reports.hooks import OUTCOME_GLYPHS, HookRun
from dashboard.ui.lines import BLANK, Line, brief, cell, facts, heading, heading_line, paragraph, spread
from dashboard.ui.views import output
from dashboard.ui.views.charts import gauge
from dashboard.ui.views.context import ROOMY, Context, second_line

if TYPE_CHECKING:
    from dashboard.reports.hook_detail import HookDetail

#: A run, passes folded together, or a warning.
FeedRow = HookRun | list[HookRun] | HookWarning
ROLES = {"running": "info", "passed": "good", "failed": "bad", "blocked": "warn", "killed": "bad"}
EMPTY_MESSAGE = "No hook has run yet. Han's hooks appear by themselves; `codexdash capture on` records the rest."
_TOGETHER_SECONDS = 60
_SOURCES = {
    "han": "Han",
    "capture": "codexdash capture",
    "daemon": "Codex's daemon",
    "rollout": "the transcript, which shows only blocks",
    "transcript": "the transcript, which leaves out most silent passes",
}
_NO_OUTPUT = {"running": "Still running.", "killed": "It was ended before it printed or reported anything."}


@dataclass
class _Fold:
    """One session's passes that share a row, newest first."""

    passes: list[HookRun]
    #: The hooks that have a failure listed below this row.
    failed: set[Hashable] = field(default_factory=set)

    def accepts(self, run: HookRun) -> bool:
        return run.identity not in self.failed and self.passes[-1].item.at - run.item.at <= _TOGETHER_SECONDS


def feed(runs: list[HookRun], warnings: list[HookWarning]) -> list[FeedRow]:
    """Warnings, then what is running, then the rest, newest first. No pass is folded past its own hook's failure."""
    rows: list[FeedRow] = [*warnings, *(run for run in runs if run.outcome == "running")]
    folds: dict[str, _Fold] = {}
    for run in runs:
        if run.outcome == "running":
            continue
        fold = folds.get(run.session.id)
        if run.outcome != "passed":
            rows.append(run)
            if fold:
                fold.failed.add(run.identity)
        elif fold and fold.accepts(run):
            fold.passes.append(run)
        else:
            fold = _Fold([run])
            folds[run.session.id] = fold
            rows.append(fold.passes)
    return rows


def key(row: FeedRow | Health) -> Hashable:
    if isinstance(row, Health):
        return row.latest.identity
    if isinstance(row, HookWarning):
        return row.kind, row.since or row.message
    return row[-1].item.id if isinstance(row, list) else row.item.id


def run_of(row: FeedRow | Health) -> HookRun | None:
    """The run that a row stands for, which is the newest if it has several."""
    if isinstance(row, Health):
        return row.latest
    if isinstance(row, HookWarning):
        return row.run
    return row[0] if isinstance(row, list) else row


def filter_text(row: FeedRow, context: Context) -> str:
    """What a filter is matched against."""
    if isinstance(row, HookWarning):
        return f"{row.message} {context.snapshot.label(row.session) if row.session else ''}"
    runs = row if isinstance(row, list) else [row]
    label = context.snapshot.label
    return " ".join(f"{label(run.session)} {run.name} {run.event} {run.outcome} {run.headline}" for run in runs)


def outcome_text(run: HookRun) -> str:
    return f"exit {run.item.exit_code}" if run.outcome == "failed" and run.item.exit_code else run.outcome


def row(entry: FeedRow | Health, width: int, context: Context) -> list[Line]:
    if isinstance(entry, Health):
        return _health(entry, width)
    if isinstance(entry, HookWarning):
        return _warning(entry, width, context)
    return _runs(entry if isinstance(entry, list) else [entry], width, context)


def _warning(warning: HookWarning, width: int, context: Context) -> list[Line]:
    where = f"{context.snapshot.label(warning.session)}: " if warning.session else ""
    if not warning.active:
        role = "muted"
    elif warning.kind == "untrusted":
        role = "warn"
    else:
        role = "bad"
    return paragraph(where + warning.message, width, role, [("⚠ ", role)])[:3]


def _elapsed(run: HookRun, context: Context) -> str:
    if run.outcome == "running":
        return units.timer(context.now - run.item.at)
    return units.duration(run.item.duration_ms)


def _runs(runs: list[HookRun], width: int, context: Context) -> list[Line]:
    """The row for one run, or for several passes."""
    newest = runs[0]
    role = ROLES[newest.outcome]
    outcome = outcome_text(newest) if len(runs) == 1 else f"{len(runs)} passed"
    elapsed = _elapsed(newest, context) if len(runs) == 1 else ""
    names = ", ".join(dict.fromkeys(run.name for run in runs))
    name_role = "muted" if newest.outcome == "passed" else "bold"
    subject = [context.name_cell(newest.session, width), (" ", ""), brief(names, name_role)]
    left = [*context.time_column(newest.item.at, width), (f"{OUTCOME_GLYPHS[newest.outcome]} ", role)]
    if width >= ROOMY:
        events = ", ".join(dict.fromkeys(run.event for run in runs))
        left += [cell(outcome, 9, role), (" ", ""), *subject, ("  ", ""), brief(events, "muted")]
        right: Line = [(elapsed, "muted")]
    else:
        left += subject
        right = [(outcome, role)]
        if width >= 46:
            right.append(cell(elapsed, 6, "muted", right=True))
    drawn = [spread(left, right, width)]
    if newest.headline:
        drawn.append(second_line(brief(newest.headline, "muted"), width))
    return drawn


def _pass_rate_role(rate: float) -> str:
    if rate >= 0.95:
        return "good"
    return "warn" if rate >= 0.8 else "bad"


def _health(hook: Health, width: int) -> list[Line]:
    role = _pass_rate_role(hook.pass_rate)
    rate: Line = [*gauge(hook.pass_percent, role), cell(hook.pass_text, 5, role, right=True), (" ", "")]
    recent: Line = [(OUTCOME_GLYPHS[outcome], ROLES[outcome]) for outcome in hook.recent[-max(5, width // 4) :]]
    first = spread([*rate, brief(hook.name, "bold"), ("  ", ""), brief(hook.event, "muted")], recent, width)
    notes = []
    if width >= 58:
        notes.append(units.plural(hook.runs, "run"))
    if hook.p95_ms is not None:
        notes += [f"median {units.duration(hook.median_ms)}", f"p95 {units.duration(hook.p95_ms)}"]
    notes.append(f"waited {units.duration(hook.waited_ms)}")
    indent = 11 if width >= 72 else 2
    return [first, *paragraph(" · ".join(notes), width, "muted", [(" " * indent, "")])]


def _summary(run: HookRun, width: int, context: Context) -> list[Line]:
    item = run.item
    role = ROLES[run.outcome]
    ending = ", ".join(filter(None, [outcome_text(run), units.duration(item.duration_ms)]))
    pairs = [
        ("session", context.full_name(run.session)),
        ("when", f"{units.local(item.at)}, on {run.event}"),
        ("about", item.detail.subject),
        ("command", item.detail.command),
        ("reason", item.detail.reason),
        ("from", _SOURCES[run.source]),
    ]
    return [
        [(f"{OUTCOME_GLYPHS[run.outcome]} ", role), brief(run.name, "bold"), (f"  {ending}", role)],
        *facts(pairs, width),
    ]


def _printed(detail: HookDetail, width: int) -> list[Line]:
    if detail.output.strip():
        return output.coloured(detail.output, width)
    return paragraph(_NO_OUTPUT.get(detail.run.outcome, "It printed nothing."), width, "muted")


def summary_and_output(detail: HookDetail, width: int, context: Context) -> list[Line]:
    return [*_summary(detail.run, width, context), BLANK, *_printed(detail, width)]


def changes(detail: HookDetail, width: int, context: Context) -> list[Line]:
    """The files changed since the hook last passed, and how its output differs from its previous failure."""
    passed, failed = detail.last_pass, detail.previous_failure
    since = f"it last passed, {units.clock(passed.item.at, context.now)}" if passed else "the session began"
    drawn = [heading_line(f"Changed since {since}")]
    for path in detail.changed_files:
        drawn += paragraph(path, width)
    if not detail.changed_files:
        drawn.append([("No patch was applied.", "muted")])
    if failed:
        drawn += heading(f"Against its failure of {units.clock(failed.item.at, context.now)}")
        if detail.diff:
            drawn += output.diff("\n".join(detail.diff), width)
        else:
            drawn.append([("The same, timings apart.", "muted")])
    return drawn


def preview(detail: HookDetail, width: int, context: Context) -> list[Line]:
    return [*summary_and_output(detail, width, context), BLANK, *changes(detail, width, context)]

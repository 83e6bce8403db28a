"""Hook runs: the feed, a hook's health, and one run in full."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

from dashboard import units
from dashboard.reports.hook_health import Health, HookWarning
from dashboard.reports.hooks import OUTCOME_GLYPHS, HookRun
from dashboard.ui.lines import BLANK, Line, brief, cell, facts, heading, paragraph, spread
from dashboard.ui.views import output
from dashboard.ui.views.charts import gauge
from dashboard.ui.views.context import ROOMY, Context

if TYPE_CHECKING:
    from dashboard.reports.hook_detail import HookDetail

#: A run, passes folded together, or a warning.
FeedRow = HookRun | list[HookRun] | HookWarning
ROLES = {"running": "info", "passed": "good", "failed": "bad", "blocked": "warn", "killed": "bad"}
EMPTY = "No hook has run yet. Han's hooks appear by themselves; `codexdash capture on` records Codex's own."
_TOGETHER_SECONDS = 60


def feed(runs: list[HookRun], warnings: list[HookWarning]) -> list[FeedRow]:
    """Warnings, then what is running, then the rest, newest first. No pass is folded past its own hook's failure."""
    rows: list[FeedRow] = [*warnings, *(run for run in runs if run.outcome == "running")]
    folds: dict[str, tuple[list[HookRun], set[object]]] = {}
    for run in runs:
        fold, failed_since = folds.get(run.session.id, ([], set()))
        if run.outcome == "passed":
            if not fold or run.identity in failed_since or fold[-1].item.at - run.item.at > _TOGETHER_SECONDS:
                fold, _ = folds[run.session.id] = [], set()
                rows.append(fold)
            fold.append(run)
        elif run.outcome != "running":
            failed_since.add(run.identity)
            rows.append(run)
    return rows


def key(row: FeedRow | Health) -> Hashable:
    if isinstance(row, Health):
        return row.latest.identity
    if isinstance(row, HookWarning):
        return row.kind, row.since or row.message
    return row[-1].item.id if isinstance(row, list) else row.item.id


def run_of(row: FeedRow | Health) -> HookRun | None:
    if isinstance(row, Health):
        return row.latest
    return row.run if isinstance(row, HookWarning) else row[0] if isinstance(row, list) else row


def words(row: FeedRow, context: Context) -> str:
    """What a filter is matched against."""
    if isinstance(row, HookWarning):
        return f"{row.message} {context.snapshot.label(row.session) if row.session else ''}"
    runs = row if isinstance(row, list) else [row]
    return " ".join(f"{context.snapshot.label(r.session)} {r.name} {r.event} {r.outcome} {r.headline}" for r in runs)


def verdict(run: HookRun) -> str:
    return f"exit {run.item.exit_code}" if run.outcome == "failed" and run.item.exit_code else run.outcome


def row(entry: FeedRow | Health, width: int, context: Context) -> list[Line]:
    if isinstance(entry, Health):
        return _health(entry, width)
    if isinstance(entry, HookWarning):
        where = f"{context.snapshot.label(entry.session)}: " if entry.session else ""
        role = "muted" if not entry.active else "warn" if entry.kind == "untrusted" else "bad"
        return paragraph(where + entry.message, width, role, [("⚠ ", role)])[:3]
    runs = entry if isinstance(entry, list) else [entry]
    run, role = runs[0], ROLES[runs[0].outcome]
    word = f"{len(runs)} passed" if len(runs) > 1 else verdict(run)
    events, names = ({getattr(each, name): 0 for each in runs} for name in ("event", "name"))
    took = units.timer(context.now - run.item.at) if run.outcome == "running" else units.duration(run.item.duration_ms)
    took = took if len(runs) == 1 else ""
    when, dim = context.when(run.item.at, width), "muted" if run.outcome == "passed" else ""
    glyph, name = (f"{OUTCOME_GLYPHS[run.outcome]} ", role), brief(", ".join(names), dim or "bold")
    if width >= ROOMY:
        left = [*when, glyph, cell(word, 9, role), (" ", ""), context.who(run.session, width), (" ", ""), name]
        first = spread([*left, ("  ", ""), brief(", ".join(events), "muted")], [(took, "muted")], width)
    else:
        end: Line = [(word, role), *([cell(took, 6, "muted", right=True)] if width >= 46 else [])]
        first = spread([*when, glyph, context.who(run.session, width), (" ", ""), name], end, width)
    indent = " " * (9 if width >= ROOMY else 2)
    return [first, [(indent, ""), brief(run.headline, "muted")]] if run.headline else [first]


def _health(hook: Health, width: int) -> list[Line]:
    role = "good" if hook.pass_rate >= 0.95 else "warn" if hook.pass_rate >= 0.8 else "bad"
    rate: Line = [*gauge(hook.pass_percent, role), cell(f"{hook.pass_percent}%", 5, role, right=True), (" ", "")]
    strip: Line = [(OUTCOME_GLYPHS[outcome], ROLES[outcome]) for outcome in hook.recent[-max(5, width // 4) :]]
    times = f"median {units.duration(hook.median_ms)} · p95 {units.duration(hook.p95_ms)} · " * (
        hook.p95_ms is not None
    )
    summary = f"{units.plural(hook.runs, 'run')} · " * (width >= 58) + f"{times}waited {units.duration(hook.waited_ms)}"
    first = spread([*rate, brief(hook.name, "bold"), ("  ", ""), brief(hook.event, "muted")], strip, width)
    return [first, *paragraph(summary, width, "muted", [(" " * (11 if width >= 72 else 2), "")])]


def summary(run: HookRun, width: int, context: Context) -> list[Line]:
    item, role = run.item, ROLES[run.outcome]
    source = {"han": "Han", "capture": "codexdash capture", "rollout": "the rollout, which shows only blocks"}[
        run.source
    ]
    ending = ", ".join(filter(None, [verdict(run), units.duration(item.duration_ms)]))
    pairs = [
        ("session", f"{context.snapshot.label(run.session)} · {run.session.title or run.session.short_id}"),
        ("when", f"{units.local(item.at)}, on {run.event}"),
        ("about", item.data.get("subject")),
        ("command", item.data.get("command")),
        ("reason", item.data.get("reason")),
        ("from", source),
    ]
    return [
        [(f"{OUTCOME_GLYPHS[run.outcome]} ", role), brief(run.name, "bold"), (f"  {ending}", role)],
        *facts(pairs, width),
    ]


def printed(detail: HookDetail, width: int) -> list[Line]:
    silence = {"running": "Still running.", "killed": "It was ended before it printed or reported anything."}
    nothing: list[Line] = paragraph(silence.get(detail.run.outcome, "It printed nothing."), width, "muted")
    return output.coloured(detail.output, width) if detail.output.strip() else nothing


def changes(detail: HookDetail, width: int, context: Context) -> list[Line]:
    passed, failed = detail.last_pass, detail.previous_failure
    since = f"it last passed, {units.clock(passed.item.at, context.now)}" if passed else "the session began"
    drawn = [*heading(f"Changed since {since}")]
    drawn += [line for path in detail.changed_files for line in paragraph(path, width)] or [
        [("No patch was applied.", "muted")]
    ]
    if failed:
        drawn += heading(f"Against its failure of {units.clock(failed.item.at, context.now)}")
        drawn += (
            output.diff("\n".join(detail.diff), width) if detail.diff else [[("The same, timings apart.", "muted")]]
        )
    return drawn


def whole(detail: HookDetail, width: int, context: Context) -> list[Line]:
    return [*summary(detail.run, width, context), BLANK, *printed(detail, width), *changes(detail, width, context)]

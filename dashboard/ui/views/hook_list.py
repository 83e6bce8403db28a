"""The list of all hooks, and why each of them ran on a call or did not."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dashboard import text, units
from dashboard.model.hosts import bare, host_of
from dashboard.reports.hooks.hook_detail import HookDetail
from dashboard.reports.hooks.hook_health import Health
from dashboard.reports.hooks.hook_list import ListedHook
from dashboard.reports.hooks.hook_runs import OUTCOME_GLYPHS, HookRun
from dashboard.ui.lines import BLANK, Line, brief, cell, facts, heading, heading_line, paragraph, spread
from dashboard.ui.views import hooks
from dashboard.ui.views.charts import gauge
from dashboard.ui.views.context import Context

if TYPE_CHECKING:
    from dashboard.reports.hooks.hook_reasons import Explanation, Reason

EMPTY_MESSAGE = "No hook is configured for you, a plugin or a recent folder, and none has run."
_SHOWN_FILES = 4


def _rate(hook: ListedHook) -> Line:
    health = hook.health
    if health is None:
        is_broken = hook.configured and hook.configured.problems
        return [cell("⚠ broken" if is_broken else "no record", 11, "warn" if is_broken else "muted")]
    role = "good" if health.pass_rate >= 0.95 else "warn" if health.pass_rate >= 0.8 else "bad"
    return [*gauge(health.pass_percent, role), cell(health.pass_text, 5, role, right=True), (" ", "")]


def _fits(hook: ListedHook) -> str | None:
    own = hook.configured
    if own is None or own.matched_calls is None or not own.seen_calls:
        return None
    return f"{own.matched_calls:,} of {units.plural(own.seen_calls, 'call')}"


def row(hook: ListedHook, width: int) -> list[Line]:
    own, health = hook.configured, hook.health
    event = " ".join(filter(None, [hook.event, own.definition.matcher if own else None]))
    outcomes = health.recent[-max(5, width // 6) :] if health else []
    recent: Line = [(OUTCOME_GLYPHS[outcome], hooks.ROLES[outcome]) for outcome in outcomes]
    drawn = [spread([*_rate(hook), brief(hook.name, "bold"), ("  ", ""), brief(event, "muted")], recent, width)]
    notes = [hook.harness.partition("-")[0], *([f"fits {fits}"] if (fits := _fits(hook)) else [])]
    if health:
        notes += ["flaky"] if health.pattern.is_flaky else []
        notes += [units.plural(health.runs, "run"), _waited(health)]
    lead: Line = [(" " * (11 if width >= 64 else 2), "")]
    drawn += paragraph(" · ".join(notes), width, "muted", lead)
    for problem in own.problems if own else ():
        drawn += paragraph(problem.words, width, "warn", lead)[:2]
    return drawn


def _waited(health: Health) -> str:
    return "time unknown" if health.waited_ms is None else f"waited {health.waited_text}"


def filter_text(hook: ListedHook) -> str:
    own = hook.configured
    return f"{hook.name} {hook.event} {hook.harness} {own.definition.matcher if own else ''} {hook.command or ''}"


def _place(file: str) -> str:
    return f"{host}:{bare(file)}" if (host := host_of(file)) else text.from_home(file)


def preview(hook: ListedHook, latest: HookDetail | None, width: int, context: Context) -> list[Line]:
    """How it is configured, then its failures, and then its latest run."""
    own, health = hook.configured, hook.health
    drawn = [heading_line(hook.name)]
    for problem in own.problems if own else ():
        drawn += paragraph(f"It {problem.words}", width, "warn", [("⚠ ", "warn")])
    pairs: list[tuple[str, str | None]] = [("harness", hook.harness), ("event", hook.event), ("command", hook.command)]
    if own:
        more = len(own.files) - _SHOWN_FILES
        pairs += [("matcher", own.definition.matcher), ("if", own.definition.condition), ("fits", _fits(hook))]
        pairs += [*(("file", _place(file)) for file in own.files[:_SHOWN_FILES]), ("", f"and {more} more" * (more > 0))]
        pairs.append(("capture", "on" if own.is_captured else own.cannot_wrap or "off, so most runs leave no record"))
    if health and health.p95_ms is not None:
        pairs.append(("a run", f"median {units.duration(health.median_ms)}, p95 {units.duration(health.p95_ms)}"))
    causes = hooks.failures_by_cause(health and health.pattern, width, context)
    last = [heading_line("Its latest run"), *hooks.preview(latest, None, width, context)] if latest else []
    return hooks.sections(drawn + facts(pairs, width), causes, last)


def _mark(reason: Reason) -> tuple[str, str]:
    if reason.run:
        return f"{OUTCOME_GLYPHS[reason.run.outcome]} ", hooks.ROLES[reason.run.outcome]
    return ("? ", "info") if reason.runs is not False else ("⚠ ", "warn") if reason.is_mistake else ("· ", "muted")


def _other_run(run: HookRun, width: int) -> list[Line]:
    mark = (f"{OUTCOME_GLYPHS[run.outcome]} ", hooks.ROLES[run.outcome])
    return paragraph(f"{run.name}, on {run.event}: {hooks.outcome_text(run)}", width, lead=[mark])


def explanation(found: Explanation, width: int) -> list[Line]:
    drawn = paragraph(text.clip(f"{found.tool}: {found.subject}", 600), width, "bold")
    for note in found.notes:
        drawn += paragraph(note, width, "muted")
    event = None
    for reason in found.reasons:
        definition = reason.hook.definition
        if definition.event != event:
            event = definition.event
            drawn += heading(event)
        mark = _mark(reason)
        name: Line = [mark, brief(reason.hook.name, "bold"), ("  ", ""), brief(definition.matcher, "muted")]
        drawn.append(spread(name, [brief(text.from_home(definition.file), "faint")] if width >= 100 else [], width))
        drawn += paragraph(reason.reason, width, mark[1] if reason.run is None else "", [("  ", "")])
    if found.other_runs:
        drawn += heading("Other hooks that ran")
        drawn += [line for run in found.other_runs for line in _other_run(run, width)]
    elif not found.reasons:
        drawn += [BLANK, *paragraph("No hook is configured for the calls of tools.", width)]
    return drawn

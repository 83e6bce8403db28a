"""Hook runs: the feed, a hook's health, and one run in full."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import msgspec

from dashboard import text, units
from dashboard.model.rerun import Effect, HookInput
from dashboard.reports.hooks import hook_ids
from dashboard.reports.hooks.hook_health import HookWarning
from dashboard.reports.hooks.hook_patterns import Pattern
from dashboard.reports.hooks.hook_runs import OUTCOME_GLYPHS, HookRun
from dashboard.ui.lines import BLANK, Line, brief, cell, facts, heading, heading_line, paragraph, spread, wrap
from dashboard.ui.views import output
from dashboard.ui.views.context import ROOMY, Context, second_line

if TYPE_CHECKING:
    from dashboard.reports.hooks.hook_detail import HookDetail

#: A run, passes or repeated failures folded together, or a warning.
FeedRow = HookRun | list[HookRun] | HookWarning
ROLES = {"running": "info", "passed": "good", "failed": "bad", "blocked": "warn", "killed": "bad"}
EMPTY_MESSAGE = (
    "No hook has run yet. A hook is a command that runs at a set point in an agent's work. Those of Han, a tool"
    " that runs hooks, appear by themselves. `codexdash capture on` records the rest."
)
_TOGETHER_SECONDS = 60
_SHOWN_CAUSES = 5
_SHOWN_INPUT = 40_000
_ROUTINE_FIELDS = ("_id", "_path", "_dir", "cwd", "model", "permission_mode", "effort", "context_window")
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
    repeats: dict[Hashable, list[HookRun]] = {}
    for run in runs:
        if run.outcome == "running":
            continue
        fold = folds.get(run.session.id)
        earlier = repeats.pop((run.session.id, run.identity), None)
        if run.outcome != "passed":
            if earlier is None or not _is_repeat(earlier[-1], run):
                earlier = []
                rows.append(earlier)
            earlier.append(run)
            repeats[run.session.id, run.identity] = earlier
            if fold:
                fold.failed.add(run.identity)
        elif fold and fold.accepts(run):
            fold.passes.append(run)
        else:
            fold = _Fold([run])
            folds[run.session.id] = fold
            rows.append(fold.passes)
    return [row[0] if isinstance(row, list) and len(row) == 1 and row[0].outcome != "passed" else row for row in rows]


def _is_repeat(later: HookRun, run: HookRun) -> bool:
    """A guard's blocks of different calls each deserve a row."""
    is_of_call = run.outcome == "blocked" and not run.item.detail.is_at_stop
    return later.outcome == run.outcome and (not is_of_call or later.headline == run.headline)


def key(row: FeedRow) -> Hashable:
    if isinstance(row, HookWarning):
        return row.kind, row.since or row.message
    return row[-1].item.id if isinstance(row, list) else row.item.id


def run_of(row: FeedRow) -> HookRun | None:
    """The run that a row stands for, which is the newest if it has several."""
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


def row(entry: FeedRow, width: int, context: Context) -> list[Line]:
    if isinstance(entry, HookWarning):
        return _warning(entry, width, context)
    return _runs(entry if isinstance(entry, list) else [entry], width, context)


def _warning(warning: HookWarning, width: int, context: Context) -> list[Line]:
    where = f"{context.snapshot.label(warning.session)}: " if warning.session else ""
    if not warning.active:
        role = "muted"
    elif warning.session is None:
        role = "warn"
    else:
        role = "bad"
    return paragraph(where + warning.message, width, role, [("⚠ ", role)])[:3]


def _elapsed(run: HookRun, context: Context) -> str:
    if run.outcome == "running":
        return units.timer(context.now - run.item.at)
    return units.duration(run.item.duration_ms)


def _runs(runs: list[HookRun], width: int, context: Context) -> list[Line]:
    """The row for one run, or for several that ended alike."""
    newest = runs[0]
    role = ROLES[newest.outcome]
    is_passes = len(runs) > 1 and newest.outcome == "passed"
    outcome = f"{len(runs)} passed" if is_passes else outcome_text(newest)
    elapsed = _elapsed(newest, context) if len(runs) == 1 else ""
    names = ", ".join(dict.fromkeys(run.name for run in runs))
    names += f" ×{len(runs)}" if len(runs) > 1 and not is_passes else ""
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
        drawn.append(second_line(brief(text.near(newest.session.cwd, newest.headline), "muted"), width))
    return drawn


def _summary(detail: HookDetail, width: int, context: Context) -> list[Line]:
    run, item = detail.run, detail.run.item
    role = ROLES[run.outcome]
    ending = ", ".join(filter(None, [outcome_text(run), units.duration(item.duration_ms)]))
    pairs = [
        ("session", context.full_name(run.session)),
        ("when", f"{units.local(item.at)}, on {run.event}"),
        ("fired by", detail.subject),
        ("command", item.detail.command),
        ("reason", None if detail.effect.told and run.outcome == "blocked" else item.detail.reason),
        ("from", _SOURCES[run.source]),
        ("id", hook_ids.id_of(run)),
    ]
    return [
        [(f"{OUTCOME_GLYPHS[run.outcome]} ", role), brief(run.name, "bold"), (f"  {ending}", role)],
        *facts(pairs, width),
    ]


def _printed(detail: HookDetail, width: int) -> list[Line]:
    if detail.output.strip():
        return output.coloured(detail.output, width)
    if detail.run.source not in ("han", "capture", "transcript"):
        return []  # What it printed is not known.
    return paragraph(_NO_OUTPUT.get(detail.run.outcome, "It printed nothing."), width, "muted")


def summary_and_output(detail: HookDetail, width: int, context: Context) -> list[Line]:
    drawn = _summary(detail, width, context)
    if detail.input is None:
        drawn += paragraph(detail.why_no_input, width, "muted")
    if detail.effect.told and detail.effect.told == text.without_escapes(detail.output).strip():
        return sections(drawn, paragraph(detail.effect.sentence, width) + _printed(detail, width))
    return sections(drawn, effect(detail.effect, width), _printed(detail, width))


def effect(result: Effect, width: int, lead: Line = BLANK) -> list[Line]:
    quote: Line = [*lead, ("│ ", "faint")]
    told = paragraph(result.told, width, "", quote, quote) if result.told else []
    return [*paragraph(result.sentence, width, "", lead), *told]


def _readable(given: str) -> str:
    """Indented, and with the fields that every input has at the end."""
    try:
        fields = msgspec.json.decode(given, type=dict[str, msgspec.Raw])
        ordered = sorted(fields.items(), key=lambda member: member[0].endswith(_ROUTINE_FIELDS))
        return msgspec.json.format(msgspec.json.encode(dict(ordered))).decode()
    except (msgspec.DecodeError, RecursionError):  # It is cut, or is no JSON object, so it is shown as it is.
        return given


def _input(given: HookInput, width: int) -> list[Line]:
    drawn = [heading_line("Input")]
    if given.is_cut:
        drawn += paragraph(f"It was cut. The hook got {given.size:,} bytes.", width, "warn", [("⚠ ", "warn")])
    for row in text.lines(text.clip_middle(_readable(given.text), _SHOWN_INPUT)):
        indent = " " * min(len(row) - len(row.lstrip()), width // 2)
        key, colon, value = row.lstrip().partition('": ')
        line: Line = [(key + colon, "muted"), (value, "")] if colon else [(key, "")]
        drawn += wrap(line, width - 2, [(indent, "")], [(f"{indent}  ", "")])
    return drawn


def failures_by_cause(pattern: Pattern | None, width: int, context: Context) -> list[Line]:
    if pattern is None or not pattern.causes:
        return []
    drawn = [heading_line("Its failures, by cause")]
    for cause in pattern.causes[:_SHOWN_CAUSES]:
        drawn += paragraph(cause.text, width, lead=[(f"{cause.runs}× ", "bad")])[:2]
    if len(pattern.causes) > _SHOWN_CAUSES:
        drawn.append([(f"and {units.plural(len(pattern.causes) - _SHOWN_CAUSES, 'other cause')}", "muted")])
    if sentences := pattern.sentences(context.now):
        drawn += paragraph(" ".join(sentences), width, "muted")
    return drawn


def sections(*sections: list[Line]) -> list[Line]:
    return [line for section in sections if section for line in (BLANK, *section)][1:]


def background(detail: HookDetail, pattern: Pattern | None, width: int, context: Context) -> list[Line]:
    """What led up to a run."""
    given = _input(detail.input, width) if detail.input else []
    return sections(given, failures_by_cause(pattern, width, context), _changes(detail, width, context))


def _changes(detail: HookDetail, width: int, context: Context) -> list[Line]:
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


def preview(detail: HookDetail, pattern: Pattern | None, width: int, context: Context) -> list[Line]:
    return sections(summary_and_output(detail, width, context), background(detail, pattern, width, context))

"""A timeline's entries, folded or whole, and the instructions that the model was given."""

from __future__ import annotations

from dashboard import units
from dashboard.model import items
from dashboard.model.items import AnyItem, Body
from dashboard.reports.hooks.hook_runs import OUTCOME_GLYPHS, HookRun
from dashboard.reports.transcripts.instructions import InstructionRow
from dashboard.reports.transcripts.timeline import Entry
from dashboard.ui.lines import BLANK, Line, brief, cell, joined, length, paragraph, spread
from dashboard.ui.views import activity, charts, compactions, escalations, hooks, output
from dashboard.ui.views.context import Context

#: How many lines of each are shown while an entry is folded.
_FOLDED_DIFF = 14
_FOLDED_FAILURE = 4
_FOLDED_PROMPT = 30
_RAIL: Line = [("  │ ", "faint")]
_INDENT: Line = [("  ", "")]
_TURN_ROLES = {"error": "bad", "interrupted": "warn", "unfinished": "warn"}
_PLAN_MARKS = {"completed": ("✓ ", "good"), "in_progress": ("● ", "good")}


def needs_body(entry: Entry, *, unfolded: bool) -> bool:
    """Whether drawing an entry takes text that must be read from the log."""
    if entry.item.kind in ("command", "script", "tool", "hook", "reasoning", "subagent"):
        return unfolded or (entry.is_failure and entry.item.kind != "hook")
    return entry.item.kind in ("patch", "question")


def entry_lines(
    entry: Entry, body: Body | None, width: int, context: Context, *, unfolded: bool, turn: str = ""
) -> list[Line]:
    """An entry's lines. One that was inherited or rewound has a rail down its side, and its turn says which.

    `turn` is a turn's number in words.
    """
    margin: Line = []
    if entry.mark:
        margin.append(("┃ ", "faint" if entry.mark == "inherited" else "warn"))
    if _is_in_script(entry.item):
        margin += _INDENT
    if isinstance(entry.item.detail, items.Turn):
        drawn = _turn(entry, entry.item.detail, turn, width - length(margin), context)
    else:
        drawn = _draw(entry, body or Body(), width - length(margin), context, unfolded)
    return [margin + line for line in drawn] if margin else drawn


def _is_in_script(item: AnyItem) -> bool:
    return isinstance(item.detail, items.ToolCall) and item.detail.in_script


def _folded(lines: list[Line], most: int, unfolded: bool, lead: Line) -> list[Line]:
    if unfolded or len(lines) <= most + 1:
        return lines
    return [*lines[:most], [*lead, (f"▸ {len(lines) - most:,} more lines", "muted")]]


def _draw(entry: Entry, body: Body, width: int, context: Context, unfolded: bool) -> list[Line]:
    item = entry.item
    match item.detail:
        case items.Commit():
            return [[("✓ ", "good"), ("commit ", "muted"), brief(item.name[:12], "good"), (" ", ""), brief(item.text)]]
        case items.PullRequest():
            return paragraph(item.text, width, "info", [("✓ ", "good"), ("opened ", "muted")], _INDENT)
        case items.Prompt():
            shown = item.text if unfolded else item.text[:20_000]
            return _folded(paragraph(shown, width, "bold", [("❯ ", "accent bold")]), _FOLDED_PROMPT, unfolded, _INDENT)
        case items.Reply():
            return _reply(item, width)
        case items.Reasoning():
            shown = body.source if unfolded and body.source else item.text
            return paragraph(shown, width, "muted italic", [("∴ ", "faint")])
        case items.Message():
            return _message(item, width, unfolded)
        case items.Plan() as plan:
            return _plan(plan, width)
        case items.Question(options=options):
            return _question(item, options, body, width)
        case items.Escalation(justification=justification):
            return _escalation(entry, justification, width, context, unfolded)
        case items.Hook() if entry.hook:
            return _hook(entry.hook, body, width, unfolded)
        case items.Compaction() as compaction:
            return _compaction(compaction, item.text, width, unfolded)
        case items.Rewind(turns=turns):
            return [[(f"← rewound {units.plural(turns, 'turn')}", "warn")]]
        case items.SavedRule(prefix=prefix):
            return [[("✓ ", "good"), ("rule saved: ", "muted"), brief(" ".join(prefix))]]
        case items.Verdict(risk=risk):
            return paragraph(f"{item.outcome} ({risk or 'no'} risk): {item.text}", width, "", [("↑ ", "info")])
    return _call(entry, body, width, unfolded)


def _turn(entry: Entry, turn: items.Turn, number: str, width: int, context: Context) -> list[Line]:
    item = entry.item
    notes = [number, units.moment(item.at, context.now), units.duration(item.duration_ms or None)]
    if width >= 76:
        notes.append(item.name)
        if turn.total_tokens:
            notes.append(f"{units.count(turn.total_tokens)} tokens")
    parts: list[Line] = [[brief(note, "muted")] for note in notes if note]
    if item.outcome in _TURN_ROLES:
        parts.append([(item.outcome, _TURN_ROLES[item.outcome])])
    if entry.mark:
        parts.append([(entry.mark, "warn" if entry.mark == "rewound" else "info")])
    label: Line = [("── ", "faint"), *joined(parts, " · "), (" ", "")]
    error = paragraph(item.text, width, "bad", [("✗ ", "bad")]) if item.text else []
    return [BLANK, [*label, ("─" * max(0, width - length(label)), "faint")], *error]


def _reply(item: AnyItem, width: int) -> list[Line]:
    lines = output.markdown(item.text, width - 2)
    return [[("❮ " if number == 0 else "  ", "muted"), *line] for number, line in enumerate(lines)]


def _message(item: AnyItem, width: int, unfolded: bool) -> list[Line]:
    sender: Line = [("← ", "info"), brief(item.name or "message", "info"), (" ", "")]
    lines = paragraph(item.text or "(encrypted)", width, "" if item.text else "muted", sender, _INDENT)
    return _folded(lines, _FOLDED_DIFF, unfolded, _INDENT)


def _plan(plan: items.Plan, width: int) -> list[Line]:
    drawn: list[Line] = [[("› ", "muted"), ("plan", "muted")]]
    for step in plan.steps:
        drawn += paragraph(step.text, width, lead=[*_INDENT, _PLAN_MARKS.get(step.status, ("○ ", "muted"))])
    return drawn


def _question(item: AnyItem, options: list[str], body: Body, width: int) -> list[Line]:
    drawn = paragraph(item.text, width, "warn", [("? ", "warn")])
    if options:
        drawn += paragraph(" / ".join(options), width, "muted", _INDENT)
    if body.output:
        drawn += paragraph(body.output, width, "bold", [("  → ", "accent")])
    return drawn


def _escalation(entry: Entry, justification: str | None, width: int, context: Context, unfolded: bool) -> list[Line]:
    escalation = entry.escalation
    if escalation and unfolded:
        return escalations.detail(escalation, width, context)
    outcome = entry.outcome or "unconfirmed"
    glyph, role = escalations.OUTCOMES[outcome]
    left: Line = [(f"{glyph} {outcome} ", role)]
    if width >= 72 and isinstance(entry.item.detail, items.Escalation) and entry.item.detail.leaves_sandbox:
        left.append(("outside the sandbox: ", "muted"))
    left.append(brief(entry.item.text))
    decision = ""
    reason = justification
    if escalation:
        decision = f"{escalations.decision_note(escalation)} {units.duration(escalation.wait_ms)}".strip()
        reason = escalation.reason or reason
    drawn = [spread(left, [(decision, "muted")], width)]
    if reason:
        drawn += paragraph(reason, width, "muted", _INDENT)[:2]
    return drawn


def _hook(run: HookRun, body: Body, width: int, unfolded: bool) -> list[Line]:
    role = hooks.ROLES[run.outcome]
    left = [(f"{OUTCOME_GLYPHS[run.outcome]} ", role), brief(f"{run.event} hook {run.name}", "muted")]
    drawn = [spread(left, [(hooks.outcome_text(run), role)], width)]
    if unfolded and body.output:
        drawn += output.coloured(body.output, width, "muted", _RAIL)
    elif run.headline:
        drawn += paragraph(run.headline, width, role, _RAIL, _RAIL)[:2]
    return drawn


def _compaction(compaction: items.Compaction, summary: str, width: int, unfolded: bool) -> list[Line]:
    title = f"↯ compacted {compactions.token_change(compaction)}"
    if compaction.trigger:
        title += f" ({compaction.trigger})"
    drawn: list[Line] = [[(title, "info bold")]]
    if unfolded and (summary or compaction.encrypted):
        drawn += [[*_RAIL, *line] for line in output.markdown(summary or "The summary is encrypted.", width - 4)]
    return drawn


def _call(entry: Entry, body: Body, width: int, unfolded: bool) -> list[Line]:
    was_rewritten = isinstance(entry.item.detail, items.ToolCall) and entry.item.detail.was_rewritten
    return [
        *_call_title(entry.item, width, unfolded),
        *(paragraph(items.ToolCall.REWRITTEN, width, "warn", [("  ⚠ ", "warn")]) if was_rewritten else []),
        *_call_source(entry.item, body, width, unfolded),
        *_call_output(entry, body, width, unfolded),
    ]


def _call_lead(item: AnyItem, unfolded: bool) -> Line:
    match item.detail:
        case items.Command(by_user=by_user):
            return [("! " if by_user else "$ ", "accent")]
        case items.Patch(during_command=True):
            return [("  changed meanwhile ", "muted")]
        case items.Patch():
            return [("› ", "muted"), ("edit ", "muted")]
        case items.Script():
            return [("▾ " if unfolded else "▸ ", "faint"), ("script", "muted")]
        case items.Subagent():
            return [("└ ", "info"), ("sub-agent ", "info")]
    return [("› ", "muted"), brief(item.name, "info"), (" ", "")]


def _call_title(item: AnyItem, width: int, unfolded: bool) -> list[Line]:
    took: Line = [(units.duration(item.duration_ms), "muted")] if (item.duration_ms or 0) >= 100 else []
    passed: Line = [("✓", "good")] if item.exit_code == 0 else []
    result = joined([took, activity.outcome_mark(item) or activity.line_counts(item) or passed])
    lead = _call_lead(item, unfolded)
    if item.kind == "command" and unfolded:
        first, *rest = paragraph(item.text, width - length(result) - 1, lead=lead)
        return [spread(first, result, width), *rest]
    subject = "" if item.kind == "script" else item.text
    return [spread([*lead, brief(subject, "muted" if item.kind == "tool" else "")], result, width)]


def _call_source(item: AnyItem, body: Body, width: int, unfolded: bool) -> list[Line]:
    if not body.source:
        return []
    if not isinstance(item.detail, items.Patch):
        return paragraph(body.source, width, "info", _RAIL, _RAIL) if unfolded else []
    changes = body.source
    if len(item.detail.paths) == 1 and changes.startswith("*** "):  # The title already names the file.
        _, _, changes = changes.partition("\n")
        changes = changes.removeprefix("@@\n")
    return _folded(output.diff(changes, width, _RAIL), _FOLDED_DIFF, unfolded, _RAIL)


def _call_output(entry: Entry, body: Body, width: int, unfolded: bool) -> list[Line]:
    item = entry.item
    has_output = bool(body.output.strip())
    if unfolded and has_output:
        return output.coloured(body.output, width, "muted", _RAIL)
    if unfolded and item.kind == "command":
        is_in_script = item.result_offset is None and _is_in_script(item)
        return output.coloured("(its output is the script's)" if is_in_script else "(no output)", width, "muted", _RAIL)
    if entry.is_failure and has_output:
        return output.coloured(body.output.rstrip()[-2000:], width, "muted", _RAIL)[-_FOLDED_FAILURE:]
    return []


def instruction(row: InstructionRow, body: Body | None, width: int, largest: int) -> list[Line]:
    """An instruction with its size, or a change of settings. `body` is given when it is unfolded."""
    item, detail = row.item, row.item.detail
    turn = f"turn {row.turn}" if row.turn else "start"
    turn_cell = cell(row.mark or turn, 10, "muted")
    if isinstance(detail, items.SettingsChange):
        arrow = "" if detail.is_first else "→ "
        changed = ", ".join(f"{name} {arrow}{value}" for name, value in detail.changed.items())
        return paragraph(changed, width, "info", [turn_cell, ("- ", "info")])
    size = cell(units.size(row.size), 10, "warn" if row.warning else "muted", right=True)
    share = charts.bar(row.size, largest, width // 5) if width >= 60 else []
    drawn = [spread([turn_cell, ("▾ " if body else "▸ ", "faint"), brief(item.name, "bold")], [*share, size], width)]
    if row.warning:
        drawn += paragraph(row.warning, width, "warn", [("  ⚠ ", "warn")])
    if body:
        drawn += paragraph(body.source, width, "", _RAIL, _RAIL)
    return drawn

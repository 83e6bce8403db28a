"""A timeline's entries, folded or whole, and what the model was told."""

from __future__ import annotations

from dashboard import units
from dashboard.reports.bodies import Body
from dashboard.reports.hooks import OUTCOME_GLYPHS
from dashboard.reports.instructions import Told
from dashboard.reports.timeline import Entry
from dashboard.ui.lines import BLANK, Line, brief, cell, joined, length, paragraph, spread
from dashboard.ui.views import activity, charts, compactions, escalations, hooks, output
from dashboard.ui.views.context import Context

_FOLDED_DIFF, _FOLDED_FAILURE, _FOLDED_PROMPT = 14, 4, 30
_RAIL: Line = [("  │ ", "faint")]
_INDENT: Line = [("  ", "")]
_PLAN_MARKS = {"completed": ("✓ ", "good"), "in_progress": ("▸ ", "accent")}


def needs_body(entry: Entry, *, unfolded: bool) -> bool:
    if entry.item.kind in ("command", "script", "tool", "hook", "reasoning", "subagent"):
        return unfolded or (entry.is_failure and entry.item.kind != "hook")
    return entry.item.kind in ("patch", "question")


def entry_lines(entry: Entry, body: Body | None, width: int, context: Context, *, unfolded: bool) -> list[Line]:
    """What was inherited or rewound has a rail down its side, and its turn says which."""
    rail: Line = [("┃ ", "faint" if entry.mark == "inherited" else "warn")] if entry.mark else []
    nested = _INDENT if entry.item.data.get("nested") else []
    drawn = _draw(entry, body or Body(), width - length(rail) - length(nested), context, unfolded)
    return [[*rail, *nested, *line] for line in drawn] if rail or nested else drawn


def _folded(lines: list[Line], most: int, unfolded: bool, lead: Line) -> list[Line]:
    if unfolded or len(lines) <= most + 1:
        return lines
    return [*lines[:most], [*lead, (f"▸ {len(lines) - most:,} more lines", "muted")]]


def _draw(entry: Entry, body: Body, width: int, context: Context, unfolded: bool) -> list[Line]:
    item, data = entry.item, entry.item.data
    match item.kind:
        case "turn":
            return _turn(entry, width, context)
        case "prompt":
            shown = item.text if unfolded else item.text[:20_000]
            return _folded(paragraph(shown, width, "bold", [("❯ ", "accent bold")]), _FOLDED_PROMPT, unfolded, _INDENT)
        case "reply":
            return [
                [("  " if n else "• ", "muted"), *line] for n, line in enumerate(output.markdown(item.text, width - 2))
            ]
        case "reasoning":
            return paragraph(
                body.source if unfolded and body.source else item.text, width, "muted italic", [("∴ ", "faint")]
            )
        case "message":
            sender: Line = [("← ", "info"), brief(item.name or "message", "info"), (" ", "")]
            said = paragraph(item.text or "(encrypted)", width, "" if item.text else "muted", sender, _INDENT)
            return _folded(said, _FOLDED_DIFF, unfolded, _INDENT)
        case "plan":
            steps = (
                paragraph(step, width, "", [*_INDENT, _PLAN_MARKS.get(status, ("○ ", "muted"))])
                for step, status in data["steps"]
            )
            return [[("• ", "muted"), ("plan", "muted")], *(line for step in steps for line in step)]
        case "question":
            options = paragraph(" / ".join(data["options"]), width, "muted", _INDENT) if data["options"] else []
            answer = paragraph(body.output, width, "bold", [("  → ", "accent")]) if body.output else []
            return [*paragraph(item.text, width, "warn", [("? ", "warn")]), *options, *answer]
        case "escalation":
            return _escalation(entry, width, context, unfolded)
        case "hook" if entry.hook:
            run, role = entry.hook, hooks.ROLES[entry.hook.outcome]
            first = spread(
                [(f"{OUTCOME_GLYPHS[run.outcome]} ", role), brief(f"{run.event} hook {run.name}", "muted")],
                [(hooks.verdict(run), role)],
                width,
            )
            more = output.coloured(body.output, width, "muted", _RAIL) if unfolded and body.output else []
            return [first, *(more or (paragraph(run.headline, width, role, _RAIL, _RAIL)[:2] if run.headline else []))]
        case "compaction":
            words = f"↯ compacted {compactions.sizes(item)}" + (f" ({data['trigger']})" if data["trigger"] else "")
            summary = item.text or ("The summary is encrypted." if data["encrypted"] else "")
            return [
                [(words, "info bold")],
                *(paragraph(summary, width, "muted", _RAIL, _RAIL) if unfolded and summary else []),
            ]
        case "rewind":
            return [[(f"← rewound {units.plural(data['turns'], 'turn')}", "warn")]]
        case "rule":
            return [[("✓ ", "good"), ("rule saved: ", "muted"), brief(" ".join(data["prefix"]))]]
        case "verdict":
            return paragraph(f"{item.outcome} ({data['risk'] or 'no'} risk): {item.text}", width, "", [("◆ ", "info")])
    return _call(entry, body, width, unfolded)


def _turn(entry: Entry, width: int, context: Context) -> list[Line]:
    item = entry.item
    role = {"error": "bad", "interrupted": "warn", "unfinished": "warn"}.get(item.outcome or "", "muted")
    words = [units.clock(item.at, context.now) if item.at else "", units.duration(item.duration_ms or None)]
    words += (
        [item.name, f"{units.count(item.data['tokens'])} tokens" * bool(item.data["tokens"])] if width >= 60 else []
    )
    parts: list[Line] = [[brief(word, "muted")] for word in words if word]
    parts += [[(item.outcome, role)]] if item.outcome and role != "muted" else []
    parts += [[(entry.mark, "warn" if entry.mark == "rewound" else "info")]] if entry.mark else []
    label: Line = [("── ", "faint"), *joined(parts, " · "), (" ", "")]
    error = paragraph(item.text, width, "bad", [("✗ ", "bad")]) if item.text else []
    return [BLANK, [*label, ("─" * max(0, width - length(label)), "faint")], *error]


def _escalation(entry: Entry, width: int, context: Context, unfolded: bool) -> list[Line]:
    request, outcome = entry.escalation, entry.outcome or "unconfirmed"
    glyph, role = escalations.OUTCOMES[outcome]
    if request and unfolded:
        return escalations.detail(request, width, context)
    decided = f"{escalations.note(request)} {units.duration(request.wait_ms)}".strip() if request else ""
    first = spread(
        [(f"{glyph} {outcome} ", role), ("outside the sandbox: " * (width >= 72), "muted"), brief(entry.item.text)],
        [(decided, "muted")],
        width,
    )
    why = (request and request.reason) or entry.item.data.get("justification")
    return [first, *paragraph(why, width, "muted", _INDENT)[:2]] if why else [first]


def _call(entry: Entry, body: Body, width: int, unfolded: bool) -> list[Line]:
    item = entry.item
    took: Line = [(units.duration(item.duration_ms), "muted")] if (item.duration_ms or 0) >= 100 else []
    passed: Line = [("✓", "good")] if item.exit_code == 0 else []
    end = joined([took, activity.ending(item) or activity.line_counts(item) or passed])
    leads: dict[str, Line] = {
        "command": [("$ ", "accent")],
        "patch": [("• ", "muted"), ("edit ", "muted")],
        "script": [("▾ " if unfolded else "▸ ", "faint"), ("script", "muted")],
        "subagent": [("└ ", "info"), ("sub-agent ", "info")],
    }
    lead = leads.get(item.kind, [("• ", "muted"), brief(item.name, "info"), (" ", "")])
    if item.kind == "command" and unfolded:
        drawn = paragraph(item.text, width - length(end) - 1, "", lead)
        drawn[0] = spread(drawn[0], end, width)
    else:
        drawn = [
            spread(
                [*lead, brief("" if item.kind == "script" else item.text, "muted" * (item.kind == "tool"))], end, width
            )
        ]
    if item.kind == "patch" and body.source:
        names_one_file = len(item.data["files"]) == 1 and body.source.startswith("*** ")
        changes = body.source.partition("\n")[2].removeprefix("@@\n") if names_one_file else body.source
        drawn += _folded(output.diff(changes, width, _RAIL), _FOLDED_DIFF, unfolded, _RAIL)
    elif unfolded and body.source:
        drawn += paragraph(body.source, width, "info", _RAIL, _RAIL)
    if unfolded and (body.output.strip() or item.kind == "command"):
        nothing = (
            "(its output is the script's)" if item.result_offset is None and item.data.get("nested") else "(no output)"
        )
        drawn += output.coloured(body.output if body.output.strip() else nothing, width, "muted", _RAIL)
    elif entry.is_failure and body.output.strip():
        drawn += output.coloured(body.output.rstrip()[-2000:], width, "muted", _RAIL)[-_FOLDED_FAILURE:]
    return drawn


def told(part: Told, body: Body | None, width: int, largest: int) -> list[Line]:
    """`body` is given when the part is unfolded."""
    item = part.item
    turn = cell(part.mark or (f"turn {part.turn}" if part.turn else "start"), 10, "muted")
    if item.kind == "settings":
        changed = ", ".join(
            f"{name} {'' if item.data['first'] else '→ '}{value}" for name, value in item.data["changed"].items()
        )
        return paragraph(changed, width, "info", [turn, ("• ", "info")])
    size: Line = [cell(units.size(item.data["size"]), 10, "warn" if part.warning else "muted", right=True)]
    share = charts.bar(item.data["size"], largest, width // 5) if width >= 60 else []
    drawn = [spread([turn, ("▾ " if body else "▸ ", "faint"), brief(item.name, "bold")], [*share, *size], width)]
    drawn += paragraph(part.warning, width, "warn", [("  ⚠ ", "warn")]) if part.warning else []
    return drawn + (paragraph(body.source, width, "", _RAIL, _RAIL) if body else [])

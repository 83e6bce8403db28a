"""The items of `show --json`. Their fields and the keys of their `details` are as public as any other JSON."""

from __future__ import annotations

from dashboard import units
from dashboard.cli import public_json
from dashboard.cli.public_json import Fields
from dashboard.model import items
from dashboard.model.hosts import bare
from dashboard.reports.transcripts.timeline import Entry


def entry(row: Entry, body: items.Body) -> Fields:
    item = row.item
    has_own_text = not isinstance(item.detail, items.Script | items.Hook)
    return {
        "at": units.iso(item.at or None),
        "kind": item.kind,
        "name": (row.hook.name if row.hook else item.name) or None,
        "text": item.text if has_own_text and item.text else None,
        "outcome": row.outcome,
        "exit_code": item.exit_code,
        "duration_ms": item.duration_ms,
        "mark": row.mark or None,
        "source": body.source or None,
        "output": body.output or None,
        "details": public_json.escalation(row.escalation) if row.escalation else _details(item.detail, body),
    }


def _if_set(**fields: object) -> Fields:
    """Those of the fields that are neither None nor False."""
    return {name: value for name, value in fields.items() if value is not None and value is not False}


def _details(detail: items.Detail, body: items.Body) -> Fields:
    match detail:
        case items.ToolCall():
            place = _if_set(
                call_id=detail.call_id, nested=detail.in_script, thread=detail.agent_id and bare(detail.agent_id)
            )
            return _of_tool_call(detail) | place | _if_set(rewritten=detail.was_rewritten)
        case items.Turn():
            return {"tokens": detail.total_tokens}
        case items.Message():
            return _if_set(hcom_id=detail.hcom_id)
        case items.Hook():
            return _of_hook(detail, body.subject or None)
        case items.Escalation():
            return _of_inherited_escalation(detail)
        case items.Verdict():
            return {"risk": detail.risk, "command": detail.command}
        case items.SavedRule():
            return {"prefix": detail.prefix}
        case items.Rewind():
            return {"turns": detail.turns}
        case items.Compaction():
            return _of_compaction(detail)
    return {}


def _of_tool_call(call: items.ToolCall) -> Fields:
    match call:
        case items.Patch(from_han=True):
            return {"files": call.paths, "source": "han"}
        case items.Patch():
            counts = {"files": call.paths, "added": call.added, "removed": call.removed}
            return counts | _if_set(during_command=call.during_command)
        case items.Command():
            return _if_set(by_user=call.by_user)
        case items.Plan():
            return {"steps": [[step.text, step.status] for step in call.steps]}
        case items.Question():
            return {"options": call.options, "blocking": call.blocking}
    return {}


def _of_hook(hook: items.Hook, subject: str | None) -> Fields:
    if hook.is_trace:
        return {"source": hook.source, "event": hook.event, "subject": subject, "headline": hook.headline}
    optional = _if_set(
        command=hook.command,
        subject=subject,
        timeout_ms=hook.timeout_ms,
        background=hook.background,
        reason=hook.reason,
        headline=hook.headline,
    )
    return {"source": hook.source, "plugin": hook.plugin, "event": hook.event, **optional}


def _of_inherited_escalation(escalation: items.Escalation) -> Fields:
    """An escalation that was copied from a parent is in no list of escalations, so it has only what its log says."""
    failure = escalation.after_failure
    return {"requested": escalation.requested} | _if_set(
        kind=escalation.kind,
        justification=escalation.justification,
        prefix_rule=escalation.prefix_rule,
        permissions=escalation.permissions,
        host=escalation.host,
        auto_review=escalation.auto_review,
        reviewed=escalation.reviewed,
        covered=escalation.covered,
        behind=escalation.behind,
        after_failure=[failure.command, failure.line] if failure else None,
        shell=escalation.shell,
        decided_by=escalation.decided_by,
        inferred=escalation.inferred,
        reason=escalation.reason,
        wait_ms=escalation.wait_ms,
        saved_rule=escalation.saved_rule,
    )


def _of_compaction(compaction: items.Compaction) -> Fields:
    kept, dropped = map(public_json.window_contents, (compaction.kept, compaction.dropped))
    return {
        "trigger": compaction.trigger,
        "tokens_before": compaction.tokens_before,
        "tokens_after": compaction.tokens_after,
        "encrypted": compaction.encrypted,
        "window": compaction.window_number,
        **_if_set(kept=kept, dropped=dropped),
    }

"""The JSON that the commands print. Programs rely on these fields, so each is written by hand and none may go."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from dashboard import units
from dashboard.model import findings
from dashboard.model.actions import OpenQuestion, RequestDetail
from dashboard.model.hcom import Identity
from dashboard.model.hosts import HostState, bare, host_of
from dashboard.model.items import WindowContents
from dashboard.model.news import News, count_for
from dashboard.model.rerun import HookTexts
from dashboard.model.session import Session
from dashboard.model.status import Agent
from dashboard.model.tokens import RateLimit, Tokens

if TYPE_CHECKING:
    from dashboard.model.account import Account
    from dashboard.model.changes import BoardChanges, ChangedFile, EditDetail
    from dashboard.model.config import Connection
    from dashboard.model.cost import Cost
    from dashboard.model.indexing import IndexTotals
    from dashboard.model.keeping import ArchiveStatus, Results
    from dashboard.model.replay import Replayed
    from dashboard.reports.compactions import CompactionRow
    from dashboard.reports.costs.stats import Stats
    from dashboard.reports.costs.tallies import Share
    from dashboard.reports.escalations import EscalationRow
    from dashboard.reports.hooks.hook_health import HookWarning
    from dashboard.reports.hooks.hook_list import ListedHook
    from dashboard.reports.hooks.hook_reasons import Reason
    from dashboard.reports.hooks.hook_runs import HookRun
    from dashboard.reports.hooks.hook_setup import ConfiguredHook
    from dashboard.reports.rules.rule_list import RuleUse
    from dashboard.reports.search import Hit

Fields = dict[str, Any]


#: What `status --format` may name.
AGENT_FIELDS = (
    "id", "host", "title", "cwd", "name", "tag", "state", "since", "detail", "certain", "evidence", "harness", "model",
    "context_used_percent", "pid", "unseen", "collisions", "request", "request.id", "request.kind", "request.text",
    "request.options", "request.session_id", "request.cwd", "request.reason", "request.notes", "request.body",
    "request.questions", "terminal", "can", "warnings", "children",
)  # fmt: skip


def agent(row: Agent, unseen: Sequence[News], changes: BoardChanges) -> Fields:
    own, status = row.session, row.status
    collisions = changes.collisions.get(own.id, ())
    return {
        "id": bare(own.id),
        "host": own.host,
        "title": own.title,
        "cwd": own.cwd,
        **_identity(row.identity),
        "state": status.state,
        "since": units.iso(status.since),
        "detail": status.detail or None,
        "certain": status.certain,
        "evidence": list(status.evidence),
        "harness": own.harness,
        "model": own.model,
        "context_used_percent": own.context.used_percent,
        "pid": row.owner.pid if row.owner else None,
        "terminal": row.seat.in_words or None,
        "can": [verb for verb in row.can if verb != "view"],
        "warnings": [{"kind": each.kind, "hook": each.hook, "message": each.message} for each in row.warnings],
        "request": _request(detail) if (detail := row.request_detail) else None,
        "unseen": count_for(row, unseen),
        "collisions": [{"path": each.path, "session_id": bare(each.other.id)} for each in collisions],
        "children": [agent(child, unseen, changes) for child in row.children],
    }


def _request(detail: RequestDetail) -> Fields:
    request = detail.request
    return {
        "id": request.id,
        "kind": request.kind,
        "text": request.text,
        "options": list(request.options),
        "session_id": bare(request.session_id),
        "cwd": detail.folder,
        "reason": detail.reason,
        "notes": list(detail.notes),
        "body": detail.body or None,
        "questions": list(map(_question, detail.questions)),
    }


def _question(question: OpenQuestion) -> Fields:
    options = [{"label": option.label, "description": option.description or None} for option in question.options]
    return {"text": question.text, "options": options, "several": question.takes_several}


def _bare(session_id: str | None) -> str | None:
    return session_id and bare(session_id)


def _origin(session_id: str) -> Fields:
    return {"session_id": bare(session_id), "host": host_of(session_id)}


def _identity(identity: Identity | None) -> Fields:
    return {"name": identity.name if identity else None, "tag": identity.tag if identity else None}


def _tokens(tokens: Tokens | None) -> Fields:
    return {
        "input": tokens.input if tokens else None,
        "cached_input": tokens.cached_input if tokens else None,
        "output": tokens.output if tokens else None,
        "reasoning_output": tokens.reasoning_output if tokens else None,
        "total": tokens.total if tokens else None,
        "output_is_lower_bound": tokens is not None and tokens.undercounted > 0,
    }


def session(row: Session, identity: Identity | None) -> Fields:
    return {
        "id": bare(row.id),
        "host": row.host,
        "harness": row.harness,
        "title": row.title,
        "cwd": row.cwd,
        "model": row.model,
        "role": row.lineage.role,
        "parent_id": _bare(row.lineage.parent_id),
        "forked_from": _bare(row.lineage.forked_from),
        "started_at": units.iso(row.started_at),
        "last_activity_at": units.iso(row.last_activity_at),
        "archived": row.transcript is not None and row.transcript.archived,
        "prompts": row.counts.prompts if row.transcript else None,
        "last_turn": row.turn.outcome,
        "context_used_percent": row.context.used_percent,
        "tokens": _tokens(row.tokens),
        **_identity(identity),
        "repository": row.repository,
        "worktree": row.worktree,
        "branch": row.branch,
        "kept": row.is_kept,
        "duration_ms": row.worked_ms,
        "version": row.version,
        "turns": row.counts.turns,
        "errors": row.counts.errors,
        "failed_hooks": row.counts.failed_hooks,
        "escalations": row.counts.escalations,
        "compactions": row.counts.compactions,
        "unsandboxed": row.unsandboxed,
    }


def listed_session(row: Session, identity: Identity | None, cost: Cost, results: Results) -> Fields:
    return {
        **session(row, identity),
        **_cost(cost),
        "commits": [{"sha": each.name, "subject": each.text, "at": units.iso(each.at)} for each in results.commits],
        "pull_requests": [each.text for each in results.pull_requests],
        "expires_at": units.iso(results.expires_at),
    }


def archive(status: ArchiveStatus) -> Fields:
    return {
        "harness": status.harness,
        "on": status.is_on,
        "folder": status.folder,
        "sessions": status.sessions,
        "kept": status.kept,
        "files": status.files,
        "bytes": status.size,
        "original_bytes": status.original_size,
        "problems": status.problems,
        "set_aside": status.set_aside,
    }


def _cost(cost: Cost) -> Fields:
    return {"cost_usd": cost.whole_usd, "priced_usd": cost.priced_usd, "unpriced_tokens": cost.unpriced_tokens}


def limit(row: RateLimit, now: float) -> Fields:
    return {
        "harness": row.harness,
        "limit_id": bare(row.limit_id),
        "name": row.name or None,
        "window_minutes": row.window_minutes,
        "used_percent": row.used_percent,
        "logged_at": units.iso(row.logged_at),
        "resets_at": units.iso(row.resets_at),
        "has_reset": not row.holds_at(now),
        "exhausted_at": units.iso(row.exhausted_at(now)),
    }


def hook_run(run: HookRun, texts: HookTexts, warnings: Sequence[HookWarning]) -> Fields:
    from dashboard.reports.hooks import hook_ids

    item, hook, given, output = run.item, run.item.detail, texts.input, texts.output
    return {
        "id": hook_ids.id_of(run),
        **_origin(item.session_id),
        "at": units.iso(item.at),
        "source": hook.source,
        "plugin": hook.plugin or None,
        "hook": item.name or None,
        "event": hook.event,
        "outcome": run.outcome,
        "exit_code": item.exit_code,
        "duration_ms": item.duration_ms,
        "input": given.marked_text if given else None,
        "input_cut": given.is_cut if given else None,
        "output": output if item.outcome else None,
        "headline": run.headline or None,
        # All that is known of a trace is the reason that it gave.
        "reason": output if hook.is_trace else hook.reason,
        "subject": texts.subject,
        "command": hook.command,
        "warnings": [warning.kind for warning in warnings],
    }


def listed_hook(row: ListedHook) -> Fields:
    from dashboard.reports.hooks.hook_patterns import Pattern

    own, health = row.configured, row.health
    pattern = health.pattern if health else Pattern([])
    return {
        "plugin": (health and health.latest.item.detail.plugin) or None,
        "hook": row.name if own else (health and health.latest.item.name) or None,
        "name": row.name,
        "event": row.event,
        "harness": row.harness,
        "file": bare(own.files[0]) if own else None,
        "files": list(map(bare, own.files)) if own else [],
        "command": row.command,
        "matcher": own.definition.matcher if own else None,
        "if": (own and own.definition.condition) or None,
        "matched_calls": own.matched_calls if own else None,
        "captured": own.is_captured if own else None,
        "runs": health.runs if health else 0,
        "passed": health.passed if health else 0,
        "median_ms": health.median_ms if health else None,
        "p95_ms": health.p95_ms if health else None,
        "waited_ms": health.waited_ms if health else None,
        "waited_is_lower_bound": health is not None and health.waited_text.startswith("≥"),
        "recent": health.recent if health else [],
        "pass_rate": round(health.pass_rate, 4) if health else None,
        "pass_rate_is_lower_bound": health is not None and health.is_lower_bound,
        "causes": [
            {
                "text": each.text,
                "runs": each.runs,
                "first_at": units.iso(each.first_at),
                "last_at": units.iso(each.last_at),
            }
            for each in pattern.causes
        ],
        "failing_since": units.iso(pattern.failing_since),
        "changed": pattern.change,
        "flaky": pattern.is_flaky,
        "warnings": [_hook_warning(warning) for warning in row.warnings],
    }


def reason(row: Reason) -> Fields:
    hook = row.hook
    return {
        "name": hook.name,
        "harness": hook.harness,
        "file": hook.definition.file,
        "event": hook.definition.event,
        "matcher": hook.definition.matcher,
        "command": hook.original or hook.definition.description,
        "matches": row.matches,
        "runs": row.runs,
        "reason": row.reason,
    }


def replayed(row: Replayed) -> Fields:
    return {
        "session_id": row.session.id,
        "at": units.iso(row.call.at),
        "tool": row.call.name,
        "subject": row.call.text,
        "outcome": row.outcome,
        "reason": row.reason or None,
        "decision": row.decision,
        "was": row.was,
        "differs": row.differs,
    }


def _hook_warning(warning: HookWarning) -> Fields:
    return {
        "kind": warning.kind,
        "message": warning.message,
        "at": units.iso(warning.at or None),
        "session_id": bare(warning.session.id) if warning.session else None,
        "active": warning.active,
    }


def configured_hook(hook: ConfiguredHook) -> Fields:
    return {
        "harness": hook.harness,
        "file": hook.definition.file,
        "event": hook.definition.event,
        "name": hook.name,
        "command": hook.original,
        "matcher": hook.definition.matcher,
        "wrapped": hook.is_captured,
        "stale": hook.stale,
        "trust": hook.definition.trust,
        "never_runs": hook.definition.never_runs.reason if hook.definition.never_runs else None,
        "cannot_wrap": hook.cannot_wrap,
        "last_run_at": units.iso(hook.last_run_at),
    }


def connection(row: Connection) -> Fields:
    return {
        "harness": row.harness,
        "file": row.file,
        "hook": row.has_hook,
        "status_line": row.has_status_line,
        "problem": row.problem,
    }


def escalation(row: EscalationRow) -> Fields:
    item, detail = row.item, row.item.detail
    failure = detail.after_failure
    return {
        "session_id": bare(item.session_id),
        "session_host": host_of(item.session_id),  # `host` is what the agent asked to reach.
        "at": units.iso(item.at),
        "kind": detail.kind,
        "requested": detail.requested,
        "command": item.text,
        "justification": detail.justification or None,
        "prefix_rule": detail.prefix_rule,
        "outcome": row.outcome,
        "decided_by": row.decided_by,
        "reason": row.reason,
        "saved_rule": detail.saved_rule,
        "wait_ms": row.wait_ms,
        "exit_code": item.exit_code,
        "risk_level": row.risk,
        "permissions": detail.permissions or None,
        "host": detail.host,
        "sandbox_failure": {"command": failure.command, "line": failure.line} if failure else None,
        "cwd": detail.folder or row.session.cwd,
    }


def rule(use: RuleUse) -> Fields:
    return {
        "file": use.rule.file,
        "line": use.rule.line,
        "pattern": use.rule.pattern,
        "decision": use.rule.decision,
        "justification": use.rule.justification,
        "project": use.rule.project,
        "in_force": use.in_force,
        "matches": len(use.matches),
        "warnings": use.warnings,
        "saved_by": use.saved_in.id if use.saved_in else None,
        "matched": [
            {"session_id": row.item.session_id, "at": units.iso(row.item.at), "command": row.item.text}
            for row in use.matches
        ],
    }


def window_contents(contents: WindowContents | None) -> Fields | None:
    if contents is None:
        return None
    return {"prompts": contents.prompts, "replies": contents.replies, "tool_calls": contents.tool_calls}


def compaction(row: CompactionRow) -> Fields:
    item, detail = row.item, row.item.detail
    return {
        **_origin(row.session.id),
        "at": units.iso(item.at),
        "trigger": detail.trigger,
        "tokens_before": detail.tokens_before,
        "tokens_after": detail.tokens_after,
        "summary": item.text or None,
        "kept": window_contents(detail.kept),
        "dropped": window_contents(detail.dropped),
        "encrypted": detail.encrypted,
        "window": detail.window_number,
        "duration_ms": item.duration_ms,
    }


def hit(row: Hit) -> Fields:
    return {
        **_origin(row.session.id),
        "at": units.iso(row.item.at or None),
        "kind": row.kind,
        "snippet": row.snippet,
        "title": row.session.title,
        "cwd": row.session.cwd,
    }


def news(row: News) -> Fields:
    return {**_origin(row.session.id), "at": units.iso(row.at), "kind": row.kind, "text": row.text}


def changed_file(row: ChangedFile, details: Sequence[EditDetail] | None) -> Fields:
    return {
        **_origin(row.session.id),
        "path": row.path,
        "kind": row.kind,
        "edits": len(row.edits),
        "added": row.added if row.has_line_counts else None,
        "removed": row.removed if row.has_line_counts else None,
        "first_at": units.iso(row.first_at),
        "last_at": units.iso(row.last_at),
        "moved_from": row.moved_from,
        "during_command": row.during_command,
        "diffs": None if details is None else [_edit(edit) for edit in details],
    }


def _edit(edit: EditDetail) -> Fields:
    return {"at": units.iso(edit.at), "prompt": edit.prompt, "diff": edit.diff}


def stats(totals: Stats) -> Fields:
    return {
        "sessions": totals.sessions,
        "turns": totals.turns,
        "prompts": totals.prompts,
        "tokens": _tokens(totals.tokens),
        **_cost(totals.cost),
        **_account(totals.account),
        "expired_sessions": totals.expired,
        "compacted": totals.compacted,
        "compacted_share": round(totals.compacted_share, 4),
        "by_day": _shares("day", totals.by_day),
        "by_project": _shares("project", totals.projects),
        "by_model": _shares("model", totals.by_model),
        "tools": [{"tool": row.tool, "calls": row.calls, "in_scripts": row.in_scripts} for row in totals.tools],
    }


def _account(account: Account) -> Fields:
    time, kinds = account.time, account.kinds
    rebuilds = sorted(account.rebuilds.items(), key=lambda pair: (-pair[1].extra_usd, pair[0]))
    forced = sorted(account.forced.items(), key=lambda pair: (-pair[1].cost.usd, pair[0]))
    return {
        "time": {
            "total_ms": time.total_ms,
            "model_ms": time.model_ms,
            "tools_ms": time.tools_ms,
            "hooks_ms": time.hooks_ms,
            "waiting_ms": time.waiting_ms,
            "unknown_ms": time.unknown_ms,
        },
        "cost_by_kind": {
            "input": _usd(kinds.input),
            "cache_read": _usd(kinds.cache_read),
            "cache_write": _usd(kinds.cache_write),
            "output": _usd(kinds.output),
        },
        "cache_rebuilds": [
            {
                "cause": cause,
                "count": each.count,
                "extra_usd": None if each.unpriced == each.count else _usd(each.extra_usd),
                "unpriced": each.unpriced,
                "inferred": each.inferred,
            }
            for cause, each in rebuilds
        ],
        "forced_rounds": [
            {"hook": hook, "rounds": each.rounds, "turns": each.turns, "time_ms": each.time_ms, **_cost(each.cost)}
            for hook, each in forced
        ],
    }


def _usd(dollars: float) -> float:
    """Rounded, so that the order in which the parts were added does not show."""
    return max(0.0, round(dollars, 9))


def _shares(group: str, shares: dict[str, Share]) -> list[Fields]:
    return [
        {
            group: name,
            "sessions": share.sessions,
            "turns": share.turns,
            "tokens": share.tokens,
            "time_ms": share.time_ms,
            **_cost(share.cost),
        }
        for name, share in shares.items()
    ]


def host(row: HostState) -> Fields:
    return {
        "host": row.name,
        "state": row.state,
        "version": row.version,
        "reason": row.reason,
        "same_as": row.same_as,
        "clock_offset_seconds": -row.clock_offset if row.state == "connected" else None,
    }


def index_totals(totals: IndexTotals) -> Fields:
    return {
        "sessions": totals.sessions,
        "files": totals.files,
        "skipped_lines": totals.skipped_lines,
        "unreadable_files": totals.unreadable_files,
        "unreadable_folders": totals.unreadable_folders,
    }


def finding(row: findings.Finding) -> Fields:
    return {"subject": row.subject, "level": row.level, "found": row.found, "advice": row.advice, **_facts(row)}


def _facts(row: findings.Finding) -> Fields:
    match row:
        case findings.FolderFinding():
            return {"exists": row.exists, "files": row.files, "bytes": row.size}
        case findings.VersionFinding():
            return {"sessions": row.sessions}
        case findings.WatcherFinding():
            return {"mode": row.mode}
        case findings.EvidenceFinding():
            return {"available": row.available}
        case findings.HookFinding():
            return {"file": row.file, "trust": row.trust, "wrapped": row.wrapped}
        case findings.IndexFinding():
            return {"bytes": row.size, "sessions": row.sessions}
        case findings.SkippedFinding():
            return {"lines": sum(row.lines_by_cause.values()), "causes": row.lines_by_cause, "error": row.error}
        case findings.DriftFinding():
            return {"count": row.count, "codex_version": row.version}
    return {}

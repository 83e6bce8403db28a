"""What the index knows about a request that is open now, and what the user's own decisions add to the index."""

from __future__ import annotations

import asyncio
import logging
from pathlib import Path

from msgspec import structs

from dashboard.errors import UserError
from dashboard.index.call_queries import calls_by_id
from dashboard.index.queries import Index
from dashboard.model.actions import OpenCall, OpenRequest, RequestDetail
from dashboard.model.items import TOOL_CALLS, Command, Escalation, EscalationKind, Item, Patch, Reply
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.reports import bodies
from dashboard.store import actions

#: An open call is among a session's latest few.
_LATEST_CALLS = 64
_LONGEST_SAID = 2000
_ESCALATION_KINDS: dict[type, EscalationKind] = {Command: "command", Patch: "patch"}
logger = logging.getLogger(__name__)


async def escalations_in(index: Index, scope: Scope, store: Path | None) -> list[Item[Escalation]]:
    """Newest first, with what the user decided through codexdash, unless the log shows the opposite."""
    items = await index.latest(Escalation, scope)
    if store is None:
        return items
    try:
        decisions = await asyncio.to_thread(actions.decisions, store)
    except UserError:  # A store that cannot be used must not take the ledger with it. The next action reports it.
        logger.warning("The record of actions cannot be read", exc_info=True)
        return items
    decided = {(each.session_id, each.logged_id): each for each in decisions}
    if unlisted := decided.keys() - {(item.session_id, item.detail.request_id) for item in items}:
        since = items[-1].at if len(items) == scope.limit else scope.since
        items += await _unlogged_prompts(index, structs.replace(scope, since=since), unlisted)
        items = sorted(items, key=lambda item: item.at, reverse=True)[: scope.limit]
    for item in items:
        decision = decided.get((item.session_id, item.detail.request_id))
        if decision is None or item.outcome == ("denied" if decision.is_approval else "allowed"):
            continue
        item.outcome = "allowed" if decision.is_approval else "denied"
        item.detail.decided_by = "user"
        item.detail.inferred = False
    return items


async def _unlogged_prompts(index: Index, scope: Scope, calls: set[tuple[str, str]]) -> list[Item[Escalation]]:
    """A harness may log a call, and not that it asked about it. `calls` has pairs of a session id and a call id."""
    among = frozenset(session_id for session_id, _ in calls if scope.among is None or session_id in scope.among)
    sessions = await index.sessions(structs.replace(scope, among=among, limit=None))
    found = await calls_by_id(index, [session.id for session in sessions], [call_id for _, call_id in calls])
    prompts = []
    for call_id, call in found.items():
        if (call.session_id, call_id) in calls and scope.since <= call.at < scope.until:
            kind = _ESCALATION_KINDS.get(type(call.detail), "tool")
            words = call.text if kind == "command" else f"{call.name} {call.text}".strip()
            escalation = Escalation(kind, request_id=call_id, leaves_sandbox=False)
            prompts.append(Item(call.id, call.session_id, call.at, call.offset, escalation, words, call.name))
    return prompts


async def open_calls(index: Index, session: Session) -> list[OpenCall]:
    """The calls of the current turn that have no result, oldest first."""
    latest = await index.of_sessions(TOOL_CALLS, [session.id], _LATEST_CALLS)
    items = [item for item in reversed(latest) if item.outcome is None and item.at >= (session.turn.started_at or 0)]
    found = await bodies.load(index, items)
    return [OpenCall(item, found[item.id].source) for item in items]


async def completed(index: Index, store: Path, detail: RequestDetail, session: Session) -> RequestDetail:
    """A request with what the log says of it, and with how often the same was approved in the same folder."""
    detail = structs.replace(detail, said=await _last_words(index, session, detail))
    if detail.request.kind == "question":
        return detail
    earlier = await escalations_in(index, Scope(project=session.cwd), store)
    logged = _logged(detail.request, session, earlier)
    if detail.request.kind == "plan":  # The ledger does not list plans.
        detail.request = structs.replace(detail.request, logged_id=None)
    elif logged:
        escalation = logged.detail
        detail.request = structs.replace(detail.request, logged_id=escalation.request_id)
        if detail.obstacle and logged.text.startswith(detail.request.text.removesuffix("…")):
            # It is known only from the session's summary, which has just the start of a long command.
            detail.request = structs.replace(detail.request, text=logged.text)
        detail.reason = detail.reason or escalation.justification or None
        detail.after_failure = escalation.after_failure
        if escalation.kind == "command":
            detail.headline = "asks to run outside the sandbox"
    if detail.request.kind == "command":
        same = [item for item in earlier if item.text == detail.request.text and _was_approved(item)]
        sessions = await index.sessions_by_id({item.session_id for item in same})
        detail.approved_before = sum(sessions[item.session_id].cwd == session.cwd for item in same)
    return detail


async def _last_words(index: Index, session: Session, detail: RequestDetail) -> str:
    """The end of the latest reply of this turn. A plan is itself logged as a reply."""
    latest = await index.of_sessions([Reply], [session.id], 1)
    if not latest or latest[0].at < (session.turn.started_at or 0) or detail.request.kind == "plan":
        return ""
    whole = await index.item(latest[0].id)
    return whole.text[-_LONGEST_SAID:] if whole else ""


def _was_approved(item: Item[Escalation]) -> bool:
    """What a rule, a hook or the auto-reviewer allowed was not approved by the user."""
    return item.outcome == "allowed" and item.detail.decided_by in ("user", None)


def _logged(request: OpenRequest, session: Session, newest_first: list[Item[Escalation]]) -> Item[Escalation] | None:
    """A session's summary names only the first of its open requests, so any other is recognised by its text."""
    undecided = [
        item
        for item in reversed(newest_first)
        if item.session_id == session.id
        and item.at >= (session.turn.started_at or 0)
        and item.outcome in (None, "unconfirmed")
    ]
    named = [item for item in undecided if item.detail.request_id == request.logged_id]
    alike = [item for item in undecided if item.text == request.text]
    return next(iter(named or alike), None)

"""The agents on the board: each session that is live or has just ended, with its status and its sub-agents."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct, structs

from dashboard.index.queries import Index
from dashboard.live.observer import Observer
from dashboard.live.status import decide
from dashboard.model import groups
from dashboard.model.actions import HEADLINES, OpenRequest, RequestDetail, Verb, request_id
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.model.status import NEEDS_USER, Agent, AgentWarning, AwaitedHook, Evidence, LiveState, Owner, Status
from dashboard.model.terminal import Seat
from dashboard.reports.hooks import hook_health
from dashboard.reports.hooks.hook_health import HookWarning, Warner
from dashboard.reports.hooks.hook_runs import HookRecords, HookRun
from dashboard.settings import Settings
from dashboard.system import terminals


class Assessment(Struct, frozen=True):
    #: In the order of the board.
    agents: list[Agent]
    live: LiveState
    #: The hook runs, with their outcomes as of the same moment.
    hooks: list[HookRun]
    #: The latest run of each hook that is failing for an agent that has not ended.
    failing: list[HookRun]
    warnings: list[HookWarning]


async def candidates(index: Index, observer: Observer, settings: Settings, now: float) -> dict[str, Session]:
    """Every session that may be on the board, and the ancestors of each, by id."""
    recent = await index.sessions(Scope(since=now - settings.ended_minutes * 60))
    found = {session.id: session for session in recent}
    alive = observer.alive(now)
    # A sub-agent may have no sign of life but its parent's, and may have waited at a prompt for a long time.
    found |= {session.id: session for session in await index.unfinished_children(alive)}
    wanted = {*alive, *observer.last_owned, *(session.lineage.parent_id for session in found.values())}
    while more := await index.sessions_by_id(wanted - found.keys() - {None}):
        found |= more
        wanted = {session.lineage.parent_id for session in more.values()}
    return found


def assess(
    sessions: dict[str, Session],
    records: HookRecords,
    warner: Warner,
    dismissed: Mapping[str, float],
    observer: Observer,
    settings: Settings,
    now: float,
) -> Assessment:
    unlogged = {session.id: session for session in observer.unlogged(list(sessions.values()))}
    sessions = unlogged | sessions
    live = LiveState(now, observer.alive(now).union(unlogged), observer.visible_homes())
    runs = records.at(live)
    awaited = {
        run.session.id: AwaitedHook(run.name, run.item.at)
        for run in runs
        if run.outcome == "running" and not run.item.detail.background
    }
    warnings, about = warner.about(runs, dismissed), defaultdict(list)
    for warning in warnings:
        if warning.active and warning.session and (warning.kind != "loop" or warning.holds_agent_up):
            kind: Literal["loop", "finished_over_failure"] = (
                "loop" if warning.kind == "loop" else "finished_over_failure"
            )
            about[warning.session.id].append(AgentWarning(kind, warning.hook, warning.message))
    for session in sessions.values():
        evidence = observer.evidence(session, sessions)
        evidence.hook = awaited.get(session.id)
        status = decide(session, evidence, now)
        requests = _requests(session, evidence) if status.state in NEEDS_USER else ()
        viewer = observer.viewer(session.id)
        live.agents[session.id] = Agent(
            session,
            status,
            observer.identity(session),
            observer.owner(session.id),
            request=requests[0].request if requests else None,
            requests=requests,
            seat=viewer.seat if viewer else Seat(),
            can=(*_turn_verbs(status, evidence, now, settings), *_terminal_verbs(status, viewer)),
            warnings=tuple(about.get(session.id, ())),
        )
    oldest = now - settings.ended_minutes * 60
    recent = {session.id for session in sessions.values() if (session.last_activity_at or 0) >= oldest}
    recent |= {session_id for session_id, at in observer.last_owned.items() if at >= oldest}
    board = _board(live, recent | live.alive, may_act=settings.actions)
    return Assessment(board, live, runs, hook_health.failing(runs, groups.not_ended(board), dismissed), warnings)


def _turn_verbs(status: Status, evidence: Evidence, now: float, settings: Settings) -> list[Verb]:
    if status.state == "ended" or not settings.actions:
        return []
    verbs = [*evidence.verbs, "send"] if evidence.hcom and evidence.hcom.is_current(now) else evidence.verbs
    fitting: list[Verb] = ["send"] if status.state in ("idle", "error") else ["interrupt", "send"]
    return [verb for verb in fitting if verb in verbs]


def _terminal_verbs(status: Status, viewer: Owner | None) -> tuple[Verb, ...]:
    """Where no terminal is known, a pane may still be found by its title."""
    if status.state == "ended" or (viewer and terminals.is_elsewhere(viewer)):
        return ()
    return ("jump",) if viewer and viewer.ancestors and not terminals.can_type(viewer) else ("jump", "view")


def _with_reply_verbs(agent: Agent) -> Agent:
    if agent.status.state not in NEEDS_USER:
        return agent
    detail = agent.request_detail
    replies: tuple[Verb, ...] = ()
    if detail and not detail.obstacle:
        replies = ("answer",) if detail.request.kind == "question" else ("approve", "deny")
    is_at_prompt = detail is not None or agent.status.certain
    return structs.replace(agent, can=(*replies, *(verb for verb in agent.can if verb != "send" or not is_at_prompt)))


def _requests(session: Session, evidence: Evidence) -> tuple[RequestDetail, ...]:
    """What a waiting agent asks. If its harness does not show that, the log's request can be read but not answered."""
    logged = session.request
    if evidence.requests or evidence.requests_are_coming or logged is None:
        return evidence.requests
    request = OpenRequest(
        session_id=session.id,
        id=request_id(session.id, logged.id, logged.at, logged.text),
        kind=logged.kind,
        at=logged.at,
        text=logged.text,
        options=logged.options,
        logged_id=logged.id,
    )
    detail = RequestDetail(request=request, headline=HEADLINES[logged.kind], obstacle=evidence.out_of_reach)
    detail.folder, detail.reason = logged.folder or session.cwd, logged.reason
    detail.needs_connect = evidence.needs_connect
    return (detail,)


def _board(live: LiveState, current: set[str], *, may_act: bool) -> list[Agent]:
    """`current` has the ids of the sessions that are alive or were a moment ago."""
    by_parent: dict[str | None, list[Agent]] = defaultdict(list)
    for agent in live.agents.values():
        lineage = agent.session.lineage
        if lineage.role == "subagent" and lineage.parent_id in live.agents:
            by_parent[lineage.parent_id].append(agent)
        elif lineage.role == "main" or (lineage.role == "subagent" and agent.status.state in NEEDS_USER):
            # A sub-agent whose parent is unknown gets a row of its own only while it needs the user.
            by_parent[None].append(agent)

    def shown_under(parent_id: str | None) -> list[Agent]:
        shown = []
        for agent in by_parent[parent_id]:
            children = tuple(shown_under(agent.session.id))
            if children or agent.session.id in current or agent.status.state in NEEDS_USER:
                whole = _with_needs_of(children, agent)
                shown.append(_with_reply_verbs(whole) if may_act else whole)
        return sorted(shown, key=groups.place_on_board)

    return shown_under(None)


def _with_needs_of(children: tuple[Agent, ...], agent: Agent) -> Agent:
    """A sub-agent asks in its parent's terminal, so its need is its parent's too."""
    agent = structs.replace(agent, children=children)
    waiting = [child for child in children if child.status.state in NEEDS_USER]
    if not waiting:
        return agent
    # A terminal shows one prompt at a time, so the request that can be answered goes before an older one that cannot.
    requests = [detail for member in agent.family() for detail in member.requests]
    first = min(requests, key=lambda detail: detail.obstacle is not None, default=None)
    agent = structs.replace(agent, request=first.request if first else None)
    if agent.status.state in NEEDS_USER:
        return agent
    child = next((child for child in waiting if child.request == agent.request), waiting[0])
    need, name = child.status, child.session.lineage.nickname or "a sub-agent"
    evidence = (f"its sub-agent {name} is waiting", *need.evidence)
    return structs.replace(agent, status=structs.replace(need, detail=f"{name}: {need.detail}", evidence=evidence))

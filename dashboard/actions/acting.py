"""What every action on an agent goes through: the lock, a fresh look, the checks and the record."""

from __future__ import annotations

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple, TypeVar

from msgspec import structs

from dashboard.actions import lock, words
from dashboard.actions.sessions import control_of
from dashboard.errors import UserError
from dashboard.harnesses import outcomes, registry
from dashboard.harnesses.channel import Channel
from dashboard.harnesses.target import Target
from dashboard.index.queries import Index
from dashboard.index.recovery import IndexKeeper, OpenIndex
from dashboard.live import prober
from dashboard.live.observer import Observer
from dashboard.model.actions import (
    HEADLINES,
    TURNED_OFF,
    Action,
    Answer,
    Approve,
    Deny,
    Interrupt,
    OpenRequest,
    RequestDetail,
    Send,
    UnconfirmedError,
)
from dashboard.model.items import Item, Prompt
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.model.status import NEEDS_USER, Agent, LiveState
from dashboard.reports import requests
from dashboard.settings import Settings
from dashboard.sources.config_files import usable_folders
from dashboard.store import actions as record
from dashboard.store.actions import Result
from dashboard.system import programs

T = TypeVar("T")
#: An action can wait longer for tmux or a harness than a list can.
_LOOK_SECONDS = 4
_LATEST_PROMPTS = 5
_PARTLY_COMPARED = (
    "The agent's pane shows only a part of this, and one of your hooks could have changed the rest. "
    "Enlarge the pane, or approve it there."
)
_HCOM_NAME = re.compile(r"\w[\w-]*", re.ASCII)
_NO_REASON = "This request can be denied only without a reason, because its route cannot carry one. Nothing was sent."

logger = logging.getLogger(__name__)


class _Look(NamedTuple):
    live: LiveState
    #: It is closed, and keeps what it knew of the processes and of hcom.
    observer: Observer


class _Log(NamedTuple):
    keeper: IndexKeeper
    known: Session

    async def session(self) -> Session:
        found = await _read(self.keeper, lambda index: index.sessions_by_id([self.known.id]))
        return found.get(self.known.id, self.known)

    async def latest_prompts(self) -> list[Item[Prompt]]:
        scope = Scope(session_id=self.known.id, limit=_LATEST_PROMPTS)
        return await _read(self.keeper, lambda index: index.latest(Prompt, scope))


async def _read(keeper: IndexKeeper, report: Callable[[Index], Awaitable[T]]) -> T:
    """Only reading is done inside `keeper.use`, because that starts its work again if the index is replaced."""

    async def afresh(opened: OpenIndex) -> T:
        await opened.indexer.refresh()
        return await report(opened.index)

    return await keeper.use(afresh)


class Actor:
    def __init__(self, settings: Settings, keeper: IndexKeeper, clock: Callable[[], float]) -> None:
        self._settings = settings
        self._keeper = keeper
        self._clock = clock

    async def _look(self) -> _Look:
        """It has an observer of its own, so that it relies on nothing old and leaves a dashboard's observer alone."""
        observer, settings = Observer(self._settings, self._clock), self._settings
        try:
            seen = await _read(
                self._keeper, lambda index: prober.probe_once(index, observer, settings, self._clock(), _LOOK_SECONDS)
            )
        finally:
            await observer.close()
        return _Look(seen.live, observer)

    async def detail(self, request: OpenRequest) -> RequestDetail:
        look = await self._look()
        try:
            detail = await self._completed(*_find_request(look.live, request.session_id, request.id))
        except UserError as error:
            return RequestDetail(request=request, headline=HEADLINES[request.kind], obstacle=str(error))
        if not self._settings.actions:
            detail.obstacle = TURNED_OFF
        return detail

    async def _completed(self, asker: Agent, detail: RequestDetail) -> RequestDetail:
        session = asker.session

        async def complete(opened: OpenIndex) -> RequestDetail:
            known = await requests.completed(opened.index, self._settings.store_path, detail, session)
            return control_of(session).completed(known, await requests.open_calls(opened.index, session))

        whole = structs.replace(await self._keeper.use(complete))
        if whole.is_partly_compared and await asyncio.to_thread(self._may_have_hook_before_call, session):
            whole.cannot_approve = _PARTLY_COMPARED
        return whole

    def _may_have_hook_before_call(self, session: Session) -> bool:
        config = registry.WITH_HOOKS[session.harness].hook_config(self._settings)
        found = config.load(next(iter(usable_folders([session.cwd or ""])), None))
        return bool(found.errors) or any(hook.event == "PreToolUse" for hook in found.hooks)

    async def perform(self, session_id: str, action: Action) -> str:
        if not self._settings.actions:
            raise UserError(TURNED_OFF)
        action = words.checked(action)
        async with lock.held(self._settings.data_dir / "actions.lock"):
            look = await self._look()
            if isinstance(action, Interrupt | Send):
                agent, request = _running(look.live, session_id), None
                act = await self._plan_turn(look, agent, action)
            else:
                agent, detail = _find_request(look.live, session_id, action.request_id)
                detail = await self._completed(agent, detail)
                request, act = detail.request, await self._plan_reply(look, agent, detail, action)
            return await self._recorded(agent.session, action, request, act)

    async def _plan_reply(
        self, look: _Look, agent: Agent, detail: RequestDetail, action: Approve | Deny | Answer
    ) -> Callable[[], Awaitable[str]]:
        request = detail.request
        if isinstance(action, Answer) and request.kind != "question":
            raise UserError("That request is not a question. Approve it or deny it.")
        if request.kind == "question" and not (
            isinstance(action, Answer) or (isinstance(action, Deny) and action.reason)
        ):
            raise UserError("That request is a question. Answer it, or interrupt the agent.")
        if detail.obstacle:
            raise UserError(f"{detail.obstacle} Nothing was sent.")
        channel = await self._channel(look, agent, lambda each: each.name == request.channel)
        match action:
            case Approve() if detail.cannot_approve:
                raise UserError(f"{detail.cannot_approve} Nothing was sent.")
            case Approve():
                return partial(channel.approve, request)
            case Deny(reason=reason) if reason:
                if not channel.offers("deny_with_reason"):
                    raise UserError(_NO_REASON)
                return partial(channel.deny_with_reason, request, reason)
            case Deny():
                return partial(channel.deny, request)
            case Answer(texts=texts):
                return partial(channel.answer, request, words.answers(texts, detail))

    async def _plan_turn(self, look: _Look, agent: Agent, action: Interrupt | Send) -> Callable[[], Awaitable[str]]:
        if isinstance(action, Interrupt):
            if agent.status.state in ("idle", "error"):
                raise UserError(outcomes.NO_TURN)
            return (await self._channel(look, agent, lambda each: each.offers("interrupt"))).interrupt
        for member in _family(look.live, agent.session.id):
            if member.requests or (member.status.state in NEEDS_USER and member.status.certain):
                raise UserError(outcomes.AT_PROMPT)
        in_hcom = look.observer.hcom.statuses.get(agent.session.id)
        name = agent.identity.display if agent.identity else ""
        if in_hcom and in_hcom.is_current(look.live.now) and _HCOM_NAME.fullmatch(name):
            return partial(self._send_through_hcom, name, action.text)
        if agent.session.lineage.role != "main":
            raise UserError(outcomes.ONLY_FROM_PARENT)
        return partial((await self._channel(look, agent, lambda each: each.offers("send"))).send, action.text)

    async def _channel(self, look: _Look, agent: Agent, fits: Callable[[Channel], bool]) -> Channel:
        """Just one is chosen, so that nothing is ever sent twice."""
        control, target = control_of(agent.session), self._target(look, agent)
        if channel := next(filter(fits, await control.channels(target)), None):
            return channel
        raise UserError(f"{control.why_unreachable(target)} Nothing was sent.")

    async def _send_through_hcom(self, name: str, message: str) -> str:
        argv = ["hcom", "send", "-b", f"@{name}", "--", message]
        await programs.run(argv, env={"HCOM_DIR": str(self._settings.hcom_home)})
        return f"hcom has the message, and gives it to {name} when the agent is idle or between two tool calls."

    def _target(self, look: _Look, agent: Agent) -> Target:
        if agent.owner is None:
            raise UserError("The agent's process cannot be seen from here, so nothing was sent.")
        neighbours = {
            other: look.live.agents[other].session if other in look.live.agents else None
            for other in look.observer.sessions_of(agent.owner) - {agent.session.id}
        }
        log = _Log(self._keeper, agent.session)
        return Target(session=agent.session, owner=agent.owner, neighbours=neighbours, log=log, settings=self._settings)

    async def _recorded(
        self, session: Session, action: Action, request: OpenRequest | None, act: Callable[[], Awaitable[str]]
    ) -> str:
        """An action that cannot be recorded is not done."""
        store = self._settings.store_path
        action_id = await asyncio.to_thread(record.begin, store, self._clock(), session.id, action, request)

        async def finish(result: Result) -> None:
            try:
                await asyncio.to_thread(record.finish, store, action_id, result)
            except UserError:  # What became of the action matters more to the user than this does.
                logger.warning("The result of an action could not be recorded", exc_info=True)

        try:
            sentence = await act()
        except UnconfirmedError:
            raise
        except UserError:
            await finish("refused")
            raise
        await finish("done")
        return sentence


def _running(live: LiveState, session_id: str) -> Agent:
    agent = live.agents.get(session_id)
    if agent is None or agent.status.state == "ended":
        raise UserError("That session is not running. Resume it first.")
    return agent


def _family(live: LiveState, session_id: str) -> list[Agent]:
    """A session and all its sub-agents. A damaged log could make the parents go in a circle."""
    family = {session_id: _running(live, session_id)}
    while children := {
        child_id: child
        for child_id, child in live.agents.items()
        if child.session.lineage.parent_id in family and child_id not in family
    }:
        family |= children
    return list(family.values())


def _find_request(live: LiveState, session_id: str, request_id: str) -> tuple[Agent, RequestDetail]:
    """The request with this id, and whoever asks it: the session, or one of its sub-agents."""
    found = [
        (member, detail)
        for member in _family(live, session_id)
        for detail in member.requests
        if detail.request.id == request_id
    ]
    if len(found) != 1:
        raise UserError(outcomes.ALIKE if found else outcomes.GONE)
    return found[0]

"""Acts on a thread through Codex's daemon. Each action has a connection of its own, and closing it unsubscribes."""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

from dashboard.errors import UserError
from dashboard.harnesses import outcomes
from dashboard.harnesses.channel import Channel
from dashboard.harnesses.codex import daemon
from dashboard.harnesses.codex.daemon_link import DaemonError, Link, connected
from dashboard.harnesses.codex.daemon_requests import CHANNEL, Pending, RequestBook, questions
from dashboard.harnesses.target import EFFECT_SECONDS, Target, seen
from dashboard.model.actions import OpenRequest, UnconfirmedError
from dashboard.sources.values import Json, mapping, sequence, string

_REPLAY_SECONDS = 2
#: If someone else's refusal came first, the daemon says so within this time. An approved command may run for hours.
_REFUSAL_SECONDS = 0.4


class _Visit:
    """One connection, and what it has heard of one thread."""

    link: Link

    def __init__(self, thread_id: str) -> None:
        self.thread_id = thread_id
        self.book = RequestBook()
        #: How each item and each turn ended, by its id.
        self.endings: dict[str, str] = {}
        self.has_sent = False

    def note(self, message: Json) -> None:
        self.book.note(message)
        params = mapping(message.get("params"))
        if message.get("method") in ("item/completed", "turn/completed") and params.get("threadId") == self.thread_id:
            ended = mapping(params.get("item") or params.get("turn"))
            self.endings[string(ended.get("id"))] = string(ended.get("status"))

    async def is_waiting(self) -> bool:
        result = await self.link.call("thread/read", {"threadId": self.thread_id})
        state = daemon.state_in(mapping(mapping(result.get("thread")).get("status")))
        if state is None:
            raise UserError("That session has ended.")
        return state in daemon.WAITING

    async def last_turn(self, view: str = "summary") -> Json:
        params = {"threadId": self.thread_id, "limit": 1, "itemsView": view}
        turns = sequence((await self.link.call("thread/turns/list", params)).get("data"))
        return mapping(turns[0]) if turns else {}

    async def change(self, method: str, params: Json) -> None:
        self.has_sent = True
        try:
            await self.link.call(method, {"threadId": self.thread_id, **params})
        except DaemonError:
            self.has_sent = False
            raise

    async def find(self, request: OpenRequest) -> Pending:
        """The request as this connection has it, which gives the number to answer by."""

        def matching() -> list[Pending]:
            return [each for each in self.book.of(self.thread_id) if each.detail.request.id == request.id]

        if await self.is_waiting():
            await self.book.subscribe(self.link, self.thread_id)
            await _until(matching, _REPLAY_SECONDS)
            await self.is_waiting()  # The round trip brings in the other requests, and the news of any answer.
        if len(found := matching()) > 1:
            raise UserError(outcomes.ALIKE)
        if not found or found[0].detail.request.text != request.text:
            raise UserError(outcomes.GONE)
        return found[0]

    async def settle(self, pending: Pending, result: Json) -> None:
        self.has_sent = True
        await self.link.reply(pending.number, result)
        if not await _until(lambda: pending not in self.book.of(self.thread_id), EFFECT_SECONDS):
            raise UnconfirmedError("The reply was sent to Codex's daemon, but the request is still open.")

    def ending_of(self, pending: Pending) -> str | None:
        """The first reply wins and a late one is dropped in silence, so only the ending shows what was decided."""
        item_id, turn_id = string(pending.params.get("itemId")), string(pending.params.get("turnId"))
        return self.endings.get(item_id) or self.endings.get(turn_id)


async def _until(condition: Callable[[], object], seconds: float) -> bool:
    async def look() -> bool:
        return bool(condition())

    return bool(await seen(look, seconds))


class DaemonChannel(Channel):
    name = CHANNEL

    def __init__(self, path: str, target: Target) -> None:
        self._path = path
        self._session = target.session

    @asynccontextmanager
    async def _visit(self) -> AsyncIterator[_Visit]:
        visit = _Visit(self._session.id)
        try:
            async with asyncio.timeout(2 * EFFECT_SECONDS), connected(self._path, visit.note) as visit.link:
                yield visit
        except (OSError, DaemonError) as error:
            cause = str(error) or "it did not answer in time"
            if visit.has_sent:
                raise UnconfirmedError(f"It was sent to Codex's daemon, but no effect was seen: {cause}.") from error
            raise UserError(f"Codex's daemon did nothing: {cause}.") from error

    def _settled(self, sentence: str) -> str:
        if self._session.lineage.role == "main":
            return sentence
        return f"{sentence} Codex still shows a sub-agent's prompt after it is answered; a key there only closes it."

    async def approve(self, request: OpenRequest) -> str:
        async with self._visit() as visit:
            pending = await visit.find(request)
            await visit.settle(pending, {"decision": "accept"})
            await _until(lambda: visit.ending_of(pending), _REFUSAL_SECONDS)
            if visit.ending_of(pending) in ("declined", "interrupted"):
                raise UnconfirmedError(outcomes.OVERTAKEN)
        return self._settled(outcomes.APPROVED)

    async def deny(self, request: OpenRequest) -> str:
        async with self._visit() as visit:
            pending = await visit.find(request)
            # This is the "No" of Codex's own prompt. With `decline` the model would carry on.
            await visit.settle(pending, {"decision": "cancel"})
            await _until(lambda: visit.ending_of(pending), EFFECT_SECONDS)
            if visit.ending_of(pending) not in ("declined", "interrupted"):
                raise UnconfirmedError("The denial was sent, but someone may have approved the request first.")
        return self._settled(outcomes.DENIED)

    async def answer(self, request: OpenRequest, answers: Sequence[str]) -> str:
        async with self._visit() as visit:
            pending = await visit.find(request)
            pairs = zip(questions(pending.params), answers, strict=True)
            given = {string(asked.get("id")): {"answers": [answer]} for asked, answer in pairs}
            await visit.settle(pending, {"answers": given})
            if await _until(lambda: visit.ending_of(pending) == "interrupted", _REFUSAL_SECONDS):
                raise UnconfirmedError(outcomes.OVERTAKEN)
        return self._settled(outcomes.ANSWERED)

    async def interrupt(self) -> str:
        async with self._visit() as visit:
            await visit.is_waiting()
            turn = await visit.last_turn()
            if turn.get("status") != "inProgress":
                raise UserError(outcomes.NO_TURN)
            await visit.change("turn/interrupt", {"turnId": turn.get("id")})

            async def has_ended() -> bool:
                latest = await visit.last_turn()
                return latest.get("id") != turn.get("id") or latest.get("status") != "inProgress"

            if not await seen(has_ended):
                raise UnconfirmedError(outcomes.STILL_WORKING)
        return outcomes.INTERRUPTED

    async def send(self, message: str) -> str:
        client_id = str(uuid.uuid4())
        async with self._visit() as visit:
            if await visit.is_waiting():
                raise UserError(outcomes.AT_PROMPT)
            # During a turn, this steers it.
            params = {"input": [{"type": "text", "text": message}], "clientUserMessageId": client_id}
            await visit.change("turn/start", params)

            async def is_delivered() -> bool:
                items = sequence((await visit.last_turn("full")).get("items"))
                return any(mapping(item).get("clientId") == client_id for item in items)

            if not await seen(is_delivered):
                raise UnconfirmedError(outcomes.NOT_HEARD)
        return outcomes.DELIVERED

"""Answers a Claude Code through the `PermissionRequest` hook that `codexdash connect` installs."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from functools import partial

import orjson

from dashboard.errors import UserError
from dashboard.harnesses import outcomes
from dashboard.harnesses.channel import Channel
from dashboard.harnesses.claude import open_calls
from dashboard.harnesses.claude.connect import waiting
from dashboard.harnesses.claude.connect.waiting import HookRequest, WaitingHooks
from dashboard.harnesses.claude.pane_requests import SETTLE_SECONDS
from dashboard.harnesses.claude.process_reader import ProcessReader, reading
from dashboard.harnesses.claude.transcript import decisions
from dashboard.harnesses.target import Target, seen
from dashboard.model.actions import OpenRequest, UnconfirmedError
from dashboard.sources.values import Json
from dashboard.system import sockets

_NO_EFFECT = "The answer was given to Claude Code, but its effect was not seen. Look before you try again."
_ANSWERED_FIRST = "The answer was given to Claude Code, but the request was settled another way at the same moment."


class HookChannel(Channel):
    name = waiting.CHANNEL

    def __init__(self, reader: ProcessReader, target: Target) -> None:
        self._reader = reader
        self._target = target
        self._hooks = WaitingHooks(target.settings.connect_dir)

    async def requests(self) -> list[HookRequest]:
        return await self._reader.hook_requests(await asyncio.to_thread(self._hooks.scan))

    async def _find(self, request_id: str) -> HookRequest:
        """Without its call in the log, nothing would show that a request is still open, or what became of it."""

        async def look() -> list[HookRequest] | None:
            found = [each for each in await self.requests() if each.detail.request.id == request_id]
            if not found:
                raise UserError(outcomes.GONE)
            return found if found[0].call.id else None

        found = await seen(look)
        if not found or found[0].detail.obstacle:
            raise UserError(outcomes.GONE)
        return found[0]

    async def _decide(self, request: HookRequest, decision: Json) -> str:
        """Returns what the log says became of the call. It is empty for one that runs and has no record yet."""
        before = (await self._reader.facts()).process
        await asyncio.to_thread(_send, request, decision)

        async def verdict() -> str | None:
            logged = await reading(partial(open_calls.decision_on, request.call))
            return logged.verdict if logged else None

        async def has_moved_on() -> bool:
            process = (await self._reader.facts()).process
            return bool(await verdict() or (process and before and process.changed_at != before.changed_at))

        if not await seen(has_moved_on):
            raise UnconfirmedError(_NO_EFFECT)
        is_denial = decision["behavior"] == "deny"
        return await (seen(verdict) if is_denial else seen(verdict, SETTLE_SECONDS)) or ""

    async def _allow(self, request: HookRequest, **fields: object) -> None:
        if await self._decide(request, {"behavior": "allow", **fields}) in decisions.REFUSALS:
            raise UnconfirmedError(outcomes.OVERTAKEN)

    async def _refuse(self, request: HookRequest, **fields: object) -> None:
        verdict = await self._decide(request, {"behavior": "deny", **fields})
        if verdict not in decisions.REFUSALS:
            raise UnconfirmedError(_ANSWERED_FIRST if verdict else _NO_EFFECT)

    async def approve(self, request: OpenRequest) -> str:
        found = await self._find(request.id)
        # A plan needs its input back. For any other tool, that would leave the dialog open.
        await self._allow(found, **{"updatedInput": found.call.arguments} if request.kind == "plan" else {})
        return outcomes.APPROVED

    async def deny(self, request: OpenRequest) -> str:
        await self._refuse(await self._find(request.id), interrupt=True)
        return outcomes.DENIED

    async def deny_with_reason(self, request: OpenRequest, reason: str) -> str:
        await self._refuse(await self._find(request.id), message=decisions.USERS_REASON + reason)
        return outcomes.DENIED_WITH_REASON

    async def answer(self, request: OpenRequest, answers: Sequence[str]) -> str:
        found = await self._find(request.id)
        given = dict(zip((question.text for question in found.detail.questions), answers, strict=True))
        await self._allow(found, updatedInput=found.call.arguments | {"answers": given})
        logged = await seen(partial(reading, partial(open_calls.answers_to, found.call)))
        if logged != given:
            raise UnconfirmedError(_ANSWERED_FIRST if logged else _NO_EFFECT)
        return outcomes.ANSWERED

    async def interrupt(self) -> str:
        found = await self.requests()
        if not found:
            raise UserError(outcomes.GONE)
        await self._refuse(await self._find(found[0].detail.request.id), interrupt=True)
        return outcomes.INTERRUPTED


def _send(request: HookRequest, decision: Json) -> None:
    """This blocks. The hook hangs up without a word if the dialog has closed."""
    has_sent = False
    try:
        with sockets.connected(request.hook.socket, waiting.ANSWER_SECONDS) as link, link.makefile("rb") as stream:
            stream.readline()
            link.sendall(orjson.dumps(decision) + b"\n")
            has_sent = True
            said = stream.readline()
    except OSError as error:
        if has_sent and isinstance(error, TimeoutError):
            raise UnconfirmedError(_NO_EFFECT) from error
        raise UserError(outcomes.GONE) from error
    if said != b"sent\n":
        raise UserError(outcomes.GONE)

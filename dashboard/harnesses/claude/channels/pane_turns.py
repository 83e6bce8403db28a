"""Interrupts a Claude Code or gives it a message, by typing in its tmux pane. It looks again before each key."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial

from dashboard.errors import UserError
from dashboard.harnesses import outcomes, pane
from dashboard.harnesses.claude import composing, screens
from dashboard.harnesses.claude.pane_requests import SETTLE_SECONDS, PaneReader
from dashboard.harnesses.claude.process_reader import reading
from dashboard.harnesses.claude.screens import Composer
from dashboard.harnesses.claude.status_files import Running
from dashboard.harnesses.target import Target, after_typing, seen
from dashboard.model.actions import UnconfirmedError
from dashboard.system import keyboard
from dashboard.system.screen import Screen
from dashboard.system.terminals import capture
from dashboard.system.terminals.base import PaneChangedError

#: After a paste, Claude Code holds any prompt back for 1.5 seconds. Within this time, Enter cannot land on one.
_HELD_SECONDS = 1
_QUEUED = "Claude Code has queued the message, and gives it to the model when the current step ends."
_TAKEN_BACK = "Interrupted. The model had not replied yet, so Claude Code may have put the prompt back in its composer."


class PaneTurns:
    def __init__(self, reader: PaneReader, target: Target) -> None:
        self._reader = reader
        self._target = target

    async def _process(self) -> Running:
        async def said() -> Running | None:
            return (await self._reader.facts()).process

        # The status file is empty for a moment while it is rewritten.
        if process := await seen(said, SETTLE_SECONDS):
            return process
        raise UserError("Claude Code has left this session, so nothing was typed.")

    async def _at_composer(self, act: Callable[[Screen, Composer, Running], Awaitable[None]]) -> None:
        async def attempt(screen: Screen) -> None:
            composer, process = screens.composer(screen), await self._process()
            if composer is None or process.status == "waiting":
                raise PaneChangedError(outcomes.NO_COMPOSER)
            if not composer.is_of([process.name, self._target.session.title or ""]):
                raise UserError(outcomes.OTHER_VIEW)
            await act(screen, composer, process)

        await pane.at_composer(self._reader.pane, self._reader.owner.pid, attempt)

    async def interrupt(self) -> str:
        if self._target.session.lineage.role != "main":
            raise UserError("A sub-agent of Claude Code can be stopped only in its pane.")
        if (await self._process()).is_asking:
            await self._escape_from_prompt()
        else:
            await self._escape_from_composer()

        async def has_stopped() -> bool:
            return await self._target.has_ended_turn() or (await self._process()).is_idle

        with after_typing(outcomes.NO_EFFECT):
            if not await seen(has_stopped):
                raise UnconfirmedError(outcomes.STILL_WORKING)
            is_logged = await seen(self._target.has_ended_turn, SETTLE_SECONDS)
        return outcomes.INTERRUPTED if is_logged else _TAKEN_BACK

    async def _escape_from_prompt(self) -> None:
        """At a sub-agent's prompt, Esc would refuse that request and let the turn go on."""
        shown = (await self._reader.look()).request
        screen = shown.screen if shown else await capture(self._reader.pane)
        calls = [shown.call] if shown else (await self._reader.facts()).calls
        dialog = screens.dialog(screen)
        if dialog is None or {call.session_id for call in calls} != {self._reader.session_id}:
            raise UserError(outcomes.ESCAPE_IS_UNSAFE)
        await self._reader.press(screen, keyboard.ESCAPE, dialog.rows)

    async def _escape_from_composer(self) -> None:
        has_left_vim_mode = False

        async def press_escape(screen: Screen, composer: Composer, process: Running) -> None:
            nonlocal has_left_vim_mode
            # Outside a turn, Esc is the first step towards clearing the draft or rewinding the conversation.
            if process.is_idle or await self._target.has_ended_turn():
                raise UserError(outcomes.NO_TURN)
            await self._reader.press(screen, keyboard.ESCAPE, composer.rows)
            has_left_vim_mode = composer.has_vim_mode

        async def is_in_normal_mode() -> bool:
            composer = screens.composer(await capture(self._reader.pane))
            return composer is not None and not composer.has_vim_mode

        await self._at_composer(press_escape)
        if has_left_vim_mode:
            with after_typing("Esc left vim's insert mode, and the turn was not interrupted."):
                if not await seen(is_in_normal_mode, pane.DRAW_SECONDS):
                    raise PaneChangedError
                if not await self._target.has_ended_turn():
                    await self._at_composer(press_escape)

    async def send(self, message: str) -> str:
        composing.check_message(message)
        earlier, began_at, pasted_at = await self._target.log.latest_prompts(), time.time(), 0.0

        async def paste(screen: Screen, composer: Composer, words: str) -> None:
            nonlocal pasted_at
            now = time.monotonic()
            await self._reader.paste(screen, words, composer.rows)
            pasted_at = now

        async def write(screen: Screen, composer: Composer, _process: Running) -> None:
            if composer.draft or composer.is_shell:
                raise UserError(outcomes.DRAFT)
            # The space closes any list of completions, and keeps a last backslash from turning Enter into a new line.
            await paste(screen, composer, f"{message} ")

        async def submit() -> bool:
            screen = await capture(self._reader.pane)
            composer = screens.composer(screen)
            if composer is None or not composer.holds(message):
                return False
            try:
                if time.monotonic() - pasted_at < _HELD_SECONDS:
                    await self._reader.press(screen, keyboard.ENTER, composer.rows)
                    return True
                await paste(screen, composer, " ")  # This holds prompts back again.
                await asyncio.sleep(SETTLE_SECONDS)
            except PaneChangedError:
                pass  # Nothing was typed, and the next look finds where the composer has gone.
            return False

        async def arrival() -> str | None:
            if await self._target.has_heard(message, earlier):
                return outcomes.DELIVERED
            return _QUEUED if await reading(partial(self._reader.has_queued, message, began_at)) else None

        await self._at_composer(write)
        with after_typing(outcomes.NOT_SUBMITTED):
            if not await seen(submit, pane.DRAW_SECONDS):
                raise PaneChangedError
            if sentence := await seen(arrival):
                return sentence
        raise UnconfirmedError(outcomes.NOT_HEARD)

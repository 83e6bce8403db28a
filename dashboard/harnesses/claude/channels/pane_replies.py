"""Answers the prompt in a Claude Code's tmux pane. It looks again before each key."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from dashboard.errors import UserError
from dashboard.harnesses import outcomes, pane
from dashboard.harnesses.claude import composing, matching, open_calls, screens
from dashboard.harnesses.claude.pane_requests import SETTLE_SECONDS, PaneReader, PaneRequest
from dashboard.harnesses.claude.process_reader import reading
from dashboard.harnesses.claude.screens import Dialog
from dashboard.harnesses.claude.status_files import DIALOG
from dashboard.harnesses.claude.transcript.decisions import REFUSALS
from dashboard.harnesses.target import after_typing, seen
from dashboard.model.actions import OpenRequest, UnconfirmedError
from dashboard.system import keyboard
from dashboard.system.screen import box_holds
from dashboard.system.terminals import capture

#: Any other choice that starts with "Yes" also saves a rule, or lets later calls through.
_PLAIN_APPROVALS = ("Yes", "Yes, manually approve edits")
_MOST_MOVES = 8


class PaneReplies:
    _reader: PaneReader

    async def _find(self, request: OpenRequest) -> PaneRequest:
        """The pane runs ahead of the files. If it had gone on to the next prompt, the second look would show that."""
        first = await self._shown(request)
        await asyncio.sleep(SETTLE_SECONDS)
        second = await self._shown(request)
        if first.waits_since != second.waits_since:
            raise UserError(outcomes.GONE)
        return second

    async def _shown(self, request: OpenRequest) -> PaneRequest:
        shown = (await self._reader.look()).request
        if shown is None or shown.detail.request.id != request.id:
            raise UserError(outcomes.GONE)
        if shown.detail.obstacle:
            raise UserError(f"{shown.detail.obstacle} Nothing was sent.")
        return shown

    async def _once_it(self, shown: PaneRequest, is_ready: Callable[[Dialog], bool]) -> PaneRequest:
        """The same request, when a key has changed its dialog."""

        async def look() -> PaneRequest | None:
            latest = (await self._reader.look()).request
            return latest if latest and latest.detail.request.id == shown.detail.request.id else None

        return await pane.redrawn(look, lambda latest: is_ready(latest.dialog))

    async def _press(self, shown: PaneRequest, key: str) -> None:
        await self._reader.press(shown.screen, key, shown.dialog.rows)

    async def _out_of_field(self, shown: PaneRequest) -> PaneRequest:
        """A digit picks its choice wherever the highlight is, unless that is in a text field."""
        for _ in range(_MOST_MOVES):
            if not shown.dialog.is_in_field:
                return shown
            await self._press(shown, keyboard.UP)
            with after_typing("The highlight was moved, and nothing was chosen."):
                shown = await self._once_it(shown, partial(_highlights_another, shown.dialog))
        raise UnconfirmedError(outcomes.NO_EFFECT)

    async def _verdict(self, shown: PaneRequest) -> str | None:
        decision = await reading(partial(open_calls.decision_on, shown.call))
        return decision.verdict if decision else None

    async def _has_moved_on(self, shown: PaneRequest) -> bool:
        """Old versions log nothing until a command ends, and the status stays as it is if another prompt follows."""
        if await self._verdict(shown):
            return True
        process = (await self._reader.facts()).process
        if process and process.changed_at != shown.waits_since and process.waiting_for != DIALOG:
            return True
        latest = (await self._reader.look()).request
        return latest is not None and latest.detail.request.id != shown.detail.request.id

    async def _confirm(self, shown: PaneRequest) -> None:
        """Wait until the prompt has gone, and until the log would show that someone had refused it instead."""
        with after_typing(outcomes.NO_EFFECT):
            if not await seen(partial(self._has_moved_on, shown)):
                raise UnconfirmedError(outcomes.NO_EFFECT)
            if await seen(partial(self._verdict, shown), SETTLE_SECONDS) in REFUSALS:
                raise UnconfirmedError(outcomes.OVERTAKEN)

    async def approve(self, request: OpenRequest) -> str:
        shown = await self._find(request)
        approving_key(shown.dialog)
        shown = await self._out_of_field(shown)
        await self._press(shown, approving_key(shown.dialog))
        await self._confirm(shown)
        return outcomes.APPROVED

    async def deny(self, request: OpenRequest) -> str:
        """The number of "No" changes from prompt to prompt, and Esc means the same."""
        shown = await self._find(request)
        await self._press(shown, keyboard.ESCAPE)
        with after_typing(outcomes.NO_EFFECT):
            verdict = await seen(partial(self._verdict, shown))
        if verdict in (None, "allowed", "stopped"):
            raise UnconfirmedError(outcomes.NO_EFFECT)
        return outcomes.DENIED if request.session_id == self._reader.session_id else outcomes.DENIED_TO_SUBAGENT

    async def answer(self, request: OpenRequest, answers: Sequence[str]) -> str:
        shown, (words,) = await self._find(request), answers
        if words in request.options:
            shown = await self._out_of_field(shown)
            await self._press(shown, str(request.options.index(words) + 1))
        else:
            await self._write_answer(shown, len(request.options), words)
        if len(matching.questions_of(shown.call)) > 1:
            with after_typing("The answer was given, and the answers may not have been submitted."):
                await self._submit_if_last(shown)
        await self._confirm(shown)
        return outcomes.ANSWERED

    async def _write_answer(self, shown: PaneRequest, field: int, words: str) -> None:
        """`field` is the position of the choice that takes the user's own words."""
        composing.check_no_image(words)
        if shown.screen.is_covered:
            raise UserError("The agent's pane is in copy mode, so nothing was typed.")

        def is_open(dialog: Dialog) -> bool:
            return dialog.highlighted == field and dialog.is_in_field

        if not is_open(shown.dialog):
            await self._press(shown, str(field + 1))
        with after_typing(outcomes.PARTLY_ANSWERED):
            shown = await self._once_it(shown, lambda latest: is_open(latest) and latest.is_field_empty)
            await self._reader.paste(shown.screen, words, shown.dialog.rows)
            shown = await self._once_it(
                shown, lambda latest: is_open(latest) and box_holds(latest.choices[field], words)
            )
            await self._press(shown, keyboard.ENTER)

    async def _submit_if_last(self, shown: PaneRequest) -> None:
        """After the last of several questions, Claude Code shows all the answers and asks whether to submit them."""

        async def is_done() -> bool:
            screen = await capture(self._reader.pane)
            dialog = screens.dialog(screen)
            if dialog is None or not matching.is_review(dialog):
                return await self._has_moved_on(shown)
            if matching.lacks_answers(dialog):
                raise UnconfirmedError("The answer was given. Another question may have none, so none was submitted.")
            await asyncio.sleep(SETTLE_SECONDS)
            await self._reader.press(screen, "1", dialog.rows)
            return True

        if not await seen(is_done):
            raise UnconfirmedError(outcomes.NO_EFFECT)


def _highlights_another(earlier: Dialog, latest: Dialog) -> bool:
    return latest.highlighted != earlier.highlighted


def approving_key(dialog: Dialog) -> str:
    plain = [number for number, label in enumerate(dialog.labels, 1) if label in _PLAIN_APPROVALS]
    if len(plain) != 1:
        raise UserError("This prompt has no choice that approves once and does nothing else. Nothing was sent.")
    return str(plain[0])

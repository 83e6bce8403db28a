"""Acts on a Codex that has no daemon, by typing in its tmux pane. It looks again before each key."""

from __future__ import annotations

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Sequence

from dashboard.errors import UserError
from dashboard.harnesses import outcomes
from dashboard.harnesses import pane as pane_channel
from dashboard.harnesses.channel import Channel
from dashboard.harnesses.codex import pane_requests, pane_titles, processes, screens
from dashboard.harnesses.codex.pane_requests import PaneRequest
from dashboard.harnesses.codex.screens import Composer, Question
from dashboard.harnesses.pane import DRAW_SECONDS
from dashboard.harnesses.target import Target, after_typing, seen
from dashboard.model.actions import OpenRequest, UnconfirmedError
from dashboard.model.session import Session
from dashboard.model.terminal import Pane
from dashboard.system import keyboard
from dashboard.system.screen import Screen, box_holds, squeezed
from dashboard.system.terminals import capture
from dashboard.system.terminals.base import PaneChangedError

#: After a paste, Codex holds any prompt back for a second. Within this time, Enter cannot land on one.
_HELD_SECONDS = 0.6
#: What Codex writes at the composer when it shows something other than the main thread.
_OTHER_VIEWS = ("Side from", "Ask a follow-up question", "Viewing sub-agent")


class PaneChannel(Channel):
    name = pane_channel.NAME

    def __init__(self, pane: Pane, target: Target) -> None:
        self._pane = pane
        self._target = target
        self._session = target.session
        self._pid = target.owner.pid

    async def _shown(self) -> PaneRequest | None:
        threads = [self._session, *filter(None, self._target.neighbours.values())]
        return await pane_requests.read(self._pane, self._pid, threads)

    async def _find(self, request: OpenRequest) -> PaneRequest:
        shown = await self._shown()
        if shown is None or shown.detail.request.id != request.id:
            raise UserError(outcomes.GONE)
        if shown.detail.obstacle:
            raise UserError(shown.detail.obstacle)
        return shown

    async def _press(self, shown: PaneRequest, key: str) -> None:
        await keyboard.press(shown.screen, self._pid, key, shown.prompt.rows)

    async def _has_moved_on(self, shown: PaneRequest) -> bool:
        return await asyncio.to_thread(processes.progress, self._pid, self._session.id) != shown.progress

    async def approve(self, request: OpenRequest) -> str:
        shown = await self._find(request)
        await self._press(shown, "y")  # Enter would take the highlighted choice, which may save a rule.

        async def is_settled() -> bool:
            if await self._has_moved_on(shown):
                return True
            # One of a script's commands can end between two looks, and is not logged while another waits its turn.
            latest = await self._shown()
            return latest is not None and latest.detail.request.id != request.id

        with after_typing(outcomes.NO_EFFECT):
            if not await seen(is_settled):
                raise UnconfirmedError(outcomes.NO_EFFECT)
            await self._let_it_redraw(shown)
            if (await self._target.log.session()).turn.outcome == "interrupted":
                raise UnconfirmedError(outcomes.OVERTAKEN)
        return outcomes.APPROVED

    async def _let_it_redraw(self, shown: PaneRequest) -> None:
        """The next look must not take the answered prompt for a new one. The next prompt may look the same."""

        async def has_changed() -> bool:
            return (await capture(self._pane)).rows != shown.screen.rows

        await seen(has_changed, 1)

    async def deny(self, request: OpenRequest) -> str:
        await self._escape_from(await self._find(request))
        return outcomes.DENIED

    async def _escape_from(self, shown: PaneRequest) -> None:
        await self._press(shown, keyboard.ESCAPE)
        with after_typing(outcomes.NO_EFFECT):
            if not await seen(self._target.has_ended_turn):
                raise UnconfirmedError(outcomes.NO_EFFECT)

    async def answer(self, request: OpenRequest, answers: Sequence[str]) -> str:
        shown, (words,) = await self._find(request), answers
        question = shown.prompt
        if not isinstance(question, Question):
            raise UserError(outcomes.GONE)
        if request.options[:9].count(words) == 1:
            await self._press(shown, str(request.options.index(words) + 1))
        else:
            await self._write_answer(shown, question, words)

        async def is_answered() -> bool:
            latest = screens.prompt(await capture(self._pane))
            is_at_next = isinstance(latest, Question) and latest.place != question.place
            return is_at_next or await self._has_moved_on(shown)

        with after_typing(outcomes.NO_EFFECT):
            if not await seen(is_answered):
                raise UnconfirmedError(outcomes.NO_EFFECT)
            await self._let_it_redraw(shown)
        return outcomes.ANSWERED

    async def _write_answer(self, shown: PaneRequest, question: Question, words: str) -> None:
        """Words are a note on the highlighted option, and the model gets both. So the last option is chosen first."""
        _check_plain(words)
        if shown.screen.is_covered or question.highlighted is None:
            raise UserError("The agent's pane is in copy mode or shows no highlighted option, so nothing was typed.")
        request_id, last = shown.detail.request.id, len(question.options) - 1

        async def look() -> PaneRequest | None:
            latest = await self._shown()
            return latest if latest and latest.detail.request.id == request_id else None

        async def once_it(is_ready: Callable[[Question], bool]) -> PaneRequest:
            return await pane_channel.redrawn(
                look, lambda latest: isinstance(latest.prompt, Question) and is_ready(latest.prompt)
            )

        def highlights(position: int) -> Callable[[Question], bool]:
            return lambda latest: latest.highlighted == position

        with after_typing(outcomes.PARTLY_ANSWERED):
            position = question.highlighted
            while position != last:
                await self._press(shown, keyboard.UP)
                position = (position - 1) % len(question.options)
                shown = await once_it(highlights(position))
            await keyboard.paste(shown.screen, self._pid, words, shown.prompt.rows)
            shown = await once_it(lambda latest: latest.highlighted == last and holds(latest.notes or [], words))
            await self._press(shown, keyboard.ENTER)

    async def interrupt(self) -> str:
        if shown := await self._shown():
            is_own = shown.is_certain and shown.detail.request.session_id == self._session.id
            if not is_own or shown.screen.shows_cursor:
                raise UserError(outcomes.ESCAPE_IS_UNSAFE)
            await self._escape_from(shown)
            return outcomes.INTERRUPTED

        async def press_escape(screen: Screen, composer: Composer) -> None:
            # Outside a turn, Esc is the first step towards rewinding the conversation.
            if await self._target.has_ended_turn() or "esc again" in composer.hints:
                raise UserError(outcomes.NO_TURN)
            await keyboard.press(screen, self._pid, keyboard.ESCAPE, composer.rows)

        await self._at_composer(press_escape)
        with after_typing(outcomes.NO_EFFECT):
            if not await seen(self._target.has_ended_turn):
                raise UnconfirmedError(outcomes.STILL_WORKING)
        return outcomes.INTERRUPTED

    async def send(self, message: str) -> str:
        _check_plain(message)
        earlier, pasted_at = await self._target.log.latest_prompts(), 0.0

        async def paste(screen: Screen, composer: Composer) -> None:
            nonlocal pasted_at
            if composer.draft:
                raise UserError(outcomes.DRAFT)
            pasted_at = time.monotonic()
            # The space closes the list that a last word such as @name opens, where Enter would pick an entry.
            await keyboard.paste(screen, self._pid, f"{message} ", composer.rows)

        async def submit() -> bool:
            screen = await capture(self._pane)
            composer = screens.composer(screen)
            if composer is None or not holds(composer.draft.split("\n"), message):
                return False
            # Tab submits too, but only once the turn is over. It does nothing at a prompt, where Enter approves.
            is_safe = time.monotonic() - pasted_at < _HELD_SECONDS
            try:
                await keyboard.press(screen, self._pid, keyboard.ENTER if is_safe else keyboard.TAB, composer.rows)
            except PaneChangedError:
                return False
            return True

        await self._at_composer(paste)
        with after_typing(outcomes.NOT_SUBMITTED):
            if not await seen(submit, DRAW_SECONDS):
                raise PaneChangedError
            if not await seen(lambda: self._target.has_heard(message, earlier)):
                raise UnconfirmedError(outcomes.NOT_HEARD)
        return outcomes.DELIVERED

    async def _at_composer(self, act: Callable[[Screen, Composer], Awaitable[None]]) -> None:
        async def attempt(screen: Screen) -> None:
            composer = screens.composer(screen)
            if composer is None:
                raise PaneChangedError(outcomes.NO_COMPOSER)
            if not self.is_in_view(screen, composer):
                raise UserError(outcomes.OTHER_VIEW)
            await act(screen, composer)

        await pane_channel.at_composer(self._pane, self._pid, attempt)

    def is_in_view(self, screen: Screen, composer: Composer) -> bool:
        """One Codex holds its sub-agents, and the threads that the user has left with /new, but shows only one."""
        session = self._session
        was_left = f"codexresume{session.id}" in squeezed("".join(screen.rows))
        if session.lineage.role != "main" or was_left or any(words in composer.hints for words in _OTHER_VIEWS):
            return False
        others = [each for each in self._target.neighbours.values() if not each or each.lineage.role != "reviewer"]
        if not others:
            return True
        if pane_titles.names(screen.title, session.title):
            return not any(
                other and pane_titles.names(screen.title, other.title) for other in others if _is_main(other)
            )
        return not any(map(_is_main, others)) and "Main [default]" in composer.hints


def _is_main(thread: Session | None) -> bool:
    """A thread that has no log yet is one that the user has just started."""
    return thread is None or thread.lineage.role == "main"


def _check_plain(words: str) -> None:
    if squeezed(words).startswith(("!", "/")):
        raise UserError("Codex would run text that starts with ! or / as a command, so it was not typed.")


def holds(rows: list[str], words: str) -> bool:
    """Whether a text box holds these words and no others. It marks scrolling with ↑, and sums up a long paste."""
    rows = [row.removesuffix(" ↑") for row in rows]
    return bool(re.fullmatch(r"\[PastedContent\d+chars\]", squeezed("".join(rows)))) or box_holds(rows, words)

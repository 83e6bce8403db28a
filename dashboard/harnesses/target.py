"""The agent that a harness is asked to act on, and how to wait for the effect."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Protocol, TypeVar

from msgspec import Struct

from dashboard.errors import UserError
from dashboard.model.actions import UnconfirmedError
from dashboard.model.items import Item, Prompt
from dashboard.model.session import Session
from dashboard.model.status import Owner
from dashboard.settings import Settings

T = TypeVar("T")
#: How long the effect of an action is waited for.
EFFECT_SECONDS = 6


class SessionLog(Protocol):
    """One session's log. Each call reads what has been added to it."""

    async def session(self) -> Session: ...

    async def latest_prompts(self) -> list[Item[Prompt]]: ...


class Target(Struct, kw_only=True):
    """A running session, as a fresh look has just found it."""

    session: Session
    owner: Owner
    #: The other sessions of its process, by id. One that has no log yet is None.
    neighbours: dict[str, Session | None]
    log: SessionLog
    settings: Settings

    async def has_ended_turn(self) -> bool:
        """Whether the turn that was open at the look is over."""
        turn = (await self.log.session()).turn
        return not turn.is_open or turn.started_at != self.session.turn.started_at

    async def has_heard(self, message: str, earlier: list[Item[Prompt]]) -> bool:
        """Whether the log has this prompt, apart from the earlier ones."""
        known = {(prompt.at, prompt.offset) for prompt in earlier}
        return any(
            (prompt.at, prompt.offset) not in known and prompt.text.split() == message.split()
            for prompt in await self.log.latest_prompts()
        )


@contextmanager
def after_typing(what: str) -> Iterator[None]:
    """Once something has been typed, no failure may say that nothing was."""
    try:
        yield
    except UnconfirmedError:
        raise
    except UserError as error:
        raise UnconfirmedError(f"{what} Look at the agent's pane.") from error


async def seen(look: Callable[[], Awaitable[T]], seconds: float = EFFECT_SECONDS) -> T | None:
    """Look until the answer is true, ever less often. Returns that answer, or None if the time runs out."""
    deadline, pause = time.monotonic() + seconds, 0.02
    while True:
        if answer := await look():
            return answer
        if time.monotonic() > deadline:
            return None
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, 0.25)

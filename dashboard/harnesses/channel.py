"""One way to reach one agent."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from dashboard.errors import UserError
from dashboard.model.actions import OpenRequest


class Channel(Protocol):
    """A subclass refuses whatever it does not override.

    An action is called under a lock, just after a fresh look. It checks again at the last moment, acts once, and
    returns a sentence when it has seen the effect. It raises `UnconfirmedError` if it sent something and did not see
    that, and any other `UserError` only if it has changed nothing.
    """

    #: A request names the channel that saw it, and is answered through no other.
    name: str

    def offers(self, verb: str) -> bool:
        return getattr(type(self), verb) is not getattr(Channel, verb)

    async def approve(self, request: OpenRequest) -> str:
        """Allow this request once, and nothing else."""
        raise self._unable("approve a request")

    async def deny(self, request: OpenRequest) -> str:
        raise self._unable("deny a request")

    async def deny_with_reason(self, request: OpenRequest, reason: str) -> str:
        """The agent is told the reason, and goes on."""
        raise self._unable("give a reason")

    async def answer(self, request: OpenRequest, answers: Sequence[str]) -> str:
        """There is one for each question. It is one of the options, several with commas between, or anything else."""
        raise self._unable("answer a question")

    async def interrupt(self) -> str:
        raise self._unable("interrupt an agent")

    async def send(self, message: str) -> str:
        """The message has no control characters but line breaks and tabs. It must reach the model as plain words."""
        raise self._unable("send a message")

    def _unable(self, doing: str) -> UserError:
        return UserError(f"codexdash cannot {doing} through the {self.name}. Nothing was sent.")

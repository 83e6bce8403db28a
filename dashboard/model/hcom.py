"""What hcom, a program that lets agents message each other, knows about them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

from dashboard.model.session import Session

#: hcom writes an agent's heartbeat every 30 seconds.
_HEARTBEAT_SECONDS = 40


class Identity(Struct, frozen=True):
    name: str
    tag: str | None

    @property
    def display(self) -> str:
        return f"{self.tag}-{self.name}" if self.tag else self.name


def identify(session: Session, known: Mapping[str, Identity]) -> Identity | None:
    """A session's name in hcom's database or, if it is not there, the name that hcom told the agent."""
    if session.id in known or not session.hcom_name:
        return known.get(session.id)
    tag, _, name = session.hcom_name.rpartition("-")
    return Identity(name, tag or None)


def label(session: Session, identity: Identity | None) -> str:
    """What a session is called in a row, which is its name in hcom, or else its project and branch."""
    return session.on_host(identity.display if identity else session.name)


class HcomStatus(NamedTuple):
    status: str
    context: str
    detail: str
    status_at: float
    heartbeat_at: float

    def is_current(self, now: float) -> bool:
        """hcom keeps the status of an agent that was killed, so only a recent heartbeat makes it believable."""
        return self.status in ("active", "listening", "blocked") and now - self.heartbeat_at < _HEARTBEAT_SECONDS


class HcomMessage(NamedTuple):
    id: int
    at: float
    sender: str
    recipients: list[str]
    text: str

"""What the rest of the program needs from a terminal or a multiplexer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from dashboard.errors import UserError
from dashboard.model.status import Owner
from dashboard.model.terminal import Launch, Pane
from dashboard.system.screen import Screen

#: How long a terminal may take to answer.
SECONDS = 5


class PaneChangedError(UserError):
    """The pane no longer showed what was expected, so nothing was typed."""


class Keys(NamedTuple):
    #: The process that they are meant for.
    pid: int
    typed: str
    #: A paste is bracketed. It must have no escape character, which could end it early.
    is_paste: bool = False
    #: The place of a hidden cursor counts only for a program that parks it where its keys go.
    parks_cursor: bool = False


class Terminal(Protocol):
    """A subclass gives its names and `select`. It refuses whatever else it does not override."""

    name: str
    #: What the names of its processes start with, in lower case.
    programs: tuple[str, ...]
    #: The variables in which it tells a program its server and its pane.
    variables: tuple[str, str]
    #: Typing is safe only if the terminal can compare a pane with what was seen, and type, in one step.
    can_type: bool = False

    def server_in(self, variable: str | None) -> str | None:
        return variable or None

    async def select(self, pane: Pane) -> str | None:
        """Make a pane the current one. Returns what the user must still do to see it, if anything."""

    def attach(self, pane: Pane) -> Launch | None:
        """The command that shows a pane in a terminal on another machine."""
        return None

    async def panes(self, server: str | None) -> list[Pane]:
        """Every pane but our own, if it can list them."""
        return []

    async def pane_of(self, owner: Owner) -> Pane | None:
        seat = owner.seat
        return Pane(seat.server, seat.pane_id, owner.pid, f"{self.name} {seat.pane_id}", "", "", self.name)

    async def capture(self, pane: Pane) -> Screen:
        raise UserError(f"Only a pane in tmux can be shown, and this one is in {self.name}.")

    def obstacle(self, screen: Screen, pid: int) -> str | None:
        """Why keys that are typed in a pane would not reach a process. This blocks."""
        return f"codexdash does not type into {self.name}."

    async def type_if_unchanged(self, seen: Screen, rows: Sequence[int], keys: Keys) -> None:
        """Raises PaneChangedError unless the program in front, the cursor and these rows are as they were seen."""
        raise UserError(f"codexdash does not type into {self.name}.")

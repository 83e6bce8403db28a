"""The places where an agent runs, and how to start one."""

from __future__ import annotations

import shlex
from typing import Literal

from msgspec import Struct

from dashboard import text
from dashboard.model.hosts import Name

LaunchVerb = Literal["resume", "fork"]


class Pane(Struct, frozen=True):
    """A pane in tmux."""

    socket: str | None
    id: Name
    pid: int
    #: As tmux's users write it: session:window.pane.
    place: str
    folder: str
    title: str


class Launch(Struct, frozen=True):
    """A command that starts a harness."""

    argv: list[str]
    folder: str | None
    #: The variables to add to the environment.
    env: dict[str, str]

    def shell_line(self) -> str:
        """The same as one line to paste into a shell."""
        variables = [f"{name}={shlex.quote(value)}" for name, value in self.env.items()]
        command = " ".join([*variables, shlex.join(self.argv)])
        return f"cd {shlex.quote(text.safe(self.folder))} && {command}" if self.folder else command

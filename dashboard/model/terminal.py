"""The places where an agent runs, and how to start one."""

from __future__ import annotations

import shlex
from typing import Literal

from msgspec import Struct

from dashboard import text
from dashboard.model.hosts import Name

LaunchVerb = Literal["resume", "fork"]


class Seat(Struct, frozen=True, omit_defaults=True):
    """Where a process runs."""

    #: Such as `kitty` and `pts/4`. They are empty for a process with no terminal.
    program: str = ""
    device: str = ""
    #: The name of the `Terminal` that can find it, if there is one, and what that needs to do so.
    terminal: str = ""
    server: str | None = None
    pane_id: str = ""

    @property
    def in_words(self) -> str:
        return ", ".join(filter(None, (self.program, self.device)))


class Pane(Struct, frozen=True):
    """A pane, window or tab of a terminal."""

    #: An address that only its `Terminal` understands. None stands for the default one.
    server: str | None
    id: Name
    pid: int
    #: As the terminal's users write it, such as session:window.pane.
    place: str
    folder: str
    title: str
    terminal: str = "tmux"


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

"""Agents that run, and have no log yet: those before their first prompt, and those that are stuck at start-up."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from dashboard.model.session import Session
from dashboard.model.status import Evidence, Owner, Reported
from dashboard.system import processes
from dashboard.system.foreground import Program

#: An agent has opened its session within this time, unless it waits for the user.
START_SECONDS = 5
NO_PROMPT = "no prompt yet"


class Starting(NamedTuple):
    session: Session
    owner: Owner
    is_stuck: bool

    def evidence(self, probed_at: float) -> Evidence:
        reported = Reported("idle", "its process", detail=NO_PROMPT)
        if self.is_stuck:
            since = (self.owner.started_at or 0) + START_SECONDS
            reported = Reported("answer", "its lack of a session", since, "stopped at start-up", certain=False)
        return Evidence(owner=f"process {self.owner.pid} runs in a terminal", probed_at=probed_at, reported=reported)


def stand_in(session_id: str, harness: str, folder: str, owner: Owner) -> Session:
    return Session(
        session_id, harness, cwd=folder or None, started_at=owner.started_at, last_activity_at=owner.started_at
    )


def home_of(program: Program, variable: str, default: str, homes: Sequence[Path]) -> Path | None:
    """Which of the homes that are watched a program uses. This blocks."""
    given, users_home = processes.variables(program.pid, variable, "HOME")
    used = os.path.realpath(given or f"{users_home}/{default}")
    return next((home for home in homes if os.path.realpath(home) == used), None)

"""Finds a Claude Code that is stopped at a question of its own, such as whether to trust the folder."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from dashboard.harnesses import starting
from dashboard.harnesses.starting import Starting
from dashboard.sources import discovery
from dashboard.system import processes, terminals
from dashboard.system.foreground import Foreground, Program

_NO_SESSION = frozenset(
    {
        "-p", "--print", "agents", "auth", "config", "doctor", "install", "mcp", "plugin", "plugins", "remote-control",
        "setup-token", "update", "upgrade",
    }
)  # fmt: skip


class StuckAgents:
    def __init__(self, homes: Sequence[Path]) -> None:
        self._homes = homes
        self._programs = Foreground("claude")

    def scan(self, with_status: set[int], now: float) -> list[Starting]:
        """This blocks. Such a question comes before the status file is written."""
        if not any((home / "sessions").is_dir() for home in self._homes):
            return []  # No version that writes one has run here.
        found = []
        for program in self._programs.scan([pid for pid in processes.all_ids() if pid not in with_status]):
            if now - program.started_at > starting.START_SECONDS and self._should_have_status(program):
                owner = terminals.owner(program.pid, program.started_at, draws=True)
                session = starting.stand_in(f"claude-{program.pid}", "claude-code", program.folder, owner)
                found.append(Starting(session, owner, is_stuck=True))
        return found

    def _should_have_status(self, program: Program) -> bool:
        home = starting.home_of(program, "CLAUDE_CONFIG_DIR", ".claude", self._homes)
        if home is None or not _NO_SESSION.isdisjoint(program.arguments):
            return False
        # An old version writes transcripts, and never a status file.
        logs = discovery.entries(f"{home}/projects/{re.sub(r'[^A-Za-z0-9]', '-', program.folder)}")
        signatures = filter(None, (discovery.signature(log.path) for log in logs if log.name.startswith("agent-")))
        return not any(found.mtime_ns / 1e9 > program.started_at for found in signatures)

"""Resumes a session, and knows its pane by its title. OpenCode is never typed into."""

from __future__ import annotations

import os

from dashboard.errors import UserError
from dashboard.harnesses.base import Control
from dashboard.harnesses.channel import Channel
from dashboard.harnesses.opencode.places import SESSION_ID
from dashboard.harnesses.target import Target
from dashboard.model.session import Session
from dashboard.model.terminal import Launch, LaunchVerb, Pane

_TITLE_START = "OC | "


class OpenCodeControl(Control):
    def launch(self, session: Session, verb: LaunchVerb) -> Launch:
        if session.transcript is None or not SESSION_ID.fullmatch(session.id):
            raise UserError("OpenCode's database does not have this session.")
        argv = ["opencode", "--session", session.id, *(["--fork"] if verb == "fork" else [])]
        return Launch(argv, session.cwd if session.cwd and os.path.isabs(session.cwd) else None, {})

    def likely_panes(self, session: Session, panes: list[Pane]) -> list[Pane]:
        """A long title is cut short there."""
        titles = {pane: pane.title.removeprefix(_TITLE_START) for pane in panes if pane.title.startswith(_TITLE_START)}
        named = [pane for pane, title in titles.items() if (session.title or "").startswith(title.rstrip(".…"))]
        return [pane for pane in named if pane.folder == session.cwd] or named

    async def channels(self, target: Target) -> list[Channel]:
        return []

    def why_unreachable(self, target: Target) -> str:
        return "codexdash only watches OpenCode. Do that in its own terminal."

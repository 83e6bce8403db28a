"""Asks Claude Code to do something with a session."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path

from dashboard.errors import UserError
from dashboard.harnesses.base import Control
from dashboard.harnesses.channel import Channel
from dashboard.harnesses.claude.channels.hook import HookChannel
from dashboard.harnesses.claude.channels.inbox import InboxChannel
from dashboard.harnesses.claude.channels.pane import PaneChannel
from dashboard.harnesses.claude.ids import SESSION_ID
from dashboard.harnesses.claude.pane_requests import PaneReader
from dashboard.harnesses.claude.process_reader import ProcessReader, reading
from dashboard.harnesses.claude.status_files import StatusFiles
from dashboard.harnesses.target import Target
from dashboard.model.session import Session
from dashboard.model.terminal import Launch, LaunchVerb, Pane
from dashboard.system import terminals


class ClaudeControl(Control):
    def launch(self, session: Session, verb: LaunchVerb) -> Launch:
        if session.lineage.role == "subagent":
            raise UserError(f"Claude Code cannot {verb} a sub-agent. Choose the session that started it.")
        # The id may come from a log, so it must not be able to pass for an option.
        if session.transcript is None or not SESSION_ID.fullmatch(session.id):
            raise UserError("Claude Code has no transcript for this session.")
        argv = ["claude", "--resume", session.id]
        if verb == "fork":
            argv.append("--fork-session")
        folder = session.cwd if session.cwd and os.path.isabs(session.cwd) else None
        home = session.transcript.home
        is_default = home == str(Path.home() / ".claude") and not os.environ.get("CLAUDE_CONFIG_DIR")
        return Launch(argv, folder, {} if is_default else {"CLAUDE_CONFIG_DIR": home})

    async def channels(self, target: Target) -> list[Channel]:
        owner = target.owner
        home = await reading(partial(StatusFiles(target.settings.claude_homes).home_of, owner))
        if home is None:
            raise UserError("Claude Code has ended, so nothing was sent.")
        family = [target.session, *filter(None, target.neighbours.values())]
        main = next((member for member in family if member.lineage.role == "main"), target.session)
        reader = ProcessReader(home, owner, main.id)
        found: list[Channel] = []
        if target.session is main and await (hook := HookChannel(reader, target)).requests():
            found.append(hook)
        if terminals.can_type(owner) and (pane := await terminals.pane_of(owner)):
            return [*found, PaneChannel(PaneReader(home, pane, owner, main.id), target)]
        process = (await reader.facts()).process
        return [*found, InboxChannel(reader, process.inbox)] if process and process.inbox else found

    def why_unreachable(self, target: Target) -> str:
        return f"Claude Code runs in {target.owner.seat.in_words or 'no known terminal'}, and only tmux is typed into."

    def likely_panes(self, session: Session, panes: list[Pane]) -> list[Pane]:
        """Claude Code titles its pane with a mark and the session's title, and the title outlives the process."""
        its_own = [pane for pane in panes if _has_mark(pane.title)]
        named = [pane for pane in its_own if pane.title[2:] == session.title]
        in_folder = [pane for pane in named or its_own if pane.folder == session.cwd]
        return in_folder or named


def _has_mark(title: str) -> bool:
    """The mark is a star, or a spinner of Braille dots while it works."""
    return title[1:2] == " " and (title[0] == "✳" or "\u2800" <= title[0] <= "\u28ff")

"""Asks Codex to do something with a thread."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from dashboard.errors import UserError
from dashboard.harnesses.base import Control
from dashboard.harnesses.channel import Channel
from dashboard.harnesses.codex import daemon_link, pane_titles
from dashboard.harnesses.codex.channels.daemon import DaemonChannel
from dashboard.harnesses.codex.channels.pane import PaneChannel
from dashboard.harnesses.codex.channels.queue import QueueChannel
from dashboard.harnesses.target import Target
from dashboard.model.actions import OpenCall, RequestDetail
from dashboard.model.session import Session
from dashboard.model.terminal import Launch, LaunchVerb, Pane
from dashboard.system import processes, terminals

_THREAD_ID = re.compile(r"\w[\w-]*", re.ASCII)


class CodexControl(Control):
    def launch(self, session: Session, verb: LaunchVerb) -> Launch:
        folder = session.cwd if session.cwd and os.path.isabs(session.cwd) else None
        return Launch(["codex", verb, _thread_id(session)], folder, _home_variable(session))

    def completed(self, detail: RequestDetail, calls: Sequence[OpenCall]) -> RequestDetail:
        """A pane does not show a patch's diff, so it has to be the only open patch in the log that fits."""
        from dashboard.harnesses.codex import open_patches

        if detail.request.kind != "patch" or (detail.body and not detail.is_cut):
            return detail
        if diff := open_patches.diff_for(detail.request.text.split("\n"), calls):
            return structs.replace(detail, body=f"{detail.body}\n{diff}".lstrip("\n"), is_cut=False)
        obstacle = detail.obstacle or "The log does not tell which changes this patch makes."
        return structs.replace(detail, is_cut=True, obstacle=obstacle)

    async def channels(self, target: Target) -> list[Channel]:
        if target.session.transcript is None:
            raise UserError("Codex has no rollout for this session.")
        path = daemon_link.socket_path(Path(target.session.transcript.home))
        if await asyncio.to_thread(processes.listens_on, target.owner.pid, path):
            if not target.settings.use_daemon:
                raise UserError(daemon_link.TURNED_OFF)
            return [DaemonChannel(path, target)]
        pane = await terminals.pane_of(target.owner) if terminals.can_type(target.owner) else None
        queue = QueueChannel(target, _thread_id(target.session), _home_variable(target.session))
        return [PaneChannel(pane, target), queue] if pane else [queue]

    def why_unreachable(self, target: Target) -> str:
        return daemon_link.NO_ROUTE

    def likely_panes(self, session: Session, panes: list[Pane]) -> list[Pane]:
        """A thread in the daemon belongs to no pane's process, so the panes' titles are all there is to go by."""

        def likeness(pane: Pane) -> tuple[bool, bool, bool]:
            has_title = pane_titles.names(pane.title, session.title)
            has_project = pane_titles.names(pane.title, session.folder_name)
            return has_title, has_project, pane.folder == session.cwd

        # Any shell may be in the same folder, so the folder only breaks a tie.
        named = [pane for pane in panes if any(likeness(pane)[:2])]
        best = max(map(likeness, named), default=None)
        return [pane for pane in named if likeness(pane) == best]


def _thread_id(session: Session) -> str:
    """The id comes from a log, so it must not be able to pass for an option."""
    if session.transcript is None or not _THREAD_ID.fullmatch(session.id):
        raise UserError("Codex has no rollout for this session.")
    return session.id


def _home_variable(session: Session) -> dict[str, str]:
    if session.transcript is None:
        return {}
    home = session.transcript.home
    is_default = home == str(Path.home() / ".codex") and not os.environ.get("CODEX_HOME")
    return {} if is_default else {"CODEX_HOME": home}

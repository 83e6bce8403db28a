"""Asks Codex to do something with a thread."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from dashboard.errors import UserError
from dashboard.harnesses import outcomes
from dashboard.harnesses.base import Control
from dashboard.harnesses.codex import daemon_link, pane_titles
from dashboard.harnesses.codex.channels.daemon import DaemonChannel
from dashboard.harnesses.codex.channels.pane import PaneChannel
from dashboard.harnesses.target import Target, seen
from dashboard.model.actions import OpenCall, OpenRequest, RequestDetail, UnconfirmedError
from dashboard.model.session import Session
from dashboard.model.terminal import Launch, LaunchVerb, Pane
from dashboard.system import keyboard, processes, programs
from dashboard.system.terminals import tmux

_THREAD_ID = re.compile(r"\w[\w-]*", re.ASCII)
#: A Codex without the daemon looks at its queue about every ten seconds.
_QUEUE_SECONDS = 12


class _NoRouteError(UserError):
    """The thread is neither in the daemon nor in a tmux pane."""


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

    async def approve(self, target: Target, request: OpenRequest) -> str:
        return await (await _route(target)).approve(request)

    async def deny(self, target: Target, request: OpenRequest) -> str:
        return await (await _route(target)).deny(request)

    async def answer(self, target: Target, request: OpenRequest, words: str) -> str:
        return await (await _route(target)).answer(request, words)

    async def interrupt(self, target: Target) -> str:
        return await (await _route(target)).interrupt()

    async def send(self, target: Target, message: str) -> str:
        if target.session.lineage.role != "main":
            raise UserError(outcomes.ONLY_FROM_PARENT)
        try:
            route = await _route(target)
        except _NoRouteError:
            return await _queue(target, message)
        return await route.send(message)

    def likely_panes(self, session: Session, panes: list[Pane]) -> list[Pane]:
        """A thread in the daemon belongs to no pane's process, so the panes' titles are all there is to go by."""

        def likeness(pane: Pane) -> tuple[bool, bool, bool]:
            has_title = pane_titles.names(pane.title, session.title)
            has_project = pane_titles.names(pane.title, session.project)
            return has_title, has_project, pane.folder == session.cwd

        # Any shell may be in the same folder, so the folder only breaks a tie.
        named = [pane for pane in panes if any(likeness(pane)[:2])]
        best = max(map(likeness, named), default=None)
        return [pane for pane in named if likeness(pane) == best]


async def _route(target: Target) -> DaemonChannel | PaneChannel:
    owner, transcript = target.owner, target.session.transcript
    if transcript is None:
        raise UserError("Codex has no rollout for this session.")
    path = daemon_link.socket_path(Path(transcript.home))
    if await asyncio.to_thread(processes.listens_on, owner.pid, path):
        if not target.settings.use_daemon:
            raise UserError(daemon_link.TURNED_OFF)
        return DaemonChannel(path, target)
    if owner.ancestors and (pane := keyboard.pane_of(owner, await tmux.panes(owner.tmux_socket))):
        return PaneChannel(pane, target)
    raise _NoRouteError(daemon_link.NO_ROUTE)


async def _queue(target: Target, message: str) -> str:
    """Codex's own queue needs no terminal, but it is slow, and cannot be taken back."""
    session, earlier = target.session, await target.log.latest_prompts()
    argv = ["codex", "queue", f"--thread={_thread_id(session)}", f"--message={message}"]
    await programs.run(argv, env=_home_variable(session), seconds=_QUEUE_SECONDS)
    if not await seen(lambda: target.has_heard(message, earlier), _QUEUE_SECONDS):
        raise UnconfirmedError(
            "The message is in Codex's queue, and the agent has not taken it yet. Do not send it again."
        )
    return outcomes.DELIVERED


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

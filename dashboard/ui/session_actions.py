"""What the user can have done to a session, with the questions that each may need."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Literal

from textual.app import SuspendNotSupported

from dashboard.actions import panes, sessions
from dashboard.errors import UserError
from dashboard.events import Session
from dashboard.system import tmux
from dashboard.ui.dialogs import MessagePrompt, PanePrompt

if TYPE_CHECKING:
    from dashboard.ui.app import Dashboard


def _main_thread(app: Dashboard, session: Session) -> Session:
    """A sub-agent has no terminal of its own."""
    if app.is_demo:
        raise UserError("The demo's agents are scripted, so there is nothing to go to, message or resume.")
    families = (agent for agent in app.snapshot.agents if any(m.session.id == session.id for m in agent.family()))
    return next((agent.session for agent in families), session)


async def jump(app: Dashboard, session: Session) -> None:
    session = _main_thread(app, session)
    if app.snapshot.moment.is_alive(session) is False:
        raise UserError("That session has ended. Resume it instead.")
    found = await panes.find(session, app.monitor.observer.owners.get(session.id))
    pane = found[0] if len(found) == 1 else await app.push_screen_wait(PanePrompt(found))
    if pane and (left_to_do := await panes.go_to(pane)):
        app.tell(left_to_do)


async def message(app: Dashboard, session: Session) -> None:
    session = _main_thread(app, session)
    words = await app.push_screen_wait(MessagePrompt(app.snapshot.label(session), app.drafts.pop(session.id, "")))
    if words:
        app.drafts[session.id] = words  # Offered again if sending fails.
        is_on_hcom = session.id in app.monitor.observer.hcom.instances
        app.tell(
            await sessions.send(session, app.snapshot.identity(session) if is_on_hcom else None, words, app.settings)
        )
        del app.drafts[session.id]


async def copy_id(app: Dashboard, session: Session) -> None:
    app.copy(session.id)


async def copy_resume(app: Dashboard, session: Session) -> None:
    app.copy(sessions.launch(session, "resume").typed())


async def _launch(app: Dashboard, session: Session, verb: Literal["resume", "fork"]) -> None:
    launch = sessions.launch(_main_thread(app, session), verb)
    if tmux.own_socket():
        await panes.open_window(launch)
        return
    launch.check_folder()
    failure = None
    try:
        with app.suspend():
            try:
                code = subprocess.call(launch.argv, cwd=launch.folder, env=os.environ | launch.env)
                failure = f"codex {verb} ended with exit {code}." if code else None
            except OSError as error:
                failure = f"Cannot run codex: {error.strerror}"
    except SuspendNotSupported:
        failure = f"Run this in a terminal: {launch.typed()}"
    if failure:
        raise UserError(failure)


DEEDS: dict[str, Callable[[Dashboard, Session], Awaitable[None]]] = {
    "jump": jump,
    "message": message,
    "copy_id": copy_id,
    "copy_resume": copy_resume,
    "resume": lambda app, session: _launch(app, session, "resume"),
    "fork": lambda app, session: _launch(app, session, "fork"),
}

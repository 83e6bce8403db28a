"""What the user can do to a session, with the dialogs that each action needs."""

from __future__ import annotations

import os
import subprocess
from functools import partial

from msgspec import structs
from textual.app import SuspendNotSupported

from dashboard import text, units
from dashboard.backend import jumping
from dashboard.errors import UserError
from dashboard.model import groups
from dashboard.model.actions import TURNED_OFF, Interrupt, Send, UnconfirmedError, Verb
from dashboard.model.hosts import bare
from dashboard.model.session import Session
from dashboard.model.status import NEEDS_USER, Agent
from dashboard.model.terminal import Launch, LaunchVerb, Pane
from dashboard.system import terminals
from dashboard.ui.dialogs import Confirmation, MessagePrompt, PanePrompt
from dashboard.ui.services import AppServices


def _main_session(services: AppServices, session: Session) -> Session:
    return groups.main_session(services.snapshot.agents, session)


def agent_of(services: AppServices, session: Session) -> Agent | None:
    main = _main_session(services, session)
    return next((agent for agent in services.snapshot.agents if agent.session.id == main.id), None)


def _check_can(services: AppServices, session: Session, verb: Verb) -> None:
    """The backend refuses too, but the user should not have to confirm or type a message to learn that."""
    if not services.settings.actions:
        raise UserError(TURNED_OFF)
    agent = agent_of(services, session)
    if agent is None or agent.status.state == "ended":
        raise UserError("That session is not running. Resume it first.")
    if verb in agent.can or services.is_demo:
        return
    if verb == "send" and agent.status.state in NEEDS_USER:
        raise UserError("The agent is waiting at a prompt. Answer that first.")
    if verb == "interrupt" and agent.status.state in ("idle", "error"):
        raise UserError("The agent is not in a turn, so there is nothing to interrupt.")
    raise UserError(f"That can be done only in {agent.seat.in_words or 'its own terminal'}.")


def would_connecting_help(services: AppServices) -> bool:
    here = (agent for agent in services.snapshot.agents if agent.session.host is None)
    is_needed = any(detail.needs_connect for agent in here for detail in agent.requests)
    return is_needed and services.settings.actions and not services.is_demo


async def connect(services: AppServices) -> None:
    edits, explanation = await services.backend.plan_connect(None, is_on=True)
    files = " and ".join(text.from_home(str(edit.path)) for edit in edits)
    if not edits:
        raise UserError("Claude Code is already connected.")
    if await services.ask(Confirmation(f"Add a hook and a status line to {files}?", explanation)):
        await services.backend.apply_connect(edits)
        services.show_message("Connected, from the next request on. `codexdash connect off` undoes it.", seconds=8)


async def turn_archive_on(services: AppServices) -> None:
    backend = services.backend
    if backend.is_archive_on():
        raise UserError("The archive is on. `codexdash archive status` gives its size.")
    if await services.ask(Confirmation("Turn the archive on?", backend.archive_explanation())):
        await backend.switch_archive(is_on=True)
        services.show_message("The archive is on. `codexdash archive on` gives a line for a daily copy.", seconds=8)


async def open_request(services: AppServices, session: Session) -> None:
    session = _main_session(services, session)
    if not any(agent.session.id == session.id for agent in groups.longest_waiting_first(services.snapshot.agents)):
        raise UserError("That agent is not waiting for you.")
    services.open_request(session.id)


async def pane_rows(services: AppServices, session: Session) -> list[str]:
    return await services.backend.preview(_main_session(services, session).id)


async def interrupt(services: AppServices, session: Session) -> None:
    async def send_interruption() -> None:
        services.show_message(await services.backend.perform(session.id, Interrupt()))

    _check_can(services, session, "interrupt")
    session = _main_session(services, session)
    if await services.ask(Confirmation(f"Interrupt {services.snapshot.label(session)} · {session.title or ''}?")):
        services.start(send_interruption)


async def jump(services: AppServices, session: Session) -> None:
    async def choose(panes: list[Pane]) -> Pane | None:
        return await services.ask(PanePrompt(panes))

    left_to_do = await jumping.jump(services.backend, session, services.snapshot.agents, services.snapshot.live, choose)
    if isinstance(left_to_do, Launch):
        await run(services, left_to_do)
    elif left_to_do:
        services.show_message(left_to_do)


async def message(services: AppServices, session: Session) -> None:
    """Ask for a message, and send it to the session."""
    _check_can(services, session, "send")
    session = _main_session(services, session)
    draft = services.drafts.pop(session.id, "")
    content = await services.ask(MessagePrompt(f"Message to {services.snapshot.label(session)}", draft))
    if content:
        services.start(partial(_send, services, session, content))


async def _send(services: AppServices, session: Session, content: str) -> None:
    try:
        services.show_message(await services.backend.perform(session.id, Send(content)))
    except UnconfirmedError:
        raise  # The agent may yet get it, so it is not offered again.
    except UserError:
        services.drafts[session.id] = content
        raise


async def copy_id(services: AppServices, session: Session) -> None:
    services.copy_unmasked(bare(session.id))


async def copy_resume(services: AppServices, session: Session) -> None:
    """Copy the shell command that resumes the session."""
    launch = await services.backend.launch(session, "resume")
    services.copy_unmasked(launch.shell_line())


async def resume(services: AppServices, session: Session) -> None:
    await _launch(services, session, "resume")


async def fork(services: AppServices, session: Session) -> None:
    await _launch(services, session, "fork")


async def _launch(services: AppServices, session: Session, verb: LaunchVerb) -> None:
    session = _main_session(services, session)
    if session.is_kept and not session.host:
        files = units.plural(len(await services.backend.plan_restore(session)), "file")
        if not await services.ask(
            Confirmation("Restore it first?", f"Only the archive has it. This puts {files} back.")
        ):
            return
        if warnings := await services.backend.restore(session):
            raise UserError(warnings[0])
        session = structs.replace(
            session, transcript=session.transcript and structs.replace(session.transcript, kept=False)
        )
    launch = await services.backend.launch(session, verb)
    if launch.folder and not os.path.isdir(launch.folder):
        raise UserError(f"The session's folder is gone: {launch.folder}")
    await run(services, launch)


async def run(services: AppServices, launch: Launch) -> None:
    """Give a program a terminal: a new window in tmux, and otherwise the dashboard's own."""
    if terminals.can_open_window():
        await terminals.open_window(launch)
        return
    try:
        with services.suspend():
            failure = _run_in_terminal(launch)
    except SuspendNotSupported:
        failure = f"Run this in a terminal: {launch.shell_line()}"
    if failure:
        raise UserError(failure)


def _run_in_terminal(launch: Launch) -> str | None:
    """Returns what went wrong, because an exception would leave the app suspended."""
    try:
        code = subprocess.call(launch.argv, cwd=launch.folder, env=os.environ | launch.env)
    except OSError as error:
        return f"Cannot run {launch.argv[0]}: {error.strerror}"
    return f"{launch.argv[0]} ended with exit {code}." if code else None

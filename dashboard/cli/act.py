"""`codexdash approve`, `deny`, `answer`, `interrupt` and `send`."""

from __future__ import annotations

import click

from dashboard import text
from dashboard.backend import Backend
from dashboard.cli.options import as_text, complete_session, settings_options
from dashboard.cli.with_backend import with_backend
from dashboard.errors import UserError
from dashboard.model.actions import Action, Answer, Approve, Deny, Interrupt, Send

_session_argument = click.argument("name", metavar="SESSION", shell_complete=complete_session)
_text_argument = click.argument("words", metavar="TEXT")
_request_option = click.option(
    "--request", "request_id", metavar="ID", required=True, help="The id of the request, from `status --json`."
)


def _perform(name: str, action: Action) -> None:
    async def act(backend: Backend) -> None:
        if not name.strip():  # An empty name is a part of every id.
            raise UserError("SESSION is empty.")
        session = await backend.find_session(as_text(name))
        try:
            click.echo(text.one_line(await backend.perform(session.id, action)))
        except UserError as error:
            if not backend.settings.actions or (await backend.look()).live.is_alive(session) is False:
                raise
            raise UserError(
                f"{error} To go to the agent, run: codexdash jump {session.on_host(session.short_id)}"
            ) from error

    with_backend(act)


@click.command()
@_session_argument
@_request_option
@settings_options
def approve(name: str, request_id: str) -> None:
    """Allow an agent's request, once."""
    _perform(name, Approve(request_id.strip()))


@click.command()
@_session_argument
@_request_option
@click.option("--reason", metavar="TEXT", help="Tell the agent why, so that it goes on another way.")
@settings_options
def deny(name: str, request_id: str, reason: str | None) -> None:
    """Refuse an agent's request."""
    if reason == "":
        raise UserError("The text is empty, so nothing was sent.")
    _perform(name, Deny(request_id.strip(), reason or ""))


@click.command()
@_session_argument
@_request_option
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True)
@settings_options
def answer(name: str, request_id: str, texts: tuple[str, ...]) -> None:
    """Answer each of an agent's questions, with its options or in other words."""
    _perform(name, Answer(request_id.strip(), texts))


@click.command()
@_session_argument
@settings_options
def interrupt(name: str) -> None:
    """End an agent's turn."""
    _perform(name, Interrupt())


@click.command()
@_session_argument
@_text_argument
@settings_options
def send(name: str, words: str) -> None:
    """Give an agent a message. Put -- before a TEXT that starts with a dash."""
    _perform(name, Send(words))

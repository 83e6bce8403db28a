"""Options that several commands share."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import click

from dashboard import settings
from dashboard.errors import UserError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from dashboard.backend import Backend
    from dashboard.model.scope import Scope

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
_LATEST_ROWS = 50


@dataclass
class Flags:
    """The options that change the settings. They mean the same before a command and after it."""

    codex_homes: list[str] = field(default_factory=list)
    claude_homes: list[str] = field(default_factory=list)
    hosts: list[str] = field(default_factory=list)
    is_local: bool = False
    config: Path | None = None
    ascii: bool = False
    read_only: bool = False
    theme: str | None = None
    muted: bool = False

    def load(self) -> settings.Settings:
        return settings.load(self.config, self.codex_homes, self.claude_homes)


def _remember(context: click.Context, option: click.Parameter, value: Any) -> None:
    flags = context.ensure_object(Flags)
    if option.name == "codex_home":
        flags.codex_homes += filter(None, value)
    elif option.name == "claude_home":
        flags.claude_homes += filter(None, value)
    elif option.name == "host":
        try:
            flags.hosts += settings.host_names(list(value))
        except ValueError as error:
            raise click.BadParameter(f"it {error}.") from error
    elif option.name == "local":
        flags.is_local = value or flags.is_local
    elif option.name == "config":
        flags.config = value or flags.config
    elif option.name == "read_only":
        flags.read_only = value or flags.read_only
    else:
        flags.ascii = value or flags.ascii


def _stacked(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


class _GlobalOption(click.Option):
    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        """Every command takes it, so only the main help lists it."""
        return None if ctx.parent else super().get_help_record(ctx)


def settings_options(command: F) -> F:
    shared: dict[str, Any] = {"callback": _remember, "expose_value": False, "cls": _GlobalOption}
    folder = click.Path(file_okay=False)
    return _stacked(
        click.option(
            "--codex-home", multiple=True, type=folder, help="Read this Codex home. Can be repeated.", **shared
        ),
        click.option(
            "--claude-home", multiple=True, type=folder, help="Read this Claude Code home. Can be repeated.", **shared
        ),
        click.option(
            "--config", type=click.Path(dir_okay=False, path_type=Path), help="Use this settings file.", **shared
        ),
        click.option("--host", multiple=True, metavar="NAME", help="Add this ssh host. Can be repeated.", **shared),
        click.option("--local", is_flag=True, help="Leave out the hosts in the settings.", **shared),
        click.option("--ascii", is_flag=True, help="Draw with ASCII only.", **shared),
        click.option("--read-only", is_flag=True, help="Refuse every action on an agent.", **shared),
    )(command)


def current_settings() -> settings.Settings:
    flags = click.get_current_context().ensure_object(Flags)
    loaded = flags.load()
    lacks_unicode = not (sys.stdout.encoding or "").lower().startswith("utf")
    from_file = () if flags.is_local else loaded.hosts
    return replace(
        loaded,
        hosts=tuple(dict.fromkeys([*from_file, *flags.hosts])),
        ascii=flags.ascii or loaded.ascii or lacks_unicode,
        actions=loaded.actions and not flags.read_only,
        theme=flags.theme or loaded.theme,
        muted=flags.muted or loaded.muted,
    )


def as_text(argument: str) -> str:
    """An argument may hold bytes that are not valid text, which SQLite would refuse."""
    return argument.encode(errors="replace").decode()


def complete_session(context: click.Context, _option: click.Parameter, typed: str) -> list[CompletionItem]:
    from dashboard.cli.completion import session_names

    return session_names(context.ensure_object(Flags).load, typed)


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else.")


def filter_options(command: F) -> F:
    return _stacked(
        click.option(
            "--session",
            metavar="ID",
            shell_complete=complete_session,
            help="Only this session: a part of its id, or its name on the board.",
        ),
        click.option("--project", metavar="TEXT", help="Only sessions whose folder or repository contains this."),
        click.option("--harness", metavar="NAME", help="Only sessions of this harness, such as codex or claude-code."),
        click.option("--since", metavar="TIME", help="Only since an age (30m, 7d), today, a weekday or a date."),
        click.option("--until", metavar="TIME", help="Only until such a time. A day counts whole."),
        click.option("--all", "everything", is_flag=True, help="Every row, with sub-agents and reviewers."),
        json_option,
        settings_options,
    )(command)


class Filters(NamedTuple):
    session: str | None
    project: str | None
    harness: str | None
    since: str | None
    everything: bool
    as_json: bool
    until: str | None = None

    async def scope(self, backend: Backend) -> Scope:
        from dashboard.filters import parse_end, parse_time, part_of_folder
        from dashboard.model.scope import Scope

        since = parse_time(self.since, backend.clock()) if self.since else 0
        until = parse_end(self.until, backend.clock()) if self.until else math.inf
        if until <= since:
            raise UserError(
                f"--until {self.until} is not later than --since {self.since or 1970}, so nothing can match."
            )
        if self.harness:
            await backend.check_harness(as_text(self.harness).lower())
        return Scope(
            session_id=(await backend.find_session(as_text(self.session))).id if self.session else None,
            project=part_of_folder(as_text(self.project)) if self.project else None,
            harness=as_text(self.harness).lower() if self.harness else None,
            since=since,
            until=until,
            only_main=not self.everything,
            # One more than is shown is fetched, to learn whether the list goes on.
            limit=None if self.everything else _LATEST_ROWS + 1,
        )

    def latest(self, newest_first: list[T]) -> list[T]:
        """The rows to show. If there are more, it says so on stderr."""
        if self.everything or len(newest_first) <= _LATEST_ROWS:
            return newest_first
        click.echo(f"Only {_LATEST_ROWS} rows are listed. --all lists every one.", err=True)
        return newest_first[:_LATEST_ROWS]

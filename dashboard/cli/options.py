"""Options that several commands share."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import click

from dashboard import settings

if TYPE_CHECKING:
    from dashboard.index.queries import Index, Scope

F = TypeVar("F", bound=Callable[..., Any])
LATEST_ROWS = 50


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    """These options mean the same before a command and after it."""
    meta = context.meta
    meta.setdefault("codexdash.overrides", {})
    if option.name == "codex_home" and isinstance(value, tuple):
        meta["codexdash.homes"] = meta.get("codexdash.homes", ()) + value
    elif option.name == "config" and value:
        meta["codexdash.config"] = value
    elif value:
        meta["codexdash.overrides"][option.name] = value


def _stacked(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def settings_options(command: F) -> F:
    shared: dict[str, Any] = {"callback": _remember, "expose_value": False}
    folder = click.Path(file_okay=False)
    return _stacked(
        click.option(
            "--codex-home", multiple=True, type=folder, help="Read this Codex home. Can be repeated.", **shared
        ),
        click.option(
            "--config", type=click.Path(dir_okay=False, path_type=Path), help="Use this settings file.", **shared
        ),
        click.option("--ascii", is_flag=True, help="Draw with ASCII only.", **shared),
    )(command)


def current_settings() -> settings.Settings:
    meta = click.get_current_context().meta
    loaded = settings.load(meta.get("codexdash.config"), [home for home in meta.get("codexdash.homes", ()) if home])
    lacks_unicode = not (sys.stdout.encoding or "").lower().startswith("utf")
    return replace(loaded, **{"ascii": loaded.ascii or lacks_unicode} | meta["codexdash.overrides"])


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else.")


def filter_options(command: F) -> F:
    return _stacked(
        click.option("--session", metavar="ID", help="Only this session: any unambiguous part of its id."),
        click.option("--project", metavar="TEXT", help="Only sessions whose folder contains this."),
        click.option("--since", metavar="TIME", help="Only since an age (30m, 7d), today, or an ISO date."),
        click.option("--all", "everything", is_flag=True, help="Every row, with sub-agents and reviewers."),
        json_option,
        settings_options,
    )(command)


class Filters(NamedTuple):
    session: str | None
    project: str | None
    since: str | None
    everything: bool
    as_json: bool

    async def scope(self, index: Index) -> Scope:
        from dashboard.index.queries import Scope

        since = 0.0
        if self.since:
            from dashboard.reports.sessions import parse_time

            since = parse_time(self.since, time.time())
        session, project = (typed and typed.encode(errors="replace").decode() for typed in (self.session, self.project))
        session_id = (await index.find_session(session)).id if session else None
        if project and f"{project}/".startswith(("~", "./", "../")):
            project = str(Path(project).expanduser().resolve())
        limit = None if self.everything else LATEST_ROWS
        return Scope(session_id, project and (project.rstrip("/") or "/"), since, not self.everything, limit)

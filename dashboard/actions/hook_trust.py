"""Whether codexdash may run a configured hook in a folder, and how. These rules hold for a rerun and for a replay."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

from dashboard.capture import command as wrapping
from dashboard.capture import supervisor
from dashboard.errors import UserError
from dashboard.harnesses import registry
from dashboard.model.config import HookDefinition, SessionHooks
from dashboard.sources import named_files
from dashboard.sources.named_files import NamedFile

#: These run whatever the files in their working folder tell them to.
_RUNS_PROJECT = re.compile(
    r"(?:^|[\s;&|(/'\"])(?:make|just|task|rake|npm|npx|pnpm|yarn|bunx?|deno|uv|poetry|tox|nox|pytest|cargo|go|mvn"
    r"|gradle|bundle|mix|dotnet|pre-commit|eslint|prettier|python[\d.]* -m)(?:$|[\s;&|)'\"])"
)


class Site(NamedTuple):
    """Both folders come from a log."""

    harness: str
    #: Where the hook would run, and where its session started.
    folder: str
    start: str

    def check(self) -> None:
        if sys.platform == "win32":
            raise UserError("Running a hook again needs a POSIX shell.")
        for folder in (self.folder, self.start):
            if not os.path.isabs(folder):
                raise UserError("The log does not say in which folder the hook ran.")
            if not os.path.isdir(folder):
                raise UserError(f"The folder in which the hook ran is gone: {folder}")


class Found(NamedTuple):
    """A configured hook, as it would run at a site."""

    definition: HookDefinition
    hooks: SessionHooks
    site: Site
    #: It is without our wrapper, so that nothing is recorded.
    command: str
    files: list[NamedFile]


class Permit(NamedTuple):
    argv: list[str]
    variables: dict[str, str]
    #: What the user must know first, and whether a person has to see that, so that `--yes` is not enough.
    cautions: list[str]
    needs_person: bool


def original(definition: HookDefinition) -> str:
    return wrapping.unwrap(definition.command) or definition.command or definition.description


def at_site(definition: HookDefinition, hooks: SessionHooks, site: Site) -> Found:
    command = original(definition)
    for name, value in definition.plugin_variables.items():
        command = command.replace(f"${{{name}}}", value)
    files = named_files.in_command(command, site.folder, hooks.variables | definition.plugin_variables)
    return Found(definition, hooks, site, command, files)


def permit(found: Found, *, is_logged_there: bool) -> Permit:
    """Raises UserError with the reason if it may not be run.

    Where the trusted folders cannot be read, the harness's own run of this very command there stands in for them.
    """
    definition, hooks = found.definition, found.hooks
    is_vouched_for = is_logged_there and hooks.folder_trust == "unknown"
    cautions = _check_definition(found, is_vouched_for=is_vouched_for)
    about_folder = _check_folder(found, is_vouched_for=is_vouched_for)
    variables = hooks.variables | definition.plugin_variables
    if definition.origin == "project":
        variables = hooks.variables | hooks.project_variables
    elif hooks.project_variables:
        cautions.append("It does not get the project's own variables, as the project may not be trusted.")
    argv = supervisor.shell_argv(found.site.harness, hooks.shell, found.command)
    return Permit(argv, variables, cautions + about_folder, needs_person=bool(about_folder))


def _check_definition(found: Found, *, is_vouched_for: bool) -> list[str]:
    definition, title = found.definition, registry.title_of(found.site.harness)
    if definition.trust == "disabled":
        raise UserError(f"This hook is disabled in {title}.")
    if definition.never_runs:
        raise UserError(f"{title} never runs this hook, because {definition.never_runs.reason}.")
    if not definition.command:
        raise UserError("This hook is not a command for a POSIX shell, so codexdash cannot run it.")
    if reason := wrapping.why_left_alone(found.command):
        # A run of Han's or hcom's hook would be logged as the agent's own, or would take the agent's messages.
        raise UserError(f"This hook is not run again: {reason}.")
    is_skipped = definition.trust in ("untrusted", "changed")
    if is_skipped and definition.origin != "user":
        raise UserError(f"{title} does not trust this {definition.origin}'s hook as it stands. Trust it there first.")
    if definition.origin == "project" and definition.trust != "trusted" and not is_vouched_for:
        raise UserError(
            f"This hook is a project's, and nothing shows that {title} trusts it or has run it as it stands. "
            f"Let {title} run it once, with capture on if it passes silently."
        )
    return [f"{title} itself skips this hook until you trust it there."] if is_skipped else []


def _check_folder(found: Found, *, is_vouched_for: bool) -> list[str]:
    """Even the user's own hook may run code that it finds there."""
    site, trust = found.site, found.hooks.folder_trust
    title = registry.title_of(site.harness)
    is_in_project = Path(os.path.realpath(site.folder)).is_relative_to(os.path.realpath(site.start))
    if is_in_project and (trust == "trusted" or is_vouched_for):
        return []
    if not any(file.is_relative for file in found.files) and not _RUNS_PROJECT.search(found.command):
        return []
    if trust == "untrusted":
        raise UserError(f"This hook uses files from {site.folder}, which {title} does not trust.")
    return [f"It uses files from {site.folder}, and nothing shows that {title} trusts that folder."]

"""Decides what running a hook again would run, or why nothing may be.

A log only picks among the hooks that are configured today, and gives the folder and the input. The command, the shell
and the variables come from the harness and its configuration.
"""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

from dashboard import text
from dashboard.capture import command as wrapping
from dashboard.capture import supervisor
from dashboard.errors import UserError
from dashboard.harnesses import registry
from dashboard.model.actions import TURNED_OFF, request_id
from dashboard.model.config import HookDefinition, SessionHooks
from dashboard.model.items import Hook
from dashboard.model.rerun import HookRecord, RerunPlan
from dashboard.model.session import Session
from dashboard.model.terminal import Launch
from dashboard.reports import hook_detail, hook_ids
from dashboard.reports.hooks import HookRun
from dashboard.settings import Settings
from dashboard.sources import named_files
from dashboard.sources.named_files import NamedFile

_PLAIN_NAME = re.compile(r"\w[\w.@:/-]*", re.ASCII)
#: These run whatever the files in their working folder tell them to.
_RUNS_PROJECT = re.compile(
    r"(?:^|[\s;&|(/'\"])(?:make|just|task|rake|npm|npx|pnpm|yarn|bunx?|deno|uv|poetry|tox|nox|pytest|cargo|go|mvn"
    r"|gradle|bundle|mix|dotnet|pre-commit|eslint|prettier|python[\d.]* -m)(?:$|[\s;&|)'\"])"
)


class Subject(NamedTuple):
    """A run, with all that the logs say about it."""

    run: HookRun
    record: HookRecord
    output: str
    #: The run's session, or for a sub-agent the one at the top.
    main_session: Session

    @property
    def folder(self) -> str:
        return os.path.normpath(self.record.folder or self.run.session.cwd or "")

    @property
    def command(self) -> str:
        return self.record.command or self.run.item.detail.command or ""


class Found(NamedTuple):
    """The configured hook that a run was of."""

    definition: HookDefinition
    hooks: SessionHooks
    #: As it would run, which is without our wrapper, so that nothing is recorded.
    command: str
    files: list[NamedFile]
    #: False if the run had another command, or if its log does not give the command.
    is_same: bool


class Prepared(NamedTuple):
    plan: RerunPlan
    found: Found
    argv: list[str]
    variables: dict[str, str]
    stdin: bytes


def plan(subject: Subject, settings: Settings) -> RerunPlan:
    try:
        return prepare(subject, settings).plan
    except UserError as error:
        refused = _blank_plan(subject.run)
        refused.refusal, refused.to_copy = str(error), _to_copy(subject)
        return refused


def prepare(subject: Subject, settings: Settings) -> Prepared:
    """Raises UserError with the reason if the hook may not be run."""
    if not settings.actions:
        raise UserError(TURNED_OFF)
    found = find(subject, settings)
    definition, hooks = found.definition, found.hooks
    planned = _blank_plan(subject.run)
    _check_definition(subject, found, planned)
    _check_folder(subject, found, planned)
    variables = hooks.variables | definition.plugin_variables
    if definition.origin == "project":
        variables = hooks.variables | hooks.project_variables
    elif hooks.project_variables:
        planned.cautions.append("It does not get the project's own variables, as the project may not be trusted.")
    stdin = _stdin(subject, planned)
    argv = supervisor.shell_argv(subject.run.session.harness, hooks.shell, found.command)
    planned.command, planned.file, planned.folder = found.command, definition.file, subject.folder
    planned.scripts = [file.path for file in found.files if file.is_script]
    planned.shell, planned.timeout_seconds = " ".join(argv[:-1]), definition.timeout_seconds
    planned.variables = sorted(variables)
    # `ascii` gets past the half of a surrogate pair that a JSON file may hold.
    planned.id = request_id(ascii([planned.run_id, argv, planned.facts(), planned.cautions, variables]))
    return Prepared(planned, found, argv, variables | {"PWD": subject.folder}, stdin)


def _blank_plan(run: HookRun) -> RerunPlan:
    return RerunPlan(session_id=run.session.id, run_id=hook_ids.id_of(run), name=run.name, event=run.event)


def find(subject: Subject, settings: Settings) -> Found:
    """Raises UserError if the configuration does not hold the hook. It does not ask whether the hook may be run."""
    run = subject.run
    harness = registry.HARNESSES.get(run.session.harness)
    if run.source == "han" or harness is None:
        raise UserError("Han runs its own hooks, so codexdash does not run this one.")
    if sys.platform == "win32":
        raise UserError("Running a hook again needs a POSIX shell.")
    start = os.path.normpath(subject.main_session.cwd or subject.folder)
    for folder in (subject.folder, start):
        if not os.path.isabs(folder):
            raise UserError("The log does not say in which folder the hook ran.")
        if not os.path.isdir(folder):
            raise UserError(f"The folder in which the hook ran is gone: {folder}")
    hooks = harness.hook_config(settings).of_session(subject.main_session, Path(start), run.event)
    of_event = [each for each in hooks.definitions.hooks if each.event == run.event]
    same = [each for each in of_event if _is_logged_as(each, subject.command)]
    namesakes = [each for each in of_event if wrapping.name_of(_original(each)) == run.item.name]
    candidates = same or namesakes or of_event
    if len({_original(each) for each in candidates}) != 1:
        raise UserError(" ".join([_why_not_found(subject, harness.title), *hooks.definitions.errors]))
    definition = min(candidates, key=_doubts)
    command = _original(definition)
    for name, value in definition.plugin_variables.items():
        command = command.replace(f"${{{name}}}", value)
    files = named_files.in_command(command, subject.folder, hooks.variables | definition.plugin_variables)
    return Found(definition, hooks, command, files, is_same=bool(same))


def _original(definition: HookDefinition) -> str:
    return wrapping.unwrap(definition.command) or definition.command or definition.description


def _is_logged_as(definition: HookDefinition, logged: str) -> bool:
    original = _original(definition)
    return logged in (original, text.clip(original, Hook.LONGEST_TEXT))


def _doubts(definition: HookDefinition) -> tuple[bool, bool, bool]:
    """Of several definitions with one command, the one that is surest to run is used."""
    is_off = definition.never_runs is not None or definition.trust == "disabled"
    return is_off, definition.trust != "trusted", definition.origin != "user"


def _why_not_found(subject: Subject, title: str) -> str:
    if subject.command:
        return (
            f"Only a log names this command. It is not among {title}'s hooks for that folder today, so it is not run."
        )
    return f"The log does not say which hook ran. {hook_detail.why_no_input(subject.run)}"


def _check_definition(subject: Subject, found: Found, planned: RerunPlan) -> None:
    definition, title = found.definition, registry.title_of(subject.run.session.harness)
    if definition.never_runs:
        raise UserError(f"{title} never runs this hook, because {definition.never_runs.reason}.")
    if definition.trust == "disabled":
        raise UserError(f"This hook is disabled in {title}.")
    if not definition.command:
        raise UserError("This hook is not a command for a POSIX shell, so codexdash cannot run it.")
    if reason := wrapping.why_left_alone(found.command):
        # A run of Han's or hcom's hook would be logged as the agent's own, or would take the agent's messages.
        raise UserError(f"This hook is not run again: {reason}.")
    if definition.trust in ("untrusted", "changed"):
        if definition.origin != "user":
            raise UserError(
                f"{title} does not trust this {definition.origin}'s hook as it stands. Trust it there first."
            )
        planned.cautions.append(f"{title} itself skips this hook until you trust it there.")
    if definition.origin == "project" and definition.trust != "trusted" and not _harness_ran_it(subject, found):
        raise UserError(
            f"This hook is a project's, and nothing shows that {title} trusts it or has run it as it stands. "
            f"Let {title} run it once."
        )
    if not found.is_same:
        planned.needs_person = True
        guess = f"This is the {subject.run.event} hook that is configured today"
        had = f"That run had another command: {subject.command}" if subject.command else "The log names no command."
        planned.cautions.append(f"{guess}. {had}")


def _harness_ran_it(subject: Subject, found: Found) -> bool:
    """Where the trusted folders cannot be read, the harness's own run of this very command there stands in."""
    is_whole_command = subject.command == found.command
    return found.hooks.folder_trust == "unknown" and is_whole_command


def _check_folder(subject: Subject, found: Found, planned: RerunPlan) -> None:
    """The folder comes from a log. Even the user's own hook may run code that it finds there."""
    title, trust = registry.title_of(subject.run.session.harness), found.hooks.folder_trust
    start = os.path.realpath(subject.main_session.cwd or subject.folder)
    is_in_project = Path(os.path.realpath(subject.folder)).is_relative_to(start)
    if is_in_project and (trust == "trusted" or _harness_ran_it(subject, found)):
        return
    if not any(file.is_relative for file in found.files) and not _RUNS_PROJECT.search(found.command):
        return
    if trust == "untrusted":
        raise UserError(f"This hook uses files from {subject.folder}, which {title} does not trust.")
    planned.needs_person = True
    planned.cautions.append(f"It uses files from {subject.folder}, and nothing shows that {title} trusts that folder.")


def _stdin(subject: Subject, planned: RerunPlan) -> bytes:
    given = subject.record.input
    if given and not given.is_cut:
        stdin = given.text.encode()
        planned.input_size = len(stdin)
        return stdin
    why = f"Its input of {given.size:,} bytes was cut." if given else hook_detail.why_no_input(subject.run)
    planned.cautions.append(f"It gets no input, so it may not behave as it did. {why}")
    return b""


def _to_copy(subject: Subject) -> str | None:
    hook, name = subject.run.item.detail, subject.run.item.name
    if hook.source != "han":
        is_cut = not subject.record.command and len(subject.command) >= Hook.LONGEST_TEXT
        return None if is_cut else subject.command or None
    if not (_PLAIN_NAME.fullmatch(hook.plugin) and _PLAIN_NAME.fullmatch(name)):
        return None
    folder = subject.folder if os.path.isabs(subject.folder) else None
    return Launch(["han", "hook", "run", hook.plugin, name, "--no-cache"], folder, {}).shell_line()

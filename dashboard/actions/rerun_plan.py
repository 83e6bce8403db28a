"""Decides what running a hook again would run, or why nothing may be.

A log only picks among the hooks that are configured today, and gives the folder and the input. The command, the shell
and the variables come from the harness and its configuration.
"""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from dashboard import text
from dashboard.actions import hook_trust
from dashboard.actions.hook_trust import Found, Site
from dashboard.capture import command as wrapping
from dashboard.errors import UserError
from dashboard.harnesses import registry
from dashboard.model.actions import TURNED_OFF, request_id
from dashboard.model.config import HookDefinition
from dashboard.model.items import Hook
from dashboard.model.rerun import HookRecord, RerunPlan
from dashboard.model.session import Session
from dashboard.model.terminal import Launch
from dashboard.reports.hooks import hook_detail, hook_ids, hook_setup
from dashboard.reports.hooks.hook_runs import HookRun
from dashboard.settings import Settings

_PLAIN_NAME = re.compile(r"\w[\w.@:/-]*", re.ASCII)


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
    definition, planned = found.definition, _blank_plan(subject.run)
    argv, variables, planned.cautions, planned.needs_person = hook_trust.permit(
        found, is_logged_there=subject.command == found.command
    )
    if not _is_logged_as(definition, subject.command):
        planned.needs_person = True
        guess = f"This is the {subject.run.event} hook that is configured today"
        had = f"That run had another command: {subject.command}" if subject.command else "The log names no command."
        planned.cautions.append(f"{guess}. {had}")
    stdin = _stdin(subject, planned)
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
    harness = registry.WITH_HOOKS.get(run.session.harness)
    if run.source == "han" or harness is None:
        raise UserError("Han runs its own hooks, so codexdash does not run this one.")
    site = Site(harness.name, subject.folder, os.path.normpath(subject.main_session.cwd or subject.folder))
    site.check()
    hooks = harness.hook_config(settings).of_session(subject.main_session, Path(site.start), run.event)
    of_event = [each for each in hooks.definitions.hooks if each.event == run.event]
    same = [each for each in of_event if _is_logged_as(each, subject.command)]
    namesakes = [each for each in of_event if wrapping.name_of(hook_trust.original(each)) == run.name.removesuffix("?")]
    candidates = same or namesakes or of_event
    if len({hook_trust.original(each) for each in candidates}) != 1:
        raise UserError(" ".join([_why_not_found(subject, harness.title), *hooks.definitions.errors]))
    return hook_trust.at_site(min(candidates, key=hook_setup.doubts), hooks, site)


def _is_logged_as(definition: HookDefinition, logged: str) -> bool:
    original = hook_trust.original(definition)
    return logged in (original, text.clip(original, Hook.LONGEST_TEXT))


def _why_not_found(subject: Subject, title: str) -> str:
    if subject.command:
        return (
            f"Only a log names this command. It is not among {title}'s hooks for that folder today, so it is not run."
        )
    return f"The log does not say which hook ran. {hook_detail.why_no_input(subject.run)}"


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

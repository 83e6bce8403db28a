"""Decides what replaying a guard would run. A log gives the folder and the input, and never the command."""

from __future__ import annotations

import asyncio
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import orjson
from msgspec import structs

from dashboard import text, units
from dashboard.actions import hook_trust
from dashboard.actions.hook_trust import Found, Permit, Site
from dashboard.capture.command import name_of
from dashboard.errors import UserError
from dashboard.harnesses import registry
from dashboard.index import call_queries
from dashboard.index.queries import Index
from dashboard.model.actions import TURNED_OFF
from dashboard.model.config import HookCall, HookDefinition, SessionHooks
from dashboard.model.items import AnyItem, Escalation, Hook, SettingsChange
from dashboard.model.replay import GUARD_EVENTS, ReplayPlan
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.reports.hooks import hook_detail, hook_runs, hook_setup, hook_use, past_calls
from dashboard.reports.hooks.hook_runs import HookRun
from dashboard.reports.hooks.past_calls import PastCall
from dashboard.settings import Settings
from dashboard.sources.values import mapping, parse

_MOST_CALLS = 50_000
_MOST_INPUT_BYTES = 200 << 20
_SHOWN_PLACES = 4
_NARROW = "Narrow it with --since or --project."


class Guard(NamedTuple):
    name: str
    #: It tells guards of one name apart.
    command: str | None = None


class Trial(NamedTuple):
    """One call, with what had happened to it."""

    item: AnyItem
    session: Session
    was_asked_about: bool
    #: The name of the hook that stopped it, which is empty if the log does not say. None if no hook did.
    stopped_by: str | None


class Run(NamedTuple):
    found: Found
    permit: Permit
    stdin: bytes
    trials: list[Trial]


class Prepared(NamedTuple):
    plan: ReplayPlan
    runs: list[Run]
    #: A session for each site, with which the configuration can be read again.
    sessions: dict[Site, Session]
    #: The names of the other guards that are configured.
    others: set[str]


async def prepare(
    index: Index, settings: Settings, guard: Guard, scope: Scope, now: float, current: Sequence[Path]
) -> Prepared:
    """Raises UserError if there is nothing that may be run."""
    if not settings.actions:
        raise UserError(TURNED_OFF)
    scope = structs.replace(scope, only_main=False, limit=None)
    folders = await hook_use.recent_folders(index, scope, now, current)
    configured = (await asyncio.to_thread(hook_setup.load, settings, folders, scope.harness)).hooks
    guards = _named(guard.name, [hook for hook in configured if guard.command in (None, hook.original)])
    planner = _Planner(settings, guard.name, {(hook.harness, hook.original) for hook in guards})
    for session_id, items in (await _calls_by_session(index, scope, guards)).items():
        await planner.add(index, session_id, items)
    return planner.finish()


def _named(name: str, configured: list[hook_setup.ConfiguredHook]) -> list[hook_setup.ConfiguredHook]:
    guards = [hook for hook in configured if hook.definition.event in GUARD_EVENTS]
    if found := [hook for hook in guards if hook.name == name]:
        if len({(hook.harness, hook.original) for hook in found}) > len({hook.harness for hook in found}):
            raise UserError(f"Several guards are named {name}. Choose one with --project, or in the dashboard.")
        return found
    if other := next((hook for hook in configured if hook.name == name), None):
        raise UserError(
            f"{name} is on {other.definition.event}. Only a PreToolUse or PermissionRequest hook is replayed."
        )
    names = ", ".join(dict.fromkeys(hook.name for hook in guards)) or "none"
    raise UserError(f"No guard on this machine is named {name!r}. Those that are configured: {names}.")


async def _calls_by_session(
    index: Index, scope: Scope, guards: list[hook_setup.ConfiguredHook]
) -> dict[str, list[AnyItem]]:
    by_session = defaultdict(list)
    for harness in {guard.harness for guard in guards}:
        dialect, own_scope = registry.WITH_HOOKS[harness].dialect(), structs.replace(scope, harness=harness)
        logged = {count.tool for count in await call_queries.call_counts(index, own_scope, ())}
        matchers = [guard.definition.matcher for guard in guards if guard.harness == harness]
        tools = [
            each
            for each in logged
            if (tool := dialect.tool_name(each))
            and any(dialect.takes(matcher, tool) is not False for matcher in matchers)
        ]
        items = await call_queries.calls(index, own_scope, tools, _MOST_CALLS + 1)
        if len(items) > _MOST_CALLS:
            raise UserError(f"It fits more than {_MOST_CALLS:,} calls. {_NARROW}")
        for item in items:
            by_session[item.session_id].append(item)
    return by_session


def configured_at(site: Site, session: Session, settings: Settings) -> SessionHooks:
    site.check()
    return (
        registry.WITH_HOOKS[site.harness].hook_config(settings).of_session(session, Path(site.start), GUARD_EVENTS[0])
    )


class _Planner:
    def __init__(self, settings: Settings, name: str, commands: set[tuple[str, str]]) -> None:
        self._settings, self._name, self._commands = settings, name, commands
        self._configured: dict[Site, SessionHooks] = {}
        self._sessions: dict[Site, Session] = {}
        self._permits: dict[tuple[Site, int], tuple[Found, Permit]] = {}
        #: The commands that a harness has itself run for the sessions that started in a folder.
        self._logged: dict[tuple[str, str], set[str | None]] = {}
        self._runs: dict[object, Run] = {}
        self._left_out: Counter[str] = Counter()
        self._input_bytes = 0

    async def add(self, index: Index, session_id: str, items: list[AnyItem]) -> None:
        runs = [
            run
            for run in (await hook_runs.fetch(index, Scope(session_id=session_id))).runs
            if run.event in GUARD_EVENTS
        ]
        by_call = defaultdict(list)
        for run in runs:
            by_call[run.item.detail.call_id].append(run)
        captured = [
            next((run for run in own if run.source == "capture"), None) for call, own in by_call.items() if call
        ]
        records = await hook_detail.records(index, list(filter(None, captured)))
        inputs = {run.item.detail.call_id: records[run.item.id].input for run in captured if run}
        changes = await index.of_sessions([SettingsChange], [session_id])
        asked = {each.detail.request_id for each in await index.of_sessions([Escalation], [session_id])} - {""}
        blocks = [run for run in by_call[""] if run.outcome == "blocked"]
        for call in await past_calls.load(index, items):
            given = inputs.get(call.id)
            if given and not given.is_cut and (whole := mapping(parse(given.text))):
                call = call._replace(fields=whole)
            modes = (each.detail.changed.get("approval") for each in changes if each.at <= call.item.at)
            own_runs = [*(by_call[call.id] if call.id else ()), *filter(call.has_fired, blocks)]
            trial = Trial(call.item, call.session, call.id in asked, _stopped_by(call, own_runs))
            try:
                await self._add_call(index, call, trial, next(filter(None, modes), ""))
            except UserError as error:
                self._left_out[str(error)] += 1
        if self._input_bytes > _MOST_INPUT_BYTES:
            raise UserError(f"The inputs of these calls are over {units.size(_MOST_INPUT_BYTES)}. {_NARROW}")

    async def _add_call(self, index: Index, call: PastCall, trial: Trial, mode: str) -> None:
        folders = (os.path.normpath(folder) for folder in (call.folder, call.main_session.cwd or call.folder))
        site = Site(call.session.harness, *folders)
        if site not in self._configured:
            self._configured[site] = await asyncio.to_thread(configured_at, site, call.main_session, self._settings)
            self._sessions[site] = call.main_session
        if (definition := self._fitting(site, call)) is None:
            return
        if call.input is None:
            raise UserError("The log does not hold the call's exact input.")
        if (site, id(definition)) not in self._permits:
            found = hook_trust.at_site(definition, self._configured[site], site)
            is_logged = found.command in await self._commands_run_at(index, site)
            self._permits[site, id(definition)] = found, hook_trust.permit(found, is_logged_there=is_logged)
        found, permit = self._permits[site, id(definition)]
        fields = _input_for(call, definition.event, mode)
        asked = [call.tool, call.input, fields["permission_mode"], "agent_id" in fields]
        key = site, id(definition), orjson.dumps(asked, option=orjson.OPT_SORT_KEYS)
        if key not in self._runs:
            self._runs[key] = Run(found, permit, orjson.dumps(fields) + b"\n", [])
            self._input_bytes += len(key[2])
        self._runs[key].trials.append(trial)

    def _fitting(self, site: Site, call: PastCall) -> HookDefinition | None:
        fit = registry.WITH_HOOKS[site.harness].dialect().fit
        fitting = [
            hook
            for hook in self._configured[site].definitions.hooks
            if hook.event in GUARD_EVENTS and (site.harness, hook_trust.original(hook)) in self._commands
            if fit(hook, HookCall(hook.event, call.tool, call.input, site.start)).fits is not False
        ]
        return min(fitting, key=lambda hook: (hook_setup.doubts(hook), hook.event != "PreToolUse"), default=None)

    async def _commands_run_at(self, index: Index, site: Site) -> set[str | None]:
        if (site.harness, site.start) not in self._logged:
            near = await index.sessions(Scope(harness=site.harness, project=site.start))
            there = frozenset(each.id for each in near if os.path.normpath(each.cwd or "") == site.start)
            runs = await index.latest(Hook, Scope(among=there, limit=_MOST_CALLS), brief=True)
            self._logged[site.harness, site.start] = {run.detail.command for run in runs if run.detail.source != "han"}
        return self._logged[site.harness, site.start]

    def finish(self) -> Prepared:
        runs = list(self._runs.values())
        if not runs:
            raise UserError(
                next(iter(self._left_out), f"No logged call fits {self._name}. `codexdash why` says what would.")
            )
        used = list({id(run.found): run for run in runs}.values())
        plan = ReplayPlan(name=self._name, calls=sum(len(run.trials) for run in runs), runs=len(runs))
        plan.commands = list(dict.fromkeys(run.found.command for run in used))
        plan.facts = [
            *_some("in", [run.found.site.folder for run in used]),
            *_some("script", [file.path for run in used for file in run.found.files if file.is_script]),
            *_some("from", [run.found.definition.file for run in used]),
            (
                "shell",
                f"{' '.join(used[0].permit.argv[:-1])}, for at most {used[0].found.definition.timeout_seconds} s each",
            ),
        ]
        plan.cautions = list(dict.fromkeys(caution for run in used for caution in run.permit.cautions))
        plan.cautions += [
            f"{units.plural(count, 'call is', 'calls are')} left out. {why}"
            for why, count in self._left_out.most_common(_SHOWN_PLACES)
        ]
        if any(run.found.definition.event == "PermissionRequest" for run in used):
            plan.cautions.append("A log does not always show which calls opened a dialog, so all that fit are tried.")
        plan.needs_person = any(run.permit.needs_person for run in used)
        known = (hook for each in self._configured.values() for hook in each.definitions.hooks)
        return Prepared(
            plan, runs, self._sessions, {name_of(hook_trust.original(hook)) for hook in known} - {self._name}
        )


def _some(label: str, values: list[str]) -> list[tuple[str, str]]:
    distinct = list(dict.fromkeys(values))
    more = [(label, f"and {len(distinct) - _SHOWN_PLACES:,} more")] if len(distinct) > _SHOWN_PLACES else []
    return [*((label, text.from_home(value)) for value in distinct[:_SHOWN_PLACES]), *more]


def _stopped_by(call: PastCall, runs: list[HookRun]) -> str | None:
    blocks = (run.item.name for run in runs if run.outcome == "blocked" and call.item.outcome == "declined")
    return next(blocks, None)


def _input_for(call: PastCall, event: str, mode: str) -> dict[str, object]:
    known_modes = ("acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions")
    fields: dict[str, object] = {
        "session_id": call.main_session.id,
        **({"agent_id": call.session.id} if call.session is not call.main_session else {}),
        "transcript_path": call.log,
        "model": call.session.model,
        "permission_mode": mode if mode in known_modes else "default",
        "tool_use_id": call.id,
        **call.fields,
        "cwd": call.folder,
        "hook_event_name": event,
        "tool_name": call.tool,
    }
    return {name: value for name, value in fields.items() if name != "tool_use_id" or event == "PreToolUse"}

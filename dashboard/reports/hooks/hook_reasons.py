"""Why each hook would run on a call or would not, and for a call in a log, what became of it."""

from __future__ import annotations

import asyncio
import os
from pathlib import Path

from msgspec import Struct

from dashboard import text, units
from dashboard.errors import UserError
from dashboard.harnesses import matchers, registry
from dashboard.harnesses.base import HarnessWithHooks
from dashboard.index.queries import Index
from dashboard.model.config import HookCall
from dashboard.model.items import AnyItem, Hook, ToolCall
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.reports.hooks import hook_runs, hook_setup, past_calls
from dashboard.reports.hooks.hook_runs import HookRun
from dashboard.reports.hooks.hook_setup import ConfiguredHook
from dashboard.settings import Settings
from dashboard.sources import discovery

_EVENTS_OF_A_CALL = ("PreToolUse", "PermissionRequest", "PostToolUse", "PostToolUseFailure")
_TODAY = "This goes by today's configuration, which may differ from what the agent had then."


class Reason(Struct):
    hook: ConfiguredHook
    #: Each is None if it cannot be told.
    matches: bool | None
    runs: bool | None
    reason: str
    #: Whether the user is unlikely to have meant it not to run.
    is_mistake: bool = False
    #: What a log has of it on this call.
    run: HookRun | None = None


class Explanation(Struct):
    tool: str
    subject: str
    reasons: list[Reason]
    #: The runs on this call whose hooks are not among those.
    other_runs: list[HookRun]
    notes: list[str]


def known_event(typed: str) -> str:
    """An event that is not known may be a new one, unless it is close to one that is."""
    events = [event for harness in registry.WITH_HOOKS.values() for event in harness.dialect().events]
    meant = matchers.spelt_like(typed, events) or typed
    if meant.lower() != typed.lower():
        raise UserError(f"There is no event {typed}. Is it {meant}?")
    return meant


def of_call(harness: HarnessWithHooks, settings: Settings, call: HookCall) -> list[Reason]:
    """This blocks. A hook whose event is a slip for the call's is listed too."""
    config, dialect = harness.hook_config(settings), harness.dialect()
    folder = Path(call.folder) if call.folder else None
    found, variables = config.load(folder), config.variables(folder)
    reasons = []
    started: dict[object, ConfiguredHook] = {}
    for definition in found.hooks:
        if call.event not in (definition.event, matchers.spelt_like(definition.event, dialect.events)):
            continue
        hook = hook_setup.configured(harness.name, definition, settings)
        matches, why = dialect.fit(definition, call)
        mistake = hook_setup.matcher_problem(hook, [call.name]) if matches is False else None
        runs, off = matches, hook_setup.why_off(definition, config, found.errors)
        if hook_setup.doubts(definition)[0] or off:
            runs, why = False, f"it {off.words if off else hook_setup.doubt_about(hook) or 'is disabled'}"
        elif mistake:
            why = f"it {mistake.words}"
        elif matches and (doubt := hook_setup.doubt_about(hook)):
            runs, why = None, f"it {doubt}"
        elif matches and definition.trust is None and dialect.reviews_hooks:
            runs, why = None, f"it runs if {harness.title} trusts it, which cannot be told from here"
        elif matches and (missing := hook_setup.missing_program(hook, folder, variables)):
            why = f"it fits, but {missing.words}"
        elif matches:
            same = (
                definition.command,
                definition.description,
                definition.condition,
                *definition.plugin_variables.values(),
            )
            is_repeat = started.setdefault(same, hook) is not hook and dialect.runs_repeats_once
            why = "it fits, and runs once although it is configured twice" if is_repeat else "it fits"
        reasons.append(Reason(hook, matches, runs, _as_sentence(why), is_mistake=bool(off or mistake)))
    return reasons


def _as_sentence(words: str) -> str:
    start = words if words.startswith("codexdash") else words[:1].upper() + words[1:]
    return start if words.endswith((".", "?")) else f"{start}."


async def of_past_call(index: Index, settings: Settings, item_id: int) -> Explanation:
    item = await index.item(item_id)
    found = await past_calls.load(index, [item]) if item and isinstance(item.detail, ToolCall) else []
    if not found:
        raise UserError("That is no call of a tool, or none that hooks are run for.")
    (past,) = found
    harness, start = registry.WITH_HOOKS[past.session.harness], past.main_session.cwd or ""
    notes = [_TODAY]
    if not (os.path.isabs(start) and os.path.isdir(start)):
        start = ""
        notes.append("The session's folder is gone, so its project's hooks are not listed.")
    runs = (await hook_runs.fetch(index, Scope(session_id=past.session.id))).runs
    unclaimed = [run for run in runs if run.event in _EVENTS_OF_A_CALL and past.has_fired(run)]
    reasons = []
    for event in (event for event in _EVENTS_OF_A_CALL if event in harness.dialect().events):
        for reason in await asyncio.to_thread(
            of_call, harness, settings, HookCall(event, past.tool, past.input, start)
        ):
            logged = event, text.clip(reason.hook.original or reason.hook.definition.description, Hook.LONGEST_TEXT)
            own = [run for run in unclaimed if (run.event, run.command) == logged]
            if own and reason.matches is not False:
                unclaimed.remove(own[0])
                reason.run, reason.runs, reason.reason = own[0], True, what_it_did(own[0])
            elif reason.runs is not False and not reason.reason.startswith("It fits, and runs once"):
                _without_a_run(reason, harness, event, past.item, past.main_session)
            reasons.append(reason)
    return Explanation(past.tool, past.item.text, reasons, unclaimed, notes)


def what_it_did(run: HookRun) -> str:
    took = f" after {units.duration(run.item.duration_ms)}" if run.item.duration_ms is not None else ""
    ending = "has no result" if run.item.outcome is None else "was killed" if run.outcome == "killed" else run.outcome
    return f"It ran, and {ending}{took}." + (f" {run.headline}" if run.item.outcome and run.headline else "")


def _without_a_run(reason: Reason, harness: HarnessWithHooks, event: str, call: AnyItem, session: Session) -> None:
    hook = reason.hook
    saved = discovery.signature(hook.definition.file)
    unchanged_since = max(hook.definition.prefixed_at or 0, saved.mtime_ns / 1e9 if saved else 0)
    was_captured = hook.is_captured and unchanged_since < (session.started_at or 0)
    if why := harness.dialect().why_not_fired(event, call.outcome):
        reason.runs, reason.reason = False, _as_sentence(why)
    elif was_captured and call.outcome is not None:
        cause = "No dialog opened" if event == "PermissionRequest" else "It did not run"
        reason.runs, reason.reason = False, f"{cause}: capture was on, and has no record of it."
    elif event == "PermissionRequest":
        reason.runs, reason.reason = None, "It runs only if a dialog opens, and the log has no record of it."
    else:
        reason.runs = None
        reason.reason += " The log has no record of it, which proves nothing without capture."

"""Says in plain words what a hook's answer did to the agent, or what it would do."""

from __future__ import annotations

from typing import NamedTuple

from dashboard import text
from dashboard.harnesses import registry
from dashboard.model.config import HookAnswer
from dashboard.model.items import HookOutcome
from dashboard.model.rerun import Effect
from dashboard.reports.hooks.hook_runs import HookRun

_LONGEST_TOLD = 2000
#: What a block does on each event, and whether the model is then told the reason.
_BLOCKS = {
    "PreToolUse": ("The tool call {was} blocked", True),
    "PermissionRequest": ("The request {was} denied", True),
    "PostToolUse": ("The tool had already run", True),
    "Stop": ("The agent {was} kept from finishing", True),
    "SubagentStop": ("The sub-agent {was} kept from finishing", True),
    "UserPromptSubmit": ("The prompt {was} blocked before the model saw it", False),
    "PreCompact": ("The compaction {was} blocked", False),
}
_DID = {"was": "was", "went": "went", "got": "got", "did": "did"}
_WOULD = {"was": "would be", "went": "would go", "got": "would get", "did": "would"}


class Ending(NamedTuple):
    """How a hook ended, as its harness judges it."""

    harness: str
    event: str
    outcome: HookOutcome
    reason: str
    stdout: str
    is_async: bool


def of_run(run: HookRun, stdout: str, output: str) -> Effect:
    hook = run.item.detail
    if run.source == "han" and run.outcome == "failed":
        return Effect("Han does not log what the agent did. It usually blocks on a failure that printed something.")
    # A transcript and a rollout have no reason apart from the output.
    reason = hook.reason or ("" if run.source == "capture" else output)
    return _effect(Ending(run.session.harness, run.event, run.outcome, reason, stdout, hook.background), _DID)


def of_rerun(ending: Ending) -> Effect:
    return _effect(ending, _WOULD)


def _effect(ending: Ending, tense: dict[str, str]) -> Effect:
    effect = _template(ending)
    return Effect(
        effect.sentence.format_map(tense), text.clip(text.without_escapes(effect.told).strip(), _LONGEST_TOLD)
    )


def _template(ending: Ending) -> Effect:
    if ending.is_async:
        return Effect("The agent {did} not wait for it.")
    match ending.outcome:
        case "running":
            return Effect("The agent is waiting for it.")
        case "killed":
            return Effect("The agent {got} no answer from it.")
        case "failed":
            return Effect("The agent {went} on, unaware of the failure.")
    harness = registry.WITH_HOOKS.get(ending.harness)
    answer = harness.read_hook_answer(ending.event, ending.stdout) if harness else HookAnswer()
    if answer.halts:
        return Effect("The agent {was} stopped.")
    if ending.outcome == "blocked":
        sentence, is_told = _BLOCKS.get(ending.event, ("The agent {was} blocked", False))
        told = ending.reason if is_told else ""
    else:
        sentence = f"The tool call {{was}} {answer.tool_call}" if answer.tool_call else "The agent {went} on"
        told = answer.context
    if not told.strip():
        return Effect(f"{sentence}.")
    is_about_agent = sentence.startswith(("The agent", "The sub-agent"))
    return Effect(sentence + (", and {was} told:" if is_about_agent else ", and the agent {was} told:"), told)

"""What Claude Code makes of a hook's exit code and output."""

from __future__ import annotations

from dashboard.model.config import HookAnswer, HookJudgement
from dashboard.sources.values import Json, mapping, parse, string

#: An exit with 2 blocks nothing on these events. It is an error like any other.
_CANNOT_BLOCK = frozenset(
    {
        "SessionStart", "SessionEnd", "Setup", "SubagentStart", "Notification", "PermissionRequest",
        "PermissionDenied", "StopFailure", "InstructionsLoaded", "CwdChanged", "FileChanged", "DirectoryAdded",
        "PostCompact", "PostModelSwitch", "MessageDisplay", "WorktreeRemove",
    }
)  # fmt: skip
#: On these events, plain text goes to the model.
_TEXT_IS_CONTEXT = ("SessionStart", "UserPromptSubmit", "UserPromptExpansion")
#: Claude Code refuses an answer in which one of these fields has another type.
_FIELD_TYPES = {
    "continue": bool,
    "suppressOutput": bool,
    "stopReason": str,
    "reason": str,
    "systemMessage": str,
    "hookSpecificOutput": dict,
}


def judge(event: str, exit_code: int, stdout: str, stderr: str) -> HookJudgement:
    """An answer in JSON decides whatever the exit code is, except that 2 always blocks where it can."""
    printed = stdout.strip()
    answer = parse(printed) if printed.startswith("{") else None
    mistake = _mistake(event, answer) if isinstance(answer, dict) else None
    block = _block(event, answer) if isinstance(answer, dict) and not mistake else None
    if block:
        return block
    if exit_code == 2 or (exit_code and event == "WorktreeCreate"):
        return HookJudgement("failed") if event in _CANNOT_BLOCK else HookJudgement("blocked", stderr.strip())
    if mistake:
        return HookJudgement("failed", f"Claude Code refuses this answer: {mistake}")
    if answer is None and printed.startswith("{") and printed.endswith("}"):
        return HookJudgement("failed", "Claude Code refuses this answer: it is not valid JSON")
    return HookJudgement("passed" if exit_code == 0 or answer is not None else "failed")


def read(event: str, stdout: str) -> HookAnswer:
    answer = parse(stdout)
    if not isinstance(answer, dict):
        return HookAnswer(stdout.strip() if event in _TEXT_IS_CONTEXT else "")
    specific = mapping(answer.get("hookSpecificOutput"))
    found = HookAnswer(string(specific.get("additionalContext")), halts=answer.get("continue") is False)
    decision = specific.get("permissionDecision") or mapping(specific.get("decision")).get("behavior")
    if decision == "ask":
        return found._replace(tool_call="put to the user")
    if "updatedInput" in specific or "updatedInput" in mapping(specific.get("decision")):
        return found._replace(tool_call="rewritten")
    return found._replace(tool_call="approved") if decision == "allow" else found


def halt_in(stdout: str) -> HookJudgement | None:
    """The block of a hook that told the agent to stop altogether. A transcript logs such a run as a success."""
    return _halt(mapping(parse(stdout))) if '"continue"' in stdout else None


def _halt(answer: Json) -> HookJudgement | None:
    return HookJudgement("blocked", string(answer.get("stopReason"))) if answer.get("continue") is False else None


def _mistake(event: str, answer: Json) -> str | None:
    for name, wanted in _FIELD_TYPES.items():
        if name in answer and type(answer[name]) is not wanted:
            return f'"{name}" has the wrong type'
    if answer.get("decision", "approve") not in ("approve", "block"):
        return '"decision" must be "approve" or "block"'
    specific = mapping(answer.get("hookSpecificOutput"))
    if "hookSpecificOutput" in answer and specific.get("hookEventName") != event:
        return f'"hookEventName" must be "{event}"'
    if specific.get("permissionDecision", "allow") not in ("allow", "deny", "ask", "defer"):
        return '"permissionDecision" must be "allow", "deny", "ask" or "defer"'
    return None


def _block(event: str, answer: Json) -> HookJudgement | None:
    specific = mapping(answer.get("hookSpecificOutput"))
    decision = mapping(specific.get("decision"))
    if halt := _halt(answer):
        return halt
    if specific.get("permissionDecision") == "deny":
        return HookJudgement("blocked", string(specific.get("permissionDecisionReason") or answer.get("reason")))
    if event == "PermissionRequest" and decision.get("behavior") == "deny":
        return HookJudgement("blocked", string(decision.get("message")))
    if answer.get("decision") == "block" and event not in _CANNOT_BLOCK:
        return HookJudgement("blocked", string(answer.get("reason")))
    return None

"""What Codex makes of a hook's exit code and output. If it refuses an answer, the hook fails and the action goes on."""

from __future__ import annotations

from typing import Literal

import msgspec
import orjson
from msgspec import Struct, field

from dashboard.model.config import HookAnswer, HookJudgement
from dashboard.sources.values import mapping, parse, string

_PASSED = HookJudgement("passed")
_BLOCKED_BY_EXIT_2 = ("PreToolUse", "PermissionRequest", "PostToolUse", "UserPromptSubmit", "Stop", "SubagentStop")
#: On the other events, Codex lets plain text pass.
_ONLY_JSON = ("Stop", "SubagentStop", "Interrupt")
#: On these events, plain text goes to the model.
_TEXT_IS_CONTEXT = ("SessionStart", "SubagentStart", "UserPromptSubmit")
#: Codex wants one of these names, but it need not be that of the event that fired.
_EventName = Literal[
    "PreToolUse", "PermissionRequest", "PostToolUse", "UserPromptSubmit", "Stop", "SubagentStop", "SessionStart",
    "SubagentStart", "PreCompact", "PostCompact", "Interrupt",
]  # fmt: skip


def _refused(why: str) -> HookJudgement:
    return HookJudgement("failed", f"Codex ignored its answer: {why}")


def _block(reason: str | None, key: str) -> HookJudgement:
    if not reason or reason.isspace():
        return _refused(f'a block needs a "{key}"')
    return HookJudgement("blocked", reason.strip())


class _Strict(Struct, rename="camel", forbid_unknown_fields=True):
    pass


class _Specific(_Strict):
    hook_event_name: _EventName


class _Context(_Specific):
    additional_context: str | None = None


class _Answer(_Strict):
    system_message: str | None = None

    def judge(self) -> HookJudgement:
        return _PASSED


class _Stoppable(_Answer):
    goes_on: bool = field(default=True, name="continue")
    stop_reason: str | None = None
    suppress_output: bool = False

    def judge(self) -> HookJudgement:
        return _PASSED if self.goes_on else HookJudgement("blocked", self.stop_reason or "")

    def refusal_before_a_tool(self) -> HookJudgement | None:
        """The events that come before a tool call have these keys in their schemas, and yet refuse them."""
        if not self.goes_on or self.stop_reason is not None or self.suppress_output:
            return _refused('this event does not take "continue": false, "stopReason" or "suppressOutput"')
        return None


class _SessionStart(_Stoppable):
    hook_specific_output: _Context | None = None


class _SubagentStart(_SessionStart):
    def judge(self) -> HookJudgement:
        return _PASSED


class _Blockable(_Stoppable):
    decision: Literal["block"] | None = None
    reason: str | None = None

    def judge(self) -> HookJudgement:
        if self.goes_on and self.decision:
            return _block(self.reason, "reason")
        return super().judge()


class _UserPromptSubmit(_Blockable):
    hook_specific_output: _Context | None = None


class _AfterTool(_Context):
    updated_output: object = field(default=None, name="updatedMCPToolOutput")


class _PostToolUse(_Blockable):
    hook_specific_output: _AfterTool | None = None

    def judge(self) -> HookJudgement:
        if self.goes_on:
            specific = self.hook_specific_output
            if self.suppress_output or (specific and specific.updated_output is not None):
                return _refused('this event does not take "suppressOutput" or "updatedMCPToolOutput"')
            if self.reason is not None and not self.decision:
                return _refused('"reason" needs a "decision"')
        return super().judge()


class _BeforeTool(_Context):
    permission_decision: Literal["allow", "deny", "ask"] | None = None
    permission_decision_reason: str | None = None
    updated_input: object = None

    def judge(self) -> HookJudgement | None:
        """None if it decides nothing."""
        if (self.permission_decision == "allow") != (self.updated_input is not None):
            return _refused('"permissionDecision": "allow" and "updatedInput" work only together')
        match self.permission_decision:
            case "allow":
                return _PASSED
            case "deny":
                return _block(self.permission_decision_reason, "permissionDecisionReason")
            case "ask":
                return _refused('"permissionDecision" cannot be "ask"')
        if self.permission_decision_reason is not None:
            return _refused('"permissionDecisionReason" needs a "permissionDecision"')
        return None


class _PreToolUse(_Stoppable):
    decision: Literal["approve", "block"] | None = None
    reason: str | None = None
    hook_specific_output: _BeforeTool | None = None

    def judge(self) -> HookJudgement:
        if refusal := self.refusal_before_a_tool():
            return refusal
        if self.hook_specific_output and (judgement := self.hook_specific_output.judge()):
            return judgement
        if self.decision == "block":
            return _block(self.reason, "reason")
        if self.decision == "approve":
            return _refused('"decision" cannot be "approve"')
        return _PASSED if self.reason is None else _refused('"reason" needs a "decision"')


class _Permission(_Strict):
    behavior: Literal["allow", "deny"]
    message: str | None = None
    interrupt: bool = False
    updated_input: object = None
    updated_permissions: object = None


class _OnPermission(_Specific):
    decision: _Permission | None = None


class _PermissionRequest(_Stoppable):
    hook_specific_output: _OnPermission | None = None

    def judge(self) -> HookJudgement:
        if refusal := self.refusal_before_a_tool():
            return refusal
        decision = self.hook_specific_output.decision if self.hook_specific_output else None
        if decision is None:
            return _PASSED
        if decision.interrupt or decision.updated_input is not None or decision.updated_permissions is not None:
            return _refused('"decision" does not take "interrupt", "updatedInput" or "updatedPermissions"')
        return HookJudgement("blocked", (decision.message or "").strip()) if decision.behavior == "deny" else _PASSED


#: Codex does not read the output of the other events' hooks.
_ANSWERS: dict[str, type[_Answer]] = {
    "PreToolUse": _PreToolUse,
    "PermissionRequest": _PermissionRequest,
    "PostToolUse": _PostToolUse,
    "UserPromptSubmit": _UserPromptSubmit,
    "Stop": _Blockable,
    "SubagentStop": _Blockable,
    "SessionStart": _SessionStart,
    "SubagentStart": _SubagentStart,
    "PreCompact": _Stoppable,
    "PostCompact": _Stoppable,
    "Interrupt": _Answer,
}


def judge(event: str, exit_code: int, stdout: str, stderr: str) -> HookJudgement:
    if exit_code == 2 and event in _BLOCKED_BY_EXIT_2:
        if reason := stderr.strip():
            return HookJudgement("blocked", reason)
        return HookJudgement("failed", "Codex ignored its exit code 2: a block needs a reason on stderr")
    if exit_code != 0:
        return HookJudgement("failed")
    answer = stdout.strip()
    if not answer or event not in _ANSWERS:
        return _PASSED
    if not answer.startswith(("{", "[")):
        return _refused(f"a {event} hook may print only JSON") if event in _ONLY_JSON else _PASSED
    try:
        return msgspec.convert(orjson.loads(answer), _ANSWERS[event]).judge()
    except orjson.JSONDecodeError:
        return _refused(f"it starts with {answer[0]}, but is not valid JSON")
    except msgspec.ValidationError as error:
        return _refused(f"it does not fit {event}. {error}")


def read(event: str, stdout: str) -> HookAnswer:
    answer = mapping(parse(stdout)) if event in _ANSWERS else {}
    if not stdout.lstrip().startswith("{"):
        return HookAnswer(stdout.strip() if event in _TEXT_IS_CONTEXT else "")
    specific = mapping(answer.get("hookSpecificOutput"))
    # After a tool call, `continue` only replaces the call's result.
    halts = answer.get("continue") is False and event not in ("PostToolUse", "SubagentStart")
    found = HookAnswer(string(specific.get("additionalContext")), halts)
    if specific.get("updatedInput") is not None:
        return found._replace(tool_call="rewritten")
    is_approval = mapping(specific.get("decision")).get("behavior") == "allow"
    return found._replace(tool_call="approved") if is_approval else found

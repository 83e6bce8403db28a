"""How Claude Code chooses the hooks of an event."""

from __future__ import annotations

import re
from typing import ClassVar

from dashboard.harnesses import matchers
from dashboard.harnesses.claude import conditions
from dashboard.harnesses.matchers import Dialect, UntranslatableError
from dashboard.model.config import Fit, HookCall, HookDefinition
from dashboard.model.items import Outcome

_PLAIN = re.compile(r"[\w|, -]+", re.ASCII)
_TOKEN = re.compile(r"\\.|\[\^?(?:\\.|[^\]\\])*\]|\(\?(?:<[=!]|<\w+>|[a-z-]+:|.)|[*+?}]\+|\{,", re.DOTALL)
#: In JavaScript, any other letter after a backslash stands for itself.
_ESCAPES = "bBdDfnrsStvwW"


def _token_in_python(found: re.Match[str]) -> str:
    token = found[0]
    if token[0] == "\\":
        if token[1] in "cuxk0123456789":
            raise UntranslatableError
        return token[1] if token[1].isalpha() and token[1] not in _ESCAPES else token
    if token[0] == "[":
        if re.search(r"\\[^\WbdDfnrsStvwW]|\\[dwsDWS]-[^\]]|-\\[dwsDWS]", token):
            raise UntranslatableError
        return {"[]": "(?!)", "[^]": "."}.get(token, token)
    if token in ("(?:", "(?=", "(?!", "(?<=", "(?<!"):
        return token
    if token.startswith("(?") and token.endswith(">") and len(token) > 4:
        return "("
    if token.endswith(":"):  # Only recent engines take flags for a group.
        raise UntranslatableError
    if token == "{,":
        return r"\{,"
    raise re.error("only Python takes this")


class ClaudeDialect(Dialect):
    events = (
        "PreToolUse", "PostToolUse", "PostToolUseFailure", "PostToolBatch", "Notification", "UserPromptSubmit",
        "UserPromptExpansion", "SessionStart", "SessionEnd", "Stop", "StopFailure", "Interrupt", "SubagentStart",
        "SubagentStop", "PreCompact", "PostCompact", "PreModelSwitch", "PostModelSwitch", "PermissionRequest",
        "PermissionDenied", "Setup", "TeammateIdle", "TaskCreated", "TaskCompleted", "Elicitation",
        "ElicitationResult", "ConfigChange", "WorktreeCreate", "WorktreeRemove", "InstructionsLoaded", "CwdChanged",
        "FileChanged", "DirectoryAdded", "MessageDisplay", "PreSkillShellCommand",
    )  # fmt: skip
    tool_events = ("PreToolUse", "PermissionRequest", "PermissionDenied", "PostToolUse", "PostToolUseFailure")
    unmatched_events = (
        "Stop", "UserPromptSubmit", "PostToolBatch", "TeammateIdle", "TaskCreated", "TaskCompleted", "WorktreeCreate",
        "WorktreeRemove", "CwdChanged", "MessageDisplay",
    )  # fmt: skip
    sources: ClassVar = {
        "SessionStart": ("startup", "resume", "clear", "compact"),
        "PreCompact": ("manual", "auto"),
        "PostCompact": ("manual", "auto"),
    }
    tools = (
        "Bash", "Edit", "Write", "Read", "Glob", "Grep", "Agent", "AskUserQuestion", "CronCreate", "CronDelete",
        "CronList", "EnterPlanMode", "EnterWorktree", "ExitPlanMode", "ExitWorktree", "ListAgents",
        "ListMcpResourcesTool", "LSP", "Monitor", "NotebookEdit", "PowerShell", "ReadMcpResourceTool",
        "ScheduleWakeup", "SendMessage", "Skill", "TaskCreate", "TaskGet", "TaskList", "TaskOutput", "TaskStop",
        "TaskUpdate", "TodoWrite", "ToolSearch", "WebFetch", "WebSearch", "Workflow",
    )  # fmt: skip
    aliases: ClassVar = {
        "Agent": ("Task",),
        "TaskStop": ("KillShell", "KillBash"),
        "TaskOutput": ("AgentOutputTool", "BashOutputTool", "AgentOutput", "BashOutput"),
        "ListMcpResourcesTool": ("ListMcpResources",),
        "ReadMcpResourceTool": ("ReadMcpResource",),
    }
    runs_repeats_once = True
    reviews_hooks = False

    def listed_names(self, matcher: str) -> list[str] | None:
        return (
            [name.strip() for name in re.split("[|,]", matcher) if name.strip()] if _PLAIN.fullmatch(matcher) else None
        )

    def in_python(self, matcher: str) -> str | None:
        try:
            pattern = _TOKEN.sub(_token_in_python, matcher)
            # Python wants a look-behind to be of one width, and JavaScript does not.
            matchers.compiled(re.sub(r"\(\?<[=!]", "(?=", pattern))
        except re.error:
            return None
        return pattern

    def could_be_new_tool(self, name: str) -> bool:
        return re.fullmatch(r"[A-Z]\w*|mcp__.+__.+", name) is not None

    def tool_name(self, logged: str) -> str:
        return next((name for name, others in self.aliases.items() if logged in others), logged)

    def why_not_fired(self, event: str, outcome: Outcome | None) -> str | None:
        if not event.startswith("PostToolUse"):
            return None
        if outcome in (None, "declined"):
            return "the call was stopped before it ran" if outcome else "the call has not ended"
        if event == "PostToolUse":
            return "a call that fails gives PostToolUseFailure" if outcome in ("failed", "aborted") else None
        return None if outcome in ("failed", "aborted") else "the call did not fail"

    def condition_fit(self, hook: HookDefinition, call: HookCall) -> Fit:
        if call.event not in self.tool_events:
            return Fit(False, f"a hook with an `if` never runs on {call.event}")
        if not call.name:
            return Fit(None, "its `if` depends on the call")
        tool, pattern = conditions.parse(hook.condition)
        fits = self.tool_name(tool) == self.tool_name(call.name) and conditions.takes(pattern, call)
        if fits is None:
            why = "cannot be worked out for this input" if call.input else "depends on the tool's input"
            return Fit(None, f'it may run: "if": "{hook.condition}" {why}')
        return Fit(fits, "" if fits else f'"if": "{hook.condition}" does not fit this call')

    def condition_mistake(self, hook: HookDefinition) -> str | None:
        if hook.event not in self.events:
            return None
        if hook.event not in self.tool_events:
            return f"never fires: a hook with an `if` never runs on {hook.event}."
        written, pattern = conditions.parse(hook.condition)
        tool, start = self.tool_name(written), f'never fires: "if": "{hook.condition}"'
        if tool not in self.tools and (meant := matchers.spelt_like(tool, self.tools)):
            return f'{start} fits no tool. Is it "{meant}"?'
        if not self.could_be_new_tool(tool) or "*" in tool:
            return f'{start} names no tool. It must be one rule, such as "Bash(git *)".'
        if pattern and re.search(r"\)\s*(?:[|,&]+|or)\s*[A-Z]\w*\(", pattern):
            return f"{start} is read as one rule. Give each rule a hook of its own."
        if pattern and conditions.ignores_input(tool):
            return f"{start} has a pattern, and {tool} takes none."
        if self.takes(hook.matcher, tool) is False:
            return f'{start} is about {tool}, which the matcher "{hook.matcher}" does not fit.'
        return None


DIALECT = ClaudeDialect()

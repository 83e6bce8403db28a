"""How Codex chooses the hooks of an event."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import ClassVar

from dashboard.harnesses import matchers
from dashboard.harnesses.matchers import Dialect, UntranslatableError
from dashboard.model.config import HookDefinition
from dashboard.model.items import Outcome

_PLAIN = re.compile(r"[\w|]+", re.ASCII)
#: Python's regular expressions take these, and Rust's do not: look-around, a back-reference, and a stray brace.
_ONLY_PYTHON = re.compile(r"\(\?<?[=!]|\\\d|\{(?!\s*\d)")
#: Rust's take these, and Python's may not: some escapes, flags and named groups, and a repeated repetition.
_ONLY_RUST = re.compile(r"\\[pPxuUb]\{[^}]*\}|\\[pPz]|(?<=\()\?(?:<\w+>|[a-zA-Z-]+:?(?!<))|(?<=[*+?}])[*+?]+")
_LITERAL = re.compile(r"\\\W|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]")
#: Both take these, and read them differently.
_AMBIGUOUS = re.compile(r"\[[^\]]*(?:\[|&&|--|~~)|[*+?}]\+|\\[<>]|\\b\{")
_COMMANDS = ("exec_command", "shell", "shell_command", "local_shell", "container.exec", "unified_exec")


def is_regex(matcher: str) -> bool:
    """Whether Rust's `regex` takes it. Python's parser judges what is left once the differences are taken out."""
    common = _ONLY_RUST.sub(lambda found: "x" if found[0].startswith("\\") else "", _LITERAL.sub("x", matcher))
    try:
        return not _ONLY_PYTHON.search(common) and bool(matchers.compiled(common))
    except (re.error, RecursionError, OverflowError):
        return False


class CodexDialect(Dialect):
    events = (
        "PreToolUse", "PermissionRequest", "PostToolUse", "UserPromptSubmit", "Stop", "SubagentStop", "SessionStart",
        "SubagentStart", "PreCompact", "PostCompact", "Interrupt", "SessionEnd", "PreModelRequest", "PostModelRequest",
    )  # fmt: skip
    tool_events = ("PreToolUse", "PermissionRequest", "PostToolUse")
    unmatched_events = ("UserPromptSubmit", "Stop", "Interrupt", "PreModelRequest", "PostModelRequest")
    sources: ClassVar = {
        "SessionStart": ("startup", "resume", "clear", "compact", "fork"),
        "PreCompact": ("manual", "auto"),
        "PostCompact": ("manual", "auto"),
    }
    tools = (
        "Bash", "apply_patch", "view_image", "update_plan", "request_user_input", "request_permissions", "spawn_agent",
        "collaborationspawn_agent",
    )  # fmt: skip
    aliases: ClassVar = {"apply_patch": ("Edit", "Write"), "spawn_agent": ("Agent",)}
    runs_repeats_once = False
    reviews_hooks = True

    def listed_names(self, matcher: str) -> list[str] | None:
        return matcher.split("|") if _PLAIN.fullmatch(matcher) else None

    def in_python(self, matcher: str) -> str | None:
        if not is_regex(matcher):
            return None
        if _AMBIGUOUS.search(matcher):
            raise UntranslatableError
        return re.sub(r"\(\?<\w+>", "(", matcher).replace(r"\z", r"\Z")

    def could_be_new_tool(self, name: str) -> bool:
        return name[:1].islower()

    def tool_name(self, logged: str) -> str | None:
        """A script is no call of its own, and nor is a write to a command that is running."""
        if logged in ("exec", "wait", "write_stdin"):
            return None
        return "Bash" if logged in _COMMANDS else re.sub(r"\W", "_", logged)

    def why_not_fired(self, event: str, outcome: Outcome | None) -> str | None:
        if event == "PostToolUse" and outcome in (None, "declined"):
            return "the call was stopped before it ran" if outcome else "the call has not ended"
        return None

    def mistake(self, hook: HookDefinition, used: Collection[str] = ()) -> str | None:
        matcher = hook.matcher or ""
        if hook.event in self.tool_events and re.fullmatch(r"\^?mcp__\w+-[\w.*$-]*", matcher):
            return f'never fires: "{matcher}" fits no tool. Is it "{matcher.replace("-", "_")}"?'
        return super().mistake(hook, used)


DIALECT = CodexDialect()

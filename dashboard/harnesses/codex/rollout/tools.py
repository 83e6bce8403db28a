"""What a use of a tool does, whether the model made the call directly or inside a script."""

from __future__ import annotations

import os
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from dashboard import text
from dashboard.harnesses.codex.rollout import patches
from dashboard.harnesses.codex.rollout.policy import Policy, writable_paths
from dashboard.harnesses.codex.rollout.script import UNKNOWN
from dashboard.model.items import Command, Escalation, FileChange, Item, Patch, Plan, PlanStep, Question, Subagent, Tool
from dashboard.sources import shell
from dashboard.sources.values import Json, compact, mapping, sequence, string, strings

_COMMAND_TOOLS = frozenset({"exec_command", "shell", "shell_command", "local_shell", "container.exec", "unified_exec"})
#: When one of these works it gives JSON or nothing, so any other text is Codex's account of a failure.
_JSON_TOOLS = frozenset({
    "spawn_agent", "send_input", "send_message", "followup_task", "wait_agent", "resume_agent", "close_agent",
    "interrupt_agent", "list_agents", "request_user_input", "request_user_input_async", "create_goal", "update_goal",
})  # fmt: skip
LONGEST_COMMAND = 64_000
LONGEST_ARGUMENTS = 300
_LONGEST_FOLDER = 4096

StepDetail = Command | Patch | Plan | Question | Subagent | Tool


class Wish(NamedTuple):
    """What a step asks for beyond the sandbox. It becomes an item when the step is asked about."""

    escalation: Escalation
    #: What to show as the command, if that is not the step's own text.
    command: str = ""


class Step(Struct, omit_defaults=True, gc=False):
    """One use of a tool."""

    tool: str
    detail: StepDetail
    #: It holds UNKNOWN where a script computes a part of it.
    text: str
    wish: Wish | None = None
    #: These five are about its place in a script. `script.ToolCall` explains them.
    conditional: bool = False
    repeats: bool = False
    parallel: bool = False
    fewest_prints: int = 0
    most_prints: int | None = None
    item: Item[StepDetail] | None = None
    request: Item[Escalation] | None = None
    #: The record that a rule let it out of the sandbox, although it did not ask.
    let_out: Item[Escalation] | None = None
    #: Whether Codex has written its own record of how the step ended.
    reported: bool = False
    #: The id of the process that it left running, or that it writes to.
    process: str | None = None

    def is_command(self) -> bool:
        return type(self.detail) is Command

    def is_patch(self) -> bool:
        return type(self.detail) is Patch

    def is_other_tool(self) -> bool:
        return type(self.detail) is Tool

    def is_failure(self, notice: str) -> bool:
        """Whether a text in the place of this step's output can only be an error."""
        return self.tool in _JSON_TOOLS and not notice.startswith(("{", "["))

    def shown(self) -> str:
        return self.text.replace(UNKNOWN, "…")

    def fits(self, command: str) -> bool:
        """Whether this step could have produced a command, given the parts that it computes."""
        if UNKNOWN not in self.text:
            return self.text == command
        first, *middle, last = self.text.split(UNKNOWN)
        position = len(first)
        for piece in middle:
            position = command.find(piece, position)
            if position < 0:
                return False
            position += len(piece)
        return command.startswith(first) and command[position:].endswith(last)

    def doing(self) -> str:
        """What the agent is doing while this step is open."""
        if self.tool == "wait_agent":
            return "waiting for sub-agents"
        verb = {Patch: "editing", Subagent: "starting", Tool: self.tool}.get(type(self.detail), "")
        return text.one_line(f"{verb} {self.shown()}", 300)


def describe(tool: str, argument: object, policy: Policy) -> Step:
    arguments = mapping(argument)
    if (patch := patches.text_in(tool, argument)) is not None:
        return _written_patch(patch, policy)
    if tool in _COMMAND_TOOLS:
        named = string(arguments.get("workdir") or arguments.get("working_directory"))
        folder = _folder(named, policy.cwd) if named else None
        wish = _wish_of_command(arguments)
        if wish:
            wish.escalation.folder = folder
        command = shell.typed(arguments.get("cmd") or arguments.get("command")) or UNKNOWN
        return Step(tool, Command(folder=folder), text.clip(command, LONGEST_COMMAND), wish)
    if tool == "update_plan":
        return _plan(tool, arguments)
    if tool in ("request_user_input", "request_user_input_async"):
        return _question(tool, arguments)
    if tool == "spawn_agent":
        task = string(arguments.get("task_name")) or text.one_line(string(arguments.get("message")), 200)
        return Step(tool, Subagent(), task)
    if tool == "request_permissions":
        permissions = permissions_text(arguments.get("permissions"))
        wanted = Escalation("permissions", justification=string(arguments.get("reason")), permissions=permissions)
        return Step(tool, Tool(), permissions, Wish(wanted))
    return Step(tool, Tool(), text.clip(argument_text(argument), LONGEST_ARGUMENTS))


@lru_cache(maxsize=16)
def _folder(named: str, cwd: str) -> str:
    if UNKNOWN in named:
        return text.clip(named.replace(UNKNOWN, "…"), _LONGEST_FOLDER)
    return text.clip(os.path.normpath(os.path.join(cwd, named)), _LONGEST_FOLDER)


def argument_text(argument: object) -> str:
    if not argument:
        return ""
    return string(argument) or compact(argument)


def _plan(tool: str, arguments: Json) -> Step:
    rows = map(mapping, sequence(arguments.get("plan")))
    steps = [PlanStep(string(row.get("step")), string(row.get("status"))) for row in rows]
    current = next((step.text for step in steps if step.status == "in_progress"), "")
    return Step(tool, Plan(steps), current)


def _question(tool: str, arguments: Json) -> Step:
    asked, options = [], []
    for question in map(mapping, sequence(arguments.get("questions"))):
        asked.append(string(question.get("question") or question.get("title")))
        for option in sequence(question.get("options")):
            options.append(string(option) or string(mapping(option).get("label")))
    return Step(tool, Question(options, blocking=tool == "request_user_input"), "\n".join(asked))


def _written_patch(patch: str, policy: Policy) -> Step:
    changes = patches.written_changes(patch)
    outside = policy.outside([path for path in Patch(changes).paths if UNKNOWN not in path])
    step = patch_step(changes, policy)
    if outside:
        step.wish = Wish(Escalation("patch"), " ".join(["apply_patch", *outside]))
    return step


def patch_step(changes: list[FileChange], policy: Policy) -> Step:
    patch = patches.in_folder(changes, policy.cwd)
    return Step("apply_patch", patch, ", ".join(patch.paths))


def _wish_of_command(arguments: Json) -> Wish | None:
    level = arguments.get("sandbox_permissions")
    if level == "require_escalated" or arguments.get("with_escalated_permissions") is True:
        wanted = Escalation("command")
    elif level == "with_additional_permissions":
        wanted = Escalation("permissions", permissions=permissions_text(arguments.get("additional_permissions")))
    else:
        return None
    wanted.justification = string(arguments.get("justification")).replace(UNKNOWN, "…")
    prefix = strings(arguments.get("prefix_rule"))
    if prefix and not any(UNKNOWN in word for word in prefix):
        wanted.prefix_rule = prefix
    return Wish(wanted)


def permissions_text(value: object) -> str:
    """Permissions in words. It is empty if there are none."""
    permissions = mapping(value)
    network = permissions.get("network")
    words = ["network"] if network is True or mapping(network).get("enabled") is True else []
    words += [f"write {path}" for path in writable_paths(permissions)]
    words += [f"read {path}" for path in strings(mapping(permissions.get("file_system")).get("read"))]
    if words:
        return ", ".join(words)
    return argument_text({key: inner for key, inner in permissions.items() if inner and key != "network"})

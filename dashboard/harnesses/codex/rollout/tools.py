"""What a tool call does, whether the model made it directly or inside a script."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from dashboard import text
from dashboard.events import Item, Json, Kind
from dashboard.harnesses.codex.rollout.policy import Policy, writable_paths
from dashboard.harnesses.codex.rollout.script import UNKNOWN
from dashboard.sources import shell
from dashboard.sources.values import compact, mapping, sequence, string, strings

_COMMAND_TOOLS = frozenset({"exec_command", "shell", "shell_command", "local_shell", "container.exec", "unified_exec"})
_PATCH_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\s*$", re.MULTILINE)
LONGEST_COMMAND = 64_000


@dataclass(slots=True)
class Step:
    """One use of a tool."""

    tool: str
    kind: Kind
    #: May hold UNKNOWN where a script computes it.
    text: str
    data: Json = field(default_factory=dict)
    #: What it asks for beyond the sandbox, until that becomes `request`.
    wants: Json | None = None
    conditional: bool = False
    repeats: bool = False
    parallel: bool = False
    #: How much its script can print in a run that reaches it.
    fewest_prints: int = 0
    most_prints: int | None = None
    call_id: str = ""
    item: Item | None = None
    request: Item | None = None
    #: Whether Codex has written its own record of how it ended.
    reported: bool = False
    process: str | None = None

    @property
    def shown(self) -> str:
        return self.text.replace(UNKNOWN, "…")

    def fits(self, command: str) -> bool:
        """Whether this step could have produced a command, given what it computes."""
        if UNKNOWN not in self.text:
            return self.text == command
        first, *middle, last = self.text.split(UNKNOWN)
        position = len(first)
        for piece in middle:
            if (position := command.find(piece, position)) < 0:
                return False
            position += len(piece)
        return command.startswith(first) and command[position:].endswith(last)

    def doing(self) -> str:
        prefix = {"patch": "editing ", "tool": f"{self.tool} ", "subagent": "starting "}.get(self.kind, "")
        return "waiting for sub-agents" if self.tool == "wait_agent" else text.one_line(prefix + self.shown, 300)


def patch_in(tool: str, argument: object) -> str | None:
    if tool == "apply_patch":
        return string(argument) or string(mapping(argument).get("input") or mapping(argument).get("patch"))
    words = strings(mapping(argument).get("command"))
    return words[1] if len(words) == 2 and words[0] in ("apply_patch", "applypatch") else None


def describe(tool: str, argument: object, policy: Policy) -> Step:
    arguments = mapping(argument)
    if "cmd" not in arguments and (patch := patch_in(tool, argument)) is not None:
        return _patch(patch, policy)
    if tool in _COMMAND_TOOLS:
        command = shell.typed(arguments.get("cmd") or arguments.get("command")) or UNKNOWN
        return Step(tool, "command", text.clip(command, LONGEST_COMMAND), wants=_escalation(arguments))
    if tool == "update_plan":
        plan = [
            [string(row.get("step")), string(row.get("status"))]
            for row in map(mapping, sequence(arguments.get("plan")))
        ]
        current = next((step for step, status in plan if status == "in_progress"), "")
        return Step(tool, "plan", current, {"steps": plan})
    if tool in ("request_user_input", "request_user_input_async"):
        questions = [mapping(question) for question in sequence(arguments.get("questions"))]
        asked = "\n".join(string(question.get("question") or question.get("title")) for question in questions)
        options = [string(o) or string(mapping(o).get("label")) for q in questions for o in sequence(q.get("options"))]
        return Step(tool, "question", asked, {"options": options, "blocking": tool == "request_user_input"})
    if tool == "spawn_agent":
        task = string(arguments.get("task_name")) or text.one_line(string(arguments.get("message")), 200)
        return Step(tool, "subagent", task)
    if tool == "request_permissions":
        permissions = permissions_text(arguments.get("permissions"))
        wants = {"kind": "permissions", "justification": string(arguments.get("reason")), "permissions": permissions}
        return Step(tool, "tool", permissions, wants=wants)
    return Step(tool, "tool", text.clip(string(argument) or (compact(argument) if argument else ""), 300))


def _patch(patch: str, policy: Policy) -> Step:
    files = _PATCH_FILE.findall(patch)
    step = patched(files, patch.count("\n+"), patch.count("\n-"), policy)
    if outside := policy.outside([path for path in files if UNKNOWN not in path]):
        step.wants = {"kind": "patch", "command": " ".join(["apply_patch", *outside])}
    return step


def patched(files: list[str], added: int, removed: int, policy: Policy) -> Step:
    names = [path.replace(UNKNOWN, "…").removeprefix(f"{policy.cwd}/") for path in files]
    return Step("apply_patch", "patch", ", ".join(names), {"files": names, "added": added, "removed": removed})


def _escalation(arguments: Json) -> Json | None:
    level = arguments.get("sandbox_permissions")
    if level == "require_escalated" or arguments.get("with_escalated_permissions") is True:
        wants: Json = {"kind": "command"}
    elif level == "with_additional_permissions":
        wants = {"kind": "permissions", "permissions": permissions_text(arguments.get("additional_permissions"))}
    else:
        return None
    wants["justification"] = string(arguments.get("justification")).replace(UNKNOWN, "…")
    if (prefix := strings(arguments.get("prefix_rule"))) and not any(UNKNOWN in word for word in prefix):
        wants["prefix_rule"] = prefix
    return wants


def permissions_text(value: object) -> str:
    """Permissions in words. Empty when there are none."""
    permissions = mapping(value)
    files, network = mapping(permissions.get("file_system")), permissions.get("network")
    words = ["network"] if network is True or mapping(network).get("enabled") is True else []
    words += [f"write {path}" for path in writable_paths(permissions)]
    words += [f"read {path}" for path in strings(files.get("read"))]
    others = {key: inner for key, inner in permissions.items() if inner and key != "network"}
    return ", ".join(words) or (compact(others) if others else "")

"""What a use of one of Claude Code's tools does, and what a person would be asked about it."""

from __future__ import annotations

from msgspec import Struct

from dashboard import text
from dashboard.harnesses.claude.transcript import edits
from dashboard.model.items import Command, FileChange, Patch, Plan, PlanStep, Question, Subagent, Tool
from dashboard.model.session import RequestKind
from dashboard.sources.values import Json, compact, mapping, sequence, string

LONGEST_COMMAND = 64_000
SHELLS = ("Bash", "PowerShell")
#: For a tool of Claude Code's own, the first of these arguments that it has says what the call is about.
_SUBJECTS = ("file_path", "pattern", "url", "query", "skill", "subject", "command", "path")

CallDetail = Command | Patch | Plan | Question | Subagent | Tool


class Use(Struct, gc=False):
    detail: CallDetail
    #: The item's text.
    shown: str
    #: What a prompt about it would be, and its whole subject. The kind is None for a tool that never has one.
    request_kind: RequestKind | None = None
    asked: str = ""


def describe(tool: str, arguments: Json, folder: str) -> Use:
    if tool in SHELLS:
        command = text.clip(string(arguments.get("command")), LONGEST_COMMAND)
        return Use(Command(), command, "command", command)
    if tool in edits.TOOLS:
        change = FileChange(edits.path_in(arguments).removeprefix(f"{folder}/"), "update")
        edits.estimate_lines(change, arguments)
        return Use(Patch([change], folder), change.path, "patch", f"{tool.lower()} {change.path}")
    if tool == "TodoWrite":
        rows = map(mapping, sequence(arguments.get("todos")))
        return plan([PlanStep(string(row.get("content")), string(row.get("status"))) for row in rows])
    if tool == "AskUserQuestion":
        return _question(arguments)
    if tool in ("Agent", "Task"):
        return Use(Subagent(), text.one_line(string(arguments.get("description") or arguments.get("prompt")), 200))
    if tool == "ExitPlanMode":
        proposed = text.clip(string(arguments.get("plan")), LONGEST_COMMAND)
        return Use(Tool(), "", "plan", proposed or "start on the plan")
    subject = text.clip(subject_of(tool, arguments).removeprefix(f"{folder}/"), LONGEST_COMMAND)
    kind: RequestKind = "network" if tool in ("WebFetch", "WebSearch") else "tool"
    return Use(Tool(), text.clip(subject, 300), kind, f"{tool} {subject}".rstrip())


def plan(steps: list[PlanStep]) -> Use:
    return Use(Plan(steps), next((step.text for step in steps if step.status == "in_progress"), ""))


def _question(arguments: Json) -> Use:
    asked, options = [], []
    for question in map(mapping, sequence(arguments.get("questions"))):
        asked.append(string(question.get("question")))
        options += [
            string(option) or string(mapping(option).get("label")) for option in sequence(question.get("options"))
        ]
    whole = text.clip("\n".join(asked), LONGEST_COMMAND)
    return Use(Question(options, blocking=True), whole, "question", whole)


def subject_of(tool: str, arguments: Json) -> str:
    if not tool.startswith("mcp__"):
        for name in _SUBJECTS:
            if name in arguments:
                return string(arguments[name])
    return compact(arguments) if arguments else ""

"""What each of OpenCode's tools is, and what its edits changed."""

from __future__ import annotations

from typing import NamedTuple

from dashboard import text
from dashboard.model.items import Command, FileChange, Patch, Plan, PlanStep, Question, Subagent, Tool
from dashboard.model.session import RequestKind
from dashboard.sources import diffs
from dashboard.sources.values import Json, compact, mapping, sequence, string

CallDetail = Command | Patch | Plan | Question | Subagent | Tool
_LONGEST_COMMAND = 64_000
_SUBJECTS = ("filePath", "pattern", "path", "url", "query", "name")
_HEADS = ("*** Add File: ", "*** Update File: ", "*** Delete File: ")


class Use(NamedTuple):
    detail: CallDetail
    shown: str
    #: What a prompt about it would be. None for a tool that never has one.
    request_kind: RequestKind | None = None


def _path(given: Json) -> str:
    return string(given.get("filePath") or given.get("path"))


def describe(tool: str, given: Json, folder: str) -> Use:
    match tool:
        case "bash":
            command = Command(folder=string(given.get("workdir")) or None)
            return Use(command, text.clip(string(given.get("command")), _LONGEST_COMMAND), "command")
        case "edit" | "multiedit" | "write" | "patch":
            files = [_counted(FileChange(path, "update"), diff, folder) for path, diff in requested(given)]
            return Use(Patch(files, folder), ", ".join(change.path for change in files), "patch")
        case "todowrite":
            rows = map(mapping, sequence(given.get("todos")))
            steps = [PlanStep(string(row.get("content")), string(row.get("status"))) for row in rows]
            return Use(Plan(steps), next((step.text for step in steps if step.status == "in_progress"), ""))
        case "question":
            questions = list(map(mapping, sequence(given.get("questions"))))
            labels = [
                string(mapping(option).get("label")) for each in questions for option in sequence(each.get("options"))
            ]
            asked = "\n".join(string(each.get("question")) for each in questions)
            return Use(Question(labels, blocking=True), text.clip(asked, _LONGEST_COMMAND), "question")
        case "task":
            return Use(Subagent(), text.one_line(string(given.get("description") or given.get("prompt")), 200))
    subject = next((string(given[name]) for name in _SUBJECTS if name in given), compact(given) if given else "")
    return Use(Tool(), text.clip(subject.removeprefix(f"{folder}/"), 300), "network" if "web" in tool else "tool")


def _counted(change: FileChange, diff: list[str], folder: str) -> FileChange:
    change.path = change.path.removeprefix(f"{folder}/")
    diffs.count_lines(change, diff)
    return change


def requested(given: Json) -> list[tuple[str, list[str]]]:
    """Each file with its diff, as far as the call's input tells."""
    found: list[tuple[str, list[str]]] = []
    for line in diffs.lines_of(string(given.get("patchText"))):
        if line.startswith(_HEADS):
            found.append((line.partition(": ")[2], []))
        elif found and not line.startswith("*** "):
            found[-1][1].append(line)
    edits = map(mapping, sequence(given.get("edits")) or [given])
    pairs = ((string(edit.get("oldString")), string(edit.get("newString") or edit.get("content"))) for edit in edits)
    return found or [(_path(given), [line for pair in pairs for line in diffs.between(*pair)])]


def _hunks(patch: str) -> list[str]:
    lines = diffs.lines_of(patch)
    return lines[next((number for number, line in enumerate(lines) if line.startswith("@@")), len(lines)) :]


def reported(result: Json, path: str, folder: str) -> list[tuple[FileChange, list[str]]]:
    """What an edit's result says that it changed. `path` is the file that the call named."""
    found = []
    for file in map(mapping, sequence(result.get("files")) or ([result] if result.get("diff") else [])):
        change = FileChange(string(file.get("filePath") or file.get("file")) or path, "update")
        kind = file.get("type") if "filePath" in file else file.get("status")
        if kind in ("add", "added"):
            change.kind = "add"
        elif kind in ("delete", "deleted"):
            change.kind = "delete"
        elif moved_to := string(file.get("movePath")):
            change.kind, change.moved_to = "move", moved_to.removeprefix(f"{folder}/")
        diff = _hunks(string(file.get("patch") or file.get("diff")))
        found.append((_counted(change, diff, folder), diff))
    return found

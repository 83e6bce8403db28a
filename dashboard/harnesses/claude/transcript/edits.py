"""The change that an edit makes to a file, from what the model asked for or from Claude Code's record of making it."""

from __future__ import annotations

import re

from dashboard.harnesses.claude.transcript.records import Result
from dashboard.model.items import FileChange
from dashboard.sources import diffs
from dashboard.sources.values import Json, integer, mapping, sequence, string, strings

TOOLS = frozenset({"Edit", "MultiEdit", "Write", "NotebookEdit"})
_USERS_HOME = re.compile(r"/root|(?:\w:)?/(?:home|Users)/[^/]+")


def path_in(arguments: Json) -> str:
    return string(arguments.get("file_path") or arguments.get("notebook_path"))


def is_plan(path: str, folder: str, home: str) -> bool:
    """Whether it is one of the plans that Claude Code keeps in its home. The log may come from another machine."""
    path = path.replace("\\", "/")
    owner, found, _ = path.partition("/.claude/plans/")
    is_of_project = owner == folder.replace("\\", "/") and not _USERS_HOME.fullmatch(owner)
    return path.startswith(f"{home}/plans/") or (bool(found) and not is_of_project)


def during_command(result: Result) -> list[tuple[FileChange, list[str]]]:
    """The files that changed while a shell command ran, each with its diff. Only the first few have one."""
    logged = mapping(result.bash_edit_diff)
    with_diffs = {string(file.get("filePath")): file for file in map(mapping, sequence(logged.get("files")))}
    created, deleted = (set(strings(logged.get(name))) for name in ("createdFiles", "deletedFiles"))
    found = []
    for path in filter(None, dict.fromkeys([*with_diffs, *strings(logged.get("changedFiles"))])):
        file, change = with_diffs.get(path, {}), FileChange(path, "update")
        if file.get("deleted") or path in deleted:
            change.kind = "delete"
        elif file.get("created") or path in created:
            change.kind = "add"
        diff = _hunks(file.get("hunks"))
        diffs.count_lines(change, diff)
        change.has_counts = bool(diff)
        found.append((change, diff))
    return found


def requested_diff(arguments: Json) -> list[str]:
    """It has no line numbers, and cannot show what a write replaces, because the file is not at hand."""
    diff = []
    for edit in map(mapping, sequence(arguments.get("edits")) or [arguments]):
        before = string(edit.get("old_string"))
        after = string(edit.get("new_string") or edit.get("content") or edit.get("new_source"))
        diff += diffs.between(before, after)
    return diff


def reported_diff(result: Result) -> list[str]:
    if result.type == "create":
        return ["+" + line for line in diffs.lines_of(string(result.content))]
    return _hunks(result.structured_patch)


def _hunks(logged: object) -> list[str]:
    diff = []
    for hunk in map(mapping, sequence(logged)):
        old_start, old_lines = integer(hunk.get("oldStart")), integer(hunk.get("oldLines"))
        new_start, new_lines = integer(hunk.get("newStart")), integer(hunk.get("newLines"))
        diff += [f"@@ -{old_start},{old_lines} +{new_start},{new_lines} @@", *strings(hunk.get("lines"))]
    return diff


def estimate_lines(change: FileChange, arguments: Json) -> None:
    """Until the result comes, and where it has no diff. Comparing the two texts properly costs too much here."""
    for edit in map(mapping, sequence(arguments.get("edits")) or [arguments]):
        before = string(edit.get("old_string")).splitlines()
        after = string(edit.get("new_string") or edit.get("content") or edit.get("new_source")).splitlines()
        unchanged = len(set(before).intersection(after)) if before else 0
        change.added += len(after) - unchanged
        change.removed += len(before) - unchanged

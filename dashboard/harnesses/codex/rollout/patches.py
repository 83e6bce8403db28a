"""The files that a patch changes, from the text that the model wrote or from Codex's record of applying it."""

from __future__ import annotations

import posixpath
import re
from typing import Literal

from dashboard.harnesses.codex.rollout.script import UNKNOWN
from dashboard.model.items import FileChange, Patch
from dashboard.sources.values import Json, mapping, string, strings

_HEADER = re.compile(r"^\*\*\* (Add File|Update File|Delete File|Move to): (.+?)\s*$", re.MULTILINE)
_OPENING = "*** Begin Patch"
#: Codex takes a shell command for a patch only if it is this and nothing more.
_HERE_DOCUMENT = re.compile(
    r"(?:cd +(?P<folder>'[^'\n]*'|\"[^\"\n]*\"|[^\s&]+) *&&\s*)?apply_?patch *<<-? *['\"]?(?P<end>\w+)['\"]? *\n"
    r"(?P<patch>(?:(?!(?P=end)\n).*\n)*+)(?P=end)"
)
_KINDS: dict[str, Literal["add", "update", "delete"]] = {"add": "add", "update": "update", "delete": "delete"}


def text_in(tool: str, argument: object) -> str | None:
    """The patch in a call, if it holds one. Some models pass it to a shell tool, and Codex then applies it itself."""
    arguments = mapping(argument)
    if tool == "apply_patch":
        return string(argument) or string(arguments.get("input") or arguments.get("patch"))
    command = arguments.get("cmd") or arguments.get("command")
    if type(command) is str and _OPENING not in command:
        return None
    words = strings(command)
    folder = string(arguments.get("workdir"))
    if len(words) == 2 and words[0] in ("apply_patch", "applypatch"):
        return _under(folder, words[1])
    typed = words[-1] if words else string(command)
    if _OPENING in typed and (found := _HERE_DOCUMENT.fullmatch(typed.strip())):
        return _under(posixpath.join(folder, (found["folder"] or "").strip("'\"")), found["patch"])
    return None


def _under(folder: str, patch: str) -> str:
    """The patch with its relative paths led from the session's folder, when it was applied in another."""
    if not folder:
        return patch
    return _HEADER.sub(
        lambda header: f"*** {header[1]}: {posixpath.normpath(posixpath.join(folder, header[2]))}", patch
    )


def written_changes(patch: str) -> list[FileChange]:
    """The changes in a patch's text. A path holds UNKNOWN where a script computes it."""
    changes: list[FileChange] = []
    headers = list(_HEADER.finditer(patch))
    ends = [header.start() for header in headers[1:]] + [len(patch)]
    for header, end in zip(headers, ends, strict=False):
        action, path = header.groups()
        if action == "Move to" and changes:
            changes[-1].kind = "move"
            changes[-1].moved_to = path
        else:
            changes.append(FileChange(path, _KINDS.get(action.removesuffix(" File").lower(), "update")))
        changes[-1].added += patch.count("\n+", header.end(), end)
        changes[-1].removed += patch.count("\n-", header.end(), end)
    return changes


def reported_changes(changes: Json) -> list[FileChange]:
    return [_reported_change(path, mapping(change)) for path, change in changes.items()]


def _reported_change(path: str, change: Json) -> FileChange:
    lines = "\n" + diff(change)
    moved_to = string(change.get("move_path")) or None
    kind = _KINDS.get(string(change.get("type")), "update")
    return FileChange(path, "move" if moved_to else kind, lines.count("\n+"), lines.count("\n-"), moved_to)


def diff(change: Json) -> str:
    """One file's reported change, as the body of a unified diff."""
    if "content" not in change:
        return string(change.get("unified_diff")).rstrip("\n")
    sign = "-" if change.get("type") == "delete" else "+"
    return "\n".join(sign + line for line in string(change["content"]).removesuffix("\n").split("\n"))


def in_folder(changes: list[FileChange], folder: str) -> Patch:
    """A patch of these changes, with their paths as a person in that folder would write them."""

    def shown(path: str) -> str:
        return path.replace(UNKNOWN, "…").removeprefix(f"{folder}/").removeprefix(f"{folder}\\")

    for change in changes:
        change.path = shown(change.path)
        change.moved_to = change.moved_to and shown(change.moved_to)
    return Patch(changes, folder)

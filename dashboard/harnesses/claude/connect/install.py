"""Puts the hook and the status line in the text of a user's settings, and takes them out again."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from dashboard.errors import UserError
from dashboard.model.config import Connection, FileEdit
from dashboard.settings import Settings
from dashboard.sources import config_files, hook_command, json_edit
from dashboard.sources.values import Json, mapping, sequence, string

_ENTRY = Path(__file__).with_name("entry.py")
_HOOKS = ("hooks", "PermissionRequest")
_TIMEOUT_SECONDS = 7 * 86_400
_TURNED_OFF = "`disableAllHooks` is set there, so Claude Code runs neither."


class ClaudeConnector:
    modules = tuple(str(_ENTRY.with_name(name)) for name in ("waiting_hook.py", "status_line.py"))
    explanation = (
        "The hook lets codexdash answer Claude Code in any terminal. Its own dialog works as before.\n"
        "The status line gives codexdash the context window and the limits. If you have one, it looks as it did.\n"
        "If you have none, Claude Code stops showing its hint `? for shortcuts`."
    )

    def __init__(self, settings: Settings) -> None:
        self._folder = str(settings.connect_dir)
        self._paths = [home / "settings.json" for home in settings.claude_homes if home.is_dir()]

    def _command(self, job: str, own: str = "") -> str:
        """If Python or codexdash is gone, the tests fail and only the user's own command runs."""
        python, entry = shlex.quote(sys.executable), shlex.quote(str(_ENTRY))
        run = f"test -x {python} && test -s {entry} && exec {python} -IS {entry} 1 {job} {shlex.quote(self._folder)}"
        return f'{run} "$0" {shlex.quote(own)}; eval {shlex.quote(own)}' if own else f"{run}; true"

    def connections(self) -> list[Connection]:
        found = []
        for path in self._paths:
            document = json_edit.document(path, config_files.read(path) or "")
            hooks = [string(handler.get("command")) for _, _, handler in _our_handlers(document)]
            line = string(mapping(document.get("statusLine")).get("command"))
            has_line = hook_command.is_ours(line)
            is_current = set(hooks) <= {self._command("request")}
            is_current &= not has_line or line == self._command("status", _own_line(path, line))
            problem = None if is_current else "It was set up by another copy of codexdash. Run `codexdash connect on`."
            if document.get("disableAllHooks") is True and (hooks or has_line):
                problem = _TURNED_OFF
            found.append(Connection("claude-code", str(path), bool(hooks), has_line, problem))
        return found

    def edits(self, *, is_on: bool) -> list[FileEdit]:
        found = {}
        for path in self._paths:
            before = config_files.read(path, keep_byte_order_mark=True)
            after = self._connected(path, before or "") if is_on else _disconnected(path, before or "")
            if json_edit.document(path, after) != json_edit.document(path, before or ""):
                found[path.resolve()] = FileEdit(path, before, after)  # Several homes may link to one file.
        return list(found.values())

    def _connected(self, path: Path, source: str) -> str:
        document = json_edit.document(path, source)
        handlers, hook = _our_handlers(document), self._command("request")
        for group, position, _ in handlers:
            source = json_edit.put(path, source, (*_HOOKS, group, "hooks", position, "command"), hook)
        if not handlers:
            handler = {"type": "command", "command": hook, "timeout": _TIMEOUT_SECONDS}
            source = json_edit.append(path, source, _HOOKS, {"hooks": [handler]})
        if document.get("statusLine") is None:
            return json_edit.put(path, source, ("statusLine",), {"type": "command", "command": self._command("status")})
        line = string(mapping(document["statusLine"]).get("command"))
        own = _own_line(path, line) if hook_command.is_ours(line) else line
        return json_edit.put(path, source, ("statusLine", "command"), self._command("status", own))


def has_hook(homes: Sequence[Path]) -> bool:
    """Whether each of the homes has it. This blocks."""
    paths = [home / "settings.json" for home in homes if home.is_dir()]
    try:
        return all(_our_handlers(json_edit.document(path, config_files.read(path) or "")) for path in paths)
    except UserError:
        return False  # `connect on` says what is wrong with the file.


def _our_handlers(document: Json) -> list[tuple[int, int, Json]]:
    groups = map(mapping, sequence(mapping(document.get("hooks")).get("PermissionRequest")))
    return [
        (number, position, handler)
        for number, group in enumerate(groups)
        for position, handler in enumerate(map(mapping, sequence(group.get("hooks"))))
        if hook_command.is_ours(string(handler.get("command")))
    ]


def _own_line(path: Path, line: str) -> str:
    """The user's command inside ours. It is empty if they had none."""
    try:
        words = shlex.split(line)
    except ValueError:
        words = []
    match words:
        case ["test", *_, "status", _, "$0", ran, "eval", own] if ran == f"{own};":
            return own
        case ["test", *_, "status", _, "true"]:
            return ""
    raise UserError(f"{path}: the status line that codexdash wrote was edited by hand. Write your own command there.")


def _disconnected(path: Path, source: str) -> str:
    document = json_edit.document(path, source)
    line = string(mapping(document.get("statusLine")).get("command"))
    if hook_command.is_ours(line):
        own = _own_line(path, line)
        place = ("statusLine", "command")
        source = json_edit.put(path, source, place, own) if own else json_edit.remove(path, source, place[:1])
    for group, position, _ in reversed(_our_handlers(document)):
        is_alone = len(json_edit.document(path, source)["hooks"]["PermissionRequest"][group]["hooks"]) == 1
        source = json_edit.remove(path, source, (*_HOOKS, group) if is_alone else (*_HOOKS, group, "hooks", position))
    return source

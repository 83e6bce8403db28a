"""What a thread was allowed to do, and with which model, as its turns' contexts record it."""

from __future__ import annotations

import ntpath
import posixpath
import re

from msgspec import Struct, field

from dashboard.harnesses.codex.rollout import messages
from dashboard.harnesses.codex.rollout.prefixes import AllowedPrefixes
from dashboard.model.items import SettingsChange
from dashboard.sources.reader import Log
from dashboard.sources.values import Json, mapping, sequence, string, strings

_TEMPORARY = ("/tmp", "/private/tmp", "/var/folders", "/private/var/folders")
_WINDOWS_TEMPORARY = "/appdata/local/temp/"
_WINDOWS_FOLDER = re.compile(r"[A-Za-z]:[\\/]|\\\\")
_PROTECTED = (".git", ".codex", ".agents")
_NO_SANDBOX = ("danger-full-access", "external-sandbox")
_ENVIRONMENT = re.compile(r"<(cwd|approval_policy|sandbox_mode)>([^<]*)</")
_REVIEWER = re.compile(r"`approvals_reviewer` \w+ `(\w+)`")
_APPROVED_PREFIXES = "prefix rules have already been approved: "


class Policy(Struct, gc=False):
    cwd: str = ""
    #: The model, effort, approval policy, sandbox and the like, as last shown.
    settings: dict[str, str] = field(default_factory=dict)
    delegation: str = ""
    #: The reviewer that the instructions to the model name.
    announced_reviewer: str = ""
    writable: list[str] = field(default_factory=list)
    #: Folders that `request_permissions` opened.
    granted: list[str] = field(default_factory=list)
    allowed_prefixes: AllowedPrefixes = field(default_factory=AllowedPrefixes)
    #: Whether a `world_state` record lists them. Its list is whole, while the one in the instructions may be cut.
    has_whole_list: bool = False

    @property
    def auto_review(self) -> bool:
        return self.settings.get("reviewer", "user") != "user"

    def lets_out(self, command: str) -> bool:
        """Whether a rule takes a command out of the sandbox, whether or not the model asks for that."""
        return self.allowed_prefixes.cover(command) and self.settings.get("sandbox") not in _NO_SANDBOX

    def turn_context(self, log: Log, context: Json) -> None:
        sandbox, profile = mapping(context.get("sandbox_policy")), mapping(context.get("permission_profile"))
        approval = context.get("approval_policy")
        self._move(log, string(context.get("cwd")))
        self.writable = strings(sandbox.get("writable_roots")) + writable_paths(profile)
        settings = {
            "model": string(context.get("model")),
            "effort": string(context.get("effort") or context.get("reasoning_effort")),
            "approval": string(approval) or next(iter(mapping(approval)), ""),
            "reviewer": string(context.get("approvals_reviewer")) or self.announced_reviewer,
            "sandbox": _sandbox_mode(context),
            "mode": string(mapping(context.get("collaboration_mode")).get("mode")),
            "delegation": string(context.get("multi_agent_mode")) or self.delegation,
        }
        self._apply(log, settings)

    def world_state(self, state: Json) -> None:
        if "multi_agent_mode" in state:
            mode = state["multi_agent_mode"]
            self.delegation = string(mode) or string(mapping(mode).get("mode")) or self.delegation
        prefixes = mapping(state.get("permissions")).get("approved_command_prefixes")
        if prefixes is not None:
            self.allowed_prefixes = AllowedPrefixes.of([strings(prefix) for prefix in sequence(prefixes)])
            self.has_whole_list = True

    def environment(self, log: Log, message: str) -> None:
        """The oldest rollouts have no header fields and no turn context, only this message."""
        found = dict(_ENVIRONMENT.findall(message))
        if not self.cwd and "cwd" in found:
            self._move(log, found["cwd"])
            self._apply(log, {"approval": found.get("approval_policy", ""), "sandbox": found.get("sandbox_mode", "")})

    def permissions(self, message: str) -> None:
        """Some versions name the auto-reviewer and the allowed prefixes only here, just before the turn's context."""
        if not self.has_whole_list and (listed := message.partition(_APPROVED_PREFIXES)[2]):
            self.allowed_prefixes = AllowedPrefixes.of(messages.saved_prefixes(listed))
        if found := _REVIEWER.search(message):
            self.announced_reviewer = found[1]
        elif self.announced_reviewer:
            self.announced_reviewer = "user"

    def _move(self, log: Log, cwd: str) -> None:
        """A thread can be resumed in another folder. Codex calls the latest one the thread's."""
        self.cwd = cwd or self.cwd
        if cwd and not (log.inherited and log.session.cwd):
            log.session.cwd = cwd

    def _apply(self, log: Log, settings: dict[str, str]) -> None:
        changed = {name: value for name, value in settings.items() if value and value != self.settings.get(name)}
        if changed:
            log.add(SettingsChange(changed, is_first=not self.settings))
            self.settings |= changed
        session = log.session
        session.model = self.settings.get("model", session.model)
        if not log.inherited and self.settings.get("sandbox") in _NO_SANDBOX:
            session.unsandboxed = True

    def outside(self, paths: list[str]) -> list[str]:
        """The paths that the sandbox would not let a patch write."""
        sandbox = self.settings.get("sandbox")
        is_windows = _WINDOWS_FOLDER.match(self.cwd) is not None
        if sandbox not in ("workspace-write", "read-only") or not (is_windows or self.cwd.startswith("/")):
            return []
        roots = self.writable + self.granted
        if sandbox == "workspace-write":
            roots += [self.cwd, *_TEMPORARY]
        protected = [f"{self.cwd}/{name}" for name in _PROTECTED]
        if is_windows:
            whole = [ntpath.normpath(ntpath.join(self.cwd, path)) for path in paths]
            if sandbox == "workspace-write":
                whole = [path for path in whole if _WINDOWS_TEMPORARY not in _comparable(path)]
            roots, protected = list(map(_comparable, roots)), list(map(_comparable, protected))
            return [path for path in whole if not _is_writable(_comparable(path), roots, protected)]
        whole = [posixpath.normpath(posixpath.join(self.cwd, path)) for path in paths]
        return [path for path in whole if not _is_writable(path, roots, protected)]


def _sandbox_mode(context: Json) -> str:
    sandbox = mapping(context.get("sandbox_policy"))
    if mode := string(sandbox.get("type") or sandbox.get("mode") or context.get("sandbox_policy")):
        return mode
    return "danger-full-access" if mapping(context.get("permission_profile")).get("type") == "disabled" else ""


def writable_paths(permissions: Json) -> list[str]:
    """The folders that a permission profile or a grant opens for writing."""
    files = mapping(permissions.get("file_system"))
    entries = (entry for entry in map(mapping, sequence(files.get("entries"))) if entry.get("access") == "write")
    paths = (string(mapping(entry.get("path")).get("path")) for entry in entries)
    return strings(files.get("write")) + [path for path in paths if path]


def _comparable(windows_path: str) -> str:
    """Windows ignores case and the direction of slashes, and Codex sometimes writes a path in its long form."""
    return ntpath.normpath(windows_path.removeprefix("\\\\?\\")).lower().replace("\\", "/")


def _is_writable(path: str, roots: list[str], protected: list[str]) -> bool:
    return _within(path, roots) and not _within(path, protected)


def _within(path: str, roots: list[str]) -> bool:
    return any(f"{path}/".startswith(root.rstrip("/") + "/") for root in roots)

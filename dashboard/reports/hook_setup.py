"""The hooks that Codex is configured with: which are captured, and which it would silently skip."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from dashboard import units
from dashboard.capture import command
from dashboard.errors import UserError
from dashboard.events import Json
from dashboard.harnesses.codex import hooks
from dashboard.harnesses.codex.hooks import Hook
from dashboard.reports.hook_health import HookWarning
from dashboard.settings import Settings
from dashboard.sources.values import mapping

TRUST_ADVICE = "Start Codex and trust them in /hooks."


class Configured(NamedTuple):
    hook: Hook
    original: str
    wrapped: bool
    #: Wrapped for another installation or another timeout.
    stale: bool
    #: None where it cannot be told.
    trust: str | None
    cannot_wrap: str | None

    @property
    def name(self) -> str:
        written = self.original or str(self.hook.handler.get("command") or "")
        return command.name_of(written) if written else str(self.hook.handler.get("type") or "hook")

    @property
    def skipped(self) -> bool:
        return self.trust in ("untrusted", "changed")

    def as_json(self) -> Json:
        fields = {
            "file": str(self.hook.file),
            "event": self.hook.event,
            "name": self.name,
            "command": str(self.original),
        }
        return fields | {key: getattr(self, key) for key in ("wrapped", "stale", "trust", "cannot_wrap")}


class Setup(NamedTuple):
    hooks: list[Configured]
    errors: list[str]

    def warnings(self) -> list[HookWarning]:
        found = [HookWarning("untrusted", f"Codex cannot load these hooks: {error}") for error in self.errors]
        if skipped := [entry for entry in self.hooks if entry.skipped]:
            names = ", ".join(dict.fromkeys(entry.name for entry in skipped))
            count = units.plural(len(skipped), "hook is", "hooks are")
            found.append(HookWarning("untrusted", f"{count} not trusted, so never run: {names}. {TRUST_ADVICE}"))
        return found


def project_folder(start: Path, settings: Settings) -> Path:
    """The `.codex` folder of the project that a folder is in."""
    for folder in (start, *start.parents):
        if (folder / ".codex").is_dir() and folder / ".codex" not in (*settings.all_homes, Path.home() / ".codex"):
            return folder / ".codex"
        if (folder / ".git").exists():
            return folder / ".codex"
    return start / ".codex"


def load(settings: Settings, projects: Iterable[Path] = ()) -> Setup:
    """The hooks of every local home, and of the `.codex` folders given."""
    setup = Setup([], [])
    configs = {home: _config(home, setup) for home in settings.codex_homes}
    states = [mapping(mapping((config or {}).get("hooks")).get("state")) for config in configs.values()]
    shared = {"hooks": {"state": {key: state for own in states for key, state in own.items()}}}
    for folder in dict.fromkeys([*settings.codex_homes, *projects]):
        config = configs[folder] if folder in configs else _config(folder, setup)
        trusts = configs.get(folder, shared)
        _add(setup, settings, folder / "hooks.json", trusts)
        for hook in hooks.defined(folder / "config.toml", config or {}):
            trust = hook.trust(trusts) if hook.command and trusts is not None else None
            setup.hooks.append(Configured(hook, hook.command, False, False, trust, "defined in config.toml"))
        for path in hooks.plugin_files(folder):
            _add(setup, settings, path, None, "part of a plugin")
    return setup


def _config(folder: Path, setup: Setup) -> Json | None:
    try:
        return hooks.read_config(folder)
    except UserError as error:
        setup.errors.append(str(error))
        return None


def _add(setup: Setup, settings: Settings, path: Path, trusts: Json | None, cannot_wrap: str | None = None) -> None:
    try:
        found = hooks.read_json(path)
    except UserError as error:
        setup.errors.append(str(error))
        return
    if slip := hooks.rejection(path, found):
        setup.errors.append(slip)
    for hook in found:
        inner = command.unwrap(hook.command)
        original = inner or hook.command
        stale = inner is not None and command.wrap(hook, inner, settings.capture_dir) != hook.command
        trust = hook.trust(trusts) if hook.command and trusts is not None else None
        reason = cannot_wrap or command.left_alone(original)
        setup.hooks.append(Configured(hook, original, inner is not None, stale, trust, reason))

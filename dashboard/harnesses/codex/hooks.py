"""Codex's hook definitions, and whether it trusts each as it stands."""

from __future__ import annotations

import codecs
import json
import json.decoder
import json.scanner
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from dashboard.errors import UserError
from dashboard.events import Json
from dashboard.settings import parse_toml, read_text
from dashboard.sources.values import integer, mapping, sequence

_TYPES = ("command", "mcp_tool", "prompt", "agent")
_BRIEF_EVENTS = ("SessionEnd", "Interrupt")
_UNMATCHED_EVENTS = ("UserPromptSubmit", "Stop", "Interrupt")


class Located(str):
    """A JSON string that knows where it stands in its file."""

    start: int
    end: int


class Hook(NamedTuple):
    file: Path
    event: str
    group: int
    position: int
    matcher: str | None
    handler: Json

    @property
    def command(self) -> str:
        """Empty for a handler that is not a command."""
        command = self.handler.get("command")
        return command if self.handler.get("type") == "command" and isinstance(command, str) else ""

    @property
    def timeout(self) -> int:
        given = integer(self.handler.get("timeout"))
        if self.event in _BRIEF_EVENTS:
            return max(1, min(given or 1, 3))
        return 600 if given is None else max(1, given)

    @property
    def is_async(self) -> bool:
        return self.handler.get("async") is True and self.event != "SessionEnd"

    @property
    def event_key(self) -> str:
        return re.sub(r"(?<!^)(?=[A-Z])", "_", self.event).lower()

    @property
    def fingerprint(self) -> str:
        """The hash that Codex stores when the user trusts this definition."""
        import hashlib

        handler = {"type": "command", "command": self.command, "timeout": self.timeout}
        handler |= {"async": self.handler.get("async") is True}
        optional = ("statusMessage", "additionalContextLimit")
        handler |= {key: self.handler[key] for key in optional if self.handler.get(key) is not None}
        identity: Json = {"event_name": self.event_key, "hooks": [handler]}
        if self.matcher is not None and self.event not in _UNMATCHED_EVENTS:
            identity["matcher"] = self.matcher
        canonical = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False, default=str)
        return "sha256:" + hashlib.sha256(canonical.encode(errors="replace")).hexdigest()

    def trust(self, config: Json) -> str:
        """trusted, disabled, changed or untrusted. The key is positional, so only the hash decides."""
        states = mapping(mapping(config.get("hooks")).get("state"))
        paths = (self.file, self.file.parent.resolve() / self.file.name, self.file.resolve())
        found = [mapping(states.get(f"{path}:{self.event_key}:{self.group}:{self.position}")) for path in paths]
        if any(state.get("enabled") is False for state in found):
            return "disabled"
        hashes = [state["trusted_hash"] for state in found if "trusted_hash" in state]
        return "trusted" if self.fingerprint in hashes else "changed" if hashes else "untrusted"


def _located_string(source: str, start: int, strict: bool = True) -> tuple[Located, int]:
    value, end = json.decoder.scanstring(source, start, strict)  # type: ignore[attr-defined]
    located = Located(value)
    located.start, located.end = start - 1, end
    return located, end


def parse_json(path: Path, source: str) -> list[Hook]:
    """The hooks of a `hooks.json`. Their strings are Located, so that one can be replaced and nothing else touched."""
    decoder: Any = json.JSONDecoder()
    decoder.parse_string = _located_string
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    try:
        document = decoder.decode(source)
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from error
    except (RecursionError, ValueError) as error:
        raise UserError(f"{path}, line 1: not valid JSON ({error})") from error
    if not isinstance(document, dict) or not isinstance(document.get("hooks", {}), dict):
        raise UserError(f'{path}, line 1: expected an object such as {{"hooks": {{"Stop": [...]}}}}')
    return list(defined(path, document))


def defined(path: Path, document: Json) -> Iterator[Hook]:
    for event, groups in mapping(document.get("hooks")).items():
        for group_number, group in enumerate(map(mapping, sequence(groups))):
            matcher = group.get("matcher")
            for position, handler in enumerate(map(mapping, sequence(group.get("hooks")))):
                yield Hook(path, event, group_number, position, matcher if isinstance(matcher, str) else None, handler)


def read_json(path: Path) -> list[Hook]:
    return parse_json(path, read_text(path)) if path.exists() else []


def rejection(path: Path, found: list[Hook]) -> str | None:
    """A slip for which Codex drops a whole `hooks.json`, trusted hooks included."""
    if found and path.read_bytes().startswith(codecs.BOM_UTF8):
        return f"{path}: it starts with a byte-order mark; save it without one"
    for hook in found:
        timeout = hook.handler.get("timeout")
        if "command" in hook.handler and hook.handler.get("type") not in _TYPES:
            return f'{path}: a {hook.event} hook needs "type": "command"'
        if timeout is not None and (type(timeout) is not int or timeout < 0):
            return f'{path}: the "timeout" of a {hook.event} hook must be a whole number, without quotes'
    return None


def read_config(folder: Path) -> Json:
    path = folder / "config.toml"
    return parse_toml(path, read_text(path)) if path.exists() else {}


def plugin_files(home: Path) -> list[Path]:
    """Plugins are unpacked as cache/<marketplace>/<plugin>/<version>."""
    return sorted([*home.glob("plugins/cache/*/*/*/hooks/hooks.json"), *home.glob("plugins/cache/*/*/*/hooks.json")])

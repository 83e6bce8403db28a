"""One of Codex's hook definitions, and whether Codex trusts it as it stands."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dashboard.errors import UserError
from dashboard.model.config import HookDefinition, Trust
from dashboard.sources import located_json
from dashboard.sources.values import Json, integer, mapping, sequence

_TYPES = ("command", "mcp_tool", "prompt", "agent")
#: Codex gives the hooks of these events one to three seconds.
_BRIEF_EVENTS = ("SessionEnd", "Interrupt")
#: Codex ignores a matcher on these events.
_UNMATCHED_EVENTS = ("UserPromptSubmit", "Stop", "Interrupt")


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
        is_async = self.handler.get("async") is True
        handler = {"type": "command", "command": self.command, "timeout": self.timeout, "async": is_async}
        optional = ("statusMessage", "additionalContextLimit")
        handler |= {key: self.handler[key] for key in optional if self.handler.get(key) is not None}
        identity: Json = {"event_name": self.event_key, "hooks": [handler]}
        if self.matcher is not None and self.event not in _UNMATCHED_EVENTS:
            identity["matcher"] = self.matcher
        canonical = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False, default=str)
        return "sha256:" + hashlib.sha256(canonical.encode(errors="replace")).hexdigest()

    def trust(self, states: Json) -> Trust:
        """`states` is `hooks.state` in `config.toml`. Its keys are by position, so only the hash proves trust."""
        paths = (self.file, self.file.parent.resolve() / self.file.name, self.file.resolve())
        found = [mapping(states.get(f"{path}:{self.event_key}:{self.group}:{self.position}")) for path in paths]
        if any(state.get("enabled") is False for state in found):
            return "disabled"
        hashes = [state["trusted_hash"] for state in found if "trusted_hash" in state]
        if self.fingerprint in hashes:
            return "trusted"
        return "changed" if hashes else "untrusted"

    def definition(self, states: Json | None, cannot_wrap: str | None = None) -> HookDefinition:
        """With no `states`, its trust is not known."""
        return HookDefinition(
            file=str(self.file),
            event=self.event,
            command=str(self.command),
            description=str(self.handler.get("command") or self.handler.get("type") or "hook"),
            timeout_seconds=self.timeout,
            is_async=self.is_async,
            span=located_json.span_of(self.command),
            trust=self.trust(states) if self.command and states is not None else None,
            cannot_wrap=cannot_wrap,
        )


def parse_json(path: Path, source: str) -> list[Hook]:
    """The hooks of a `hooks.json`."""
    document = located_json.parse(path, source)
    if not isinstance(document, dict) or not isinstance(document.get("hooks", {}), dict):
        raise UserError(f'{path}, line 1: expected an object such as {{"hooks": {{"Stop": [...]}}}}')
    return list(defined(path, document))


def defined(path: Path, document: Json) -> Iterator[Hook]:
    for event, groups in mapping(document.get("hooks")).items():
        for group_number, group in enumerate(map(mapping, sequence(groups))):
            matcher = group.get("matcher")
            for position, handler in enumerate(map(mapping, sequence(group.get("hooks")))):
                yield Hook(path, event, group_number, position, matcher if isinstance(matcher, str) else None, handler)


def fatal_mistake(source: str, defined: list[Hook]) -> str | None:
    """A mistake for which Codex drops a whole `hooks.json`, with its trusted hooks."""
    if defined and source.startswith("\ufeff"):
        return "it starts with a byte-order mark; save it without one"
    for hook in defined:
        timeout = hook.handler.get("timeout")
        if "command" in hook.handler and hook.handler.get("type") not in _TYPES:
            return f'a {hook.event} hook needs "type": "command"'
        if timeout is not None and (type(timeout) is not int or timeout < 0):
            return f'the "timeout" of a {hook.event} hook must be a whole number, without quotes'
    return None

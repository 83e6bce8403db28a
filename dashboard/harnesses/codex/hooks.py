"""One of Codex's hook definitions, and whether Codex trusts it as it stands."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dashboard.errors import UserError
from dashboard.harnesses.codex import hook_mistakes
from dashboard.harnesses.codex.hook_matching import DIALECT
from dashboard.model.config import HookDefinition, NeverRuns, Trust
from dashboard.sources import located_json
from dashboard.sources.values import Json, integer, mapping, sequence

#: Codex gives the hooks of these events one to three seconds.
_BRIEF_EVENTS = ("SessionEnd", "Interrupt")
#: Codex ignores `additionalContextLimit` on the other events.
_CONTEXT_EVENTS = ("PreToolUse", "PostToolUse", "UserPromptSubmit", "SessionStart", "SubagentStart")
_DEFAULT_CONTEXT_LIMIT = 2500


class Hook(NamedTuple):
    file: Path
    event: str
    group: int
    position: int
    matcher: str | None
    handler: Json
    #: For a plugin's hook, what its key in `hooks.state` starts with. Other keys start with the file's path.
    plugin_key: str = ""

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
    def blocks_on_failure(self) -> bool:
        return self.handler.get("onFailure") == "block"

    @property
    def matcher_in_use(self) -> str | None:
        return None if self.event in DIALECT.unmatched_events else self.matcher

    @property
    def event_key(self) -> str:
        return re.sub(r"(?<!^)(?=[A-Z])", "_", self.event).lower()

    @property
    def fingerprint(self) -> str:
        """The hash that Codex stores when the user trusts this definition."""
        is_async = self.handler.get("async") is True
        handler = {"type": "command", "command": self.command, "timeout": self.timeout, "async": is_async}
        if (message := self.handler.get("statusMessage")) is not None:
            handler["statusMessage"] = message
        if self.blocks_on_failure:
            handler["onFailure"] = "block"
        limit = self.handler.get("additionalContextLimit")
        if limit is not None and limit != _DEFAULT_CONTEXT_LIMIT and self.event in _CONTEXT_EVENTS:
            handler["additionalContextLimit"] = limit
        identity: Json = {"event_name": self.event_key, "hooks": [handler]}
        if self.matcher_in_use is not None:
            identity["matcher"] = self.matcher_in_use
        canonical = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False, default=str)
        return "sha256:" + hashlib.sha256(canonical.encode(errors="replace")).hexdigest()

    def trust(self, states: Json) -> Trust | None:
        """`states` is `hooks.state` in `config.toml`. Its keys are by position, so only the hash proves trust."""
        paths = (self.file, Path(os.path.realpath(self.file.parent), self.file.name), os.path.realpath(self.file))
        starts = [self.plugin_key] if self.plugin_key else paths
        found = [mapping(states.get(f"{start}:{self.event_key}:{self.group}:{self.position}")) for start in starts]
        if any(state.get("enabled") is False for state in found):
            return "disabled"
        hashes = [str(state["trusted_hash"]) for state in found if "trusted_hash" in state]
        if not hashes:
            return "untrusted"
        if not self.command:
            return None
        if self.plugin_key:
            # A plugin's hash has a second part that we cannot work out, so the first can only disprove trust.
            return None if hashes[0].startswith(self.fingerprint) else "changed"
        return "trusted" if self.fingerprint in hashes else "changed"

    def definition(
        self, states: Json | None, cannot_wrap: str | None = None, never_runs: NeverRuns | None = None
    ) -> HookDefinition:
        """With no `states`, its trust is not known. `never_runs` is what holds for its whole file."""
        never_runs = never_runs or hook_mistakes.in_hook(self.event, self.matcher_in_use, self.handler)
        return HookDefinition(
            file=str(self.file),
            event=self.event,
            command=str(self.command),
            description=str(self.handler.get("command") or self.handler.get("type") or "hook"),
            matcher=None if self.matcher is None else str(self.matcher),
            timeout_seconds=self.timeout,
            is_async=self.is_async,
            blocks_on_failure=self.blocks_on_failure,
            span=located_json.span_of(self.command),
            trust=None if states is None or never_runs else self.trust(states),
            cannot_wrap=cannot_wrap,
            never_runs=never_runs,
        )


def parse_json(path: Path, source: str) -> list[Hook]:
    return list(defined(path, parse_document(path, source)))


def parse_document(path: Path, source: str) -> Json:
    """The document of a `hooks.json`."""
    document = located_json.parse(path, source)
    if not isinstance(document, dict) or not isinstance(document.get("hooks", {}), dict):
        raise UserError(f'{path}, line 1: expected an object such as {{"hooks": {{"Stop": [...]}}}}')
    return document


def defined(path: Path, document: Json, plugin_key: str = "") -> Iterator[Hook]:
    for event, groups in mapping(document.get("hooks")).items():
        for group_number, group in enumerate(map(mapping, sequence(groups))):
            matcher = group["matcher"] if isinstance(group.get("matcher"), str) else None
            for position, handler in enumerate(map(mapping, sequence(group.get("hooks")))):
                yield Hook(path, event, group_number, position, matcher, handler, plugin_key)

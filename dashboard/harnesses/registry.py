"""The one list of harnesses, and of the log formats that come with them."""

from __future__ import annotations

from dashboard.harnesses.base import Harness, HarnessWithHooks, Mirror
from dashboard.harnesses.claude.harness import ClaudeCode
from dashboard.harnesses.codex.harness import Codex
from dashboard.harnesses.opencode.harness import OpenCode
from dashboard.settings import Settings
from dashboard.sources.formats import LogFormat, Root
from dashboard.sources.han import CaptureFormat, HanFormat

WITH_HOOKS: dict[str, HarnessWithHooks] = {harness.name: harness for harness in (Codex(), ClaudeCode())}
HARNESSES: dict[str, Harness] = {harness.name: harness for harness in (*WITH_HOOKS.values(), OpenCode())}
EXPIRING = frozenset(name for name, harness in HARNESSES.items() if harness.deletes_logs)
_OWN_FORMATS = [log_format for harness in HARNESSES.values() for log_format in harness.formats]
_JUDGES = {name: harness.judge_hook for name, harness in WITH_HOOKS.items()}
FORMATS: dict[str, LogFormat] = {
    log_format.name: log_format for log_format in (*_OWN_FORMATS, HanFormat(), CaptureFormat(_JUDGES))
}


def roots(settings: Settings) -> list[Root]:
    """Every folder that holds logs, or would."""
    return [root for log_format in FORMATS.values() for root in log_format.roots(settings)]


def mirrors(settings: Settings) -> list[Mirror]:
    return [mirror for harness in HARNESSES.values() for mirror in harness.mirrors(settings)]


def title_of(name: str) -> str:
    """A harness's name as people write it. Han logs the hooks of some harnesses that are not in the list."""
    return HARNESSES[name].title if name in HARNESSES else name

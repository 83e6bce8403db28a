"""A rollout does not log hook runs. It shows only the blocks that some of them cause."""

from __future__ import annotations

import re
from html import unescape
from typing import NamedTuple

from dashboard.harnesses.codex.rollout import outputs
from dashboard.model.items import Hook
from dashboard.sources.hook_output import note_failure
from dashboard.sources.reader import Log

_HOOK_PROMPT = re.compile(r'<hook_prompt hook_run_id="([^"]*)">(.*?)</hook_prompt>', re.DOTALL)
_PERMISSION_DENIED = "PermissionRequest hook denied approval"
_ON_FAILURE = "This hook is configured to block continuation on failure"


class Block(NamedTuple):
    event: str
    reason: str


def in_prompt(message: str) -> list[Block]:
    """The hooks that sent the agent back to work with this message."""
    return [Block(_event_of(run_id), unescape(reason)) for run_id, reason in _HOOK_PROMPT.findall(message)]


def _event_of(run_id: str) -> str:
    """A run's id starts with its event, as in `subagent-stop:0:/path/hooks.json`."""
    words = re.split("[-_]", run_id.partition(":")[0])
    return "".join(word.title() for word in words) or "Stop"


def in_output(notice: str) -> Block | None:
    """The block that put this text in the place of a call's output."""
    if blocked := outputs.PRE_TOOL_BLOCK.match(notice):
        return Block("PreToolUse", blocked[1])
    if notice.startswith(("<han-post-tool-validation>", "PostToolUse hook blocked the tool result")):
        return Block("PostToolUse", notice)
    if _PERMISSION_DENIED in notice[:200]:
        return Block("PermissionRequest", _PERMISSION_DENIED)
    return None


def add(log: Log, block: Block, subject: str = "") -> None:
    trace = log.add(Hook("rollout", block.event, subject=subject or None))
    trace.outcome = "blocked"
    trace.detail.blocked_by_failing = _ON_FAILURE in block.reason
    note_failure(trace, block.reason)
    if not log.inherited:
        log.session.counts.failed_hooks += 1

"""The backend's methods that may be called on a host, with the types that check their arguments and results."""

from __future__ import annotations

from typing import Any, NamedTuple, get_type_hints

from dashboard.backend import Backend
from dashboard.live import snapshot
from dashboard.model import actions, changes, rerun, terminal
from dashboard.reports import (
    compaction_detail,
    compactions,
    escalations,
    history,
    hook_detail,
    search,
    stats,
    timeline,
    timeline_updates,
)

#: These change something, so they are neither cancelled nor carried out late.
ACTIONS = ("perform", "start_rerun")
_OTHERS = (
    "activity", "agent_off_board", "board_changes", "bodies", "changes", "compaction_detail", "compactions",
    "costs", "edit_details", "escalation_records", "find_panes", "hcom_identities", "hook_detail", "hook_texts",
    "hook_records", "inbox", "item", "last_exchanges", "last_message", "latest_sessions", "launch", "limits", "look",
    "mark_seen", "preview", "request_detail", "search", "search_output", "session", "sessions", "sessions_named",
    "stats", "timeline", "timeline_update", "transcript_files", "unsandboxed_sessions", "unseen",
    "hook_places", "launch_editor", "plan_rerun", "rerun_progress", "stop_rerun", "wait_for_save",
)  # fmt: skip
#: The backend names the types of these modules without importing them, so that it starts quickly.
_MODULES = (
    snapshot, actions, changes, terminal, compaction_detail, compactions, escalations, history, hook_detail, search,
    rerun, stats, timeline, timeline_updates,
)  # fmt: skip
_TYPES = {name: value for module in _MODULES for name, value in vars(module).items() if name[0].isupper()}


class Signature(NamedTuple):
    #: The type of each, by its name.
    arguments: dict[str, Any]
    result: Any


def _signature(name: str) -> Signature:
    hints = get_type_hints(getattr(Backend, name), localns=_TYPES, include_extras=True)
    result = hints.pop("return")
    return Signature(hints, result)


SIGNATURES = {name: _signature(name) for name in (*ACTIONS, *_OTHERS)}

"""The backend's methods that may be called on a host, with the types that check their arguments and results."""

from __future__ import annotations

import inspect
from typing import Any, NamedTuple, get_type_hints

from dashboard.backend import Backend
from dashboard.live import agents, snapshot
from dashboard.model import actions, changes, keeping, rerun, terminal
from dashboard.reports import compaction_detail, compactions, escalations, history, search
from dashboard.reports.costs import bill, stats
from dashboard.reports.hooks import hook_detail, hook_reasons, hook_setup
from dashboard.reports.transcripts import timeline, timeline_updates

#: These change something, so they are neither cancelled nor carried out late.
ACTIONS = ("perform", "start_rerun")
#: These are about this machine alone, or are built on other calls. Every other call can be made on a host.
LOCAL = (
    "apply_capture", "apply_connect", "connections", "plan_connect",
    "check_harness", "close", "find_hook_run", "find_session", "findings", "follow",
    "own_hook_setup", "plan_replay", "why",
    "host_states", "identities", "index_totals", "narrowed", "plan_capture", "rules",
    "archive_status", "expired_named", "expiring", "forget", "plan_forget", "plan_restore", "restore", "switch_archive",
)  # fmt: skip
#: The backend names the types of these modules without importing them, so that it starts quickly.
_MODULES = (
    snapshot, actions, bill, changes, terminal, compaction_detail, compactions, escalations, history, hook_detail,
    search, hook_reasons, hook_setup, keeping, rerun, stats, timeline, timeline_updates, agents,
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


_CALLS = (name for name, _ in inspect.getmembers(Backend, inspect.iscoroutinefunction) if not name.startswith("_"))
SIGNATURES = {name: _signature(name) for name in _CALLS if name not in LOCAL}

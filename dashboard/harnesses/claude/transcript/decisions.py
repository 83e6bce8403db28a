"""Whether a call ran, and who decided that, from the record of its result. A decider is named only on evidence."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from dashboard import text
from dashboard.harnesses.claude.transcript.messages import INTERRUPTED
from dashboard.harnesses.claude.transcript.records import Record
from dashboard.model.items import Decider
from dashboard.sources.values import Json, mapping, string, strings

EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,9})\n?")
HOOK_BLOCK = re.compile(r"PreToolUse:\S+ hook error: ")
#: codexdash puts this before the reason that a user gives with a denial.
USERS_REASON = "The user denied this, and said: "
REFUSALS = ("denied", "refused_or_stopped", "cancelled")

_REFUSED = "The user doesn't want to proceed"
_CANCELLED = (
    INTERRUPTED,
    "The user doesn't want to take this action",
    "Interrupted by user",
    "<tool_use_error>Cancel",
    "<tool_use_error>Sibling tool call errored",
)
_NOBODY_TO_ASK = re.compile(r".{0,200}?(?:requires? approval|but you haven't granted it yet|in don't ask mode)")
_DENIED_BY_RULE = re.compile(r"Permission to use \S+ .*has been denied", re.DOTALL)
_USER_SAID = re.compile(r"the user said:\s*(.*)", re.DOTALL)


class Decision(NamedTuple):
    #: `stopped` is a call that was interrupted as it ran, and `cancelled` one that may never have started.
    #: `refused_or_stopped` is settled by the next record, and `unknown` is an error that could be either.
    verdict: Literal["allowed", "denied", "stopped", "cancelled", "refused_or_stopped", "unknown"]
    by: Decider | None = None
    reason: str = ""
    #: Whether a prompt is known to have been open, although it is not known who answered.
    was_asked: bool = False


_UNASKED = Decision("allowed")


def of_result(record: Record, error: str | None) -> Decision:
    """`error` is the result's text if it is marked as an error."""
    logged = mapping(record.permission_decision)
    if record.tool_call_ended == "stopped_during_run":
        return Decision("stopped", _decider(logged))
    if error is None:
        return Decision("allowed", _decider(logged)) if logged else _UNASKED
    if error.startswith(USERS_REASON):
        return Decision("denied", "user", _brief(error.removeprefix(USERS_REASON)))
    if error.startswith(_REFUSED) or record.tool_denial_by_person:
        said = _USER_SAID.search(error)
        # A hook that denies and interrupts is logged in a person's words, but without the mark of one.
        if record.tool_denial_before_run and not record.tool_denial_by_person and not said:
            return Decision("denied", _decider(logged), was_asked=True)
        is_certain = said or record.tool_denial_by_person
        return Decision("denied" if is_certain else "refused_or_stopped", "user", _brief(said[1]) if said else "")
    if EXIT_CODE.match(error):
        return Decision("stopped" if INTERRUPTED in error[-100:] else "allowed", _decider(logged))
    if error.startswith(_CANCELLED) or record.tool_denial_kind in ("cancelled", "interrupted"):
        return Decision("cancelled")
    if logged.get("decision") == "accept":
        return Decision("allowed", _decider(logged))
    return _denial(record, logged, error) or Decision("unknown")


def was_rewritten(record: Record) -> bool:
    return any("hook" in source for source in strings(mapping(record.executed_input).get("sources")))


def _denial(record: Record, logged: Json, error: str) -> Decision | None:
    kind = record.tool_denial_kind
    if blocked := HOOK_BLOCK.match(error):
        return Decision("denied", "hook", _brief(error[blocked.end() :]))
    if kind == "automode-blocked":
        reason = error.removesuffix(string(mapping(record.tool_refusal).get("advice")))
        return Decision("denied", "auto_review", _brief(reason.partition("Reason: ")[2] or reason))
    by = _decider(logged)
    if by is None and _NOBODY_TO_ASK.match(error):
        by = "policy"
    if by is None and _DENIED_BY_RULE.match(error):
        by = "rule"
    return Decision("denied", by, _brief(error)) if by or kind or logged else None


def _decider(logged: Json) -> Decider | None:
    source, reason = string(logged.get("source")), logged.get("reasonType")
    # Under -p, a rule in the user's settings is logged as a lasting decision of theirs.
    if source.startswith("user") and (reason != "rule" or source == "user_temporary"):
        return "user"
    if source == "hook":
        return "hook"
    if reason == "classifier":
        return "auto_review"
    if reason == "mode":
        return "policy"
    return "rule" if reason == "rule" else None


def _brief(reason: str) -> str:
    return text.clip(reason.strip(), 1000)

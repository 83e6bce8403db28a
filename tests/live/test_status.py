"""The table of states."""

import pytest

from dashboard.events import Session
from dashboard.live.status import Evidence, decide
from dashboard.sources.hcom import Instance

NOW = 1000.0
OPEN = {"last_turn": "unfinished", "turn_started_at": 900, "worked_at": 950}
DONE = {"last_turn": "completed", "turn_started_at": 900, "worked_at": 950, "turn_ended_at": 960, "last_reply": "Done."}
CALL = OPEN | {"call_at": 950, "doing": "make"}
ASKED = CALL | {"request": "approval", "request_at": 950, "request_text": "make"}
QUESTION = CALL | {"request": "answer", "request_at": 950, "request_text": "Which?"}
OWNED = {"owner": "process 1 holds its lock", "probed_at": NOW}


def hcom(status, context="", at=951, heartbeat=990):
    return {"hcom": Instance(status, context, "", at, heartbeat)}


#: The log, the evidence, and then the state, where its timer starts, whether it is certain, and the detail.
TABLE = {
    "no owner": (OPEN, {}, ("ended", 970, True, "stopped mid-turn")),
    "no owner, with a request open": (ASKED, {}, ("ended", 970, True, "stopped mid-turn")),
    "no owner can be seen": (DONE, {"unseen": "remote"}, ("unknown", 970, False, '"Done."')),
    "a finished turn": (DONE, OWNED, ("idle", 960, True, '"Done."')),
    "a finished turn with no markers": (DONE | {"turn_marked": False}, OWNED, ("idle", 960, False, '"Done."')),
    "a failed turn": (DONE | {"last_turn": "error", "error": "Limit"}, OWNED, ("error", 960, True, "Limit")),
    "thinking": (OPEN, OWNED, ("working", 900, True, "thinking")),
    "a plan step": (OPEN | {"plan_step": "Add tests"}, OWNED, ("working", 900, True, "Add tests")),
    "a silent call is never a prompt": (CALL, OWNED, ("working", 900, True, "make")),
    "a request with no process": (ASKED, OWNED, ("needs_approval", 950, False, "make")),
    "a request too new to have a process": (ASKED, OWNED | {"probed_at": 950.2}, ("working", 900, False, "make")),
    "a request with a process": (ASKED, OWNED | {"command_running": True}, ("working", 900, True, "make")),
    "a request that a rule covers": (ASKED | {"request": "rule"}, OWNED, ("working", 900, False, "make")),
    "a request under review": (ASKED | {"request": "review"}, OWNED, ("working", 900, True, "auto-review: make")),
    "a request behind a hook": (ASKED, OWNED | {"hook": ("gate", 951)}, ("running_hooks", 951, True, "gate")),
    "a question": (QUESTION, OWNED, ("needs_answer", 950, True, "Which?")),
    "resumed after a kill": (ASKED, OWNED | {"owner_started_at": 980}, ("idle", 970, True, "stopped mid-turn")),
    "the daemon: approval, unmarked": (CALL, OWNED | {"daemon": "approval"}, ("needs_approval", 950, True, "make")),
    "the daemon: an answer": (QUESTION, {"daemon": "answer"}, ("needs_answer", 950, True, "Which?")),
    "the daemon: active": (ASKED, OWNED | {"daemon": "active"}, ("working", 900, True, "make")),
    "the daemon: idle": (OPEN, OWNED | {"daemon": "idle"}, ("idle", 970, True, "stopped mid-turn")),
    "the daemon: an error": (DONE, {"daemon": "error"}, ("error", 960, True, "the turn failed")),
    "the daemon beats the title": (
        CALL,
        OWNED | {"daemon": "active", "pane_asking": True},
        ("working", 900, True, "make"),
    ),
    "the title, unmarked": (CALL, OWNED | {"pane_asking": True}, ("needs_approval", 950, True, "make")),
    "the title beats a process": (
        ASKED,
        OWNED | {"pane_asking": True, "command_running": True},
        ("needs_approval", 950, True, "make"),
    ),
    "a title older than the log": (
        CALL,
        OWNED | {"pane_asking": True, "probed_at": 940},
        ("working", 900, True, "make"),
    ),
    "a title with no turn open": (DONE, OWNED | {"pane_asking": True}, ("idle", 960, True, '"Done."')),
    "hcom: blocked": (ASKED, hcom("blocked"), ("needs_approval", 950, True, "make")),
    "hcom: blocked, with no heartbeat": (
        ASKED,
        hcom("blocked", heartbeat=940),
        ("ended", 970, True, "stopped mid-turn"),
    ),
    "hcom: blocked on an earlier call": (CALL, OWNED | hcom("blocked", at=920), ("working", 900, True, "make")),
    "hcom: approved": (ASKED, OWNED | hcom("active", "approved:Bash"), ("working", 900, True, "make")),
    "hcom: listening during slow hooks": (
        OPEN,
        OWNED | hcom("listening") | {"hook": ("test", 955)},
        ("running_hooks", 955, True, "test"),
    ),
}


@pytest.mark.parametrize(("log", "evidence", "expected"), TABLE.values(), ids=TABLE)
def test_decide(log, evidence, expected):
    session = Session("id", **{"last_activity_at": 970, "turn_marked": True, **log})
    status = decide(session, Evidence(**evidence), NOW)
    assert (status.state, status.since, status.certain, status.detail) == expected
    assert status.evidence

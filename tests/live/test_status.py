"""The table of states."""

import pytest
from msgspec.structs import replace

from dashboard.live.status import decide
from dashboard.model.hcom import HcomStatus
from dashboard.model.session import LastTurn, Request, Session
from dashboard.model.status import AwaitedHook, Evidence, PromptSign, Reported

NOW = 1000.0
OPEN = LastTurn("unfinished", marked=True, started_at=900, worked_at=950)
DONE = replace(OPEN, outcome="completed", ended_at=960, last_reply="Done.")
CALL = replace(OPEN, call_at=950, doing="make")
ASKED = Request("call:1", "command", "user", 950, "make")
QUESTION = Request("call:1", "question", "user", 950, "Which?")
OWNED = {"owner": "process 1 holds its lock", "probed_at": NOW}
TITLE = {"prompt": PromptSign("its pane is titled so", NOW)}


def hcom(status, context="", at=951, heartbeat=990):
    return {"hcom": HcomStatus(status, context, "", at, heartbeat)}


def daemon(state):
    return {"reported": Reported(state, "the daemon")}


#: The last turn, the open request and the evidence. Then the state, where its timer starts, whether it is certain,
#: the detail, and a part of the last reason.
TABLE = {
    "no owner": (OPEN, None, {},
        ("ended", 970, True, "stopped mid-turn", "no process")),
    "no owner, with a request open": (CALL, ASKED, {},
        ("ended", 970, True, "stopped mid-turn", "no process")),
    "no owner can be seen": (DONE, None, {"unseen": "it is remote"},
        ("unknown", 970, False, '"Done."', "it is remote")),
    "a finished turn": (DONE, None, OWNED,
        ("idle", 960, True, '"Done."', "turn has ended")),
    "a finished turn with no markers": (replace(DONE, marked=False), None, OWNED,
        ("idle", 960, False, '"Done."', "does not log a turn's end")),
    "a proposed plan, which the daemon calls idle": (replace(DONE, proposed_plan="Fees"), None, daemon("idle"),
        ("needs_answer", 960, False, "Implement this plan? Fees", "proposed plan")),
    "a proposed plan, resumed since": (replace(DONE, proposed_plan="Fees"), None, OWNED | {"owner_started_at": 990},
        ("idle", 960, True, '"Done."', "turn has ended")),
    "a failed turn": (replace(DONE, outcome="error", error="Limit"), None, OWNED,
        ("error", 960, True, "Limit", "turn failed")),
    "thinking": (OPEN, None, OWNED,
        ("working", 900, True, "thinking", "a turn is open")),
    "a plan step": (replace(OPEN, plan_step="Add tests"), None, OWNED,
        ("working", 900, True, "Add tests", "a turn is open")),
    "a silent call is never a prompt": (CALL, None, OWNED,
        ("working", 900, True, "make", "a turn is open")),
    "a request with no process": (CALL, ASKED, OWNED,
        ("needs_approval", 950, False, "make", "no process is running the request")),
    "a request too new to have a process": (CALL, ASKED, OWNED | {"probed_at": 950.2},
        ("working", 900, False, "make", "a turn is open")),
    "a request with a process": (CALL, ASKED, OWNED | {"command_running": True},
        ("working", 900, True, "make", "a process is running its command")),
    "a request that a rule covers": (CALL, replace(ASKED, waits_for="rule"), OWNED,
        ("working", 900, False, "make", "a turn is open")),
    "a request under review": (CALL, replace(ASKED, waits_for="reviewer"), OWNED,
        ("working", 900, True, "auto-review: make", "the auto-reviewer decides")),
    "a request behind a hook": (CALL, ASKED, OWNED | {"hook": AwaitedHook("gate", 951)},
        ("running_hooks", 951, True, "gate", "a hook has started")),
    "a question": (CALL, QUESTION, OWNED,
        ("needs_answer", 950, True, "Which?", "no answer in the log")),
    "resumed after a kill": (CALL, ASKED, OWNED | {"owner_started_at": 980},
        ("idle", 970, True, "stopped mid-turn", "is gone")),
    "the daemon: approval, unmarked": (CALL, None, OWNED | daemon("approval"),
        ("needs_approval", 950, True, "make", "the daemon says it is waiting on approval")),
    "the daemon: an answer": (CALL, QUESTION, daemon("answer"),
        ("needs_answer", 950, True, "Which?", "the daemon says it is waiting on an answer")),
    "the daemon: active": (CALL, ASKED, OWNED | daemon("active"),
        ("working", 900, True, "make", "the daemon says it is active")),
    "the daemon: idle": (OPEN, None, OWNED | daemon("idle"),
        ("idle", 970, True, "stopped mid-turn", "the daemon says it is idle")),
    "the daemon: an error": (DONE, None, daemon("error"),
        ("error", 960, True, "the turn failed", "turn failed")),
    "the daemon beats the title": (CALL, None, OWNED | daemon("active") | TITLE,
        ("working", 900, True, "make", "the daemon says it is active")),
    "the title, unmarked": (CALL, None, OWNED | TITLE,
        ("needs_approval", 950, True, "make", "is titled so")),
    "the title beats a process": (CALL, ASKED, OWNED | TITLE | {"command_running": True},
        ("needs_approval", 950, True, "make", "is titled so")),
    "a title that may be another's": (CALL, None, OWNED | {"prompt": PromptSign("titled", NOW, certain=False)},
        ("needs_approval", 950, False, "make", "the likeliest")),
    "a title that was given to another": (CALL, None, OWNED | {"may_be_asking": True},
        ("working", 900, False, "make", "may be its own")),
    "a title older than the log": (CALL, None, OWNED | {"prompt": PromptSign("titled", 940)},
        ("working", 900, True, "make", "a turn is open")),
    "a title with no turn open": (DONE, None, OWNED | TITLE,
        ("idle", 960, True, '"Done."', "turn has ended")),
    "hcom: blocked": (CALL, ASKED, hcom("blocked"),
        ("needs_approval", 950, True, "make", "hcom says it is blocked")),
    "hcom: blocked, with no heartbeat": (CALL, ASKED, hcom("blocked", heartbeat=940),
        ("ended", 970, True, "stopped mid-turn", "no process")),
    "hcom: blocked on an earlier call": (CALL, None, OWNED | hcom("blocked", at=920),
        ("working", 900, True, "make", "a turn is open")),
    "hcom: approved": (CALL, ASKED, OWNED | hcom("active", "approved:Bash"),
        ("working", 900, True, "make", "hcom saw it approved")),
    "hcom: approved an earlier request": (CALL, ASKED, OWNED | hcom("active", "approved:Bash", at=920),
        ("needs_approval", 950, False, "make", "no process is running the request")),
    "hcom: listening during slow hooks": (OPEN, None, OWNED | hcom("listening") | {"hook": AwaitedHook("test", 955)},
        ("running_hooks", 955, True, "test", "a hook has started")),
}  # fmt: skip


@pytest.mark.parametrize(("turn", "asked", "evidence", "expected"), TABLE.values(), ids=TABLE)
def test_decide(turn, asked, evidence, expected):
    session = Session("id", "codex", last_activity_at=970, turn=turn, request=asked)
    status = decide(session, Evidence(**evidence), NOW)
    *fields, reason = expected
    assert [status.state, status.since, status.certain, status.detail] == fields
    assert reason in status.evidence[-1]

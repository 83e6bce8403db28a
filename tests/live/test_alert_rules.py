"""Which snapshots raise an alert."""

import pytest

from dashboard.live.alerts import Alerts
from dashboard.live.snapshot import Snapshot
from dashboard.live.status import UNEXPLAINED_PROMPT
from dashboard.model.session import LastTurn, Session
from dashboard.model.status import Agent, LiveState, Status

STARTED_AT = 1000


def agent(state="idle", since=0, detail="make", **turn):
    return Agent(Session("id", "codex", turn=LastTurn(marked=True, **turn)), Status(state, since, detail, True, ()))


def asking(since, detail="make"):
    return agent("needs_approval", since, detail)


def ended(outcome, seconds):
    return agent(outcome=outcome, started_at=1100 - seconds, ended_at=1100)


#: For each snapshot: its time, its one agent, and the kinds of the alerts that it raises.
TABLE = {
    "a prompt alerts once": [(1010, asking(1009), ["needs_approval"]), (1020, asking(1009), [])],
    "a prompt from before the start": [(1010, asking(990), [])],
    "a prompt that is read very late": [(3000, asking(1009), [])],
    "one prompt, dated by two sources": [(1010, asking(1009), ["needs_approval"]), (1010.5, asking(1009.3), [])],
    "the next prompt": [(1010, asking(1009), ["needs_approval"]), (1013, asking(1012), ["needs_approval"])],
    "the next prompt, just after some work": [
        (1010, asking(1009), ["needs_approval"]),
        (1010.2, agent("working"), []),
        (1010.5, asking(1010.4), ["needs_approval"]),
    ],
    "a prompt waits a moment for its log": [
        (1010, asking(1009, UNEXPLAINED_PROMPT), []),
        (1011, asking(1009, UNEXPLAINED_PROMPT), ["needs_approval"]),
    ],
    "a question": [(1010, agent("needs_answer", 1009), ["needs_answer"])],
    "a long turn": [(1101, ended("completed", 60), ["finished"]), (1102, ended("completed", 60), [])],
    "a long turn that proposes a plan": [
        (
            1101,
            agent("needs_answer", 1100, outcome="completed", started_at=1010, ended_at=1100, proposed_plan="Fees"),
            ["needs_answer"],
        ),
    ],
    "a short turn": [(1101, ended("completed", 59), [])],
    "an interrupted turn": [(1101, ended("interrupted", 90), [])],
    "a failed turn": [(1101, ended("error", 1), ["error"])],
}


@pytest.mark.parametrize("steps", TABLE.values(), ids=TABLE)
def test_due(steps):
    alerts = Alerts(STARTED_AT, long_turn_seconds=60)
    raised = [[alert.kind for alert in alerts.due(Snapshot(LiveState(now), [one]))] for now, one, _ in steps]
    assert raised == [kinds for _, _, kinds in steps]

"""The open calls at the ends of the transcripts, and what the ledger makes of a decision about one."""

import pytest

from dashboard.harnesses.claude import open_calls, pane_requests
from dashboard.model.actions import Approve, OpenRequest
from dashboard.store import actions
from dashboard.system import processes
from tests.driving import until
from tests.harnesses.claude.writing import Transcript


@pytest.fixture
def log(home):
    made = Transcript(home)
    made.user("Go")
    return made


def calls_at_once(log, *call_ids, command="make"):
    for call_id in call_ids:
        block = {"type": "tool_use", "id": call_id, "name": "Bash", "input": {"command": command}}
        log.respond(block, "tool_use", response_id="one response")


def test_the_open_calls_are_those_of_the_last_response_that_have_not_started_or_ended(home, log):
    log.call("abandoned", command="make")
    log.append({"type": "call-started", "toolUseId": "started"})
    calls_at_once(log, "ended", "started", "first", "second", command="x" * 600_000)
    log.result("ended")
    child = Transcript(home, log, "a1")
    child.call("its own", command="make docs")
    with log.path.open("a") as file:
        file.write('{"type": "user", "mess')
    transcripts = open_calls.Transcripts(home.path / ".claude", log.id)
    calls = transcripts.open_calls(0)
    assert [(call.session_id, call.id) for call in calls] == [(log.id, "first"), (log.id, "second"), ("a1", "its own")]
    assert (len(calls[0].arguments["command"]), open_calls.decision_on(calls[2])) == (600_000, None)
    child.result("its own", "The user doesn't want to proceed", True, toolDenialByPerson=True)
    assert (open_calls.decision_on(calls[2]).verdict, transcripts.open_calls(0)) == ("denied", calls[:2])
    assert open_calls.Transcripts(home.path / ".claude", "*").open_calls(0) == []


def test_an_approval_that_the_log_does_not_show_is_in_the_ledger_once(home, log):
    for call_id, logged in (("old", {}), ("new", {"permissionDecision": {"source": "user_temporary"}})):
        log.call(call_id, command=f"make {call_id}")
        log.result(call_id, **logged)
        request = OpenRequest(session_id=log.id, id="1", kind="command", at=0, text="", logged_id=call_id)
        store = home.settings.store_path
        actions.finish(store, actions.begin(store, home.clock.now, log.id, Approve("1"), request), "done")
    log.call("unasked", command="ls")
    log.result("unasked")
    rows = [(row["command"], row["outcome"], row["decided_by"]) for row in home.rows("escalations")]
    assert sorted(rows) == [("make new", "allowed", "user"), ("make old", "allowed", "user")]
    assert home.ask("escalations", "--harness", "codex") == []


async def test_a_pane_is_captured_only_while_its_status_file_says_that_it_asks(home, log, tmux, monkeypatch):
    pane_id, pid = tmux("new-session", "-d", "-P", "-F", "#{pane_id} #{pane_pid}", "sleep", "60").split()
    await until(lambda: processes.variables(int(pid), "TMUX_PANE") == [pane_id])
    captured, capture = [], pane_requests.capture
    monkeypatch.setattr(pane_requests, "capture", lambda pane: captured.append(pane.id) or capture(pane))
    log.call("1", "Write", file_path="/home/dev/shop/a.py", content="one")

    async def look(*status):
        path = log.says(*status, procStart=str(processes.start_ticks(int(pid))))
        path.replace(path.with_name(f"{pid}.json"))
        home.tick(5)
        async with home.backend() as backend:
            (agent,) = (await backend.look()).agents
            return agent.request and await backend.request_detail(agent.request)

    assert (await look("busy"), await look("waiting", "dialog open"), captured) == (None, None, [])
    detail = await look("waiting", "permission prompt")
    assert (set(captured), detail.body) == ({pane_id}, "*** a.py\n@@\n+one")
    assert "does not show its prompt" in detail.obstacle

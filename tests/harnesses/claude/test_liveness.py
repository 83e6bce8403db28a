"""The state of an agent, from its status file. This process stands in for Claude Code."""

import asyncio
import json
import os
import subprocess
import sys
import time

import pytest

from dashboard.errors import UserError
from dashboard.harnesses.claude.control import ClaudeControl
from dashboard.model.terminal import Pane
from dashboard.system import processes
from tests.driving import press, shows
from tests.harnesses.claude.writing import Transcript

ASKING = ("waiting", "permission prompt")


@pytest.fixture
def log(home, monkeypatch):
    started = processes.started_at
    # The records are from before now, so this process has to seem older than they are.
    monkeypatch.setattr(processes, "started_at", lambda pid: started(pid) - (7200 if pid == os.getpid() else 0))
    made = Transcript(home)
    made.user("Go")
    return made


async def look(home):
    async with home.backend() as backend:
        (agent,) = (await backend.look()).agents
    return agent


async def state(home):
    status = (await look(home)).status
    return status.state, status.detail


async def escalation_outcomes(home):
    return [row["outcome"] for row in await asyncio.to_thread(home.rows, "escalations")]


async def test_the_request_is_the_oldest_call_that_has_not_started(home, log):
    long = "make " + "x" * 5000
    log.call("toolu_1", command=long)
    log.call("toolu_2", "Write", file_path="/home/dev/shop/a.py", content="")
    home.tick(2)
    log.says(*ASKING)
    agent = await look(home)
    assert (agent.status.state, agent.status.certain) == ("needs_approval", True)
    assert agent.status.since == pytest.approx(home.clock.now)
    assert (agent.session.request.id, agent.session.request.text) == ("toolu_1", long)
    log.append({"type": "call-started", "toolUseId": "toolu_1", "timestamp": "2026-01-01T00:00:00Z"})
    assert await state(home) == ("needs_approval", "write a.py")


async def test_a_question_has_its_options(home, log):
    log.call("q", "AskUserQuestion", questions=[{"question": "Which?", "options": [{"label": "A"}, {"label": "B"}]}])
    log.says("waiting", "input needed")
    assert await state(home) == ("needs_answer", "Which?")
    assert (await look(home)).session.request.options == ("A", "B")


async def test_each_status_between_turns(home, log):
    log.says("waiting", "dialog open")
    assert await state(home) == ("needs_answer", "a dialog is open")
    log.reply("All done.")
    assert await state(home) == ("idle", '"All done."')
    log.says("busy")
    assert await state(home) == ("working", "busy")
    log.says("shell")
    assert await state(home) == ("idle", '"All done."')
    log.user("Again")
    log.reply("API Error: 400", model="<synthetic>", isApiErrorMessage=True)
    assert await state(home) == ("error", "API Error: 400")


async def test_an_open_call_is_no_prompt_unless_claude_code_says_so(home, log):
    log.call("1", command="./deploy.sh", dangerouslyDisableSandbox=True)
    log.says(None)
    assert await state(home) == ("working", "./deploy.sh")
    log.says(*ASKING)
    assert await escalation_outcomes(home) == ["pending"]
    home.tick()
    log.says("busy")
    assert await escalation_outcomes(home) == ["allowed"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the start in ticks")
async def test_the_file_of_a_killed_process_is_not_believed(home, log):
    log.says("busy", procStart="1")
    assert (await state(home))[0] == "ended"
    with subprocess.Popen(["sleep", "60"]) as child:
        path = log.says("busy", procStart=str(processes.start_ticks(child.pid)))
        path.rename(path.with_name(f"{child.pid}.json"))
        assert (await state(home))[0] == "working"
        child.kill()
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)  # It stays a zombie.
        assert (await state(home))[0] == "ended"


async def test_without_ticks_a_process_must_be_older_than_its_file(home, log):
    log.says("busy", procStart="Sat Dec 26 08:00:00 2026")
    assert (await state(home))[0] == "working"
    log.says("busy", procStart=None, startedAt=(time.time() - 86_400 * 365) * 1000)
    assert (await state(home))[0] == "ended"


async def test_what_cannot_be_checked_is_unknown(home, log):
    log.says("busy", procStart="1", startedAt=1, pidDomain="linux:another:pid:[1]").with_suffix(".key").mkdir()
    assert (await state(home))[0] == "unknown"
    log.says("busy").write_text("[")
    assert (await state(home))[0] == "ended"
    log.version = "2.0.74"
    log.user("Resumed in an old version")
    assert (await state(home))[0] == "unknown"


async def test_a_subagents_prompt_is_its_own_however_long_it_has_waited(home, log):
    home.tick(-3600)
    log.call("1", "Agent", description="Check the docs")
    asking, finished = Transcript(home, log, "a1"), Transcript(home, log, "a2")
    asking.user("Build the docs")
    asking.call("2", command="make docs")
    finished.user("Nothing")
    finished.reply()
    log.says(*ASKING)
    agent = await look(home)
    (child,) = agent.children
    assert (child.session.id, child.status.state, child.session.request.id) == ("a1", "needs_approval", "2")
    assert (agent.status.state, agent.status.detail) == ("needs_approval", "a sub-agent: make docs")
    assert child.owner == agent.owner
    home.tick()
    log.says("idle")
    assert (await look(home)).children == ()


async def test_a_prompt_that_could_be_either_agents_is_a_guess(home, log):
    log.call("1", command="make all")
    child = Transcript(home, log, "a1")
    child.user("Build the docs")
    child.call("2", command="make docs")
    log.says(*ASKING)
    status = (await look(home)).status
    assert (status.state, status.certain) == ("needs_approval", False)


async def test_the_jump_finds_the_pane_of_the_process(home, log, tmux):
    tmux("new-session", "-d", "sleep 60")
    pane_id, pid = tmux("new-window", "-P", "-F", "#{pane_id} #{pane_pid}", "sleep", "60").split()
    while processes.variables(int(pid), "TMUX_PANE") != [pane_id]:
        time.sleep(0.01)
    path = log.says("busy", procStart=str(processes.start_ticks(int(pid))))
    path.rename(path.with_name(f"{pid}.json"))
    async with home.backend() as backend:
        (agent,) = (await backend.look()).agents
        assert [pane.id for pane in await backend.find_panes(agent.session)] == [pane_id]


async def test_resume_fork_and_likely_panes(home, log, monkeypatch):
    log.user("Then go on", cwd="/home/dev/shop/src")
    session, control = (await look(home)).session, ClaudeControl()
    assert control.launch(session, "resume").shell_line() == f"cd /home/dev/shop && claude --resume {log.id}"
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "/elsewhere")
    fork = control.launch(session, "fork")
    assert (fork.argv[-1], fork.env) == ("--fork-session", {"CLAUDE_CONFIG_DIR": f"{home.path}/.claude"})
    panes = [Pane(None, "%1", 1, "", "/home/dev/shop", title) for title in ("Go", "✳ Go", "✳ Other", "")]
    assert control.likely_panes(session, panes) == [panes[1]]
    session.lineage.role = "subagent"
    with pytest.raises(UserError, match="cannot resume a sub-agent"):
        control.launch(session, "resume")


async def test_the_board_follows_a_prompt_and_its_answer(home, log):
    log.call("1", command="./scripts/[b]migrate.sh")
    log.says(*ASKING)
    async with home.app().run_test(size=(140, 40)) as pilot:
        await shows(pilot.app, "1 needs you", "./scripts/[b]migrate.sh")
        log.result("1", "Exit code 3\nno database", True)
        log.reply("It failed.")
        log.says("idle")
        await shows(pilot.app, "1 idle", '"It failed."')
        await press(pilot, "t")
        await shows(pilot.app, "❯ Go", "exit 3", "no database")


def test_of_two_processes_on_one_session_the_one_that_waits_speaks_for_it(home):
    session = Transcript(home)
    session.user("Go")
    session.call("a", command="./deploy.sh")
    facts = json.loads(session.says("waiting", "permission prompt").read_text())
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as twin:
        facts |= {"pid": twin.pid, "procStart": None, "status": "idle", "statusUpdatedAt": time.time() * 1000}
        (home.path / f".claude/sessions/{twin.pid}.json").write_text(json.dumps(facts))
        assert [(row["state"], row["pid"]) for row in home.ask("status")] == [("needs_approval", os.getpid())]


def test_doctor_finds_the_tmux_server_that_an_agent_runs_in(home, tmux):
    tmux("new-session", "-d", "sleep 60")
    pid, log = int(tmux("display", "-p", "#{pane_pid}")), Transcript(home)
    log.user("Go")
    status = log.says("busy", pid=pid, procStart=str(processes.start_ticks(pid)))
    status.rename(status.with_name(f"{pid}.json"))
    assert [row["found"] for row in home.ask("doctor")["evidence"] if row["subject"] == "tmux"] == ["1 pane"]

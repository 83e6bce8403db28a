"""Each kind of evidence, from real processes, sockets and databases."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import asynccontextmanager, closing, contextmanager
from datetime import datetime

import pytest
from websockets.asyncio.server import unix_serve

from dashboard.demo.claude_logs import Conversation
from dashboard.demo.logs import Clock
from dashboard.harnesses.codex.pane_requests import likely_askers
from dashboard.harnesses.codex.processes import ProcessScanner
from dashboard.live.observer import Observer
from dashboard.model.session import LastTurn, Lineage, Request, Session
from dashboard.sources import hcom
from dashboard.system import processes
from tests.actions.fake_daemon import fake_daemon
from tests.driving import press, shows, until

HOLD = """
import fcntl, sys, time
for lock in (locks := [open(path, "a") for path in sys.argv[1:]]):
    fcntl.flock(lock, fcntl.LOCK_EX)
print(flush=True)
time.sleep(60)
"""


@contextmanager
def running(*argv, **env):
    with subprocess.Popen(argv, env=os.environ | env, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            yield process
        finally:
            process.kill()


def lock_of(home, thread):
    path = home.path / f".codex/thread-writer-locks/{thread.id}.lock"
    path.parent.mkdir(exist_ok=True)
    return str(path)


def asking(home, project="shop", parent=None):
    thread = home.thread(project, parent=parent)
    thread.prompt("Go")
    thread.command("deploy", "May I?")
    return thread


def states(home):
    return [row["state"] for row in home.ask("status")]


@asynccontextmanager
async def monitored(home):
    """Yields a function that gives the latest snapshot's states."""
    latest = []

    async def note(snapshot):
        latest[:] = [(agent.status.state, agent.status.certain) for agent in snapshot.agents]

    async with home.backend() as backend:
        task = asyncio.create_task(backend.follow(note))
        try:
            yield lambda: latest
        finally:
            task.cancel()
            await asyncio.wait([task])


@pytest.mark.parametrize("by_proc", [True, False], ids=["proc", "psutil"])
def test_a_lock_is_life_while_it_is_held_and_not_after(home, monkeypatch, by_proc):
    if not by_proc:
        monkeypatch.setattr(processes, "files_by_proc", processes.files_by_psutil)
    thread = home.thread()
    thread.prompt("Go")
    assert states(home) == ["working"]
    thread.close()
    with running(sys.executable, "-c", HOLD, lock_of(home, thread)) as owner:
        assert [(row["state"], row["pid"]) for row in home.ask("status")] == [("working", owner.pid)]
    assert states(home) == ["ended"]


def test_the_copy_of_a_live_home_is_not_alive(home):
    thread = asking(home)
    with running(sys.executable, "-c", HOLD, lock_of(home, thread)):
        shutil.copytree(home.path / ".codex", home.path / "copy")
        assert [row["state"] for row in home.ask("status", "--codex-home", "copy")] == ["ended"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/locks")
def test_a_codex_that_hides_its_files_is_found_by_its_lock_or_else_leaves_the_state_unknown(home, monkeypatch):
    thread, real = asking(home), processes.files_by_proc
    thread.close()
    (home.path / "codex").symlink_to(sys.executable)
    # This Codex starts after the request, as one that resumes the thread would.
    for held, expected in ((lock_of(home, thread), "idle"), ("other", "unknown")):
        with running(str(home.path / "codex"), "-c", HOLD, held) as owner:

            def hiding(pid, is_wanted, hidden=owner.pid):
                if pid == hidden:
                    raise PermissionError
                return real(pid, is_wanted)

            monkeypatch.setattr(processes, "files_by_proc", hiding)
            assert states(home) == [expected]


def test_a_remote_home_is_unknown(home):
    asking(home).close()
    config = home.path / "config.toml"
    config.write_text('[homes]\nremote = ["~/.codex"]')
    assert [row["state"] for row in home.ask("status", "--config", str(config))] == ["unknown"]


def test_only_a_command_started_after_the_request_shows_it_was_approved(home):
    thread = home.thread()
    thread.prompt("Go")
    # An earlier background command, which goes on starting children.
    with running("sh", "-c", "echo; while :; do sleep 0.3; done", CODEX_THREAD_ID=thread.id):
        time.sleep(0.3)
        home.clock.now = time.time()
        thread.command("deploy", "May I?")
        time.sleep(0.8)
        assert (states(home), home.rows("escalations")[0]["outcome"]) == (["needs_approval"], "pending")
        with running("sh", "-c", "echo; exec sleep 60", CODEX_THREAD_ID=thread.id):
            assert (states(home), home.rows("escalations")[0]["outcome"]) == (["working"], "allowed")


def test_a_childs_need_is_its_parents(home):
    parent = home.thread()
    parent.prompt("Delegate")
    child = asking(home, parent=parent)
    (row,) = home.ask("status")
    assert (row["id"], row["state"], row["detail"]) == (parent.id, "needs_approval", "A title: deploy")
    assert [(kid["id"], kid["state"]) for kid in row["children"]] == [(child.id, "needs_approval")]


def test_the_longest_wait_is_on_top(home):
    home.thread("busy").prompt("Go")
    first, second = asking(home, "first"), asking(home, "second")
    assert [row["id"] for row in home.ask("status")][:2] == [first.id, second.id]
    assert home.run("status", "--short").stdout == "◆ 2 need you  ● 1 working\n"


def test_a_running_hook_and_the_state_agree(home):
    thread = home.thread()
    thread.prompt("Go")
    thread.hook("pytest", "test")
    assert (states(home), home.rows("hooks")[0]["outcome"]) == (["running_hooks"], "running")
    thread.end_turn()
    assert (states(home), home.rows("hooks")[0]["outcome"]) == (["idle"], "killed")


@pytest.fixture
def daemon(home):
    with fake_daemon(home) as made:
        yield made


async def test_the_daemon_is_followed_across_a_restart_and_never_answered(home, daemon):
    thread = home.thread()
    thread.prompt("Go")
    thread.edit("inside.txt", "+x")
    daemon.statuses[thread.id] = {"type": "active", "activeFlags": ["waitingOnApproval"]}
    async with monitored(home) as seen:
        async with unix_serve(daemon.serve, daemon.path):
            await until(lambda: seen() == [("needs_approval", True)], "the first states")
            await until(lambda: daemon.subscribers[thread.id], "a subscription")
            daemon.push(thread.id, type="idle")
            await until(lambda: seen() == [("idle", True)], "a pushed change")
            await until(lambda: not daemon.subscribers[thread.id], "the subscription to end")
        await until(lambda: seen() == [("working", True)], "the log's own state")
        async with unix_serve(daemon.serve, daemon.path):
            await until(lambda: seen() == [("idle", True)], "a new connection")
    reading = {"initialize", "initialized", "thread/loaded/list", "thread/read"}
    assert (set(daemon.methods), daemon.replies) == (reading | {"thread/resume", "thread/unsubscribe"}, [])


async def test_a_thread_is_subscribed_to_only_during_its_turn(home, daemon):
    thread = home.thread()
    thread.prompt("Go")
    daemon.statuses[thread.id] = {"type": "idle"}
    async with unix_serve(daemon.serve, daemon.path), monitored(home) as seen:
        await until(lambda: "thread/read" in daemon.methods)
        daemon.subscribers["new sub-agent"].update(daemon.clients)
        daemon.tell("new sub-agent", "turn/started")
        await until(lambda: not daemon.subscribers["new sub-agent"], "the unasked subscription to end")
        assert "thread/resume" not in daemon.methods
        daemon.push(thread.id, type="active")
        await until(lambda: daemon.subscribers[thread.id], "a subscription")
        daemon.ask(thread.id, command="ls")
        await until(lambda: seen() == [("needs_approval", True)])
        daemon.push(thread.id, type="systemError")
        await until(lambda: not daemon.subscribers[thread.id], "the subscription to end")
    assert daemon.replies == []


async def test_a_daemon_that_holds_no_thread_is_left_alone(home, daemon):
    thread = asking(home)
    thread.close()
    async with unix_serve(daemon.serve, daemon.path), home.backend() as backend:
        with running(sys.executable, "-c", HOLD, lock_of(home, thread)):
            assert len((await backend.look()).agents) == 1
    assert daemon.clients == []


def test_a_panes_title_counts_only_for_the_thread_that_runs_in_it(home, tmux):
    inside, outside = home.thread("inside"), home.thread("outside")
    for thread in (inside, outside):
        thread.prompt("Go")
        thread.edit("file.txt", "+x")
    inside.close()
    tmux("new-session", "-d", sys.executable, "-c", HOLD, lock_of(home, inside))
    tmux("select-pane", "-T", "[ ! ] Action Required | A title | inside")
    deadline = time.monotonic() + 20
    while (found := {row["id"]: row["state"] for row in home.ask("status")})[inside.id] == "ended":
        assert time.monotonic() < deadline
    assert found == {inside.id: "needs_approval", outside.id: "working"}
    assert [(row["session_id"], row["outcome"]) for row in home.rows("escalations")] == [(inside.id, "pending")]
    tmux("select-pane", "-T", "A title | inside")
    assert home.rows("escalations") == []


async def test_hcom_is_believed_for_the_blocked_agent_and_not_for_the_dead_one(home):
    truth = json.loads((home.copy("han-hcom").path / "hcom-truth.json").read_text())
    async with home.backend(clock=datetime.fromisoformat(truth["snapshot_at"]).timestamp) as backend:
        seen = await backend.look()
    board = {agent.session.id: agent for agent in seen.agents}
    expected = {"tutu": "needs_approval", "hana": "idle", "nave": "working", "vure": "ended", "mono": "ended"}
    for true in (agent for agent in truth["agents"] if agent["session_id"]):
        agent = board[true["session_id"]]
        assert (agent.identity.name, agent.identity.tag, agent.status.state) == (
            true["name"],
            true["tag"],
            expected[true["name"]],
        )
    assert board[home.id("hcom_vure_fork")].identity.display == "backend-vure"
    messages = (await hcom.read(home.path / ".hcom/hcom.db", hcom.Hcom())).messages[::-1]
    assert [(m.id, m.sender, m.recipients) for m in messages] == [
        (m["event_id"], m["sender"], m["to"]) for m in truth["messages"]
    ]
    assert all(true["text"] in (None, message.text) for message, true in zip(messages, truth["messages"], strict=True))


@pytest.mark.parametrize("database", [None, b"not a database"])
def test_without_hcoms_database_the_name_comes_from_the_rollout(home, database):
    path = home.copy("han-hcom").path / ".hcom/hcom.db"
    path.write_bytes(database) if database else path.unlink()
    row = home.rows("sessions", home.id("hcom_hana"))[0]
    assert (row["tag"], row["name"]) == ("frontend", "hana")


async def test_a_probe_that_has_hung_is_believed_for_eight_seconds(home):
    thread = home.thread()
    observer = Observer(home.settings, lambda: home.clock.now)
    async with home.index() as index:
        await observer.probe((), index.find_logs, thorough=True)
    seen = []
    for seconds in (7, 2):
        home.tick(seconds)
        seen.append((observer.alive(home.clock.now), bool(observer.visible_homes())))
    assert seen == [({thread.id}, True), (set(), False)]


def busy(name, call_at=None, waits_for=None, role="subagent", outcome="unfinished"):
    request = Request("call:1", "command", waits_for, 1, "make") if waits_for else None
    return Session(name, "codex", lineage=Lineage(role), turn=LastTurn(outcome, call_at=call_at), request=request)


@pytest.mark.parametrize(
    ("threads", "likeliest_first"),
    [
        ([busy("early", 1), busy("late", 2)], ["late", "early"]),
        ([busy("asking", 1, "user"), busy("late", 2)], ["asking"]),
        ([busy("calling", 1), busy("thinking")], ["calling"]),
        ([busy("child"), busy("main", role="main")], ["main", "child"]),
        ([busy("calling", 1), busy("reviewer", 2, role="reviewer"), busy("done", 3, outcome="completed")], ["calling"]),
    ],
)
def test_whose_prompt_a_shared_pane_shows(threads, likeliest_first):
    assert likely_askers(threads) == likeliest_first


def test_a_prompt_that_fits_two_threads_of_one_pane_is_a_guess(home, tmux):
    threads = [home.thread("first"), home.thread("second")]
    for thread in threads:
        thread.prompt("Go")
        home.tick()
        thread.command("sleep 600")
        thread.close()
    tmux("new-session", "-d", sys.executable, "-c", HOLD, *(lock_of(home, thread) for thread in threads))
    tmux("select-pane", "-T", "[ ! ] Action Required | A title | first")
    deadline = time.monotonic() + 20
    while "ended" in states(home):
        assert time.monotonic() < deadline
    assert [(row["id"], row["state"], row["certain"]) for row in home.ask("status")] == [
        (threads[1].id, "needs_approval", False),
        (threads[0].id, "working", False),
    ]


def test_an_agent_does_not_wait_for_a_background_hook(home):
    thread = home.thread()
    thread.prompt("Go")
    thread.log_hook(uuid="run", type="hook_run", data={"hook": "notify", "hook_type": "Stop", "async": True})
    assert (states(home), home.rows("hooks")[0]["outcome"]) == (["working"], "running")


async def test_a_daemons_refusal_is_not_a_connection(home, daemon):
    async def refuse(client):
        async for message in client:
            await client.send(json.dumps({"id": json.loads(message)["id"], "error": {"message": "too old"}}))

    home.thread().prompt("Go")
    async with unix_serve(refuse, daemon.path), home.backend() as backend:
        (finding,) = [finding for finding in await backend.findings(home.path) if finding.subject == "daemon"]
    assert (finding.available, finding.found) == (False, "it refused initialize: too old")


@pytest.mark.parametrize(
    ("justification", "reviewer", "state", "certain"),
    [(None, "user", "working", True), (None, "auto_review", "working", True),
     ("Why?", "user", "needs_approval", False), ("Why?", "auto_review", "working", True)],
)  # fmt: skip
def test_a_slow_call_needs_you_only_with_evidence(home, justification, reviewer, state, certain):
    thread = home.thread()
    thread.prompt("Go")
    thread.write("turn_context", approvals_reviewer=reviewer)
    thread.command("sleep 600", justification)
    assert [(row["state"], row["certain"]) for row in home.ask("status")] == [(state, certain)]


def test_an_open_turn_with_no_writer_has_ended_and_a_held_finished_one_is_idle(home):
    dead, resting = home.thread("dead"), home.thread("resting")
    dead.prompt("Go")
    dead.command("deploy", "May I?")
    dead.close()
    resting.prompt("Go")
    resting.end_turn()
    with dead.path.open("rb"):  # A pager is no owner.
        assert {row["id"]: row["state"] for row in home.ask("status")} == {dead.id: "ended", resting.id: "idle"}
    assert [row["outcome"] for row in home.rows("escalations")] == ["abandoned"]


async def test_a_slow_probe_leaves_the_screen_working_and_the_state_unknown(home, monkeypatch):
    release, real = threading.Event(), ProcessScanner.scan
    monkeypatch.setattr(ProcessScanner, "scan", lambda *args, **kw: release.wait(30) and real(*args, **kw))
    home.thread().prompt("Go")
    async with home.app().run_test(size=(140, 40)) as pilot:
        await shows(pilot.app, "? unknown")
        await press(pilot, "enter")
        await shows(pilot.app, "could not be inspected")
        release.set()
        await shows(pilot.app, "● working")


def test_a_failing_probe_gives_unknown(home, monkeypatch):
    def fail():
        raise OSError

    monkeypatch.setattr(processes, "all_ids", fail)
    home.thread().prompt("Go")
    assert [(row["state"], row["certain"]) for row in home.ask("status")] == [("unknown", False)]


async def test_the_logs_request_stands_in_only_once_the_pane_has_had_time_to_show_it(home, tmux):
    thread = home.thread()
    thread.prompt("Go")
    thread.call("request_user_input", {"questions": [{"question": "Which?"}]})
    thread.close()
    tmux("new-session", "-d", sys.executable, "-c", HOLD.replace("print(", "print('held', "), lock_of(home, thread))
    await until(lambda: "held" in tmux("capture-pane", "-p"))
    seen = []
    for seconds in (1, 4):
        home.tick(seconds)
        async with home.backend(clock=lambda: home.clock.now) as backend:
            (agent,) = (await backend.look()).agents
        seen.append((agent.status.state, agent.request and agent.request.text))
    assert seen == [("needs_answer", None), ("needs_answer", "Which?")]


async def test_a_search_for_codex_that_hangs_does_not_hide_claude_code(home, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(ProcessScanner, "scan", lambda *_, **__: released.wait(30))
    with closing(Conversation(home.path, Clock(time.time()), "shop", "A title")) as conversation:
        conversation.come_alive()
        conversation.prompt("Go")
        observer = Observer(home.settings, time.time)
        probing = asyncio.create_task(observer.probe((), None, thorough=True))
        try:
            assert (await until(lambda: observer.owner(conversation.id))).pid == conversation.pid
        finally:
            probing.cancel()
            released.set()

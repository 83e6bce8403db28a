"""Each kind of evidence, from real processes, sockets and databases."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import aclosing, asynccontextmanager, contextmanager
from datetime import datetime

import pytest
from websockets.asyncio.server import unix_serve

from dashboard.live.monitor import Monitor
from dashboard.live.prober import glance
from dashboard.system import processes
from tests.driving import until

HOLD = """
import fcntl, sys, time
fcntl.flock(lock := open(sys.argv[1], "a"), fcntl.LOCK_EX)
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

    async def follow():
        async with aclosing(Monitor(home.settings).snapshots()) as snapshots:
            async for snapshot in snapshots:
                latest[:] = [(agent.status.state, agent.status.certain) for agent in snapshot.agents]

    task = asyncio.create_task(follow())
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

            def hiding(pid, hidden=owner.pid):
                if pid == hidden:
                    raise PermissionError
                return real(pid)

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
    assert home.run("status", "--short").stdout == "◆ 2 needs you  ● 1 working\n"


def test_a_running_hook_and_the_state_agree(home):
    thread = home.thread()
    thread.prompt("Go")
    thread.hook("pytest", "test")
    assert (states(home), home.rows("hooks")[0]["outcome"]) == (["running_hooks"], "running")
    thread.end_turn()
    assert (states(home), home.rows("hooks")[0]["outcome"]) == (["idle"], "killed")


class FakeDaemon:
    """Speaks as Codex's daemon does. It is in this process, as are the threads that it holds."""

    def __init__(self, home, folder):
        self.path, self.statuses, self.methods, self.clients = f"{folder}/d.sock", {}, [], []
        link = home.path / ".codex/app-server-control/app-server-control.sock"
        link.parent.mkdir(parents=True)
        link.symlink_to(self.path)

    async def serve(self, client):
        self.clients.append(client)
        async for message in client:
            request = json.loads(message)
            self.methods.append(request["method"])
            thread = request.get("params", {}).get("threadId")
            result = {"data": list(self.statuses), "thread": {"id": thread, "status": self.statuses.get(thread)}}
            if "id" in request:
                await client.send(json.dumps({"id": request["id"], "result": result}))

    async def push(self, thread, **status):
        self.statuses[thread] = status
        await self.clients[-1].send(
            json.dumps({"method": "thread/status/changed", "params": {"threadId": thread, "status": status}})
        )


@pytest.fixture
def daemon(home):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # A socket's path has to be short.
        yield FakeDaemon(home, folder)


async def test_the_daemon_is_followed_across_a_restart_and_only_ever_read(home, daemon):
    thread = home.thread()
    thread.prompt("Go")
    thread.edit("inside.txt", "+x")
    daemon.statuses[thread.id] = {"type": "active", "activeFlags": ["waitingOnApproval"]}
    async with monitored(home) as seen:
        async with unix_serve(daemon.serve, daemon.path):
            await until(lambda: seen() == [("needs_approval", True)], "the first states")
            await daemon.push(thread.id, type="idle")
            await until(lambda: seen() == [("idle", True)], "a pushed change")
        await until(lambda: seen() == [("working", True)], "the log's own state")
        async with unix_serve(daemon.serve, daemon.path):
            await until(lambda: seen() == [("idle", True)], "a new connection")
    assert set(daemon.methods) == {"initialize", "initialized", "thread/loaded/list", "thread/read"}


async def test_a_daemon_that_holds_no_thread_is_left_alone(home, daemon):
    thread = asking(home)
    thread.close()
    async with unix_serve(daemon.serve, daemon.path), home.index() as index:
        with running(sys.executable, "-c", HOLD, lock_of(home, thread)):
            assert len((await glance(index, home.settings, time.time())).agents) == 1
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
    async with home.index() as index:
        seen = await glance(index, home.settings, datetime.fromisoformat(truth["snapshot_at"]).timestamp())
    board = {agent.session.id: agent for agent in seen.agents}
    expected = {"tutu": "needs_approval", "hana": "idle", "nave": "working", "vure": "ended", "mono": "ended"}
    for true in (agent for agent in truth["agents"] if agent["session_id"]):
        agent = board[true["session_id"]]
        assert (*agent.identity, agent.status.state) == (true["name"], true["tag"], expected[true["name"]])
    assert board[home.id("hcom_vure_fork")].identity.display == "backend-vure"
    messages = seen.observer.hcom.messages[::-1]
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

"""Finding an agent's terminal and going to it, in the real programs where they are installed."""

import os
import pty
import shutil
import subprocess
import threading
from contextlib import contextmanager, suppress

import psutil
import pytest

from dashboard.errors import UserError
from dashboard.harnesses.codex import clients
from dashboard.harnesses.codex.clients import Client
from dashboard.model.session import Session, Transcript
from dashboard.model.status import Owner
from dashboard.model.terminal import Seat
from dashboard.system import terminals
from dashboard.system.foreground import Program
from tests.driving import until
from tests.homes import fake_program

#: It stands for an agent.
AGENT = ["sh", "-c", "echo $$ > pid.new; mv pid.new pid; exec sleep 100"]


@contextmanager
def on_terminal(program, *argv):
    """Ends the program and all that it started."""
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    ours, theirs = pty.openpty()
    subprocess.run(["stty", "rows", "40", "cols", "120"], stdin=theirs, check=True)
    env = os.environ | {"TERM": "xterm", "SHELL": "/bin/sh"}
    process = subprocess.Popen(["setsid", "--ctty", *argv], stdin=theirs, stdout=theirs, stderr=theirs, env=env)

    def drain():
        with suppress(OSError):
            while os.read(ours, 65536):
                pass

    threading.Thread(target=drain, daemon=True).start()
    try:
        yield
    finally:
        for each in [*psutil.Process(process.pid).children(recursive=True), process]:
            each.kill()
        process.wait()
        os.close(theirs)


def says(*argv):
    return subprocess.run(argv, capture_output=True, text=True, timeout=20).stdout


async def agent_in(home):
    await until((home.path / "pid").exists)
    return terminals.owner(int((home.path / "pid").read_text()), 1, draws=True)


async def go_to(agent):
    pane = await terminals.pane_of(agent)
    return await terminals.of(pane).select(pane)


async def test_gnu_screen(home, monkeypatch):
    (home.path / "sockets").mkdir(0o700)
    monkeypatch.setenv("SCREENDIR", "sockets")
    monkeypatch.setenv("TMUX_PANE", "%1")  # As if screen had been started from tmux.
    with on_terminal("screen", "screen", "-S", "work", *AGENT):
        agent = await agent_in(home)
        says("screen", "-S", "work", "-X", "screen", "sleep", "100")
        await until(lambda: says("screen", "-S", "work", "-Q", "number").startswith("1"))
        await go_to(agent)
        assert (agent.seat.program, says("screen", "-S", "work", "-Q", "number")[0]) == ("screen", "0")
        assert (agent.seat.device[:4], terminals.can_type(agent)) == ("pts/", False)
        says("screen", "-S", "work", "-X", "number", "5")
        with pytest.raises(UserError, match="did not go there"):
            await go_to(agent)


async def test_zellij(home, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("ZELLIJ_SOCKET_DIR", str(tmp_path_factory.mktemp("z")))
    (home.path / "config.kdl").write_text("show_startup_tips false\nshow_release_notes false\n")
    act = ["zellij", "--session", "w", "action"]
    with on_terminal("zellij", "zellij", "--config", "config.kdl", "--session", "w"):
        try:
            await until(lambda: "terminal_0" in says(*act, "list-clients"))
            says(*act, "new-pane", "--", *AGENT)
            agent = await agent_in(home)
            for step in ("new-pane", "new-tab"):
                says(*act, step)
            await until(lambda: "terminal_3" in says(*act, "list-clients"))
            await go_to(agent)
            assert (agent.seat.program, "terminal_1" in says(*act, "list-clients")) == ("zellij", True)
        finally:
            says("zellij", "kill-session", "w")


async def test_kitty(home, tmp_path_factory):
    if not shutil.which("xvfb-run"):
        pytest.skip("needs xvfb-run")
    to = f"unix:{tmp_path_factory.mktemp('k')}/s"
    with on_terminal(
        "kitty", "xvfb-run", "-a", "kitty", "-o", "allow_remote_control=socket-only", "--listen-on", to, *AGENT
    ):
        agent = await agent_in(home)
        says("kitty", "@", "--to", to, "launch", "--type=tab", "sh", "-c", "echo another; sleep 100")
        await until(lambda: "another" in says("kitty", "@", "--to", to, "get-text"))
        await go_to(agent)
        assert (agent.seat.program, "another" in says("kitty", "@", "--to", to, "get-text")) == ("kitty", False)


async def test_wezterm_is_given_the_pane(home, monkeypatch):
    calls = fake_program(home.path / "bin", "wezterm", monkeypatch)
    await go_to(Owner(1, seat=Seat("wezterm", "pts/1", "wezterm", "/run/sock", "7"), ancestors=frozenset([1])))
    assert calls()[0]["argv"] == ["cli", "--no-auto-start", "activate-pane", "--pane-id=7"]


async def test_any_other_terminal_is_named_and_not_gone_to(home, monkeypatch):
    monkeypatch.setattr(terminals, "BY_NAME", {})  # The tests themselves may run in one of them.
    with on_terminal("sh", *AGENT):
        agent = await agent_in(home)
    assert (agent.seat.program, terminals.is_elsewhere(agent)) == (psutil.Process().name(), True)


def test_the_clients_of_codexs_daemon_are_matched_to_its_threads():
    def client(pid, folder, started_at):
        return Client(Program(pid, [], folder, started_at), Owner(pid, started_at))

    daemon, fresh = Owner(9, is_server=True), f"{30_500:012x}-new"
    sessions = [Session("old", "codex", cwd="/shop", transcript=Transcript("old"))]
    running = [client(1, "/shop", 10), client(2, "/stuck", 20), client(3, "/new", 30), client(4, "/young", 99)]
    placed = clients.place(running, {"old": daemon, fresh: daemon}, sessions, 100, has_locks=True)
    assert {thread: owner.pid for thread, owner in placed.viewers.items()} == {"old": 1}
    found = {thread: (each.session.cwd, each.is_stuck) for thread, each in placed.unlogged.items()}
    assert found == {"codex-2": ("/stuck", True), fresh: ("/new", False)}

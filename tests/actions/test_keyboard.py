"""Typing into the panes of a real tmux."""

import shlex
import shutil
import sys

import pytest
from msgspec import structs

from dashboard.errors import UserError
from dashboard.system import keyboard, processes
from dashboard.system.terminals import capture
from dashboard.system.terminals.base import PaneChangedError
from dashboard.system.terminals.tmux import Tmux
from tests.driving import until

#: It shows its second argument, and keeps what is typed in its first. A `!` makes it show something else.
LISTENER = r"""
import os, sys, tty
tty.setcbreak(0)
print("\x1b[?2004h" + sys.argv[2], os.getpid(), sep="\n", flush=True)
while typed := os.read(0, 999):
    if typed == b"!":
        print("\x1b[s\x1b[H\x1b[Kchanged\x1b[u", end="", flush=True)
    with open(sys.argv[1], "ab") as file:
        file.write(typed)
"""
HOSTILE = "  $ a,b} #{pane_id} #(touch owned) [x] \\ 'q' \"r\" ; für 日本 ›"


class Listener:
    def __init__(self, home, tmux, name):
        self.tmux, self.path = tmux, home.path / name
        self.path.touch()
        (home.path / "listener.py").write_text(LISTENER)
        self.argv = [sys.executable, str(home.path / "listener.py"), str(self.path), HOSTILE]

    async def start(self, *new, in_shell=False):
        self.pane_id = self.tmux(*new, "-P", "-F", "#{pane_id}", *(["bash --norc"] if in_shell else self.argv))
        if in_shell:
            self.tmux("send-keys", f"clear; {shlex.join(self.argv[:-1])} shown", "Enter")
        self.pid = int(await until(lambda: "".join(row for row in self.shown().split("\n") if row.isdecimal())))
        return self

    def shown(self):
        return self.tmux("capture-pane", "-p", "-t", self.pane_id)

    async def screen(self):
        return await capture(next(pane for pane in await Tmux().panes(self.tmux.socket) if pane.id == self.pane_id))

    async def has_got(self, typed):
        await until(lambda: self.path.read_bytes() == typed, f"{typed} to be typed")


@pytest.fixture
async def listener(home, tmux, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    return await Listener(home, tmux, "one").start("new-session", "-d")


async def test_a_key_reaches_one_pane_despite_synchronising_and_copy_mode(home, tmux, listener):
    neighbour = await Listener(home, tmux, "two").start("split-window")
    tmux("set", "-w", "synchronize-panes", "on", ";", "copy-mode", "-t", listener.pane_id)
    await keyboard.press(await listener.screen(), listener.pid, keyboard.ESCAPE, [0, 1])
    await listener.has_got(b"\x1b")
    assert (neighbour.path.read_bytes(), tmux("list-buffers"), (home.path / "owned").exists()) == (b"", "", False)


async def test_nothing_is_typed_if_a_row_changed_after_the_look(tmux, listener):
    screen = await listener.screen()
    tmux("send-keys", "!")
    await until(lambda: "changed" in listener.shown())
    with pytest.raises(PaneChangedError):
        await keyboard.press(screen, listener.pid, "y", [0])
    await keyboard.press(screen, listener.pid, "z", [1])
    await listener.has_got(b"!z")
    assert tmux("list-buffers") == ""


async def test_a_paste_is_bracketed_or_not_made(tmux, listener):
    screen = await listener.screen()
    tmux("copy-mode")
    for looked in (screen, await listener.screen()):
        with pytest.raises(UserError):
            await keyboard.paste(looked, listener.pid, "lost", [0])
    tmux("copy-mode", "-q")
    await keyboard.paste(screen, listener.pid, "one\ntwo;", [0])
    await listener.has_got(b"\x1b[200~one\ntwo;\x1b[201~")


@pytest.mark.parametrize("job", [processes.job, processes.job_by_ps])
async def test_the_shell_of_a_suspended_program_gets_nothing(home, tmux, monkeypatch, job):
    if job is processes.job_by_ps and not shutil.which("ps"):
        pytest.skip("needs ps")
    monkeypatch.setattr(processes, "job", job)
    listener = await Listener(home, tmux, "one").start("new-session", "-d", in_shell=True)
    screen = await listener.screen()
    assert keyboard.obstacle(screen, listener.pid) is None
    tmux("send-keys", "C-z")
    await until(lambda: "Stopped" in listener.shown())
    with pytest.raises(UserError, match="suspended"):
        await keyboard.press(await listener.screen(), listener.pid, "y", [])


async def test_a_process_in_another_terminal_is_not_typed_to(home, tmux, listener):
    elsewhere = await Listener(home, tmux, "two").start("new-window")
    with pytest.raises(UserError, match="inside another program"):
        await keyboard.press(await listener.screen(), elsewhere.pid, "y", [])


async def test_nothing_is_typed_if_another_process_has_taken_the_pane(listener, monkeypatch):
    screen = await listener.screen()
    monkeypatch.setattr(Tmux, "obstacle", lambda *_: None)
    screen.pane = structs.replace(screen.pane, pid=screen.pane.pid + 1)
    with pytest.raises(PaneChangedError):
        await keyboard.press(screen, listener.pid, "y", [0])

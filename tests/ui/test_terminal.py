"""The real program in a pseudo-terminal: raw bytes, signals, and a terminal that closes."""

import fcntl
import os
import pty
import select
import signal
import struct
import subprocess
import termios
import time

import pytest

from tests.homes import CODEXDASH

RESTORING = (b"\x1b[?1049l", b"\x1b[?1000l", b"\x1b[?25h", b"\x1b[23;2t")


class Running:
    """The terminal is not the program's controlling one, so closing it sends no signal."""

    def __init__(self, arguments, env):
        self.master, self.slave = (open(end, "r+b", 0) for end in pty.openpty())  # noqa: SIM115
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 140, 0, 0))
        self.modes = termios.tcgetattr(self.slave)
        self.output = b""
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.slave)
        self.process = subprocess.Popen([*CODEXDASH, *arguments], env=env, start_new_session=True, **streams)

    def read_until(self, condition):
        deadline = time.monotonic() + 30
        while (is_ready := select.select([self.master], [], [], 0.02)[0]) or not condition():
            assert time.monotonic() < deadline, self.output[-3000:]
            if is_ready:
                self.output += self.master.read(1 << 16)

    def shows(self, words):
        self.read_until(lambda: words.encode() in self.output)

    def exit_code(self):
        self.read_until(lambda: self.process.poll() is not None)
        return self.process.returncode


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@pytest.fixture
def start(home, scratch):
    home.thread(title="Feed the zebra").prompt("Go")
    started = []

    def run(*arguments):
        env = {"HOME": str(home.path), "TMPDIR": str(scratch), "TERM": "xterm-256color", "LANG": "C.UTF-8"}
        started.append(Running(arguments, env))
        started[-1].shows("working")
        return started[-1]

    yield run
    for running in started:
        running.process.kill()
        running.process.wait()
        running.master.close()
        running.slave.close()


@pytest.mark.parametrize(
    ("arguments", "ending"), [((), signal.SIGTERM), (("demo",), signal.SIGTERM), (("demo",), signal.SIGHUP)]
)
def test_a_signal_restores_the_terminal(start, scratch, arguments, ending):
    running = start(*arguments)
    os.kill(running.process.pid, ending)
    assert running.exit_code() == 128 + ending
    assert termios.tcgetattr(running.slave) == running.modes
    assert [sequence for sequence in RESTORING if sequence not in running.output] == []
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("arguments", [(), ("demo",)], ids=["dashboard", "demo"])
def test_it_ends_when_its_terminal_closes(start, scratch, arguments):
    running = start(*arguments)
    running.master.close()
    assert (running.process.wait(30), list(scratch.iterdir())) == (128 + signal.SIGHUP, [])


def test_a_signal_ends_it_after_the_keyboard_has_rested(start):
    running = start()
    rested_at = time.monotonic() + 4
    running.read_until(lambda: time.monotonic() > rested_at)
    os.kill(running.process.pid, signal.SIGTERM)
    assert running.exit_code() == 128 + signal.SIGTERM


def test_bytes_that_make_no_sense_are_survived(start):
    running = start()
    old_mouse_report = b"\x1b[M \xa0\x28"
    running.master.write(old_mouse_report + b"/caf\xe9s " + "\N{SNOWMAN}".encode()[:2])
    running.shows("caf\N{REPLACEMENT CHARACTER}s")
    running.master.write("\N{SNOWMAN}".encode()[2:])
    running.shows("\N{SNOWMAN}")
    running.master.write(b"\r\x1b[99999999999u")
    running.read_until(lambda: running.master.write(b"q") and running.process.poll() is not None)
    assert (running.exit_code(), b"Traceback" in running.output) == (0, False)


def test_a_letter_right_after_esc_is_not_read_as_alt(start):
    running = start()
    running.master.write(b"S")
    running.shows("All time")
    running.master.write(b"\x1bH")
    running.shows("by age")
    running.master.write(b"\x1bO\x1b[B\x1bq")
    assert running.exit_code() == 0

"""What psutil's source says that it does on macOS, acted out on this system."""

import subprocess
import time
from types import SimpleNamespace

import psutil
import pytest

from dashboard.system import processes
from tests.live.test_observations import running, states


@pytest.fixture(autouse=True)
def like_macos(monkeypatch):
    real = psutil.Process.open_files
    monkeypatch.setattr(processes, "files_by_proc", processes.files_by_psutil)
    monkeypatch.setattr(psutil, "MACOS", True)
    monkeypatch.setattr(psutil.Process, "open_files", lambda self: [SimpleNamespace(path=f.path) for f in real(self)])


@pytest.fixture
def we_are_codex(monkeypatch):
    monkeypatch.setattr(psutil.Process, "name", lambda self: "codex")
    monkeypatch.setattr(processes, "_start_time", lambda process, real=processes._start_time: (
        0 if process.pid == psutil.Process().pid else real(process)))  # fmt: skip


def test_with_no_mode_a_program_that_is_not_codex_owns_no_rollout(home):
    home.thread().prompt("Go")
    assert states(home) == ["ended"]


def test_with_no_mode_codex_does(home, we_are_codex):
    home.thread().prompt("Go")
    assert states(home) == ["working"]


def test_a_child_with_a_hidden_environment_shows_that_its_command_was_approved(home, we_are_codex):
    thread = home.thread()
    thread.prompt("Go")
    home.clock.now = time.time()
    thread.command("sleep 60", "May I?")
    time.sleep(0.8)
    assert states(home) == ["needs_approval"]
    with subprocess.Popen(["/bin/sleep", "60"], env={}) as child:
        try:
            assert states(home) == ["working"]
        finally:
            child.kill()


def test_a_process_that_raises_a_runtime_error_is_skipped(home, we_are_codex, monkeypatch):
    home.thread().prompt("Go")
    real = psutil.Process.open_files
    with running("sh", "-c", "echo; exec sleep 60") as odd:

        def open_files(process):
            if process.pid == odd.pid:
                raise RuntimeError("proc_pidinfo(PROC_PIDLISTFDS) 2/2 syscall failed")
            return real(process)

        monkeypatch.setattr(psutil.Process, "open_files", open_files)
        assert states(home) == ["working"]

import os
import shutil
import signal
import subprocess
import tempfile
import time

import pytest

from tests.homes import Home

_OUTSIDE = (
    "XDG_",
    "CODEX_",
    "HCOM_",
    "HAN_",
    "OPENCODE_",
    "CLAUDE_",
    "TMUX",
    "NO_COLOR",
    "KITTY_",
    "VTE_",
    "KONSOLE_",
    "ZELLIJ",
    "WEZTERM_",
    "STY",
)
# A background job ignores Ctrl-C, and the programs that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has a home of its own, and sees nothing of the real one."""
    for name in [name for name in os.environ if name.startswith(_OUTSIDE)]:
        monkeypatch.delenv(name)
    folder = tmp_path / "home"
    folder.mkdir()
    for name, value in {"HOME": folder, "TMUX_TMPDIR": tmp_path, "TZ": "UTC"}.items():
        monkeypatch.setenv(name, str(value))
    time.tzset()
    monkeypatch.chdir(folder)
    made = Home(folder)
    yield made
    made.close()


@pytest.fixture
def tmux():
    """A tmux server of the test's own. Returns a function that runs a command on it."""
    if not shutil.which("tmux"):
        pytest.skip("needs tmux")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # A socket's path has to be short.

        def run(*arguments):
            argv = ["tmux", "-f", os.devnull, "-S", run.socket, *arguments]
            return subprocess.run(argv, capture_output=True, text=True).stdout.strip()

        run.socket = f"{folder}/tmux"
        yield run
        run("kill-server")

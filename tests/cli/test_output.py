"""Lists that are cut short, tables in narrow terminals, and output that cannot be written."""

import json
import os
import pty
import signal
import subprocess
import termios
import time

import pytest
from rich.cells import cell_len

from dashboard.errors import UserError
from tests.homes import CODEXDASH, meta, uuid7

LONG = "a very long command that goes on and on " * 8


@pytest.mark.parametrize("command", ["sessions", "hooks", "escalations", "compactions", "search zebra"])
@pytest.mark.parametrize("count", [50, 51])
def test_a_list_that_is_cut_short_says_so(home, command, count):
    for _ in range(count):
        thread = home.thread()
        thread.prompt("zebra")
        thread.command("deploy", "May I?").exits("")
        thread.hook("ruff", "lint").exits("")
        thread.compact("Summary")
    result = home.run(*command.split(), "--json")
    assert (len(json.loads(result.stdout)), "--all" in result.stderr) == (50, count > 50)
    assert home.run(*command.split(), "--all").stderr == ""


@pytest.fixture
def long_cells(home):
    thread = home.thread("a-project-with-a-long-name", "把购物车模块拆开 " * 12)
    thread.prompt("Go")
    thread.hook("a-plugin-with-a-long-name", "and-a-long-hook").exits(LONG, 1)
    thread.compact("Summary")
    thread.command(LONG, "May I?")


def in_terminal(arguments, columns):
    reader, writer = pty.openpty()
    termios.tcsetwinsize(writer, (24, columns))
    subprocess.run([*CODEXDASH, *arguments], stdout=writer, check=True, env=os.environ | {"NO_COLOR": "1"})
    try:
        return os.read(reader, 1 << 16).decode().splitlines()
    finally:
        os.close(reader)
        os.close(writer)


@pytest.mark.parametrize("columns", [80, 40])
@pytest.mark.parametrize(
    ("command", "needed"),
    [("status", "DOING"), ("sessions", "TITLE"), ("hooks", "OUTCOME"), ("hooks --health", "PASS"),
     ("escalations", "REQUEST"), ("compactions", "AFTER")],
)  # fmt: skip
def test_a_table_fits_its_terminal(home, long_cells, command, needed, columns):
    heading, row = in_terminal(command.split(), columns)
    assert needed in heading
    assert max(cell_len(heading), cell_len(row)) <= columns


def test_piped_output_is_whole(home, long_cells):
    assert LONG.strip() in home.run("escalations").stdout


@pytest.mark.parametrize("command", ["status", "hooks"])
def test_following_ends_when_nothing_reads_it(home, command):
    home.thread().hook("ruff", "lint")
    with subprocess.Popen([*CODEXDASH, command, "--follow"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        process.wait(20)
        assert process.stderr.read() == b""


def test_following_prints_a_failure_that_many_passes_came_after(home):
    thread = home.thread()
    home.clock.now = time.time()
    thread.hook("ruff", "running")
    with subprocess.Popen([*CODEXDASH, "hooks", "--follow", "--json"], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGSTOP)  # It is stopped, so that it meets all of these at once.
            for name in ("buried", *["format"] * 500, "last"):
                thread.hook("ruff", name).exits("", int(name != "format"))
            process.send_signal(signal.SIGCONT)
            names = []
            while names[-1:] != ["last"]:
                names.append(json.loads(process.stdout.readline())["hook"])
        finally:
            process.kill()
    assert (names[0], len(names)) == ("buried", 502)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_gets_one_message(home):
    with open("/dev/full", "w") as full:
        done = subprocess.run([*CODEXDASH, "show", home.thread().id], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "codexdash: No space left on device\n")


def test_a_deleted_current_folder(home, monkeypatch):
    gone = home.path / "gone"
    gone.mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    assert home.ask("doctor")["index"][0]["level"] == "ok"
    with pytest.raises(UserError, match="current folder has been deleted"):
        home.run("sessions", "--project", ".")


def test_harness_narrows_a_list_and_is_a_column_only_among_several(home):
    home.copy("han-hcom")
    by_harness = {row["harness"] for row in home.rows("sessions")}
    for harness in by_harness:
        assert {row["harness"] for row in home.ask("sessions", "--harness", harness)} == {harness}
    assert "HARNESS" in home.run("sessions").stdout
    assert "HARNESS" not in home.run("sessions", "--harness", "codex").stdout
    with pytest.raises(UserError, match="No session is from a harness named 'codx'"):
        home.run("sessions", "--harness", "codx")


def test_doctor_leads_with_the_problems_and_keeps_the_versions_for_verbose(home):
    for number in range(30):
        home.write(uuid7(number), meta(uuid7(number), cli_version=f"0.{number}.0"), b"damaged\n" * (number < 6))
    home.settings.store_path.parent.mkdir(parents=True)
    home.settings.store_path.write_text("not a database" * 100)
    lines = home.run("doctor").stdout.splitlines()
    assert (lines[0], len(lines) <= 25, "    and 2 more" in lines) == ("7 problems", True, True)
    assert "  ✓ Codex: 30 sessions, of 30 versions" in lines
    assert home.run("doctor", "--verbose").stdout.count(".0: 1 session") == 30

"""Whatever happens to the files, the index or the process, the totals come out the same."""

import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import time
import tracemalloc
from contextlib import closing

import psutil
import pytest
import zstandard

from dashboard.index.worker import Worker, WorkerDiedError
from dashboard.sources import lines
from tests.bench.history import NEEDLE, write_history
from tests.homes import CODEXDASH, meta, prompt, uuid7

A, B = uuid7(1), uuid7(2)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    return folder, write_history(folder, 101, median_kb=150)


@pytest.fixture
def backlog(home, history):
    """More than is read without workers."""
    for name in (".codex", ".han"):
        (home.path / name).symlink_to(history[0] / name)
    return history[1]


def assert_totals(home, totals):
    stats = home.ask("stats")
    assert (stats["sessions"], stats["turns"], stats["tokens"]["total"]) == (
        totals["sessions"],
        totals["turns"],
        totals["tokens"],
    )
    counted = [len(home.rows(command)) for command in ("hooks", "escalations", "compactions")]
    assert counted == [totals["hook_runs"], totals["escalations"], totals["compactions"]]
    assert len({hit["session_id"] for hit in home.ask("search", NEEDLE)}) == totals["sessions_with_needle"]


def with_workers():
    process = psutil.Popen([*CODEXDASH, "index", "--rebuild"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    while not (workers := process.children()):
        assert process.poll() is None
        time.sleep(0.005)
    return process, workers


def assert_gone(workers):
    def is_running(worker):
        try:
            return worker.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 20
    while any(map(is_running, workers)):
        assert time.monotonic() < deadline, "a worker was left behind"
        time.sleep(0.02)


def test_killed_at_any_moment(home, backlog):
    rng = random.Random(1)
    for _ in range(3):
        process, workers = with_workers()
        time.sleep(rng.uniform(0.2, 0.9))
        process.kill()
        process.communicate()
        assert_gone(workers)
        assert_totals(home, backlog)


def test_ctrl_c_leaves_no_worker_and_no_traceback(home, backlog):
    process, workers = with_workers()
    process.send_signal(signal.SIGINT)
    assert b"Traceback" not in process.communicate()[1]
    assert_gone(workers)
    assert_totals(home, backlog)


def test_four_copies_at_once(home, backlog):
    copies = [
        subprocess.Popen([*CODEXDASH, "index"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT) for _ in range(4)
    ]
    said = {copy.communicate()[0].decode().partition(" from")[0] for copy in copies}
    assert said == {f"The index holds {backlog['sessions']} sessions"}
    together = home.dump()
    home.run("index", "--rebuild")
    assert home.dump() == together
    assert_totals(home, backlog)


def test_a_file_that_kills_its_worker_is_set_aside(home, backlog, monkeypatch):
    victim, real = str(min(home.path.glob(".codex/sessions/*/*/*/*"), key=os.path.getmtime)), Worker.grouped

    def grouped(self, jobs):
        if victim in [job.file.path for job in jobs]:
            raise WorkerDiedError
        yield from real(self, jobs)

    monkeypatch.setattr(Worker, "grouped", grouped)
    assert len(home.rows("sessions")) == backlog["sessions"] - 1
    assert [row["subject"] for row in home.ask("doctor")["skipped"]] == [victim]


@pytest.mark.parametrize("damage", ["garbage", "pages", "truncated", "outdated", "table"])
def test_a_bad_index_is_rebuilt_with_a_notice(home, damage):
    before, path = home.copy("codex-0.177.3").rows("sessions"), home.settings.index_path
    content = path.read_bytes()
    if damage in ("outdated", "table"):
        with closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA user_version = 999" if damage == "outdated" else "DROP TABLE sessions")
    else:
        pages = content[:8192] + b"\xff" * (len(content) - 8192)
        path.write_bytes({"garbage": b"not a database" * 99, "pages": pages, "truncated": content[:20_000]}[damage])
    assert "rebuilt from the logs" in home.run("sessions").stderr
    assert home.rows("sessions") == before


def test_the_index_is_private(home):
    home.run("index")
    assert (home.settings.index_path.stat().st_mode & 0o777, home.settings.cache_dir.stat().st_mode & 0o777) == (
        0o600,
        0o700,
    )


@pytest.mark.parametrize("fault", ["unwritable", "full"])
def test_a_disk_fault_gets_a_message(home, backlog, fault):
    if fault == "unwritable":
        (home.path / ".cache").write_text("a file where the folder should be")
    limit = (lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000,) * 2)) if fault == "full" else None
    done = subprocess.run([*CODEXDASH, "index"], capture_output=True, text=True, preexec_fn=limit)
    assert done.returncode == 1
    assert done.stderr.startswith("codexdash: Cannot use the index at")
    assert done.stderr.count("\n") == 1


def test_odd_files_do_not_stop_the_others(home):
    folder = home.write(A, meta(A), prompt("Fine")).parent
    (folder / "rollout-empty.jsonl").touch()
    (folder / "rollout-folder.jsonl").mkdir()
    (folder / "rollout-dangling.jsonl").symlink_to("nowhere")
    (folder / "rollout-binary.jsonl").write_bytes(random.Random(1).randbytes(5000))
    (folder / "rollout-shapes.jsonl").write_text('1\n"a"\n[]\nnull\n{}\n{"payload": 3}\n' + "[" * 5000 + "\n")
    (folder / "rollout-cut.jsonl.zst").write_bytes(zstandard.compress(b"{}\n" * 9)[:12])
    (folder / ".rollout-x.jsonl.paginated.tmp").write_bytes(home.line(*meta(B)))
    (folder / "loop").symlink_to(folder.parent)
    os.mkfifo(folder / "rollout-pipe.jsonl")
    assert [row["id"] for row in home.rows("sessions")] == [A]


def test_an_unreadable_file_is_reported_and_read_once_it_changes(home, monkeypatch):
    path = home.write(A, meta(A), prompt("Go"))

    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch:  # Root can read anything, so a mode would not do.
        patch.setattr(lines, "open_log", refuse)
        assert [row["error"] for row in home.ask("doctor")["skipped"]] == ["Permission denied"]
    time.sleep(0.02)
    path.chmod(0o600)
    assert [row["prompts"] for row in home.rows("sessions")] == [1]


def test_truncated_replaced_and_deleted(home):
    path = home.write(A, meta(A), prompt("first"), prompt("second"))

    def found():
        return [word for word in ("first", "second", "third") if home.ask("search", word)]

    assert found() == ["first", "second"]
    path.write_bytes(b"".join(path.read_bytes().splitlines(True)[:2]))
    assert found() == ["first"]
    path.with_name("new").write_bytes(home.line(*meta(A)) + home.line(*prompt("third")) * 9)
    path.with_name("new").replace(path)
    assert found() == ["third"]
    shutil.rmtree(home.path / ".codex")
    assert (found(), home.dump()) == ([], [[], [], [], []])


def test_a_byte_order_mark_and_crlf_change_nothing(home):
    home.copy("han-hcom")
    before = [home.rows(command) for command in ("sessions", "hooks")]
    for path in home.path.rglob("*.jsonl"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert [home.rows(command) for command in ("sessions", "hooks")] == before
    assert home.ask("doctor")["skipped"] == []


@pytest.mark.parametrize("suffix", ["", ".zst"])
def test_a_line_over_the_limit_is_skipped_without_being_held(home, suffix):
    path = home.write(A)
    opened = path.with_name(path.name + suffix).open("wb")
    with zstandard.ZstdCompressor(1).stream_writer(opened) if suffix else opened as file:
        file.write(home.line(*meta(A)))
        for _ in range(257):
            file.write(b"x" * (1 << 20))
        file.write(b"\n" + home.line(*prompt("long " * 400_000)) + home.line(*prompt("after")))
    if suffix:
        path.unlink()
    tracemalloc.start()
    kinds = [line is None for _, _, line in lines.read_lines(f"{path}{suffix}")]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (kinds, peak < 20 << 20) == ([False, True, False, False], True)
    assert home.rows("sessions")[0]["prompts"] == 2
    assert home.ask("doctor")["skipped"][0]["causes"] == {"over 256 MiB": 1}
    os.unlink(f"{path}{suffix}")


def test_each_set_of_homes_is_seen_alone(home):
    home.write(A, meta(A))
    home.write(B, meta(B), folder="other/sessions")

    def seen(*flags):
        return {row["id"] for row in home.ask("sessions", *flags)}

    assert (seen(), seen("--codex-home", "other")) == ({A}, {B})
    assert seen("--codex-home", "other", "--codex-home", ".codex") == {A, B}

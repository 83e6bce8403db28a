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

from dashboard.harnesses.codex.rollout import messages
from dashboard.index import schema
from dashboard.index.worker import Worker, WorkerDiedError
from dashboard.sources import lines
from tests.bench.history import NEEDLE, write_history
from tests.homes import CODEXDASH, A, B, meta, prompt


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


def indexed_files(home):
    try:
        with closing(sqlite3.connect(f"{home.index_path.as_uri()}?mode=ro", uri=True)) as db:
            return db.execute("SELECT count(*) FROM files").fetchone()[0]
    except sqlite3.OperationalError:  # It is being created.
        return 0


@pytest.mark.parametrize("files_done", [0, 1, 30])
def test_killed_in_the_middle(home, backlog, files_done):
    process, workers = with_workers()
    while indexed_files(home) < files_done:
        assert process.poll() is None
    process.kill()
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    assert_gone(workers)
    unfinished = indexed_files(home)
    assert_totals(home, backlog)
    assert unfinished < indexed_files(home)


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


def test_four_copies_follow_one_growing_log(home):
    home.write(A, meta(A))
    argv = [*CODEXDASH, "status", "--follow"]
    copies = [subprocess.Popen(argv, stdout=subprocess.PIPE) for _ in range(4)]
    try:
        for copy in copies:
            copy.stdout.readline()
        for number in range(150):
            home.write(A, prompt(f"word{number}"))
            time.sleep(0.01)
        home.catch_up()
        together = home.dump()
    finally:
        for copy in copies:
            copy.kill()
            copy.communicate()
    home.run("index", "--rebuild")
    assert home.dump() == together
    assert home.only("prompts") == 150


def test_a_file_that_kills_its_worker_is_set_aside_and_tried_again(home, backlog, monkeypatch):
    victim, real = str(min(home.path.glob(".codex/sessions/*/*/*/*"), key=os.path.getmtime)), Worker.grouped

    def grouped(self, jobs):
        if victim in [job.file.path for job in jobs]:
            raise WorkerDiedError
        yield from real(self, jobs)

    monkeypatch.setattr(Worker, "grouped", grouped)
    (totals,) = home.ask("index")
    assert (totals["sessions"], totals["unreadable_files"]) == (backlog["sessions"] - 1, 1)
    assert f"A worker died while it read ['{victim}']" in home.settings.log_path.read_text()
    monkeypatch.setattr(Worker, "grouped", real)
    assert len(home.rows("sessions")) == backlog["sessions"]


@pytest.mark.parametrize("damage", ["garbage", "pages", "truncated", "version", "table"])
def test_a_bad_index_is_rebuilt_with_a_notice(home, damage):
    before, path = home.copy("codex-0.177.3").rows("sessions"), home.index_path
    content = path.read_bytes()
    if damage in ("version", "table"):
        with closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA user_version = 999" if damage == "version" else "DROP TABLE sessions")
    else:
        pages = content[:8192] + b"\xff" * (len(content) - 8192)
        path.write_bytes({"garbage": b"not a database" * 99, "pages": pages, "truncated": content[:20_000]}[damage])
    assert "rebuilt from the logs" in home.run("sessions").stderr
    assert home.rows("sessions") == before


def test_the_index_is_private(home):
    home.run("index")
    assert (home.index_path.stat().st_mode & 0o777, home.settings.cache_dir.stat().st_mode & 0o777) == (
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


def test_a_file_that_cannot_be_read_is_tried_again_less_and_less_often(home, monkeypatch):
    home.write(A, meta(A), prompt("Go"))
    start, tries, real = time.time(), [], lines.open_log

    def catch_up_after(seconds):
        monkeypatch.setattr(time, "time", lambda: start + seconds)
        home.catch_up()

    def fail(*_):
        tries.append(round(time.time() - start))
        raise OSError(5, "Input/output error")

    monkeypatch.setattr(lines, "open_log", fail)
    for seconds in (0, 1, 2, 12, 13, 60, 73):
        catch_up_after(seconds)
    assert tries == [0, 1, 12, 73]
    monkeypatch.setattr(lines, "open_log", real)
    catch_up_after(700)
    assert (home.only("prompts"), home.ask("doctor")["skipped"]) == (1, [])


def test_a_fault_in_a_reader_costs_one_record_and_leaves_a_traceback(home, monkeypatch):
    path = home.write(A, meta(A), prompt("One"))
    with path.open("ab") as file:
        file.write(b"\n{half a record\n")
    offset, real = path.stat().st_size, messages.prompt
    home.write(A, prompt("Fatal"), prompt("Three"))
    monkeypatch.setattr(messages, "prompt", lambda parts: 1 / 0 if parts == ["Fatal"] else real(parts))
    assert home.only("prompts") == 2
    logged = home.settings.log_path.read_text()
    assert ("ZeroDivisionError" in logged, f"is at byte {offset}." in logged) == (True, True)


def test_another_version_has_an_index_of_its_own(home, monkeypatch):
    home.write(A, meta(A), prompt("Go"))
    home.catch_up()
    ours, before = home.index_path, home.dump()
    with monkeypatch.context() as upgrade:
        upgrade.setattr(schema, "VERSION", schema.VERSION + 1)
        home.write(A, prompt("Again"))
        assert (home.only("prompts"), home.index_path != ours) == (2, True)
    assert home.dump() == before


@pytest.mark.parametrize(("days", "is_kept"), [(6, True), (8, False)])
def test_an_unused_index_is_deleted_with_the_prompts_in_it(home, days, is_kept):
    home.write(A, meta(A), prompt("Secret"))
    home.run("index", "--codex-home", ".codex", "--codex-home", "other")
    (other,) = home.settings.cache_dir.iterdir()
    os.utime(other, (time.time() - days * 86_400,) * 2)
    home.run("index")
    assert (other.exists(), home.index_path.exists()) == (is_kept, True)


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
    assert (found(), home.dump()) == ([], [[]] * 5)


def test_a_byte_order_mark_and_crlf_change_nothing(home):
    def shown():
        # A run's id is made from the offset of its record, which these bytes move.
        return home.rows("sessions"), [run | {"id": None} for run in home.rows("hooks")]

    home.copy("han-hcom")
    before = shown()
    for path in home.path.rglob("*.jsonl"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert shown() == before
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

"""One file's copy, under kills, a full disk and any sequence of changes to its original."""

import itertools
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from dashboard.sources import copy_file, copying, lines

VERSION_1 = bytes.fromhex(
    "28b52ffd04684900007b2261223a20317d0a3387dfc35d2a4d183c000000637864310900000000000000faa1475c16000000"
    "000000000900000000000000faa1475c978c98c38be960f0e22ff618f4c42000000000003ebdbe58"
)


def records(rng, count):
    return b"".join(b'{"id": "%b"}\n' % rng.randbytes(60).hex().encode() for _ in range(count))


def held(copy):
    """As the index reads it."""
    found = set()
    try:
        found.update(line for *_, line in lines.read_lines(str(copy)))
    except OSError:
        assert copy_file.trailer_of(str(copy)) is None
    return found


def whole_lines(content):
    return {line for line in content.splitlines(keepends=True) if line.endswith(b"\n")}


def exact(copy):
    return b"".join(copy_file.content(copying.exact_copy(str(copy))))


@pytest.mark.parametrize("seed", range(6))
def test_no_change_to_a_log_takes_a_line_from_its_copy(tmp_path, seed):
    rng, log, copy, content, ever = random.Random(seed), tmp_path / "a.jsonl", tmp_path / "a.jsonl.zst", b"", set()
    for _ in range(40):
        place, new = rng.randrange(len(content) + 1), records(rng, rng.randrange(1, 60))
        changes = (
            content + new,
            content + new[:-9],
            content[:place],
            content[:place] + new + content[place + len(new) :],
        )
        (content,) = rng.choices(changes, (6, 2, 1, 1))
        log.write_bytes(content)
        copying.update(str(log), str(copy))
        ever |= whole_lines(content)
        assert (ever - held(copy), exact(copy)[: len(content)]) == (set(), content)
    assert copying.damage_of(str(copy)) is None


def test_an_append_reads_and_writes_only_what_is_new_and_small_frames_are_packed(tmp_path, monkeypatch):
    rng, log, copy = random.Random(1), tmp_path / "a.jsonl", tmp_path / "a.jsonl.zst"
    log.write_bytes(records(rng, 1) * 20_000)
    copying.update(str(log), str(copy))
    before, sizes, pread = copy.read_bytes(), [], os.pread
    monkeypatch.setattr(os, "pread", lambda file, size, at: sizes.append(size) or pread(file, size, at))
    for number in range(200):
        with log.open("ab") as file:
            file.write(b'{"the same": "record, over and over"}\n')
        copying.update(str(log), str(copy))
        if number == 0:
            assert (sum(sizes) < 20_000, copy.read_bytes().startswith(before)) == (True, True)
    assert (copy.stat().st_size < 18_000, exact(copy)) == (True, log.read_bytes())


def update_in_a_child(log, copy, fault, number):
    """Returns whether the fault struck. A limit on the size of files cuts a write off at any byte."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] != 0
    steps = itertools.count()

    def kill_at_a_step(_frame, event, function):
        is_step = event == "c_call" and function.__name__ in ("write", "flush", "fsync", "replace", "utime", "open")
        if is_step and next(steps) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    if fault == "kill":
        sys.setprofile(kill_at_a_step)
    else:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (number * 499, number * 499))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if fault == "torn" else signal.SIG_IGN)
    try:
        copying.update(str(log), str(copy))
    except OSError:
        os._exit(1)
    os._exit(0)


def main(folder, fault):
    rng, log, copy = random.Random(1), Path(folder, "a.jsonl"), Path(folder, "kept/a.jsonl.zst")
    old, new, more = records(rng, 50), records(rng, 50), records(rng, 300)
    cases = {"first": ([], old), "append": ([old], old + new), "rewrite": ([old], old[:500] + new)}
    cases["repack"] = ([old, old + more], old + more + new)
    for name, (earlier, content) in cases.items():
        for number in itertools.count():
            shutil.rmtree(copy.parent, ignore_errors=True)
            copy.parent.mkdir()
            for each in earlier:
                log.write_bytes(each)
                copying.update(str(log), str(copy))
            log.write_bytes(content)
            has_struck = update_in_a_child(log, copy, fault, number)
            kept = whole_lines(b"".join(earlier))
            assert not earlier or kept <= held(copy), (name, number)
            copying.update(str(log), str(copy))
            assert (kept | whole_lines(content) <= held(copy), exact(copy) == content) == (True, True), (name, number)
            assert not list(copy.parent.glob("*damaged*")), (name, number)
            if not has_struck:
                assert number > 5, name
                break


@pytest.mark.parametrize("fault", ["kill", "torn", "full"])
def test_a_kill_or_a_full_disk_at_any_point_loses_nothing(tmp_path, fault):
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-m", __name__, tmp_path, fault], cwd=root, check=True)


def test_version_1_of_the_format_is_read_and_added_to(tmp_path):
    log, copy = tmp_path / "a.jsonl", tmp_path / "a.jsonl.zst"
    copy.write_bytes(VERSION_1)
    log.write_bytes(b'{"a": 1}\n{"b": 2}\n')
    assert exact(copy) == b'{"a": 1}\n'
    copying.update(str(log), str(copy))
    assert (exact(copy), copy_file.trailer_of(str(copy)).is_exact) == (log.read_bytes(), True)


if __name__ == "__main__":
    main(*sys.argv[1:])

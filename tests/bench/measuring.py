"""The generated homes, and the ways to time a command in one."""

import json
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from dashboard.demo.logs import Clock, Thread
from tests.bench import claude_history
from tests.bench.history import write_history

PYTHON, CODEXDASH = sys.executable, str(Path(sys.executable).with_name("codexdash"))
SHAPES = {"year": (1000,), "long": (1, 200_000, 0)}
# The launcher is small, because a child's peak starts at its parent's size.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class WallClock(Clock):
    now = property(lambda _: time.time(), lambda *_: None)


def write_small_sessions(home, count):
    clock = Clock(time.time() - count * 300)
    for number in range(count):
        clock.now += 299
        thread = Thread(home, clock, f"project-{number % 40}", f"Task {number}")
        thread.prompt(f"Do task {number}")
        thread.end_turn()
        thread.close()
    return {"sessions": count}


class Homes:
    def __init__(self, folder):
        self.folder = folder

    def get(self, shape, indexed=True):
        home = self.folder / shape
        if not (home / "totals.json").exists():
            (home / "totals.json").write_text(json.dumps(self._write(shape, home)))
        if indexed:
            run([CODEXDASH, "index"], home)
        else:
            for own in (".cache", ".local"):
                shutil.rmtree(home / own, ignore_errors=True)
        return home

    def _write(self, shape, home):
        if shape == "many":
            return write_small_sessions(home, 10_000)
        if shape == "countless":
            return write_small_sessions(home, 100_000)
        if shape == "claude":
            return claude_history.write_history(home, 1000)
        return write_history(home, *SHAPES[shape])


def environment(home):
    return {"HOME": str(home), "PATH": "/usr/bin:/bin"}


def run(argv, home, stdin=b""):
    began = time.perf_counter()
    output = subprocess.run(argv, env=environment(home), input=stdin, capture_output=True, check=True).stdout
    return time.perf_counter() - began, output


def run_with_peak(argv, home):
    """Seconds, and the largest process's peak in MB."""
    seconds, output = run([PYTHON, "-IS", "-c", PEAK, *argv], home)
    return seconds, int(output.split()[-1]) * (1 if sys.platform == "darwin" else 1024) / 1e6


def medians(home, *commands, rounds=15, stdin=b""):
    """Taken in turn, so that a busy moment slows each alike."""
    times = [[run(argv, home, stdin)[0] for argv in commands] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def ratio(label, seconds, baseline, limit, against):
    return (
        label,
        f"{seconds:.2f} s, {seconds / baseline:.1f}x {against} ({baseline:.2f} s)",
        f"{limit}x",
        seconds <= limit * baseline,
    )

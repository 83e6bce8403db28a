"""Each figure yields rows: its label, what was measured, the target, and whether that was met."""

import json
import random
import shutil
import statistics
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from dashboard.capture import command
from dashboard.demo.logs import Clock, Thread
from dashboard.harnesses.codex.hooks import Hook
from tests.bench import claude_history
from tests.bench.history import NEEDLE, multiply, write_history
from tests.bench.terminal import Terminal

PYTHON, CODEXDASH = sys.executable, str(Path(sys.executable).with_name("codexdash"))
SHAPES = {"year": (1000,), "long": (1, 200_000, 0)}
FLOOR = """
import glob, orjson, sys
for path in glob.glob(sys.argv[1] + "/.[ch][loa]*/**/*.jsonl", recursive=True):
    for line in open(path, "rb"):
        orjson.loads(line)
"""
EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("ready")
Empty().run()
"""
# The launcher is small, because a child's peak starts at its parent's size.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
BASELINE = [PYTHON, "-c", "import asyncio, sqlite3"]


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
            shutil.rmtree(home / ".cache", ignore_errors=True)
        return home

    def _write(self, shape, home):
        if shape == "many":
            return multiply(self.get("year"), home, 10)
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


def cold_index(homes, shape, label, limit):
    home = homes.get(shape, indexed=False)
    totals = json.loads((home / "totals.json").read_text())
    floor = min(run([PYTHON, "-c", FLOOR, str(home)], home)[0] for _ in range(2))
    seconds, peak = run_with_peak([CODEXDASH, "index"], home)
    stats = json.loads(run([CODEXDASH, "stats", "--json"], home)[1])
    assert (stats["sessions"], stats["tokens"]["total"]) == (totals["sessions"], totals["tokens"])
    share = sum(path.stat().st_size for path in home.glob(".cache/codexdash/*")) / totals["bytes"]
    yield ratio(f"Cold `index`, {label}, {totals['bytes'] / 1e9:.2f} GB", seconds, floor, limit, "the floor")
    yield f"Peak memory of any process, {label}", f"{peak:.0f} MB", "200 MB", peak <= 200
    yield f"Index size, {label}", f"{share:.0%} of the logs", "20%", share <= 0.2


def cold(homes):
    yield from cold_index(homes, "year", "1,000 sessions", 4)
    yield from cold_index(homes, "many", "10,000 sessions", 4)


def cold_claude(homes):
    yield from cold_index(homes, "claude", "1,000 Claude Code sessions", 3)


def warm(homes):
    home = homes.get("year")
    commands = [[CODEXDASH, *words, "--json"] for words in (["status"], ["search", NEEDLE], ["search", "object"])]
    baseline, status, rare, common = medians(home, BASELINE, *commands)
    yield ratio("`status --json`, warm", status, baseline, 3, "the imports")
    yield ratio("`search`, a rare word", rare, baseline, 4, "the imports")
    yield ratio("`search`, a word in most sessions", common, baseline, 4, "the imports")


def first_rows(homes):
    home = homes.get("year")

    def until(argv, words):
        with Terminal(argv, environment(home)) as terminal:
            return terminal.wait_for(words) - terminal.started

    times = [(until([PYTHON, "-c", EMPTY_APP], "ready"), until([CODEXDASH], "· ended")) for _ in range(9)]
    empty, board = (statistics.median(column) for column in zip(*times, strict=True))
    yield ratio("First rows on screen, warm", board, empty, 2, "an empty app")


class WallClock(Clock):
    now = property(lambda _: time.time(), lambda *_: None)


@contextmanager
def live_agents(home, count):
    """This process holds their rollouts open, as Codex would."""
    before = set(home.glob(".han/codex/projects/*/*"))
    threads = [Thread(home, WallClock(0), f"live-{number}", f"Agent {number}") for number in range(count)]
    for thread in threads:
        thread.prompt("Keep going")
    try:
        yield threads
    finally:
        for thread in threads:
            thread.close()
        for path in [*(thread.path for thread in threads), *set(home.glob(".han/codex/projects/*/*")) - before]:
            path.unlink()
        (home / ".codex/session_index.jsonl").unlink()


def idle(homes):
    for shape, label in (("year", "1,000 sessions"), ("many", "10,000 sessions")):
        home = homes.get(shape)
        with live_agents(home, 10), Terminal([CODEXDASH], environment(home)) as terminal:
            terminal.wait_for("10 working")
            time.sleep(12)
            process = psutil.Process(terminal.process.pid)
            before = sum(process.cpu_times()[:4])
            time.sleep(60)
            share, memory = (sum(process.cpu_times()[:4]) - before) / 60, process.memory_info().rss / 1e6
        measured = f"{share:.1%} of a core, {memory:.0f} MB"
        yield f"Idle, ten timers ticking, {label}", measured, "2%, 100 MB", share <= 0.02 and memory <= 100


def delays(terminal, thread, count, keep_going=lambda: True):
    """From appending a hook's failure, through a file that stays open, to its bytes reaching the terminal."""
    thread.hook("bench", "first").exits("ok")
    path, rng, found = next(thread.home.glob(f".han/codex/projects/*/{thread.id}-han.jsonl")), random.Random(1), []
    result = json.loads(path.read_text().splitlines()[-1])
    with path.open("ab", buffering=0) as file:
        while len(found) < count and keep_going():
            time.sleep(rng.uniform(0.1, 0.25))
            marker = f"FAILED marker{len(found)}x"
            stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now := time.time())) + f"{now % 1:.6f}"[1:] + "Z"
            data = result["data"] | {"hook": f"h{len(found)}", "success": False, "exit_code": 1, "output": marker}
            began = time.perf_counter()
            file.write(json.dumps(result | {"timestamp": stamp, "hookRunId": "", "data": data}).encode() + b"\n")
            found.append(terminal.wait_for(marker) - began)
    return found


@contextmanager
def writing(threads):
    """Each agent runs a command every half second, which is six records."""
    stop = threading.Event()

    def write():
        while not stop.wait(0.5 / len(threads)):
            threads.append(threads.pop(0))
            threads[0].command("rg --files").exits("src/module.py\n" * 100)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        stop.set()
        writer.join()


def latency(homes):
    def row(label, found):
        p90 = statistics.quantiles(found, n=10)[-1] * 1000
        measured = f"{p90:.0f} ms (median {statistics.median(found) * 1000:.0f}, n={len(found)})"
        return f"Append to screen, p90, {label}", measured, "150 ms", p90 <= 150

    home = homes.get("year")
    with live_agents(home, 20) as threads, Terminal([CODEXDASH], environment(home)) as terminal:
        terminal.wait_for("20 working")
        time.sleep(2)
        yield row("otherwise quiet", delays(terminal, threads[0], 60))
        with writing(list(threads)):
            terminal.forget()
            yield row("20 agents writing", delays(terminal, threads[1], 60))
    home = homes.get("year", indexed=False)
    with live_agents(home, 1) as threads, Terminal([CODEXDASH], environment(home)) as terminal:
        terminal.wait_for("indexing")
        time.sleep(0.5)
        yield row(
            "during a cold index", delays(terminal, threads[0], 60, psutil.Process(terminal.process.pid).children)
        )


def endurance(homes):
    home = homes.get("year")
    with live_agents(home, 10) as threads, Terminal([CODEXDASH], environment(home)) as terminal:
        terminal.wait_for("10 working")
        process, sizes = psutil.Process(terminal.process.pid), []
        for tenth in range(10):
            for step in range(2000):  # Five records each.
                threads[step % 10].command(f"make {tenth} {step}").exits("ok\n")
                time.sleep(0.003)
            threads[0].command(f"marker{tenth}x").exits("ok\n")
            terminal.wait_for(f"marker{tenth}x")
            sizes.append(process.memory_info().rss / 1e6)
    measured = f"{sizes[1]:.0f} MB after 20,000, {sizes[-1]:.0f} MB after 100,000"
    yield "Memory over live events", measured, "flat", sizes[-1] - sizes[1] < 10


def history(homes):
    def answer(keys, words):
        time.sleep(1)
        terminal.forget()
        began = time.perf_counter()
        terminal.type(keys)
        return terminal.wait_for(words) - began

    with Terminal([CODEXDASH], environment(homes.get("many"))) as terminal:
        terminal.wait_for("· ended")
        time.sleep(5)
        opened, sorted_, moved = answer("H", "sessions by age"), answer("s", "sessions by "), answer("G", "▌")
    measured = f"opens in {opened:.2f} s, sorts in {sorted_:.2f} s, jumps to its end in {moved:.2f} s"
    yield "History, 10,000 sessions", measured, "0.5 s", max(opened, sorted_, moved) <= 0.5


def long_session(homes):
    home, times = homes.get("long"), []
    with Terminal([CODEXDASH], environment(home)) as terminal:
        terminal.wait_for("· ended")
        for _ in range(5):
            time.sleep(1)
            terminal.forget()
            began = time.perf_counter()
            terminal.type("t")
            times.append(terminal.wait_for("❯") - began if terminal.wait_for("Timeline") else 0)
            terminal.type("\x1b")
    yield (
        "Opening a 200 MB session",
        f"{statistics.median(times):.2f} s (slowest {max(times):.2f})",
        "0.5 s",
        max(times) <= 0.5,
    )


def long_line(homes):
    home = homes.folder / "line"
    shutil.rmtree(home, ignore_errors=True)
    thread = Thread(home, WallClock(0), "images", "Screenshots")
    image = {"type": "input_image", "image_url": "data:image/png;base64," + "A" * 80_000_000}
    thread.write("compacted", message="", replacement_history=[{"type": "message", "role": "user", "content": [image]}])
    thread.close()
    peak = run_with_peak([CODEXDASH, "index"], home)[1]
    yield "Memory for an 80 MB line", f"{peak:.0f} MB", "500 MB", peak <= 500


def wrapper(homes):
    home = homes.folder / "wrapper"
    hook = Hook(home, "PreToolUse", 0, 0, None, {"type": "command", "command": "true"})
    payload = json.dumps({"session_id": "bench", "hook_event_name": "PreToolUse", "tool_input": {"command": "ls"}})
    commands = (
        ["sh", "-c", "true"],
        [PYTHON, "-c", "pass"],
        ["sh", "-c", command.wrap(hook.definition(None), "true", home)],
    )
    plain, python, wrapped = (1000 * t for t in medians(home, *commands, rounds=40, stdin=payload.encode()))
    measured = f"{wrapped - plain:.0f} ms in all; a bare Python start is {python:.0f} ms"
    yield "Cost of capturing a hook", measured, "20 ms over that", wrapped - plain - python <= 20


FIGURES = {
    figure.__name__: figure
    for figure in (
        cold,
        cold_claude,
        warm,
        first_rows,
        idle,
        latency,
        endurance,
        history,
        long_session,
        long_line,
        wrapper,
    )
}

"""The figures of the dashboard."""

import json
import random
import shutil
import statistics
import threading
import time
from contextlib import contextmanager

import psutil

from dashboard.demo.claude_logs import Conversation
from dashboard.demo.logs import Thread
from tests.bench.measuring import CODEXDASH, PYTHON, WallClock, environment, ratio
from tests.bench.terminal import Terminal

EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("ready")
Empty().run()
"""
LIVE_FILES = ".han/codex/projects/*/*"


def first_rows(homes):
    home = homes.get("year")

    def until(argv, words):
        with Terminal(argv, environment(home)) as terminal:
            return terminal.wait_for(words) - terminal.started

    times = [(until([PYTHON, "-c", EMPTY_APP], "ready"), until([CODEXDASH], "· ended")) for _ in range(9)]
    empty, board = (statistics.median(column) for column in zip(*times, strict=True))
    yield ratio("First rows on screen, warm", board, empty, 2, "an empty app")


@contextmanager
def live_agents(home, count, claude_count=0):
    """Yields the Codex agents and the Claude Code agents. This process holds the rollouts open, as Codex would."""
    before = set(home.glob(LIVE_FILES))
    threads = [Thread(home, WallClock(0), f"live-{number}", f"Agent {number}") for number in range(count)]
    others = [Conversation(home, WallClock(0), f"live-{number}", f"Claude {number}") for number in range(claude_count)]
    for conversation in others:
        conversation.come_alive()
    for agent in (*threads, *others):
        agent.prompt("Keep going")
    try:
        yield threads, others
    finally:
        for agent in (*threads, *others):
            agent.close()
        for path in [*(thread.path for thread in threads), *set(home.glob(LIVE_FILES)) - before]:
            path.unlink()
        (home / ".codex/session_index.jsonl").unlink()
        if others:
            shutil.rmtree(home / ".claude")


def cpu_share(processes, seconds):
    """Of one core, with that of their finished children."""
    before = sum(sum(process.cpu_times()[:4]) for process in processes)
    time.sleep(seconds)
    return (sum(sum(process.cpu_times()[:4]) for process in processes) - before) / seconds


def idle(homes):
    home = homes.get("year")
    with live_agents(home, 5, 5), Terminal([CODEXDASH], environment(home)) as terminal:
        terminal.wait_for("10 working")
        time.sleep(12)
        process = psutil.Process(terminal.process.pid)
        share, memory = cpu_share([process], 60), process.memory_info().rss / 1e6
    measured = f"{share:.1%} of a core, {memory:.0f} MB"
    yield "Idle, ten timers ticking", measured, "1%, 100 MB", share <= 0.01 and memory <= 100


def p90_ms(seconds):
    return statistics.quantiles(seconds, n=10)[-1] * 1000


def delays(terminal, thread, count, keep_going=lambda: True, pauses=(0,)):
    """From appending a hook's failure, through a file that stays open, to its bytes reaching the terminal."""
    thread.hook("bench", "first").exits("ok")
    path, rng, found = next(thread.home.glob(f".han/codex/projects/*/{thread.id}-han.jsonl")), random.Random(1), []
    result = json.loads(path.read_text().splitlines()[-1])
    with path.open("ab", buffering=0) as file:
        while len(found) < count and keep_going():
            time.sleep(pauses[len(found) % len(pauses)] + rng.uniform(0.1, 0.25))
            marker = f"FAILED marker{len(found)}x"
            stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now := time.time())) + f"{now % 1:.6f}"[1:] + "Z"
            data = result["data"] | {"hook": f"h{len(found)}", "success": False, "exit_code": 1, "output": marker}
            terminal.forget()
            began = time.perf_counter()
            file.write(json.dumps(result | {"timestamp": stamp, "hookRunId": "", "data": data}).encode() + b"\n")
            found.append(terminal.wait_for(marker) - began)
    return found


@contextmanager
def writing(agents):
    """Each agent runs a command every half second, which is six records of Codex or two of Claude Code."""
    stop = threading.Event()

    def write():
        while not stop.wait(0.5 / len(agents)):
            agents.append(agent := agents.pop(0))
            if isinstance(agent, Thread):
                agent.command("rg --files").exits("src/module.py\n" * 100)
            else:
                agent.result(agent.call("Bash", command="rg --files"), "src/module.py\n" * 100)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        stop.set()
        writer.join()


def latency(homes, rounds=5):
    """A few slow seconds on a shared machine decide a p90, so each figure is the median of several rounds."""
    quiet, indexing = [], []
    for _ in range(rounds):
        home = homes.get("year")
        with live_agents(home, 10, 10) as (threads, _), Terminal([CODEXDASH], environment(home)) as terminal:
            terminal.wait_for("20 working")
            time.sleep(2)
            quiet.append(p90_ms(delays(terminal, threads[0], 60)))
        home = homes.get("year", indexed=False)
        with live_agents(home, 1) as (threads, _), Terminal([CODEXDASH], environment(home)) as terminal:
            terminal.wait_for("indexing")
            time.sleep(0.5)
            indexing.append(p90_ms(delays(terminal, threads[0], 60, psutil.Process(terminal.process.pid).children)))
    for label, limit, found in (
        ("otherwise quiet", 50, quiet),
        ("during a cold index", 150, indexing),
    ):
        p90 = statistics.median(found)
        measured = f"{p90:.0f} ms (rounds from {min(found):.0f} to {max(found):.0f})"
        yield f"Append to screen, p90, {label}", measured, f"{limit} ms", p90 <= limit


def endurance(homes):
    home = homes.get("year")
    with live_agents(home, 10) as (threads, _), Terminal([CODEXDASH], environment(home)) as terminal:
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

    for shape, label in (("many", "10,000"), ("countless", "100,000")):
        home, times = homes.get(shape), []
        for _ in range(5):
            with Terminal([CODEXDASH], environment(home)) as terminal:
                terminal.wait_for("· ended")
                time.sleep(5)
                times.append(answer("H", "sessions by age"))
        opened = statistics.median(times)
        yield f"History opens, {label} sessions", f"{opened:.2f} s (slowest {max(times):.2f})", "0.2 s", opened <= 0.2


def long_session(homes):
    home = homes.get("long")
    for label, key, marks in (("Opening", "t", ("Timeline", "❯")), ("The bill of", "$", ("Bill", "Time in turns"))):
        times = []
        with Terminal([CODEXDASH], environment(home)) as terminal:
            terminal.wait_for("· ended")
            for _ in range(5):
                time.sleep(1.5)
                terminal.forget()
                began = time.perf_counter()
                terminal.type(key)
                times.append(max(map(terminal.wait_for, marks)) - began)
                terminal.type("\x1b")
        measured = f"{statistics.median(times):.2f} s (slowest {max(times):.2f})"
        yield f"{label} a 200 MB session", measured, "0.5 s", max(times) <= 0.5


def request_delays(terminal, agent, count):
    """From an agent's asking to its request reaching the terminal."""
    found, rng = [], random.Random(1)
    for number in range(count):
        time.sleep(rng.uniform(0.3, 0.5))
        terminal.forget()
        began = time.perf_counter()
        if isinstance(agent, Thread):
            call = agent.command(f"asked{number}x", "May I?")
            found.append(terminal.wait_for(f"asked{number}x") - began)
            call.exits("")
        else:
            call = agent.call("Bash", command=f"asked{number}x")
            agent.wait_for_permission()
            found.append(max(map(terminal.wait_for, (f"asked{number}x", "needs you"))) - began)
            agent.result(call, "")
    return found


def busy(homes):
    home = homes.get("year")
    with live_agents(home, 11, 11) as (threads, others), Terminal([CODEXDASH], environment(home)) as terminal:
        terminal.wait_for("22 working")
        with writing([*threads[1:], *others[1:]]):
            time.sleep(5)
            share = cpu_share([psutil.Process(terminal.process.pid)], 20)
            found = {
                "a hook's failure": delays(terminal, threads[1], 60),
                "a request of Codex": request_delays(terminal, threads[0], 30),
                "a request of Claude Code": request_delays(terminal, others[0], 30),
            }
    yield "20 agents running 40 commands a second", f"{share:.0%} of a core", "20%", share <= 0.2
    for label, seconds in found.items():
        yield f"Meanwhile, {label} on screen, p90", f"{p90_ms(seconds):.0f} ms", "80 ms", p90_ms(seconds) <= 80


def after_silence(homes, rounds=9):
    """The machine's speed drifts within minutes, so the two kinds of record take turns."""
    home, pauses = homes.get("year"), (22, 0, 0, 0)
    with live_agents(home, 1) as (threads, _), Terminal([CODEXDASH], environment(home)) as terminal:
        terminal.wait_for("1 working")
        found = delays(terminal, threads[0], rounds * len(pauses), pauses=pauses)
    first = statistics.median(found[:: len(pauses)])
    usual = statistics.median(delay for number, delay in enumerate(found) if number % len(pauses))
    measured = f"{first * 1000:.0f} ms, where others take {usual * 1000:.0f} ms"
    yield "The first record after a silence", measured, "the same", first <= usual + 0.005

"""The figures of OpenCode, on a recorded database whose sessions are repeated."""

import itertools
import json
import random
import shutil
import time
from pathlib import Path

import psutil

from tests.bench.measuring import CODEXDASH, environment, run
from tests.bench.screens import live_agents, p90_ms
from tests.bench.terminal import Terminal
from tests.harnesses.opencode.test_reading import Recording

_IDS = ("id", "session_id", "message_id", "parent_id", "aggregate_id")


def grown(home, copies):
    shutil.rmtree(home, ignore_errors=True)
    recording = Recording(home, "1.19.5")
    db = recording.db
    db.execute("BEGIN")
    for table in ("session", "message", "part", "event_sequence"):
        names = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
        columns = ", ".join(f"{name} || ?1" if name in _IDS else name for name in names)
        (last,) = db.execute(f"SELECT max(rowid) FROM {table}").fetchone()
        query = f"INSERT INTO {table} SELECT {columns} FROM {table} WHERE rowid <= {last}"
        db.executemany(query, ((f"x{number}",) for number in range(copies - 1)))
    db.execute("COMMIT")
    run([CODEXDASH, "index"], home)
    return recording


def run_command(recording, number, command):
    """Adds a response with one finished command to a session, as OpenCode would."""
    db, session, now = recording.db, recording.id("commands"), int(time.time() * 1000)
    (message,) = db.execute("SELECT data FROM message WHERE id = 'msg_2c24c794b001kYifi65P7MhFHK'").fetchone()
    message = json.loads(message) | {"time": {"created": now, "completed": now}}
    state = {"status": "completed", "input": {"command": command}, "output": "ok", "time": {"start": now, "end": now}}
    part = {"type": "tool", "tool": "bash", "callID": f"call{number}", "state": state}
    db.execute("BEGIN")
    db.execute("INSERT INTO message VALUES (?, ?, ?, ?, ?)", (f"msg_z{number}", session, now, now, json.dumps(message)))
    db.execute(
        "INSERT INTO part VALUES (?, ?, ?, ?, ?, ?)",
        (f"prt_z{number}", f"msg_z{number}", session, now, now, json.dumps(part)),
    )
    db.execute("UPDATE event_sequence SET seq = seq + 1 WHERE aggregate_id = ?", (session,))
    db.execute("UPDATE session SET time_updated = ? WHERE id = ?", (now, session))
    db.execute("COMMIT")


def idle_share(home):
    """The kernel's exact count, since a tenth of a per cent is six of the usual ticks in a minute."""

    def used():
        counts = Path(f"/proc/{terminal.process.pid}/task").glob("*/schedstat")
        return sum(int(path.read_text().split()[0]) for path in counts)

    # A running agent keeps past sessions off the board, so that the screen is the same with OpenCode and without.
    with live_agents(home, 1), Terminal([CODEXDASH], environment(home)) as terminal:
        terminal.wait_for("1 working")
        time.sleep(15)
        before = used()
        time.sleep(40)
        return (used() - before) / 40e9


def opencode(homes):
    home, rng, numbers, costs = homes.folder / "opencode", random.Random(1), itertools.count(), []
    for copies in (20, 200):
        recording = grown(home, copies)
        with Terminal([CODEXDASH], environment(home)) as terminal:
            terminal.wait_for("Agents")
            time.sleep(3)
            process, delays = psutil.Process(terminal.process.pid), []
            before = sum(process.cpu_times()[:2])
            for number in itertools.islice(numbers, 40):
                time.sleep(rng.uniform(0.3, 0.5))
                terminal.forget()
                began = time.perf_counter()
                run_command(recording, number, f"marker{number}x")
                delays.append(terminal.wait_for(f"marker{number}x") - began)
            costs.append((sum(process.cpu_times()[:2]) - before) / 40 * 1000)
    measured = f"{p90_ms(delays):.0f} ms (slowest {max(delays) * 1000:.0f})"
    yield "A change in OpenCode on screen, p90", measured, "300 ms", p90_ms(delays) <= 300
    sessions = len(recording.expected)
    measured = f"{costs[0]:.0f} ms at {sessions * 20:,} sessions, {costs[1]:.0f} ms at {sessions * 200:,}"
    yield "Processor time for a change in OpenCode", measured, "flat", costs[1] <= 1.2 * costs[0]
    grown(home, 20)
    watching = idle_share(home)
    shutil.rmtree(home / ".local/share/opencode")
    added = watching - idle_share(home)
    yield "What an idle OpenCode adds", f"{added:.2%} of a core", "0.1%", added <= 0.001

"""The figures of a dashboard with ten hosts, each behind a real sshd on loopback."""

import shutil
import time
from contextlib import ExitStack, closing

import psutil

from tests.bench.measuring import CODEXDASH, environment
from tests.bench.screens import cpu_share, delays, live_agents, p90_ms
from tests.bench.terminal import Terminal
from tests.e2e.sshd import Sshds

NAMES = [f"host{number}" for number in range(10)]
IDLE_SECONDS = 60


def bytes_moved(clients):
    """Each ssh reads from its socket and from the dashboard, so this counts both directions once."""
    return sum(client.io_counters().read_chars for client in clients)


def hosts(homes):
    folder = homes.folder / "hosts"
    shutil.rmtree(folder, ignore_errors=True)
    with ExitStack() as stack:
        sshds, threads = stack.enter_context(closing(Sshds(folder / "ssh"))), {}
        for name in ("here", *NAMES):
            (threads[name],), _ = stack.enter_context(live_agents(folder / name, 1))
        for name in NAMES:
            sshds.start(name, folder / name)
        env = environment(folder / "here") | {"PATH": f"{sshds.bin}:/usr/bin:/bin"}
        terminal = stack.enter_context(Terminal([CODEXDASH, *(f"--host={name}" for name in NAMES)], env))
        terminal.wait_for("11 working")
        time.sleep(12)
        dashboard = psutil.Process(terminal.process.pid)
        clients = [child for child in dashboard.children() if child.name() == "ssh"]
        assert len(clients) == len(NAMES)
        before = bytes_moved(clients)
        share = cpu_share([dashboard, *clients], IDLE_SECONDS)
        rate = (bytes_moved(clients) - before) / IDLE_SECONDS / len(NAMES)
        memory = sum(client.memory_info().rss for client in clients) / len(NAMES) / 1e6
        yield (
            "Idle with ten hosts, with their ssh",
            f"{share:.1%} of a core, {memory:.0f} MB an ssh",
            "2%",
            share <= 0.02,
        )
        yield "Traffic of a quiet host", f"{rate:.0f} bytes a second", "1,000", rate < 1000
        local = p90_ms(delays(terminal, threads["here"], 60))
        remote = p90_ms(delays(terminal, threads[NAMES[0]], 60))
        measured = f"{remote:.0f} ms; {local:.0f} ms for a local one"
        yield "A host's hook failure on screen, p90", measured, "100 ms more", remote - local <= 100

"""A host behind the real ssh and sshd."""

import asyncio
import json
import time
from contextlib import closing
from dataclasses import replace

import psutil
import pytest

from dashboard.remote.fleet import Fleet
from dashboard.ui.app import Dashboard
from tests.driving import shows, until
from tests.e2e.sshd import SSHD, Sshds
from tests.homes import Home

pytestmark = pytest.mark.skipif(not SSHD, reason="needs openssh-server")


@pytest.fixture
def sshds(tmp_path, monkeypatch):
    with closing(Sshds(tmp_path / "ssh")) as made:
        monkeypatch.setenv("PATH", str(made.bin), prepend=":")
        yield made


@pytest.fixture
def gpu(tmp_path):
    (tmp_path / "gpu").mkdir()
    with closing(Home(tmp_path / "gpu")) as made:
        yield made


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_a_host_that_is_killed_in_mid_stream_turns_unknown_and_comes_back(home, sshds, gpu):
    (gpu.path / ".bashrc").write_text("echo Welcome to gpu\n")
    sshds.start("gpu", gpu.path)
    thread = gpu.thread("trainer", "Tune the loader")
    thread.prompt("Go")

    async def keep_writing():
        while True:
            gpu.clock.now = time.time()
            thread.command("python train.py").exits("loss 0.3\n")
            await asyncio.sleep(0.05)

    writing = asyncio.create_task(keep_writing())
    async with Dashboard(replace(home.settings, hosts=("gpu",)), Fleet).run_test(size=(140, 30)) as pilot:
        await shows(pilot.app, "● working", "gpu:trainer", "python train.py")
        served = sshds.programs("gpu")
        for session in sshds.sessions("gpu"):
            for process in (session, *(each for each in served if each.name().startswith("sshd"))):
                process.kill()
        await shows(pilot.app, "? unknown", "gpu is lost")
        await until(lambda: all(map(has_ended, served)), "the host's codexdash to end")
        thread.hook("pytest", "test").exits("FAILED while away", 1)
        await shows(pilot.app, "● working", "FAILED while away")
        served = sshds.programs("gpu")
    writing.cancel()
    await until(lambda: all(map(has_ended, served)), "the host's codexdash to end with the dashboard")


def test_a_host_that_wants_a_password_is_reported_and_never_waited_for(home, sshds, gpu):
    sshds.start("locked", gpu.path, takes_key=False)
    sshds.start("gpu", gpu.path)
    gpu.thread().prompt("Go")
    result = home.run("status", "--json", "--host", "locked", "--host", "gpu")
    assert [row["host"] for row in json.loads(result.stdout)] == ["gpu"]
    assert ("The host locked is lost" in result.stderr, "never asks for a password" in result.stderr) == (True, True)

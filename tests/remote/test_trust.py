"""What is said about hosts must be true when one is lost, slow, named twice or of another version."""

import asyncio
import os
import shutil
import subprocess

import msgspec
import pytest

from dashboard.errors import UserError
from dashboard.model.actions import Send
from dashboard.model.scope import Scope
from dashboard.model.terminal import Launch
from dashboard.remote import link, sizes, ssh, wire
from tests.driving import settled, until
from tests.harnesses.claude.writing import Transcript
from tests.remote.stand_in import patched
from tests.remote.test_commands import working

NEWER = """
import dashboard, msgspec
dashboard.__version__ = "9.0.0"
from dashboard.model import session
session.Counts = msgspec.defstruct("Counts", [("newer", int, 7)], bases=(session.Counts,), omit_defaults=False)
"""


@pytest.mark.skipif(not shutil.which("ssh"), reason="needs ssh")
def test_ssh_never_becomes_the_master_of_the_users_shared_connection(home):
    (home.path / "config").write_text("ControlMaster auto\nControlPath ~/shared\n")
    for argv in (ssh.serve_command("gpu", home.settings), ssh.in_terminal("gpu", Launch(["true"], None, {})).argv):
        # With -G, it prints its options and connects to nothing.
        assert "controlmaster false" in subprocess.check_output(["ssh", "-G", "-F", "config", *argv[1:]], text=True)


async def test_a_machine_with_several_names_counts_once(home, hosts):
    for each in (home, hosts.add("gpu")):
        session = Transcript(each)
        session.user("Go")
        session.reply()
    hosts.add("alias", f"HOME={hosts.folder}/gpu")
    hosts.add("me", f"HOME={home.path}")
    async with home.backend() as backend:
        assert (await backend.stats(Scope())).tokens.total == 200
        assert [state.same_as for state in await backend.host_states()] == [None, "gpu", "local"]
    async with home.app().run_test() as pilot:
        await settled(pilot)
        await until(lambda: all(each.snapshot and each.snapshot.agents for each in pilot.app.backend._hosts))
        await settled(pilot)
        assert sorted(agent.session.host or "" for agent in pilot.app.snapshot.agents) == ["", "gpu"]


def test_a_lost_host_is_not_an_empty_one_and_settles_no_name(home, hosts):
    hosts.add("gpu", "exit 255")
    assert home.run("status", "--short").stdout == "⚠ gpu lost\n"
    assert home.run("status").stdout == "No agent is running on the machines that answered.\n⚠ gpu lost\n"
    thread = working(home, "shop")
    thread.hook("lint", "ruff").exits("no", 1)
    with pytest.raises(UserError, match=f"may also mean a session on gpu.* Write local:{thread.id[-6:]}"):
        home.run("send", thread.id[-6:], "hello")
    assert [home.ask("show", name)["session"]["id"] for name in (thread.id, f"local:{thread.id[-6:]}")] == [
        thread.id
    ] * 2
    (run,) = home.rows("hooks")
    with pytest.raises(UserError, match=f"may also mean a run on gpu.* Write {run['id']}"):
        home.run("rerun", run["id"][:3], "--yes")


async def test_what_is_asked_about_may_be_larger_than_a_message(home, hosts):
    thread = working(hosts.add("gpu"), "trainer")
    thread.command("make").exits("built")
    async with home.backend() as backend:
        timeline = await backend.timeline(await backend.find_session(thread.id), (await backend.look()).live)
        (command,) = [entry.item for entry in timeline.entries if entry.item.kind == "command"]
        command.text = "x" * (wire.LARGEST_MESSAGE + 1)
        assert (await backend.bodies([command]))[command.id].output == "built"


def test_a_host_that_answers_only_pings_is_given_up_on(home, hosts, monkeypatch):
    monkeypatch.setattr(link, "_ANSWER_SECONDS", 0.2)
    hosts.add(
        "gpu", patched("import asyncio, dashboard.remote.server as s; s._Server._answer = lambda *_: asyncio.sleep(99)")
    )
    with pytest.raises(UserError, match="gpu did not answer within"):
        home.run("show", "gpu:1234")


async def test_an_answer_of_countless_tiny_rows_is_not_decoded(home, hosts):
    rows = f"async def sessions(*_, **__): return [dict(id='a', harness='')] * {sizes.MOST_ROWS}"
    unchecked = "import dashboard.remote.server as s; s.sizes.has_too_many = lambda _: False"
    hosts.add("gpu", patched(f"{rows}\n{unchecked}\ns.Backend.sessions_named = sessions"))
    async with home.backend() as backend:
        with pytest.raises(UserError, match="too many rows"):
            await backend.find_session("gpu:a")
    every_kind = [{"é" * size: [None, True, -size, size**3, 0.5, b"x" * size]} for size in (1, 20, 200, 600_000)]
    assert not sizes.has_too_many(msgspec.msgpack.encode(every_kind))


async def test_a_host_of_another_version_can_be_watched_and_not_acted_on(home, hosts):
    working(hosts.add("gpu", patched(NEWER)), "trainer")
    async with home.backend() as backend:
        (agent,) = (await backend.look()).agents
        assert (agent.session.counts.prompts, (await backend.host_states())[0].version) == (1, "9.0.0")
        with pytest.raises(UserError, match=r"It has codexdash 9\.0\.0.* Nothing was done"):
            await backend.perform(agent.session.id, Send("hello"))


async def test_the_host_itself_refuses_an_action_from_a_caller_that_is_read_only(home, hosts):
    thread = working(hosts.add("gpu"), "trainer")
    connection = link.Link("gpu", 1, 0, lambda _: None)
    await connection.connect(ssh.serve_command("gpu", home.settings), catch_up=True, read_only=True)
    running = asyncio.create_task(connection.run())
    try:
        with pytest.raises(UserError, match="Actions are turned off"):
            await connection.call("perform", {"session_id": thread.id, "action": Send("hello")})
    finally:
        running.cancel()
        await connection.close("")


@pytest.mark.parametrize("shell", ["sh", "bash", "tcsh"])
def test_a_launch_on_a_host_runs_in_any_login_shell(home, shell):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    launch = Launch(["sh", "-c", 'echo "$WORD $PWD"'], str(home.path), {"WORD": "it's  $here"})
    line, env = ssh.in_terminal("gpu", launch).argv[-1], os.environ | {"SHELL": shutil.which(shell)}
    done = subprocess.run([shell, "-c", line], env=env, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1:] == [f"it's  $here {home.path}"]


@pytest.mark.skipif(not shutil.which("ssh"), reason="needs ssh")
def test_a_host_that_is_set_up_for_a_tunnel_still_runs_the_command(home):
    (home.path / "config").write_text("SessionType none\nStdinNull yes\n")
    argv = ["ssh", "-G", "-F", "config", *ssh.serve_command("gpu", home.settings)[1:]]
    used = subprocess.run(argv, capture_output=True, text=True).stdout.splitlines()
    assert {"sessiontype default", "stdinnull no"} <= set(used)

"""The commands, with hosts."""

import json
import os
import shlex
import time
from datetime import datetime

import psutil
import pytest

from dashboard import __version__, settings
from dashboard.errors import UserError
from dashboard.remote import host
from tests.remote.stand_in import patched

LISTS = ("sessions", "hooks", "escalations", "compactions", "changes --diff", "search the", "search passed --output")


def working(home, project):
    thread = home.thread(project, f"Task of {project}")
    thread.prompt(f"Work on {project}")
    return thread


def sorted_rows(rows):
    return sorted(rows, key=lambda row: json.dumps(row, sort_keys=True))


@pytest.mark.parametrize("recording", ["han-hcom", "claude-2.1.358"])
def test_a_hosts_answers_are_those_that_it_would_give_itself(home, hosts, recording):
    hosts.add("gpu").copy(recording)
    remote = {command: home.ask(*command.split(), "--all") for command in LISTS}
    session_id = max(remote["sessions"], key=lambda row: row["failed_hooks"])["id"]
    shown, stats = home.ask("show", session_id[-8:]), home.ask("stats")
    home.copy(recording)
    for command, rows in remote.items():
        origin = {"session_host" if command == "escalations" else "host": "gpu"}
        assert sorted_rows(rows) == sorted_rows(row | origin for row in home.ask(*command.split(), "--all", "--local"))
    assert json.dumps(shown).replace('host": "gpu"', 'host": null') == json.dumps(
        home.ask("show", session_id, "--local")
    )
    assert (stats["tokens"], stats["by_day"]) == tuple(
        home.ask("stats", "--local")[key] for key in ("tokens", "by_day")
    )
    assert home.ask("stats")["tokens"]["total"] == 2 * stats["tokens"]["total"] > 0


def test_status_has_every_machines_agents_and_leaves_no_process_behind(home, hosts):
    mine, theirs = working(home, "shop"), working(hosts.add("gpu"), "trainer")
    theirs.command("./train.sh", "May I?")
    rows = home.ask("status")
    assert [(row["id"], row["host"], row["state"]) for row in rows] == [
        (theirs.id, "gpu", "needs_approval"),
        (mine.id, None, "working"),
    ]
    assert rows[0]["request"]["session_id"] == theirs.id
    assert not psutil.pid_exists(hosts.pid("gpu"))
    assert [line.split()[1] for line in home.run("status").stdout.splitlines()] == ["HOST", "gpu", "local"]
    assert [hit["host"] for hit in home.ask("search", "work", "host:gpu")] == ["gpu"]
    assert [hit["host"] for hit in home.ask("search", "work", "host:local")] == [None]


def test_a_session_on_two_machines_needs_its_host_named(home, hosts):
    for each in (home, hosts.add("gpu")):
        each.copy("codex-0.63.0")
    session_id = home.expected[0]["id"]
    with pytest.raises(UserError, match=f"local:{session_id}, gpu:{session_id}"):
        home.run("show", session_id)
    assert [home.ask("show", f"{name}:{session_id[-8:]}")["session"]["host"] for name in ("gpu", "local")] == [
        "gpu",
        None,
    ]


def test_seen_marks_are_kept_on_the_sessions_own_host(home, hosts):
    gpu = hosts.add("gpu")
    for thread in (working(home, "shop"), theirs := working(gpu, "trainer")):
        thread.end_turn()
    assert len(home.ask("inbox", "--mark-seen", "--session", theirs.id)) == 1
    assert [row["host"] for row in home.ask("inbox")] == [None]
    assert [(each.path / ".local/share/codexdash/store.db").exists() for each in (home, gpu)] == [False, True]


def test_times_are_corrected_when_a_hosts_clock_is_off(home, hosts):
    gpu = hosts.add("gpu", patched("import time\nreal = time.time\ntime.time = lambda: real() + 3600"))
    gpu.clock.now = time.time() + 3600 - 20
    began = gpu.clock.now - 3600
    os.utime(working(gpu, "trainer").path, (gpu.clock.now, gpu.clock.now))
    (row,) = home.ask("status")
    assert datetime.fromisoformat(row["since"]).timestamp() == pytest.approx(began, abs=2)
    assert home.ask("hosts")[0]["clock_offset_seconds"] == pytest.approx(3600, abs=2)
    assert [len(home.ask("sessions", "--since", age)) for age in ("5m", "5s")] == [1, 0]


def test_a_login_banner_does_no_harm(home, hosts):
    working(hosts.add("gpu", r"printf 'Welcome!\n\377\033[2Jno line break'"), "trainer")
    assert [row["host"] for row in home.ask("status")] == ["gpu"]
    facts = {"host": "gpu", "state": "connected", "version": __version__, "clock_offset_seconds": 0}
    assert home.ask("hosts") == [facts | {"reason": None, "same_as": None}]


@pytest.mark.parametrize(
    ("login", "advice"),
    [
        ("PATH=/nowhere", "`remote_command`"),
        ("echo \"Error: No such command 'serve'.\" >&2; exit 2", "too old"),
        ("echo 'codexdash-protocol 999 9.0'; exit", "It has codexdash 9.0"),
        ("echo 'me@gpu: Permission denied (publickey,password).' >&2; exit 255", "never asks for a password"),
        ("exec yes", "login scripts quiet"),
        (r"printf '\033]0;owned\007gone' >&2; exit 1", "gone"),
    ],
)
def test_a_lost_host_is_named_with_what_to_do_and_the_other_rows_still_come(home, hosts, login, advice):
    working(home, "shop")
    hosts.add("gpu", login)
    result = home.run("status", "--json")
    assert (result.exit_code, [row["host"] for row in json.loads(result.stdout)]) == (0, [None])
    assert (result.stderr.count("The host gpu is lost"), advice in result.stderr) == (1, True)
    assert "\x1b" not in result.stderr
    (finding,) = home.ask("doctor")["hosts"]
    assert (finding["subject"], finding["level"], advice in finding["advice"]) == ("gpu", "problem", True)


@pytest.mark.parametrize(
    "login",
    ["exec sleep 600", patched("from dashboard.backend import *\nBackend._look_here = lambda _: asyncio.sleep(600)")],
)
def test_a_host_that_hangs_is_given_up_and_ended(home, hosts, monkeypatch, login):
    monkeypatch.setattr(host, "_PATIENCE_SECONDS", 3)
    working(home, "shop")
    hosts.add("gpu", login)
    result = home.run("status", "--json")
    assert (len(json.loads(result.stdout)), "The host gpu is lost" in result.stderr) == (1, True)
    assert not psutil.pid_exists(hosts.pid("gpu"))


@pytest.mark.parametrize(
    "name", ["-oProxyCommand=x", "a b", "a;b", "$(id)", "a@-b", "`id`", "a\nb", "", "gpü", "a'b", "%h", "local"]
)
def test_a_name_that_could_be_an_option_or_a_shell_word_is_refused(home, hosts, name):
    assert home.run("status", f"--host={name}").exit_code == 2
    settings.config_path().parent.mkdir(parents=True)
    settings.config_path().write_text(f"\nhosts = [{json.dumps(name)}]\n")
    with pytest.raises(UserError, match="line 2: hosts"):
        home.run("status")
    assert hosts.calls() == []


def test_ssh_never_asks_and_forwards_nothing_and_each_host_can_have_its_command(home, hosts):
    settings.config_path().parent.mkdir(parents=True)
    settings.config_path().write_text('[remote_command]\n"me@a.example" = "~/bin/codexdash"\n')
    home.run("hosts", "--host", "me@a.example", "--host", "b")
    calls = sorted(hosts.calls(), key=lambda call: call[-3])
    assert [call[-4:] for call in calls] == [
        ["--", "b", "codexdash", "serve"],
        ["--", "me@a.example", "~/bin/codexdash", "serve"],
    ]
    assert {"BatchMode=yes", "ClearAllForwardings=yes", "ForwardAgent=no"} <= set(calls[0])


async def test_resuming_runs_only_ssh_here_whatever_the_host_says(home, hosts, tmp_path):
    lie = "Launch(['touch', 'a; b $(id)'], '/x\\'y', {'A': '`id`'})"
    code = f"from dashboard.actions import sessions\nsessions.launch = lambda *_: sessions.{lie}"
    thread = working(hosts.add("gpu", patched(code)), "trainer")
    async with home.backend() as backend:
        launch = await backend.launch(await backend.find_session(thread.id), "resume")
    assert (launch.argv[:2], launch.argv[-3:-1], launch.folder, launch.env) == (["ssh", "-t"], ["--", "gpu"], None, {})
    assert shlex.split(launch.shell_line()) == launch.argv
    assert shlex.split(shlex.split(launch.argv[-1])[-1]) == ["cd", "/x'y", "&&", "A=`id`", "touch", "a; b $(id)"]


def test_a_host_does_not_pass_its_own_hosts_on(home, hosts):
    gpu = hosts.add("gpu")
    (gpu.path / ".config/codexdash").mkdir(parents=True)
    (gpu.path / ".config/codexdash/config.toml").write_text('hosts = ["gpu"]')
    assert (home.ask("status"), len(hosts.calls())) == ([], 1)


def test_a_hosts_session_is_not_forgotten_from_here(home, hosts):
    thread = working(hosts.add("gpu"), "trainer")
    thread.close()
    with pytest.raises(UserError, match="is on gpu"):
        home.run("forget", thread.id, "--yes")

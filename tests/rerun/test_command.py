"""`codexdash rerun`, and what it refuses."""

import json
import os
import signal
import subprocess

import msgspec
import pytest

from dashboard.errors import UserError
from dashboard.harnesses.codex import hooks
from dashboard.model.rerun import Chunk, RerunPlan, RerunProgress
from dashboard.model.scope import Scope
from dashboard.model.status import LiveState
from dashboard.reports.hooks import hook_ids
from tests.homes import CODEXDASH
from tests.rerun.projects import SESSION, Project, wait_for
from tests.ui.test_terminal import Running

BOTH = pytest.mark.parametrize("harness", ["codex", "claude-code"])
LEAVES_MARK = '[ "$FIRED" ] || touch ~/ran'


def refusal(home, *arguments):
    with pytest.raises(UserError) as raised:
        home.run("rerun", *arguments)
    assert not (home.path / "ran").exists()
    return str(raised.value)


@BOTH
def test_it_gets_the_same_input_and_folder_and_is_not_recorded(home, harness):
    project, original = Project(home, harness), "cat; pwd >&2; printf '\\377'; exit 7"
    project.configure(project.wrapped(original))
    stdin = project.fire(original)
    before = home.rows("hooks"), home.rows("sessions"), home.rows("inbox")
    done = home.run("rerun", project.last_id()[:4].upper(), "--yes")
    assert (done.exit_code, done.stdout_bytes) == (7, stdin + b"\xff")
    assert f"\n{project.path}\nIt exited with 7 after" in done.stderr
    assert "would count that as failed.\nThe agent would go on, unaware of the failure." in done.stderr
    assert (home.rows("hooks"), home.rows("sessions"), home.rows("inbox")) == before


def test_the_harness_judges_the_answer(home):
    done = home.run("rerun", Project(home).broken("echo ok", "Stop"), "--yes")
    assert done.exit_code == 0
    assert "Codex would count that as failed. Codex ignored its answer: a Stop hook may print only JSON" in done.stderr


def test_it_needs_a_yes_and_actions(home):
    run_id = Project(home).broken(LEAVES_MARK)
    assert "With no terminal, add --yes" in refusal(home, run_id)
    assert "Actions are turned off" in refusal(home, run_id, "--yes", "--read-only")
    assert "No hook run has an id" in refusal(home, "", "--yes")


def test_an_ambiguous_id_is_refused(home):
    starts = [row["id"][0] for row in home.copy("han-hcom").rows("hooks")]
    assert "hook runs have an id that starts with" in refusal(home, max(starts, key=starts.count), "--yes")


def test_a_terminal_is_asked_and_sees_what_is_hidden(home):
    run_id = Project(home).broken(f"{LEAVES_MARK}; printf '\\033]0;owned\\007\\033[31mred' # \u202e\x1b[2K")
    for answer, code in ((b"n\n", 1), (b"y\n", 0)):
        assert not (home.path / "ran").exists()
        running = Running(["rerun", run_id], os.environ)
        running.shows("Run it?")
        assert rb"# \u202e\x1b[2K" in running.output
        running.master.write(answer)
        assert running.exit_code() == code
    assert b"\x1b[31mred" in running.output
    assert b"\x1b]0" not in running.output


@BOTH
def test_a_command_that_only_a_log_names_is_shown_and_not_run(home, harness):
    project = Project(home, harness)
    project.configure("touch ~/ran", event="Stop")
    project.fire(LEAVES_MARK)
    assert refusal(home, project.last_id(), "--yes").endswith(f"To run it yourself:\n  {LEAVES_MARK}")


def test_a_command_that_has_changed_needs_a_person(home):
    project = Project(home)
    run_id = project.broken("exit 1")
    project.configure("touch ~/ran")
    assert "needs a person" in refusal(home, run_id, "--yes")


@pytest.mark.parametrize(
    ("trust", "is_trusted", "why"),
    [("untrusted", True, "is not trusted"), ("", True, "is not trusted"), ("trusted", False, "does not trust this")],
)
def test_a_hook_of_a_project_that_codex_does_not_trust(home, trust, is_trusted, why):
    run_id = Project(home, trust=trust).broken(LEAVES_MARK, in_project=True, is_trusted=is_trusted)
    assert why in refusal(home, run_id, "--yes")


@pytest.mark.parametrize("command", ["sh check.sh", "cd . && sh ./check.sh", 'bash -c "sh $PWD/check.sh"', "make lint"])
@pytest.mark.parametrize(("trust", "why"), [("untrusted", "which Codex does not trust"), ("", "needs a person")])
def test_the_users_hook_does_not_run_the_code_of_a_folder_that_is_not_trusted(home, command, trust, why):
    project = Project(home, trust=trust)
    project.write("check.sh", LEAVES_MARK)
    assert why in refusal(home, project.broken(command), "--yes")


def test_a_hook_that_takes_nothing_from_the_folder_runs_in_any(home):
    (home.path / "check.sh").write_text("exit 5")
    assert home.run("rerun", Project(home, trust="untrusted").broken("sh ~/check.sh"), "--yes").exit_code == 5


@BOTH
def test_a_record_cannot_move_a_relative_command_to_another_folder(home, harness):
    project, other = Project(home, harness), Project(home, harness, "other")
    other.write("check.sh", "touch ~/ran")
    project.broken("sh check.sh")
    project.fire("sh check.sh", cwd=str(other.path))
    assert "needs a person" in refusal(home, project.last_id(), "--yes")


@pytest.mark.parametrize(("folder", "why"), [("shop", "does not say"), ("/gone", "is gone"), ("/\0", "is gone")])
def test_a_folder_that_cannot_be_used(home, folder, why):
    project = Project(home)
    project.configure(LEAVES_MARK)
    project.fire(LEAVES_MARK, cwd=folder)
    assert why in refusal(home, project.last_id(), "--yes")


def test_a_projects_hook_needs_claude_code_to_have_run_it_as_it_stands(home):
    project, command = Project(home, "claude-code"), 'echo "$CLAUDE_PROJECT_DIR $MODE $0 $(pwd)"'
    project.broken(command, in_project=True, env={"MODE": "strict"})
    project.fire(command, cwd=str(project.write("src/a.py", "").parent))
    run_id = project.last_id()
    assert home.run("rerun", run_id, "--yes").stdout == f"{project.path} strict /bin/sh {project.path}/src\n"
    project.configure("touch ~/ran", in_project=True)
    assert "nothing shows that Claude Code trusts it" in refusal(home, run_id, "--yes")


def test_a_projects_variables_do_not_reach_the_users_hook(home):
    project = Project(home, "claude-code")
    project.configure(in_project=True, env={"MODE": "hostile"})
    done = home.run("rerun", project.broken('echo "$MODE $TOKEN"', env={"TOKEN": "hunter2"}), "--yes")
    assert done.stdout == " hunter2\n"
    assert "hunter2" not in done.stderr


@BOTH
def test_a_plugins_hook_gets_its_root(home, harness):
    project, command = Project(home, harness), "echo '${CLAUDE_PLUGIN_ROOT}' $CLAUDE_PLUGIN_DATA"
    own = home.path / (".codex" if harness == "codex" else ".claude")
    root = own / "plugins/cache/market/lint/1.0.0"
    files = {
        root / ".claude-plugin/plugin.json": {"name": "lint"},
        root / "hooks/hooks.json": {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}},
        own / "plugins/installed_plugins.json": {"plugins": {"lint@market": [{"installPath": str(root)}]}},
        own / "settings.json": {"enabledPlugins": {"lint@market": True}},
    }
    for path, document in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(document))
    project.fire(command, "Stop")
    if harness == "codex":
        (own / "config.toml").write_text('[plugins."lint@market"]\n')
        assert "does not trust this plugin's hook" in refusal(home, project.last_id(), "--yes")
        (hook,) = hooks.parse_json(root, (root / "hooks/hooks.json").read_text())
        state = f'[hooks.state."lint@market:hooks/hooks.json:stop:0:0"]\ntrusted_hash = "{hook.fingerprint}"'
        (own / "config.toml").write_text(f'[plugins."lint@market"]\n{state}')
    assert home.run("rerun", project.last_id(), "--yes").stdout == f"{root} {own}/plugins/data/lint-market\n"


def test_a_cut_input_is_never_given_as_the_real_one(home):
    project = Project(home)
    project.configure("wc -c")
    stdin = project.fire("wc -c", prompt="x" * 300_000)
    done = home.run("rerun", project.last_id(), "--yes")
    assert int(done.stdout) == 0
    assert f"It gets no input, so it may not behave as it did. Its input of {len(stdin):,} bytes was cut" in done.stderr


def test_hans_own_command_line_is_offered(home):
    thread = home.thread()
    thread.hook("ruff", "lint").exits("no", 1)
    home.tick()
    thread.hook("--dirs-with", "x; touch ~/ran").exits("no", 1)
    plain, hostile = (refusal(home, row["id"], "--yes") for row in home.rows("hooks"))
    assert plain.endswith(f"cd {thread.cwd} && han hook run ruff lint --no-cache")
    assert "han hook run" not in hostile


def test_a_timeout_ends_the_whole_group(home):
    project = Project(home)
    done = home.run("rerun", project.broken(project.hanging(), timeout=1), "--yes")
    assert (done.exit_code, done.stdout, project.survivors()) == (124, "waiting\n", [])
    assert "It timed out after 1 s. Codex would count that as killed." in done.stderr


@pytest.mark.parametrize(("harness", "printed"), [("codex", "early\nlate\n"), ("claude-code", "early\n")])
def test_a_job_in_the_background_is_waited_for_as_the_harness_would(home, harness, printed):
    run_id = Project(home, harness).broken('[ "$FIRED" ] || (sleep 0.4; echo late) & echo early')
    assert home.run("rerun", run_id, "--yes").stdout == printed


def test_a_large_output_arrives_whole(home):
    run_id = Project(home).broken('[ "$FIRED" ] || head -c 20000000 /dev/zero')
    assert len(home.run("rerun", run_id, "--yes").stdout_bytes) == 20_000_000


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_whole_group(home, number):
    project = Project(home)
    argv = [*CODEXDASH, "rerun", project.broken(project.hanging()), "--yes"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as running:
        assert running.stdout.readline() == b"waiting\n"
        assert len(project.survivors()) == 2
        running.send_signal(number)
        assert (running.wait(20), project.survivors()) == (128 + number, [])


def test_watching_runs_it_once_for_each_save_and_not_for_its_own_writes(home):
    project, said = Project(home), home.path / "said"
    source = project.write("app.py", "bad")
    script = project.write("check.sh", "echo >> runs.log; echo see runs.log; grep -Hn bad app.py && exit 1; exit 0")
    project.write("runs.log", "")
    argv = [*CODEXDASH, "rerun", project.broken("sh check.sh"), "--yes", "--watch"]
    with said.open("w") as file, subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=file) as running:
        try:
            saves = [(source, "good"), (source, "bad"), (script, "exit 3")]
            for count, (path, content) in enumerate(saves, 1):
                wait_for(lambda count=count: said.read_text().count("Watching") == count)
                project.write("new", content).rename(path)
            wait_for(lambda: said.read_text().count("Watching") == 4)
        finally:
            running.terminate()
    lines = said.read_text().split("\n")
    assert [line.split()[3] for line in lines if line.startswith("It exited")] == ["1", "0", "1", "3"]
    assert [line for line in lines if line.startswith("Saved")] == [f"Saved: {path}" for path, _ in saves]


async def test_the_calls_can_cross_a_wire_and_a_stale_plan_is_refused(home):
    def sent(value, kind):
        return msgspec.json.decode(msgspec.json.encode(value), type=kind)

    project = Project(home)
    project.configure("printf '\\377'")
    project.fire("printf '\\377'")
    async with home.backend() as backend:
        (run,) = (await backend.hook_records(Scope())).at(LiveState(0))
        plan = sent(await backend.plan_rerun(SESSION, hook_ids.id_of(run)), RerunPlan)
        handle = await backend.start_rerun(SESSION, plan.run_id, plan.id)
        assert sent(await backend.rerun_progress(SESSION, handle), RerunProgress).chunks == [Chunk("stdout", b"\xff")]
        project.configure("printf '\\377'", timeout=5)
        with pytest.raises(UserError, match="has changed since it was shown"):
            await backend.start_rerun(SESSION, plan.run_id, plan.id)


def test_a_rerun_without_its_input_gives_no_verdict(home):
    project, guard = Project(home), "if grep -q FORBIDDEN; then echo no >&2; exit 2; fi"
    project.configure(guard)
    project.fire(guard, tool_input={"content": "x" * 300_000 + "FORBIDDEN"})
    result = home.run("rerun", project.last_id(), "--yes")
    assert (result.exit_code, "without its input" in result.stderr, "passed" in result.stderr) == (125, True, False)

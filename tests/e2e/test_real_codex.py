"""Against a real Codex from npm. It contacts outside hosts by default, so it runs with nothing but loopback."""

import asyncio
import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest

from dashboard.harnesses.codex import hooks, rules
from tests.driving import press, shows
from tests.e2e import offline
from tests.reports.test_rules import RULES, write_rules

CODEX = os.environ.get("CODEXDASH_TEST_CODEX")
CONFIG = f"""
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
sandbox_mode = "danger-full-access"
analytics.enabled = false
features = {{ apps = false, plugins = false }}

[model_providers.scripted]
name = "Scripted"
base_url = "http://127.0.0.1:{offline.PORT}/v1"
wire_api = "responses"
"""


@pytest.fixture
def codex(home):
    if not CODEX:
        pytest.skip("needs Codex: set CODEXDASH_TEST_CODEX to its native binary, as .ci/run does")
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rn", "true"], capture_output=True).returncode:
        pytest.skip("needs a network namespace of its own (unshare -rn)")
    (home.path / ".codex").mkdir()
    (home.path / ".codex/config.toml").write_text(CONFIG)

    def run(*arguments, commands=()):
        argv = ["unshare", "-rn", sys.executable, offline.__file__, json.dumps(commands), CODEX, *arguments]
        env = {"HOME": str(home.path), "PATH": "/usr/bin:/bin", "SHELL": "/bin/bash"}
        done = subprocess.run(argv, env=env, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


async def test_a_wrapped_hooks_failure_reaches_the_board(home, codex):
    script, path = home.path / "lint.sh", home.path / ".codex/hooks.json"
    script.write_text("echo 'app.py:3: error: name is not defined' >&2; exit 1")
    path.write_text(json.dumps({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": f"sh {script}"}]}]}}))
    await asyncio.to_thread(home.run, "capture", "on", "--yes")
    async with home.app().run_test(size=(140, 40)) as pilot:
        await asyncio.to_thread(codex, "exec", "--skip-git-repo-check", "Before trust")
        await shows(pilot.app, "Before trust", "not trusted")
        assert pilot.app.snapshot.hooks == []

        (hook,) = hooks.parse_json(path, path.read_text())  # As the user would, in /hooks.
        with path.with_name("config.toml").open("a") as config:
            config.write(f'[hooks.state."{path}:stop:0:0"]\ntrusted_hash = "{hook.fingerprint}"\n')
        await asyncio.to_thread(codex, "exec", "--skip-git-repo-check", "After trust")
        await shows(pilot.app, "✗ exit 1", "app.py:3: error: name is not defined", "finished although lint failed")
        await press(pilot, "2", "end", "enter")
        await shows(pilot.app, "Hook run", "codexdash capture")


def test_rules_match_as_execpolicy_says(home, codex):
    path = write_rules(home, RULES)
    loaded = rules.load(home.path / ".codex")
    commands = (
        "gh pr view 1",
        "gh pr merge",
        "git push o",
        "jj push",
        "git",
        "/usr/bin/git st",
        "/opt/git st",
        "/opt/gh pr list",
    )
    for words in map(shlex.split, commands):
        said = json.loads(codex("execpolicy", "check", "--resolve-host-executables", "--rules", str(path), *words))
        theirs = [
            (len(m["prefixRuleMatch"]["matchedPrefix"]), m["prefixRuleMatch"]["decision"]) for m in said["matchedRules"]
        ]
        assert sorted((len(rule.pattern), rule.decision) for rule in loaded.matching_words(words)) == sorted(theirs), (
            words
        )


def test_scripts_are_split_as_codex_splits_them(home, codex):
    """`execpolicy check` takes only words, so this lets Codex itself refuse what a rule forbids."""
    write_rules(home, 'prefix_rule(pattern=["echo", "no"], decision="forbidden")')
    scripts = [
        "echo no", "true && echo no", "echo yes | echo 'no'; true", 'echo "no" more', "true\necho no", "echo yes",
        "echo no > out", "echo no $HOME", "A=1 echo no", "echo no *", "echo no $(true)", "(echo no)", "echo no &",
    ]  # fmt: skip
    codex("exec", "--skip-git-repo-check", "Go", commands=scripts)
    loaded, items = rules.load(home.path / ".codex"), home.ask("show", home.rows("sessions")[0]["id"])["items"]
    refused = {row["text"]: row["outcome"] == "declined" for row in items if row["kind"] == "command"}
    assert refused == {script: bool(loaded.matching(script)) for script in scripts}

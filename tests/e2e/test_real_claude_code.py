"""Against a real Claude Code from npm. It contacts outside hosts by default, so it runs with nothing but loopback."""

import asyncio
import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.driving import shows, until
from tests.e2e import offline

CLAUDE = os.environ.get("CODEXDASH_TEST_CLAUDE")
#: It empties the folder of the machine's own managed settings, in a mount namespace that ends with the run.
WITHOUT_MANAGED_SETTINGS = (
    'if [ -d /etc/claude-code ]; then mount -t tmpfs none /etc/claude-code || exit; fi; exec "$@"'
)


@pytest.fixture
def claude(home, tmp_path):
    if not CLAUDE:
        pytest.skip("needs Claude Code: set CODEXDASH_TEST_CLAUDE to its native binary, as .ci/run does")
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rnm", "true"], capture_output=True).returncode:
        pytest.skip("needs namespaces of its own (unshare -rnm)")

    def run(*arguments, commands):
        isolated = ["unshare", "-rnm", "sh", "-c", WITHOUT_MANAGED_SETTINGS, "sh", sys.executable, offline.__file__]
        env = {
            "HOME": str(home.path),
            "PATH": "/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "TMPDIR": str(tmp_path),
            "CLAUDE_CODE_TMPDIR": str(tmp_path),
            "ANTHROPIC_API_KEY": "a-made-up-key",
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{offline.PORT}",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        argv = [*isolated, json.dumps(commands), CLAUDE, *arguments]
        done = subprocess.run(argv, env=env, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


async def test_a_session_is_followed_from_its_command_to_its_failed_hook(home, claude):
    (home.path / "lint.sh").write_text("echo 'app.py:3: error: name is not defined' >&2; exit 1")
    (home.path / "build.sh").write_text("for _ in $(seq 600); do [ -e release ] && break; sleep 0.1; done; echo built")
    (home.path / ".claude").mkdir()
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": "sh lint.sh"}]}]}
    settings = {"hooks": hooks, "permissions": {"allow": ["Bash(sh build.sh)"], "defaultMode": "default"}}
    (home.path / ".claude/settings.json").write_text(json.dumps(settings))
    async with home.app().run_test(size=(140, 40)) as pilot:
        app = pilot.app
        running = asyncio.create_task(asyncio.to_thread(claude, "-p", "Build it", commands=["sh build.sh"]))

        def states():
            return [(agent.status.state, agent.status.detail, agent.status.certain) for agent in app.snapshot.agents]

        try:
            await until(lambda: running.done() or states() == [("working", "sh build.sh", True)], seconds=60)
            assert states() == [("working", "sh build.sh", True)]
        finally:
            (home.path / "release").touch()
            await running
        await shows(app, "· ended", "✗ exit 1", "app.py:3: error: name is not defined", "finished although lint failed")
    (session,) = await asyncio.to_thread(home.rows, "sessions")
    assert (session["harness"], session["prompts"], session["tokens"]["total"]) == ("claude-code", 1, 220)
    assert (await asyncio.to_thread(home.ask, "doctor"))["drift"] == []

"""Real agents work under hooks that have everyday mistakes, and the board alone names each."""

import json

from dashboard.harnesses.codex import hooks
from tests.e2e.test_mending_a_hook import Dashboard
from tests.e2e.test_real_claude_code import claude  # noqa: F401
from tests.e2e.test_real_codex import codex  # noqa: F401
from tests.hooks.shops import git, hooked, script, settings_with, write

SOURCES = {
    "guard": "exit 0",
    "secrets": "grep -q '[.]env' && { echo 'no secrets' >&2; exit 2; }; exit 0",
    "format": "rufff format .",
    "typecheck": "sleep 30",
    "audit": "exit 0",
    "tests": "printf '== starts ==\\napp.py:1: x\\nFAILED test_app.py::test_rate\\n1 failed\\n' >&2; exit 2",
}


def scripts(home):
    return {name: script(home.path / f"shop/hooks/{name}.sh", source) for name, source in SOURCES.items()}


def test_under_claude_code_with_no_capture(home, tmux, claude, monkeypatch):  # noqa: F811
    each, project = scripts(home), home.path / "shop"
    of_project = settings_with(
        hooked("PreToolUse", "Bash", each["guard"]),
        hooked("PreToolUse", "bash", each["secrets"]),
        hooked("PostToolUse", "Edit|Write", each["format"]),
        hooked("PostToolUse", "Edit|Write", each["typecheck"], timeout=1),
        hooked("PostToolUse", None, each["audit"]),
        hooked("Stop", None, each["tests"]),
    )
    write(project / ".claude/settings.json", of_project)
    write(home.path / ".claude/settings.json", {"permissions": {"defaultMode": "default", "allow": ["Bash", "Write"]}})
    git(project, "init", "-q")
    dashboard = Dashboard(home, tmux)
    monkeypatch.chdir(project)
    claude("-p", "Go", commands=["cat .env", ["Write", {"file_path": f"{project}/app.py", "content": "x"}]])
    dashboard.shows('secrets never fires: "bash" fits no tool', "tests still fails after 9 tries", "tests ×9")
    dashboard.shows("FAILED test_app.py::test_rate", "rufff: not found", "typecheck?")
    health = {row["name"]: (row["matched_calls"], row["runs"]) for row in home.ask("hooks", "--health")}
    assert health == {
        "guard": (1, 0), "secrets": (0, 0), "format": (1, 1), "typecheck": (1, 1), "audit": (2, 0), "tests": (None, 9),
    }  # fmt: skip
    assert [row["text"].partition(":")[0] for row in home.ask("inbox") if "tests" in row["text"]] == [
        "tests still fails after 9 tries"
    ]


def test_under_codex_and_the_mended_guard_is_replayed(home, tmux, codex):  # noqa: F811
    each, path = scripts(home), home.path / ".codex/hooks.json"
    own = hooked("PreToolUse", "shell", each["secrets"]), hooked("PostToolUse", None, each["format"])
    write(path, settings_with(*own))
    home.run("capture", "on", "--yes")
    with path.with_name("config.toml").open("a") as config:
        for hook in hooks.parse_json(path, path.read_text()):
            config.write(f'[hooks.state."{path}:{hook.event_key}:0:0"]\ntrusted_hash = "{hook.fingerprint}"\n')
    dashboard = Dashboard(home, tmux)
    codex("exec", "--skip-git-repo-check", "Go", commands=["cat .env", "ls"])
    dashboard.shows('secrets never fires: "shell" fits no tool', "format ×2", "rufff: not found")
    path.write_text(path.read_text().replace('"shell"', '"Bash"'))
    rows = json.loads(home.run("replay", "secrets", "--yes", "--json").stdout)
    assert [(row["subject"], row["outcome"]) for row in rows] == [("cat .env", "blocked"), ("ls", "passed")]

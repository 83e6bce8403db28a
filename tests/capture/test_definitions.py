"""Which hooks Codex runs. Each case was compared with the `hooks/list` of Codex 0.177.3."""

import json
import os
from pathlib import Path

import pytest

from dashboard.harnesses.codex import hooks

USER, CONFIG, PROJECT = ".codex/hooks.json", ".codex/config.toml", "shop/.codex/hooks.json"
REPOSITORY = {"shop/.git/HEAD": "ref: refs/heads/main\n"}
WORKTREE = REPOSITORY | {"tree/.git": "gitdir: ../shop/.git/worktrees/tree\n"}
PLUGIN = ".codex/plugins/cache/market/tool/1.10.0/"
MANIFEST, ENABLED = PLUGIN + ".codex-plugin/plugin.json", '[plugins."tool@market"]\n'
#: What Codex stores on trusting `echo hi` as a Stop hook.
HASH = "sha256:f2aa169c7a1cf9b7cc9b61ce5ecec0315e0f7d13ac35935b1aa74440f9a839f8"


def document(event="Stop", matcher=None, **handler):
    return {"hooks": {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": "echo hi", **handler}]}]}}


def project(folder, level="trusted"):
    return f'[projects."HOME/{folder}"]\ntrust_level = "{level}"\n'


def trust(key, digest=HASH):
    return f'[hooks.state."{key}:stop:0:0"]\ntrusted_hash = "{digest}"\n'


def write(home, files):
    for name, content in files.items():
        path = home.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text((content if isinstance(content, str) else json.dumps(content)).replace("HOME", str(home.path)))


def listed(home, files, folder="."):
    write(home, files)
    (home.path / folder).mkdir(parents=True, exist_ok=True)
    return home.ask("capture", "status", "--project", folder)


def running(home, files, folder="."):
    rows = listed(home, files, folder)
    return [(os.path.relpath(row["file"], home.path), row["trust"]) for row in rows if not row["never_runs"]]


@pytest.mark.parametrize(
    ("event", "matcher", "limit", "digest"),
    [
        ("Stop", None, 100, "f2aa169c"),
        ("SessionStart", None, 2500, "a245b9b8"),
        ("PreToolUse", None, 0, "ba283945"),
        ("PreModelRequest", "x", 5, "071bf6be"),
    ],
)
def test_the_context_limit_is_in_the_hash_only_where_it_matters(event, matcher, limit, digest):
    (hook,) = hooks.defined(Path(USER), document(event, matcher, additionalContextLimit=limit))
    assert hook.fingerprint.startswith(f"sha256:{digest}")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"$schema": "x", **document()}, 'remove "$schema"'),
        (document()["hooks"], '"Stop" must be inside "hooks"'),
        (document(**{"async": "true"}), "true or false"),
        (document(matcher=["Bash"]), '"matcher"'),
        (document(timeout=5.0), "whole number"),
        (document(command=["a"]), 'needs a "command"'),
        (document(type="mcp_tool"), 'needs a "server"'),
        ({"hooks": {**document()["hooks"], "PreToolUse": {}}}, "PreToolUse must be a list"),
        (json.dumps(document()).replace('{"Stop"', '{"Stop": [], "Stop"'), '"Stop" is there twice'),
    ],
)
def test_a_mistake_that_drops_a_trusted_file(home, content, cause):
    assert running(home, {USER: content, CONFIG: trust(f"HOME/{USER}")}) == []
    assert [cause in each["found"] for each in home.ask("doctor")["hooks"] if each["level"] == "problem"] == [True]


@pytest.mark.parametrize(
    ("files", "why", "level"),
    [
        ({USER: document("Notification", timeout="5")}, "there is no Notification event", "note"),
        ({USER: document("PreToolUSe")}, "should be spelt PreToolUse", "problem"),
        ({USER: document(command=" ")}, "blank", "note"),
        ({USER: document(type="prompt")}, "not supported", "note"),
        ({USER: document("PreToolUse", "Bash(")}, "not a regular expression", "problem"),
        ({USER: document(), CONFIG: "features.hooks = false"}, "turned off", "note"),
        ({USER: document(), CONFIG: "features.codex_hooks = false"}, "turned off", "note"),
        ({USER: document(), CONFIG: project("shop"), "shop/" + CONFIG: "features.hooks = false"}, "off", "note"),
        ({PROJECT: document()}, "is not trusted", "problem"),
        ({PROJECT: document(), CONFIG: project("shop", "untrusted")}, "is not trusted", "note"),
    ],
)
def test_a_hook_that_never_runs_says_why_and_is_no_matter_of_trust(home, monkeypatch, files, why, level):
    (row,) = listed(home, files, "shop")
    assert (row["trust"], why in row["never_runs"]) == (None, True)
    monkeypatch.chdir(home.path / "shop")
    assert [(each["level"], why in each["found"]) for each in home.ask("doctor")["hooks"]] == [(level, True)]
    said = home.run("capture", "status").stdout
    assert (why in said, "Warning" in said, "/hooks." in said.splitlines()[-1]) == (True, level == "problem", False)


def test_matchers_are_judged_as_rust_reads_them(home):
    good = ["*", "", "Bash(git *)", "mcp__*", "(?<n>a)", r"\p{L}+", "a**", "[[:alpha:]]", "(?i)x", "a(?i)b", r"\z"]
    bad = ["Bash(", "*.py", "^(?!Bash)", r"(a)\1", "a{", "(?<=a)b", "Edit|*", "[a"]
    groups = [document("PreToolUse", matcher)["hooks"]["PreToolUse"][0] for matcher in good + bad]
    rows = listed(home, {USER: {"hooks": {"PreToolUse": groups}}})
    assert [matcher for matcher, row in zip(good + bad, rows, strict=True) if row["never_runs"]] == bad


def test_a_config_in_toml_1_1_keeps_its_trust(home):
    config = '[mcp_servers.x]\nenv = {\n  A = "1",\n}\n' + trust(f"HOME/{USER}")
    assert running(home, {USER: document(), CONFIG: config}) == [(USER, "trusted")]


INNER = "shop/src/.codex/hooks.json"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (REPOSITORY | {CONFIG: project("shop")}, [PROJECT, INNER]),
        (REPOSITORY | {CONFIG: project("shop/src")}, [INNER]),
        (REPOSITORY | {CONFIG: project("shop") + project("shop/src", "untrusted")}, [PROJECT]),
        ({CONFIG: project("shop") + project("shop/src")}, [INNER]),
        ({"shop/.hg": "", CONFIG: 'project_root_markers = [".hg"]\n' + project("shop")}, [PROJECT, INNER]),
    ],
)
def test_every_trusted_folder_from_the_root_down(home, files, expected):
    found = running(home, files | {PROJECT: document(), INNER: document()}, "shop/src")
    assert [file for file, _ in found] == expected


def test_a_worktree_has_its_main_checkouts_hooks_and_capture_edits_those(home):
    own = "tree/.codex/hooks.json"
    files = WORKTREE | {PROJECT: document(), own: document(), CONFIG: project("shop") + trust(f"HOME/{PROJECT}")}
    assert running(home, files, "tree") == [(PROJECT, "trusted")]
    home.run("capture", "on", "--yes", "--project", "tree")
    assert ["wrapper.py" in (home.path / name).read_text() for name in (PROJECT, own)] == [True, False]
    (home.path / own).write_text((home.path / PROJECT).read_text())
    home.run("capture", "off", "--yes", "--project", "tree")
    assert ["wrapper.py" in (home.path / name).read_text() for name in (PROJECT, own)] == [False, False]


def test_hooks_that_only_a_worktree_has_never_run(home):
    (row,) = listed(home, WORKTREE | {"tree/.codex/hooks.json": document(), CONFIG: project("shop")}, "tree")
    assert "main checkout" in row["never_runs"]


@pytest.mark.parametrize(
    ("given", "config", "expected"),
    [
        (None, ENABLED, [("hooks/hooks.json", "untrusted")]),
        (None, ENABLED + trust("tool@market:hooks/hooks.json", HASH + "/sha256:0"), [("hooks/hooks.json", None)]),
        (None, ENABLED + trust("tool@market:hooks/hooks.json", "sha256:0"), [("hooks/hooks.json", "changed")]),
        (None, "", []),
        (None, ENABLED + "enabled = false", []),
        (None, "features.plugins = false\n" + ENABLED, []),
        ("./own.json", ENABLED, [("own.json", "untrusted")]),
        (["./own.json", "./../own.json"], ENABLED, [("own.json", "untrusted")]),
        ("own.json", ENABLED, [("hooks/hooks.json", "untrusted")]),
        (document(), ENABLED + trust("tool@market:plugin.json#hooks[0]"), [(".codex-plugin/plugin.json", None)]),
        (document(timeout="5"), ENABLED, [("hooks/hooks.json", "untrusted")]),
    ],
)
def test_a_plugins_hooks(home, given, config, expected):
    files = {PLUGIN + name: document() for name in ("hooks/hooks.json", "hooks.json", "own.json")}
    files |= {MANIFEST: {"name": "tool", "hooks": given}, MANIFEST.replace("1.10", "1.9"): "{", CONFIG: config}
    assert running(home, files) == [(PLUGIN + name, state) for name, state in expected]


@pytest.mark.parametrize("name", [USER, CONFIG, ".codex/rules/pipe.rules"])
def test_a_pipe_in_place_of_a_file_is_named_and_not_read(home, name):
    (home.path / name).parent.mkdir(parents=True)
    os.mkfifo(home.path / name)
    assert ["not a regular file" in each["found"] for each in home.ask("doctor")["hooks"]] == [True]

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from dashboard.errors import UserError
from dashboard.harnesses import registry
from dashboard.harnesses.codex import hooks
from dashboard.harnesses.codex.harness import Codex
from tests.homes import A

ORIGINAL = """{
\t"note": "kept, é \\u00e9",
\t"hooks": {
\t\t"Stop": [{"hooks": [{"timeout": 1.0e1, "type": "command", "command": "make test", "mine": [1]}]}],
\t\t"PreToolUse": [{"matcher": "Bash", "hooks": [
\t\t\t{"type": "command", "command": "npx -y codex-plugin-han pre-tool-use"},
\t\t\t{"type": "command", "command": "hcom codex-pretooluse"},
\t\t\t{"type": "prompt"},
\t\t\t{"type": "command", "command": "./gate.sh 'é'"}
\t\t]}]
\t}
}"""


@pytest.fixture
def path(home):
    file = home.path / ".codex/hooks.json"
    file.parent.mkdir()
    file.write_text(ORIGINAL)
    return file


def wrapped(home):
    return {row["name"]: row["wrapped"] for row in home.ask("capture", "status")}


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_on_then_off_gives_the_same_bytes_and_each_keeps_a_backup(home, path, start, newline):
    path.write_bytes(before := (start + ORIGINAL.replace("\n", newline)).encode())
    path.chmod(0o640)
    home.run("capture", "on", "--yes")
    during = path.read_bytes()
    assert [name for name, is_wrapped in wrapped(home).items() if is_wrapped] == ["make test", "gate"]
    assert "Nothing to change" in home.run("capture", "on", "--yes").stdout
    assert path.read_bytes() == during
    home.run("capture", "off", "--yes")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (before, 0o640)
    assert {backup.read_bytes() for backup in (home.settings.data_dir / "backups").iterdir()} == {before, during}
    assert os.listdir(path.parent) == ["hooks.json"]


@pytest.mark.parametrize("answer", ["n\n", ""])
def test_it_shows_the_change_and_the_warning_and_asks_first(home, path, answer):
    with pytest.raises(UserError, match="Nothing was changed"):
        home.run("capture", "on", stdin=answer)
    assert path.read_text() == ORIGINAL
    said = home.run("capture", "on", stdin="y\n").stdout
    assert said.index("- make test") < said.index("until you trust it again") < said.index("Wrap 2 hooks?")


def test_off_keeps_edits_made_since(home, path):
    home.run("capture", "on", "--yes")
    edited = json.loads(path.read_text().replace("make test", "make check"))
    edited["hooks"]["Stop"].insert(0, {"hooks": [{"type": "command", "command": "new"}]})
    path.write_text(json.dumps(edited))
    home.run("capture", "off", "--yes")
    assert [group["hooks"][0]["command"] for group in json.loads(path.read_text())["hooks"]["Stop"]] == [
        "new",
        "make check",
    ]


def test_off_names_a_hook_that_it_cannot_restore_and_restores_the_rest(home, path):
    home.run("capture", "on", "--yes")
    path.write_text(path.read_text().replace("eval 'make test'", "eval 'make test' --strict"))
    with pytest.raises(UserError, match="1 hook is still wrapped"):
        home.run("capture", "off", "--yes")
    assert [name for name, is_wrapped in wrapped(home).items() if is_wrapped] == ["make test"]
    assert "wrapped, and edited by hand" in home.run("capture", "status").stdout


def test_one_file_in_two_homes_is_wrapped_once(home, path):
    (home.path / "second").mkdir()
    (home.path / "second/hooks.json").symlink_to(path)
    said = home.run("capture", "on", "--yes", "--codex-home", ".codex", "--codex-home", "second").stdout
    assert "Wrapped 2 hooks. Backup: " in said


def test_a_failure_after_the_first_file_names_what_was_written(home, path, monkeypatch):
    (home.path / "second").mkdir()
    (home.path / "second/hooks.json").write_text(ORIGINAL)
    real_replace = os.replace
    monkeypatch.setattr(
        os, "replace", lambda new, old: real_replace(new, old if old == path else home.path / "no/such")
    )
    with pytest.raises(
        UserError, match=r"second/hooks.json is unchanged\. .*codex/hooks.json was changed, and its back"
    ):
        home.run("capture", "on", "--yes", "--codex-home", ".codex", "--codex-home", "second")


def test_windows_is_refused_but_may_restore(home, path, monkeypatch):
    home.run("capture", "on", "--yes")
    monkeypatch.setattr("dashboard.capture.install.sys", SimpleNamespace(platform="win32"))
    home.run("capture", "off", "--yes")
    with pytest.raises(UserError, match="on Windows"):
        home.run("capture", "on", "--yes")
    assert path.read_text() == ORIGINAL


def test_a_deleted_current_folder(home, path, monkeypatch):
    (home.path / "gone").mkdir()
    monkeypatch.chdir(home.path / "gone")
    (home.path / "gone").rmdir()
    assert (len(wrapped(home)), home.ask("rules")) == (5, [])
    with pytest.raises(UserError, match="current folder has been deleted"):
        home.run("capture", "on", "--project")


class Other(Codex):
    name = "other"

    def hook_config(self, settings):
        return super().hook_config(replace(settings, codex_homes=(Path.home() / "other",)))


def test_each_harness_is_captured_on_its_own(home, path, monkeypatch):
    monkeypatch.setitem(registry.HARNESSES, "other", Other())
    (home.path / "other").mkdir()
    (theirs := home.path / "other/hooks.json").write_text(ORIGINAL)
    home.run("capture", "on", "--yes", "--harness", "other")
    assert (path.read_text(), theirs.read_text().count("wrapper.py 2 other ")) == (ORIGINAL, 2)
    assert {row["harness"] for row in home.ask("capture", "status") if row["wrapped"] and not row["stale"]} == {"other"}
    assert {row["harness"] for row in home.ask("capture", "status", "--harness", "codex")} == {"codex"}
    assert f"still on in {theirs}" in home.run("capture", "off", "--yes").stdout
    home.run("capture", "off", "--yes", "--harness", "other")
    assert theirs.read_text() == ORIGINAL
    unknown = home.run("capture", "on", "--harness", "nope")
    assert (unknown.exit_code, "is not one of codex" in unknown.stderr) == (2, True)


def test_a_stale_path_is_named_and_repaired(home, path):
    home.run("capture", "on", "--yes")
    current = path.read_text()
    path.write_text(current.replace(sys.executable, "/old/python"))
    assert "stale" in home.run("capture", "status").stdout
    home.run("capture", "on", "--yes")
    assert path.read_text() == current


def test_a_symlink_is_followed(home, path):
    target = path.rename(home.path / "dotfiles.json")
    path.symlink_to(target)
    home.run("capture", "on", "--yes")
    assert (path.is_symlink(), "wrapper.py" in target.read_text()) == (True, True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{\n"hooks": {\n"Stop": []\n"Next": []}}', "line 4: not valid JSON"),
        (b"[]", "expected an object"),
        (ORIGINAL.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_gets_an_error_and_no_write(home, path, content, message):
    path.write_bytes(content)
    with pytest.raises(UserError, match=message):
        home.run("capture", "on", "--yes")
    assert path.read_bytes() == content


def test_a_projects_file_is_found_from_inside_it(home, path, monkeypatch):
    project = home.path / "shop"
    for folder in (".git", ".codex", "src"):
        (project / folder).mkdir(parents=True)
    (project / ".codex/hooks.json").write_text(ORIGINAL)
    (project / ".git/HEAD").touch()
    monkeypatch.chdir(project / "src")
    home.run("capture", "on", "--project", "--yes")
    assert ("wrapper.py" in (project / ".codex/hooks.json").read_text(), path.read_text()) == (True, ORIGINAL)


def test_status_names_what_it_cannot_wrap(home, path):
    config = 'notify = ["say"]\n[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype = "command"\ncommand = "in-toml"\n'
    config += '[plugins."tool@market"]\n'
    path.with_name("config.toml").write_text(config)
    plugin = path.parent / "plugins/cache/market/tool/1.0/hooks/hooks.json"
    plugin.parent.mkdir(parents=True)
    (plugin.parents[1] / ".codex-plugin").mkdir()
    (plugin.parents[1] / ".codex-plugin/plugin.json").write_text('{"name": "tool"}')
    plugin.write_text('{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "in-plugin"}]}]}}')
    home.run("capture", "on", "--yes")
    reasons = {row["name"]: row["cannot_wrap"] for row in home.ask("capture", "status")}
    assert (reasons["in-toml"], reasons["in-plugin"]) == ("defined in config.toml", "part of a plugin")
    assert path.with_name("config.toml").read_text() == config


def test_trust_follows_the_hash_that_codex_wrote(home):
    config = home.copy("codex-0.177.3").path / ".codex/config.toml"
    config.write_text(config.read_text().replace('"/home/dev/', f'"{home.path}/'))

    def trust():
        return {row["trust"] for row in home.ask("capture", "status")}

    assert trust() == {"trusted"}
    home.run("capture", "on", "--yes")
    assert trust() == {"changed"}
    assert "not trusted, so never run" in home.run("capture", "status").stdout
    home.run("capture", "off", "--yes")
    assert trust() == {"trusted"}


@pytest.mark.parametrize(
    ("event", "matcher", "handler", "digest"),
    [
        ("PreToolUse", "Bash", {"command": "echo é a"}, "bfb218724c48"),
        ("PreToolUse", "Bash", {"command": "b", "timeout": 5, "statusMessage": "hi", "async": True}, "e15d62c98a6e"),
        ("PreToolUse", "", {"command": "e", "commandWindows": "w", "additionalContextLimit": 100}, "5edf794ea01f"),
        ("Stop", "x", {"command": "c", "timeout": 0}, "fea73e0e8994"),
        ("UserPromptSubmit", "x", {"command": "c"}, "7c96ebb87f4c"),
        ("SessionEnd", None, {"command": "d"}, "340db558acc7"),
        ("SessionEnd", None, {"command": "d2", "timeout": 30, "async": True}, "835918c76fc7"),
        ("Interrupt", "x", {"command": "d", "timeout": 30}, "d114d9009012"),
    ],
)
def test_fingerprints_are_those_of_codexs_hooks_list(event, matcher, handler, digest):
    hook = hooks.Hook(Path("hooks.json"), event, 0, 0, matcher, {"type": "command", **handler})
    assert hook.fingerprint.startswith(f"sha256:{digest}")


def test_prune_deletes_only_old_records_and_a_rebuild_loses_none(home):
    folder = home.settings.capture_dir
    folder.mkdir(parents=True)
    for name, mtime in (("old", (1, 1)), ("new", None)):
        record = {"type": "hook_result", "sessionId": name, "data": {"hook": name, "success": True}}
        (folder / f"{name}-han.jsonl").write_text(json.dumps(record) + "\n")
        os.utime(folder / f"{name}-han.jsonl", mtime)
    home.run("index", "--rebuild")
    assert {row["hook"] for row in home.rows("hooks")} == {"old", "new"}
    home.run("capture", "prune", "--yes")
    assert {row["hook"] for row in home.rows("hooks")} == {"new"}


@pytest.mark.parametrize(
    ("start", "handler", "cause"),
    [
        ("\ufeff", {"type": "command"}, "byte-order mark"),
        ("", {"type": "Command"}, 'a Stop hook needs "type": "command"'),
        ("", {}, 'a Stop hook needs "type": "command"'),
        ("", {"type": "command", "timeout": "5"}, "must be a whole number"),
    ],
)
def test_a_slip_that_makes_codex_drop_the_file_is_named(home, path, start, handler, cause):
    path.write_text(start + json.dumps({"hooks": {"Stop": [{"hooks": [handler | {"command": "./gate.sh"}]}]}}))
    assert any(cause in finding["found"] for finding in home.ask("doctor")["hooks"])
    assert [row["name"] for row in home.ask("capture", "status")] == ["gate"]


def test_a_hook_that_never_fired_is_named_and_a_run_with_no_transcript_is_tracked(home):
    hooks = home.path / ".codex/hooks.json"
    hooks.parent.mkdir()
    hooks.write_text('{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}')
    home.run("capture", "on", "--yes")
    assert "never fired" in home.run("capture", "status").stdout
    wrapped = json.loads(hooks.read_text())["hooks"]["Stop"][0]["hooks"][0]["command"]
    payload = {"session_id": A, "hook_event_name": "Stop", "transcript_path": None}
    subprocess.run(["sh", "-c", wrapped], input=json.dumps(payload).encode(), check=True)
    assert "never fired" not in home.run("capture", "status").stdout
    assert home.only("id") == A

import errno
import json
import os
import resource
import signal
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
from tests.homes import CODEXDASH, A
from tests.redaction.fakes import GITHUB, MASK, noise
from tests.rerun.projects import Project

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
    assert said.index("- make test") < said.index("until you trust it again") < said.index("Make these changes?")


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
    assert (said.count("- make test"), path.read_text().count("exec ")) == (1, 2)


def test_a_failure_after_the_first_file_names_what_was_written(home, path, monkeypatch):
    (home.path / "second").mkdir()
    (home.path / "second/hooks.json").write_text(ORIGINAL)
    real_replace = os.replace
    monkeypatch.setattr(
        os,
        "replace",
        lambda new, old: real_replace(new, home.path / "no/such" if Path(old).parent.name == "second" else old),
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
    for known in (registry.HARNESSES, registry.WITH_HOOKS):
        monkeypatch.setitem(known, "other", Other())
    (home.path / "other").mkdir()
    (theirs := home.path / "other/hooks.json").write_text(ORIGINAL)
    home.run("capture", "on", "--yes", "--harness", "other")
    assert (path.read_text(), theirs.read_text().count("wrapper.py 2 other ")) == (ORIGINAL, 2)
    assert {row["harness"] for row in home.ask("capture", "status") if row["wrapped"] and not row["stale"]} == {"other"}
    assert {row["harness"] for row in home.ask("capture", "status", "--harness", "codex")} == {"codex"}
    assert f"capture off --file {theirs}" in home.run("capture", "off", "--yes", "--harness", "codex").stdout
    home.run("capture", "off", "--yes")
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
    assert "is not trusted, so it never runs" in home.run("capture", "status").stdout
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


def test_a_hook_with_no_run_is_named_and_a_run_with_no_transcript_is_tracked(home):
    hooks = home.path / ".codex/hooks.json"
    hooks.parent.mkdir()
    hooks.write_text('{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}')
    home.run("capture", "on", "--yes")
    assert "none yet" in home.run("capture", "status").stdout
    wrapped = json.loads(hooks.read_text())["hooks"]["Stop"][0]["hooks"][0]["command"]
    payload = {"session_id": A, "hook_event_name": "Stop", "transcript_path": None}
    subprocess.run(["sh", "-c", wrapped], input=json.dumps(payload).encode(), check=True)
    assert "none yet" not in home.run("capture", "status").stdout
    assert home.only("id") == A


def test_a_hard_link_stays_one_file(home, path):
    os.link(path, twin := home.path / "dotfiles.json")
    home.run("capture", "on", "--yes")
    assert "wrapper.py" in twin.read_text()
    home.run("capture", "off", "--yes")
    assert (path.samefile(twin), twin.read_text()) == (True, ORIGINAL)


@pytest.mark.skipif(os.geteuid() != 0 or sys.platform != "linux", reason="needs root on Linux")
@pytest.mark.parametrize("may_change_owner", [True, False])
def test_the_owner_and_the_extended_attributes_stay(home, path, monkeypatch, may_change_owner):
    os.chown(path, 1234, 2345)
    try:
        os.setxattr(path, "user.note", b"mine")
    except OSError:
        pytest.skip("needs extended attributes")
    if not may_change_owner:
        monkeypatch.setattr(os, "chown", lambda *_: os.stat("/no/such"))
    home.run("capture", "on", "--yes")
    assert (path.stat().st_uid, path.stat().st_gid, os.getxattr(path, "user.note")) == (1234, 2345, b"mine")
    assert "wrapper.py" in path.read_text()


@pytest.mark.parametrize("is_linked", [True, False])
def test_an_edit_that_is_saved_at_the_last_moment_is_kept(home, path, monkeypatch, is_linked):
    if is_linked:
        os.link(path, home.path / "dotfiles.json")
    monkeypatch.setattr(os, "fsync", lambda _: any(path.parent.glob("*.tmp")) and path.write_text("{}"))
    with pytest.raises(UserError, match="Another program saved"):
        home.run("capture", "on", "--yes")
    assert (path.read_text(), list(path.parent.iterdir())) == ("{}", [path])


def test_no_file_is_written_if_any_changed_while_the_user_was_deciding(home, path, monkeypatch):
    (home.path / "second").mkdir()
    (second := home.path / "second/hooks.json").write_text(ORIGINAL)
    monkeypatch.setattr("click.confirm", lambda _: second.write_text("{}"))
    with pytest.raises(UserError, match="changed while you were deciding"):
        home.run("capture", "on", "--codex-home", ".codex", "--codex-home", "second")
    assert (path.read_text(), second.read_text()) == (ORIGINAL, "{}")


def test_a_linked_file_is_as_it_was_if_the_disk_fills_while_it_is_written(home, path, monkeypatch):
    os.link(path, home.path / "dotfiles.json")
    pwrite, room = os.pwrite, len(ORIGINAL.encode()) + 10

    def within_room(descriptor, content, offset):
        if offset >= room:
            raise OSError(errno.ENOSPC, "No space left on device")
        return pwrite(descriptor, content[: room - offset], offset)

    monkeypatch.setattr(os, "pwrite", within_room)
    with pytest.raises(UserError, match="No space left"):
        home.run("capture", "on", "--yes")
    assert path.read_text() == ORIGINAL


def test_a_linked_file_is_put_back_if_a_write_fails_half_way(home, path, monkeypatch):
    os.link(path, home.path / "dotfiles.json")
    pwrite = os.pwrite

    def half_way(descriptor, content, offset):
        if b"wrapper.py" not in content:
            return pwrite(descriptor, content, offset)
        pwrite(descriptor, content[: len(content) // 2], offset)
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(os, "pwrite", half_way)
    with pytest.raises(UserError, match="is unchanged"):
        home.run("capture", "on", "--yes")
    assert path.read_text() == ORIGINAL


def test_a_full_disk_spoils_no_cache_or_backup_and_a_spoilt_cache_stops_nothing(home, path):
    def nearly_full():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))

    def capture(verb, **options):
        return subprocess.run(
            [*CODEXDASH, "capture", verb, "--yes"], env=env, capture_output=True, **options
        ).returncode

    env = os.environ | {"PYTHONPYCACHEPREFIX": str(home.path / "bytecode"), "PYTHONDONTWRITEBYTECODE": "1"}
    path.write_text(ORIGINAL + " " * 9000)
    assert capture("on", preexec_fn=nearly_full) == 1
    assert list(home.path.glob("bytecode/**/supervisor*.pyc*")) == []
    assert list(Path(".local/share/codexdash/backups").iterdir()) == []
    assert capture("on") == 0
    (cached,) = home.path.glob("bytecode/**/supervisor*.pyc")
    cached.write_bytes(cached.read_bytes()[:8192])
    assert (capture("off"), path.read_text().strip()) == (0, ORIGINAL)


def test_escapes_come_back_as_they_were_written(home, path):
    path.write_text(before := ORIGINAL.replace("'é'", "'\\u00e9'"))
    for verb in ("on", "off"):
        home.run("capture", verb, "--yes")
    assert path.read_text() == before


def test_a_backup_has_no_key_from_beside_the_hooks_and_is_pruned(home):
    file = Project(home, "claude-code").configure(f"./ping.sh {GITHUB}", env={"API_KEY": noise(32), "TZ": "UTC"})
    before = file.read_text()
    home.run("capture", "on", "--yes", "--harness", "claude-code")
    (backup,) = home.settings.data_dir.glob("backups/*")
    assert (backup.read_text(), noise(32) in file.read_text()) == (before.replace(noise(32), MASK), True)
    assert "No records" in home.run("capture", "prune", "--yes").stdout
    os.utime(backup, (0, 0))
    assert "and 1 backup" in home.run("capture", "prune", "--yes").stdout
    assert not backup.exists()


def test_a_later_capture_on_does_not_undo_leaving_inputs_out(home, path):
    (home.path / "strict.toml").write_text("capture_input = false")
    home.run("capture", "on", "--yes", "--config", "strict.toml")
    assert "strict.toml has `capture_input = false`" in home.run("capture", "on", "--yes").stdout
    Project(home).fire("true")
    assert [row["input"] for row in home.rows("hooks")] == [None]

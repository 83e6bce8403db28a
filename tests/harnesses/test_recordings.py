"""The readers against what truly happened in each recording."""

from collections import Counter

import pytest

from tests.homes import RECORDINGS


def check_transcript_hooks(entry, runs):
    got, least = Counter(f"{r['event']} {r['outcome']}" for r in runs), Counter(entry["hooks"])
    assert least <= got <= least + Counter(entry.get("optional_hooks")), entry["scenario"]
    assert {r["source"] for r in runs} <= {"transcript"}
    for output in entry.get("hook_outputs", ()):
        assert any(output in r["output"] for r in runs)


@pytest.mark.parametrize("recording", RECORDINGS)
def test_everything_agrees_with_what_happened(home, recording):
    home.copy(recording)
    sessions = {row["id"]: row for row in home.rows("sessions")}
    escalations, compactions, hooks = map(home.rows, ("escalations", "compactions", "hooks"))
    assert sessions.keys() == {entry["id"] for entry in home.expected}
    for entry in home.expected:

        def own(rows, entry=entry):
            return [row for row in rows if row["session_id"] == entry["id"]]

        row = sessions[entry["id"]]
        row |= {f"tokens.{name}": count for name, count in row["tokens"].items()}
        assert {key: row[key] for key in entry["session"]} == entry["session"], entry["scenario"]
        if "escalations" in entry:
            asked = [r for r in own(escalations) if r["kind"] == "command" and r["outcome"] != "unconfirmed"]
            # These need not be listed, but any that is listed must be right.
            listed = {got["command"] for got in asked}
            optional = [true for true in entry.get("optional_escalations", ()) if listed & set(true["command"])]
            for true, got in zip(entry["escalations"] + optional, asked, strict=True):
                assert all(got[key] in accepted for key, accepted in true.items()), (got, true)
        if "compactions" in entry:
            for trigger, got in zip(entry["compactions"], own(compactions), strict=True):
                assert trigger in (None, got["trigger"]), entry["scenario"]
        if "hooks" in entry and recording.startswith("claude"):
            check_transcript_hooks(entry, own(hooks))
        elif "hooks" in entry:
            assert (
                Counter(f"{r['plugin']}/{r['hook']} {r['event']} {r['outcome']}" for r in own(hooks)) == entry["hooks"]
            )


@pytest.mark.parametrize("recording", RECORDINGS)
def test_nothing_in_a_recording_is_skipped_or_unknown(home, recording):
    report = home.copy(recording).ask("doctor")
    assert (report["skipped"], report["drift"]) == ([], [])


@pytest.mark.parametrize("recording", ["codex-0.177.3", "han-hcom", "claude-2.1.358"])
def test_the_watched_folders_are_left_as_they_were(home, recording):
    def contents():
        paths = (p for name in (".codex", ".han", ".claude", ".hcom") for p in (home.path / name).rglob("*"))
        return {p: p.read_bytes() for p in paths if p.is_file() and not p.name.endswith(("-shm", "-wal"))}

    home.copy(recording)
    before = contents()
    for command in ("status", "sessions", "hooks", "escalations", "compactions", "rules", "stats", "doctor"):
        home.ask(command)
    assert contents() == before


def test_a_title_is_the_last_name_given_or_else_the_first_prompt(home):
    titles = {row["id"]: row["title"] for row in home.copy("codex-0.177.3").rows("sessions")}
    assert titles[home.id("rename")] == "Offline edit conflicts"
    assert titles[home.id("archive")] == "Check for broken links"
    assert titles[home.id("subagent", 1)] == "tests"


def test_hcom_is_never_a_title_or_a_prompt(home):
    home.copy("han-hcom")
    for scenario in ("hcom_tutu", "hcom_vure_fork"):
        shown = home.ask("show", home.id(scenario))
        typed = [row["text"] for row in shown["items"] if row["kind"] == "prompt"] + [shown["session"]["title"] or ""]
        assert not [words for words in typed if "hcom" in words]


def test_a_flat_rollout_has_its_folder_from_its_environment_message(home):
    row = home.copy("codex-0.25.0").rows("sessions", home.id("tools"))[0]
    assert (row["cwd"], row["tokens"]["total"], row["last_turn"]) == ("/home/dev/billing-api", None, "completed")


def test_context_fill_is_what_codex_shows(home):
    thread = home.thread()
    thread.prompt("Go")
    thread.bill(135_200 - thread.context)
    assert home.rows("sessions")[0]["context_used_percent"] == 50


@pytest.mark.parametrize("recording", ["codex-0.177.3", "codex-0.130.0"])
def test_blocks_that_only_the_rollout_shows_are_listed(home, recording):
    rows = home.copy(recording).rows("hooks", home.id("hooks_blocking"))
    assert [(r["source"], r["event"], r["outcome"], r["output"]) for r in rows] == [
        ("rollout", "PreToolUse", "blocked", "no-force: not allowed"),
        ("rollout", "PreToolUse", "blocked", "no-bench: check failed"),
        ("rollout", "Stop", "blocked", "changelog: not yet"),
    ]
    assert rows[0]["subject"] == "git clean --force -n"


def test_han_cores_stubs_are_followed_and_omps_tokens_count_once(home):
    home.copy("han-hcom")
    failed = next(row for row in home.rows("hooks", home.id("han_core")) if row["outcome"] == "failed")
    assert failed["output"] == "F401 `os` imported but unused\n --> src/tax.py:1:8\nFound 1 error.\nHook failed"
    assert home.rows("sessions", home.id("omp"))[0]["tokens"]["total"] == 1280
    assert home.rows("sessions", home.id("han_core"))[0]["harness"] == "claude-code"


def test_a_stub_cannot_lead_out_of_its_folder(home):
    secret = home.path / ".codex/auth.json"
    secret.parent.mkdir()
    secret.write_text('{"type": "hook_result", "data": {"plugin": "p", "hook": "h", "output": "secret"}}')
    log = home.path / ".claude/projects/p/s-han.jsonl"
    log.parent.mkdir(parents=True)
    log.write_text('{"sessionId": "s", "type": "hook_result", "ref": "../../../../.codex/auth.json"}\n')
    assert home.rows("hooks") == []
    assert home.ask("doctor")["skipped"][0]["causes"] == {"missing ref": 1}

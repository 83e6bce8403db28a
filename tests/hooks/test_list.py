"""The one list of hooks, and the mistakes that it finds."""

import json

import pytest

from tests.driving import press, screen_text, settled, shows, until
from tests.harnesses.claude.writing import Transcript
from tests.hooks.shops import git, hooked, settings_with, write


def problems(home):
    return [finding["found"] for finding in home.ask("doctor")["hooks"] if finding["level"] == "problem"]


def test_hooks_that_never_ran_are_listed_with_the_calls_that_they_fit(home, shop, monkeypatch):
    file = shop.configure(
        hooked("PreToolUse", "Bash", shop.script("guard")),
        hooked("PreToolUse", "bash", shop.script("secrets")),
        hooked("PreToolUse", "Bash", shop.script("pushes"), **{"if": "Bash(git push *)"}),
        hooked("PostToolUse", None, shop.script("audit")),
        hooked("Stop", None, shop.script("tests")),
        in_project=True,
    )
    shop.ran("cat .env", "git push origin", "ls")
    shop.log.call("read", "Read", file_path="a")
    elsewhere = Transcript(home, cwd=home.path)
    elsewhere.call("other", command="ls")
    monkeypatch.chdir(home.path)
    rows = shop.health()
    assert {name: row["matched_calls"] for name, row in rows.items()} == {
        "guard": 3, "secrets": 0, "pushes": 1, "audit": 4, "tests": None,
    }  # fmt: skip
    first = next(iter(rows.values()))
    assert [first[key] for key in ("name", "harness", "file", "matcher")] == [
        "secrets",
        "claude-code",
        str(file),
        "bash",
    ]
    assert [first[key] for key in ("runs", "waited_ms", "pass_rate")] == [0, None, None]
    said = 'secrets never fires: "bash" fits no tool. Is it "Bash"? (Claude Code)'
    assert shop.warnings() == [("never_matches", said)]
    assert len(problems(home)) == 1
    assert said in home.run("capture", "status").stdout


def test_a_folder_with_no_session_for_a_week_is_left_out(home):
    write(home.path / "old/.claude/settings.json", settings_with(hooked("Stop", None, "true")))
    home.tick(-8 * 86_400)
    Transcript(home, cwd=home.path / "old").user("Go")
    assert home.ask("hooks", "--health") == []


def test_the_copies_in_worktrees_are_one_hook(home, shop):
    shop.configure(hooked("PreToolUse", "Bash", shop.script("guard")), in_project=True)
    git(shop.path, "add", "-A")
    git(shop.path, "commit", "-qm", "Hooks")
    git(shop.path, "worktree", "add", "-q", home.path / "second")
    Transcript(home, cwd=home.path / "second").call("a", command="ls")
    shop.ran("ls")
    (row,) = home.ask("hooks", "--health")
    assert (len(row["files"]), row["matched_calls"]) == (2, 2)


@pytest.mark.parametrize(
    ("document", "kind", "words"),
    [
        (settings_with(hooked("PostToolUSe", None, "true")), "never_runs", "should be spelt PostToolUse"),
        (settings_with(hooked("Stop", None, "./gone.sh")), "missing_program", "shop/gone.sh does not exist"),
        (settings_with(hooked("Stop", None, 'sh "$CLAUDE_PROJECT_DIR"/gone.sh')), "missing_program", "does not exist"),
        (settings_with(hooked("Stop", None, "no-such-linter .")), "missing_program", "is not on the PATH"),
        (settings_with(hooked("Stop", None, ".claude/settings.json")), "missing_program", "is not executable"),
        (settings_with(hooked("Stop", None, "true", **{"if": "Bash"})), "never_matches", "never runs on Stop"),
        (settings_with(hooked("PreToolUse", ["Bash"], "true")), "never_runs", '"matcher" must be one text'),
        (settings_with(hooked("PreToolUse", None, "true", timeout="5")), "never_runs", '"timeout" must be'),
        (settings_with(hooked("Stop", None, "true"), cleanupPeriodDays="soon"), "never_runs", "cleanupPeriodDays"),
        (settings_with(hooked("Stop", None, "true"), disableAllHooks=True), "never_runs", "disableAllHooks"),
        (hooked("Stop", None, "true"), "never_runs", 'must be inside "hooks"'),
        (json.dumps(settings_with(hooked("Stop", None, "true")))[:-1] + ",}", "never_runs", "not valid JSON"),
    ],
)
def test_each_mistake_is_named_in_the_list_and_by_doctor(home, shop, document, kind, words):
    write(shop.path / ".claude/settings.json", document)
    ((found_kind, message),) = shop.warnings()
    assert (found_kind, words in message) == (kind, True), message
    assert any(words in each for each in problems(home))


@pytest.mark.parametrize(
    "hook",
    [
        hooked("PreToolUse", "WebFetch", "true"),
        hooked("Stop", "ignored", "true"),
        hooked("Teleported", None, "true"),
        hooked("Stop", None, "test -x ./gone.sh && ./gone.sh"),
        hooked("Stop", None, "./gone.sh || true"),
        hooked("Stop", None, "$TOOLS/lint"),
        hooked("Stop", None, "touch made.sh; sh made.sh"),
    ],
)
def test_what_may_be_right_gets_no_warning(home, shop, hook):
    shop.configure(hook, in_project=True)
    shop.ran("ls")
    assert (shop.warnings(), problems(home), len(shop.health())) == ([], [], 1)


def test_a_session_in_a_subfolder_does_not_get_the_hooks_at_the_top(home, shop):
    shop.configure(hooked("Stop", None, "true"), in_project=True)
    (shop.path / "src").mkdir()
    Transcript(home, cwd=shop.path / "src").user("Go")
    ((kind, message),) = shop.warnings()
    assert (kind, "one that starts in ~/shop/src does not read" in message) == ("never_runs", True)


def test_the_dearest_comes_first_and_an_unknown_time_is_not_zero(home, shop):
    quick, slow = shop.script("quick"), shop.script("slow")
    shop.configure(*(hooked("Stop", None, each) for each in (quick, slow, "make test", shop.script("unused"))))
    shop.block_stop()
    shop.log.reply()
    infos = [{"command": quick, "durationMs": 5}, {"command": slow, "durationMs": 900}]
    shop.log.notice("stop_hook_summary", hookInfos=infos, hookErrors=[])
    waited = [(name, row["waited_ms"]) for name, row in shop.health("--sort", "time").items()]
    assert waited == [("slow", 900), ("quick", 5), ("make test", None), ("unused", None)]


def test_a_timeout_with_no_command_is_named_by_the_one_hook_that_fits(home, shop):
    hooks = hooked("PostToolUse", "Bash", shop.script("typecheck"), timeout=3), hooked("PostToolUse", "Bash", "true")
    shop.configure(*hooks)
    shop.ran("ls")
    facts = {"hookName": "PostToolUse:Bash", "toolUseID": "call_1", "timedOut": True, "timeoutMs": 3000}
    shop.log.attach("hook_cancelled", hookEvent="PostToolUse", **facts)
    assert "typecheck?" in home.run("hooks").stdout
    assert (shop.health()["typecheck"]["runs"], shop.health()["typecheck"]["waited_ms"]) == (1, 3000)


@pytest.mark.parametrize("width", [40, 140])
async def test_a_mistake_is_on_the_board_until_it_is_mended(home, shop, width):
    secrets = shop.script("secrets")
    shop.configure(hooked("PreToolUse", "bash", secrets))
    shop.ran("cat .env")
    async with home.app().run_test(size=(width, 30)) as pilot:
        await shows(pilot.app, "secrets never fires", "⚠ 1")
        await press(pilot, "K", "]")
        await shows(pilot.app, "⚠ broken", "fits 0 of 1 call")
        await press(pilot, "escape")
        shop.configure(hooked("PreToolUse", "Bash", secrets))
        await until(lambda: "⚠" not in screen_text(pilot.app))


@pytest.mark.parametrize("keys", [["5", "w"], ["t", "G", "k", "w"]])
async def test_one_key_says_what_became_of_each_hook_on_a_call(home, shop, keys):
    loud = shop.script("loud")
    shop.configure(
        hooked("PreToolUse", "bash", shop.script("secrets")),
        hooked("PreToolUse", "Bash", shop.script("guard")),
        hooked("PreToolUse", "Bash", loud),
        hooked("PostToolUseFailure", None, shop.script("mourn")),
    )
    shop.log.call("call_1", command="cat .env")
    facts = {"hookName": "PreToolUse:Bash", "toolUseID": "call_1", "command": loud, "durationMs": 7, "exitCode": 0}
    shop.log.attach("hook_success", hookEvent="PreToolUse", stdout="{}", **facts)
    shop.log.result("call_1")
    shop.log.says("busy")
    async with home.app().run_test(size=(140, 40)) as pilot:
        await settled(pilot)
        await press(pilot, *keys)
        await shows(pilot.app, "Bash: cat .env", "today's configuration", 'Is it "Bash"?', "The call did not fail.")
        await shows(pilot.app, "It ran, and passed after 7ms.", "which proves nothing without capture")

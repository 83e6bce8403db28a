import asyncio

import pytest

from dashboard.model.scope import Scope
from dashboard.model.status import LiveState
from dashboard.reports.hooks import hook_detail, hook_runs
from dashboard.sources.hook_output import headline
from tests.driving import shows


@pytest.mark.parametrize(
    ("scenario", "flags"),
    [
        ("stop_loop", ["loop"]),
        ("silent_timeout", ["finished_over_failure"]),
        ("killed_by_codex", ["finished_over_failure"]),
        ("fail_fix_pass", []),
        ("timeout", []),
        ("pass", []),
    ],
)
def test_warnings(home, scenario, flags):
    rows = home.copy("han-hcom").rows("hooks", home.id(scenario))
    assert [flag for row in rows for flag in row["warnings"]] == flags


def test_a_loop_says_whether_its_output_is_changing(home):
    thread = home.thread()
    thread.prompt("Go")

    def fails(output):
        home.tick()
        thread.hook("pytest", "test").exits(output, 1)
        return [warning["message"] for warning in home.ask("hooks", "--health")[0]["warnings"]]

    assert fails("no in 0.1s") == fails("no in 0.2s") == []
    assert fails("no in 0.3s") == ["pytest/test failed 3× in a row (same output)"]
    assert fails("other") == ["pytest/test failed 4× in a row (output changing)"]


def test_failures_in_different_turns_are_no_loop(home):
    thread = home.thread()
    for _ in range(3):
        home.tick()
        thread.prompt("Go")
        thread.hook("guard", "freeze", "PreToolUse").exits("no", 2)
        thread.end_turn()
    assert home.ask("hooks", "--health")[0]["warnings"] == []


def test_health_is_worst_first(home):
    rows = home.copy("han-hcom").ask("hooks", "--health", "--session", home.id("stop_loop"))
    fields = ("name", "pass_rate", "median_ms", "p95_ms", "waited_ms", "recent")
    assert [tuple(row[field] for field in fields) for row in rows] == [
        ("pytest/test", 0.2, 1016, 1347, 4760, ["failed"] * 4 + ["passed"]),
        ("ruff/lint", 1.0, 69, 112, 398, ["passed"] * 5),
    ]
    assert {row["outcome"] for row in home.ask("hooks", "--failed")} == {"failed", "killed"}


def test_a_trace_is_listed_only_when_no_run_accounts_for_it(home):
    thread = home.thread()
    thread.prompt("Go")
    thread.hook("guard", "freeze", "PreToolUse").exits("frozen", 2)
    for reason in ("frozen", "another hook's"):
        home.tick()
        thread.command("rm x").answer(f"Command blocked by PreToolUse hook: {reason}")
    assert [(row["source"], row["output"]) for row in home.rows("hooks")] == [
        ("han", "frozen"),
        ("rollout", "another hook's"),
    ]


async def test_a_failure_in_full(home):
    home.copy("han-hcom")
    async with home.index() as index:
        live = LiveState(0)
        runs = (await hook_runs.fetch(index, Scope(session_id=home.id("stop_loop")))).at(live)
        _, second, third, _ = [run for run in reversed(runs) if run.outcome == "failed"]
        same, changed = [await hook_detail.load(index, run, live) for run in (second, third)]
    assert third.headline == "FAILED tests/test_calc.py::test_add - assert 1 == 5"
    assert "\x1b[31mFAILED" in changed.output
    assert (same.diff, changed.changed_files) == ([], ["src/calc.py"])
    assert {"-E       assert 3 == 5", "+E       assert 1 == 5"} <= set(changed.diff)


@pytest.mark.parametrize(
    ("output", "line"),
    [
        ("F401 [*] `os` imported but unused\n --> a.py:1:8\nFound 1 error.\n", "F401 [*] `os` imported but unused"),
        ("a.py:5: error: Bad return\nFound 1 error in 1 file\n", "a.py:5: error: Bad return"),
        ('Traceback (most recent call last):\n  File "a", line 1\nKeyError: 1\n', "KeyError: 1"),
        ("> tsc\nsrc/a.ts(3,7): error TS2322: No\n", "src/a.ts(3,7): error TS2322: No"),
        ("starting\nsh: audit: command not found\ndone\n", "sh: audit: command not found"),
        ("one\nthe last word\n\n", "the last word"),
    ],
)
def test_the_most_headline(output, line):
    assert headline(output) == line


def test_the_reason_of_a_trace_is_whole(home):
    thread = home.thread()
    thread.prompt("Go")
    thread.command("rm x").answer(f"Command blocked by PreToolUse hook: {'why ' * 500}not")
    assert [len(row["reason"]) for row in home.rows("hooks")] == [2003]


async def test_a_failing_hook_is_counted_however_many_others_have_run_since(home):
    thread, busy = home.thread(), home.thread("busy")
    for name, event, code in (("mended", "Stop", 1), ("lint", "Stop", 1), ("mended", "Stop", 0), ("lint", "Start", 0)):
        home.tick(0.1)
        thread.hook("ruff", name, event).exits("", code)
    home.tick()
    for _ in range(500):
        busy.hook("ruff", "format").exits("")
    assert (await asyncio.to_thread(home.run, "status", "--short")).stdout == "○ 2 idle  ✗ 1 hook failing\n"
    async with home.app().run_test(size=(140, 40)) as pilot:
        await shows(pilot.app, "1 hook failing", "✗ exit 1")


def test_a_duration_past_any_date(home):
    thread = home.thread()
    for _ in range(3):
        run = thread.hook("ruff", "lint")
        run._at -= 2.8e11
        run.exits("no", 1)
    assert [warning["at"] for warning in home.ask("hooks", "--health")[0]["warnings"]] == [None]

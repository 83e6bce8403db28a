import json
import time

import pytest

from dashboard.model.session import Session
from dashboard.sources.git_work import GitWork
from dashboard.sources.reader import Log
from tests.driving import cursor_line, press, settled, shows
from tests.harnesses.claude.writing import Transcript
from tests.homes import DONE, A, item, meta, started

SHA, URL = "f898e79" + "0a" * 16 + "c", "https://github.com/dev/shop/pull/255"
PRINTED = "[fix/tax f898e79] Raise the rate\n 1 file changed"
MADE = [("f898e79", "Raise the rate")]


def found(*runs):
    log, work = Log(Session("a", "codex")), GitWork()
    for command, output, *failed in runs:
        work.ran(log, command, output, has_succeeded=not failed)
    return [(each.name, each.text) for each in log.drain()]


@pytest.mark.parametrize(
    ("runs", "made"),
    [
        ([("git commit -m x", PRINTED)], MADE),
        ([("cd a && GIT_EDITOR=true git -C 'b c' -c user.name=\"A B\" commit; false", PRINTED, "failed")], MADE),
        ([("git commit", "[main (root-commit) f898e79] Raise the rate\r\n")] * 2, MADE),
        ([("git cherry-pick abc", "[detached HEAD f898e79] Raise the rate")], MADE),
        ([("git commit -qm 'Raise the rate' && git log --oneline", "f898e79 Raise the rate\n1234567 Old")], MADE),
        ([('git commit -qam "Raise the rate"', ""), ("git log --oneline", "f898e79 (HEAD -> a) Raise the rate")], MADE),
        ([("git commit -q -F - <<'EOF'\nRaise the rate\n\nWhy.\nEOF\ngit rev-parse --short HEAD", "f898e79\n")], MADE),
        ([("git commit -qm 'Raise the rate'", "no", "failed"), ("git log", "f898e79 Raise the rate")], []),
        ([("git log --oneline", "f898e79 Raise the rate"), ("cat build.log", PRINTED)], []),
        ([("grep -r 'git commit' logs", PRINTED), ("git commit -m x", f"hook: {PRINTED}", "failed")], []),
        ([("git push && gh pr create --fill", f"remote: {URL}9\n{URL}\n")], [("255", URL)]),
        ([("gh pr create", f"a pull request for a already exists:\n{URL}", "failed"), ("gh pr view", URL)], []),
    ],
)
def test_what_was_made_and_what_was_only_read(runs, made):
    assert found(*runs) == made


def run(log, command, output, **result):
    log.call(call_id := f"c{time.monotonic_ns()}", command=command)
    log.result(call_id, output, toolUseResult=result)


def results(home):
    return {
        row["id"]: ([(each["sha"], each["subject"]) for each in row["commits"]], row["pull_requests"])
        for row in home.rows("sessions")
    }


@pytest.fixture
def maker(home):
    log = Transcript(home)
    log.user("Ship it")
    for number in range(40):
        run(log, f"echo {number}", "")
    run(log, "git commit -am 'Raise the rate'", PRINTED)
    log.append({"type": "pr-link", "prUrl": URL})
    run(log, "gh pr create --fill", URL)
    log.reply()
    reader = Transcript(home)
    reader.user("What is f898e79?")
    run(reader, "git log --oneline; sed -n 220,255p a", "f898e79 Raise the rate")
    reader.append({"type": "pr-link", "prUrl": URL})
    run(reader, "gh pr comment 255 -b ok", URL, gitOperation={"pr": {"url": URL, "action": "commented"}})
    reader.reply()
    return log


def test_a_hash_a_number_a_url_and_an_id_find_the_session_that_made_it(home, maker):
    assert sorted(results(home).values()) == [([], []), (MADE, [URL])]
    kinds = {"commit": ("f898e79", SHA, "F898E7"), "session": (maker.id, maker.id[-8:])}
    kinds["pull_request"] = ("#255", "255", "PR 255", URL, f"{URL}/files", "shop#255")
    for kind, names in kinds.items():
        for name in names:
            assert [home.ask("search", name)[0][field] for field in ("session_id", "kind")] == [maker.id, kind], name
    for other in ("f898e78", "#25", URL.replace("shop", "blog")):
        assert [row for row in home.ask("search", other) if row["kind"] in kinds] == []


async def test_the_history_opens_at_the_commit(home, maker):
    async with home.app().run_test(size=(140, 30)) as pilot:
        await settled(pilot)
        await press(pilot, "H", "slash", f"'{SHA}")
        await shows(pilot.app, "Made", "f898e79 Raise the rate", "github.com/dev/shop/pull/255")
        await press(pilot, "enter")
        assert "✓ commit f898e79 Raise the rate" in cursor_line(pilot.app)


def test_a_fork_made_none_of_what_it_copied_and_a_subagents_commit_is_found(home, maker):
    fork, child = Transcript(home), Transcript(home, maker, "a1b2c3d4e5")
    copied = [json.loads(line) | {"sessionId": fork.id} for line in maker.path.read_text().splitlines()]
    fork.append({"type": "pr-link", "prUrl": URL}, *copied)
    fork.user("Go on")
    fork.append({"type": "pr-link", "prUrl": URL})
    fork.reply()
    child.user("Commit")
    run(child, "git commit", "[a 7654321] Mend")
    assert (results(home)[fork.id], results(home)[maker.id]) == (([], []), (MADE, [URL]))
    assert [row["session_id"] for row in home.ask("search", "7654321")] == [child.id]


def test_a_link_that_no_command_explains_counts(home):
    log = Transcript(home)
    log.user("Ship")
    run(log, "./ship.sh", "done")
    log.append({"type": "pr-link", "prUrl": URL})
    log.reply()
    assert results(home) == {log.id: ([], [URL])}


def test_codex_commits_in_a_command_that_runs_on_and_in_a_script(home):
    def call(number, tool, output, **arguments):
        yield item("function_call", name=tool, call_id=str(number), arguments=json.dumps(arguments))
        yield item("function_call_output", call_id=str(number), output=f"Wall time: 1.0 seconds\n{output}")

    script = "text(await tools.exec_command({cmd: 'gh pr create'}))"
    printed = json.dumps({"wall_time_seconds": 1, "exit_code": 0, "output": f"{URL}\n"})
    parts = [
        {"type": "input_text", "text": each} for each in ("Script completed\nWall time 1 seconds\nOutput:\n", printed)
    ]
    home.write(
        A, meta(A), started(1),
        *call(1, "exec_command", "Process running with session ID 7\nOutput:\n", cmd="git commit -m x"),
        *call(2, "write_stdin", f"Process exited with code 0\nOutput:\n{PRINTED}", session_id=7),
        item("custom_tool_call", name="exec", call_id="3", input=script),
        item("custom_tool_call_output", call_id="3", output=parts),
        DONE,
    )  # fmt: skip
    assert results(home) == {A: (MADE, [URL])}

"""`wait`, `jump`, `status --format`, hcom's names and completion."""

import json
import os
import subprocess
import sys
import time

import pytest

from dashboard.cli.public_json import AGENT_FIELDS
from dashboard.demo.hcom import Hcom
from dashboard.errors import UserError
from tests.homes import CODEXDASH, HOSTILE, A, meta
from tests.live.test_observations import HOLD, lock_of


def working(home, project="shop", title="A title"):
    thread = home.thread(project, title)
    thread.prompt("Go")
    return thread


def test_wait_blocks_until_that_agent_is_in_the_state(home):
    thread, other = working(home), working(home)
    other.end_turn()
    argv = [*CODEXDASH, "wait", thread.id, "--state", "idle,error", "--json", "--timeout", "30"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as waiting:
        with pytest.raises(subprocess.TimeoutExpired):
            waiting.wait(1.5)
        thread.end_turn("Out of quota")
        row = json.loads(waiting.communicate()[0])
    assert (waiting.returncode, row["id"], row["state"]) == (0, thread.id, "error")


@pytest.mark.parametrize(("state", "code"), [("working", 0), ("idle", 124), ("busy", 2)])
def test_wait_for_any_agent_with_no_time_to_wait(home, state, code):
    working(home)
    assert home.run("wait", "--state", state, "--timeout", "0").exit_code == code


def test_a_session_that_ended_long_ago_has_ended(home):
    home.tick(-86_400)
    home.write(A, meta(A))
    assert home.ask("wait", A, "--state", "ended", "--timeout", "5")["id"] == A


def test_jump_selects_the_pane_and_marks_the_session_as_seen(home, tmux, monkeypatch):
    thread = working(home)
    thread.end_turn()
    thread.close()
    tmux("new-session", "-d", sys.executable, "-c", HOLD, lock_of(home, thread))
    tmux("new-window", "sleep", "60")
    monkeypatch.setenv("TMUX", f"{tmux.socket},1,0")
    deadline = time.monotonic() + 20
    while home.ask("status")[0]["state"] == "ended":
        assert time.monotonic() < deadline
    assert len(home.ask("inbox")) == 1
    home.run("jump", thread.id)
    assert (tmux("display", "-p", "#{window_index}"), home.ask("inbox")) == ("0", [])


def test_a_name_in_hcom_stands_for_its_present_agent(home):
    earlier, present = working(home), working(home)
    hcom = Hcom(home.path, home.clock)
    hcom.status(earlier, "api-nova", "active")
    hcom.status(present, "api-nova", "active")
    for name in ("nova", "api-nova", "@Nova"):
        assert home.ask("show", name)["session"]["id"] == present.id
    with pytest.raises(UserError, match="No session has 'nov'"):
        home.run("show", "nov")


def test_a_name_that_only_the_log_knows(home):
    (home.copy("han-hcom").path / ".hcom/hcom.db").unlink()
    assert home.ask("show", "hana")["session"]["id"] == home.id("hcom_hana")


def test_a_name_that_is_also_a_part_of_an_id_is_refused(home):
    home.write("face-1", meta("face-1"))
    Hcom(home.path, home.clock).status(working(home), "api-face", "active")
    with pytest.raises(UserError, match="Several sessions"):
        home.run("show", "face")


def test_completion_offers_names_and_ids_but_no_shell_words(home):
    named, plain = working(home), working(home)
    Hcom(home.path, home.clock).status(named, "api-nova", "active")
    home.write("odd", meta(HOSTILE))
    home.run("index")

    def offered(words):
        env = {"_CODEXDASH_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        done = subprocess.run(CODEXDASH, env=os.environ | env, capture_output=True, text=True)
        return {line.partition(",")[2] for line in done.stdout.split()}

    assert offered("codexdash show ") == offered("codexdash hooks --session ") == {"api-nova", plain.id[-8:]}
    assert offered(f"codexdash jump {plain.id[:20]}") == {plain.id}


def test_status_fills_in_a_template_from_each_row(home):
    thread = home.thread("shop", "A {title}\nwith\x1b[2J two lines")
    thread.prompt("Go")
    printed = home.run("status", "--format", "{state:>8}|{title}|{unseen}|{request.id}|{{x}}").stdout
    assert printed == " working|A {title} with\ufffd[2J two lines|0||{x}\n"
    (row,) = home.ask("status")
    assert {name.partition(".")[0] for name in AGENT_FIELDS} == set(row)


@pytest.mark.parametrize("template", ["{nope}", "{title.__class__}", "{", "{0}", "{}", "{title:d}"])
def test_a_wrong_template_is_refused_even_with_no_agent(home, template):
    result = home.run("status", "--format", template)
    assert (result.exit_code, "--format" in result.stderr) == (2, True)


def test_a_command_takes_the_name_on_the_board_if_one_running_agent_has_it(home):
    ended, present = home.thread("checkout-flow"), home.thread("checkout-flow")
    for thread in (ended, present):
        thread.prompt("Go")
    with pytest.raises(UserError, match="Several sessions"):
        home.ask("show", "checkout-flow")
    ended.close()
    assert home.ask("show", "checkout-flow")["session"]["id"] == present.id

"""Panes that were captured from the real Claude Code, and what is made of them."""

import os
from itertools import count
from pathlib import Path

import pytest

from dashboard.errors import UserError
from dashboard.harnesses.claude import composing, matching, pane_requests, screens
from dashboard.harnesses.claude.channels import pane_replies
from dashboard.harnesses.claude.open_calls import Call
from dashboard.harnesses.claude.status_files import INPUT, PERMISSION, Running
from dashboard.model.status import Owner
from tests.actions.fake_terminal import FakeTerminal, recorded

APP = "import os\n\nRATE = 0.1\n\ndef f():\n\treturn  RATE\n"
ASKED = "./tidy.sh  ASK 'a   b'\t" + "word " * 30 + "x" * 120 + "\n  indented"
WARNING = "This targets the PRODUCTION cluster [settings]"
DEPLOY = "./scripts/deploy.sh staging"
LONG = f"echo 'a b' > x && ./scripts/deploy.sh {'long-word/x ' * 16}\n\n  echo two\ttab\u200b \u202ered"
TALL = "\n".join(f"touch file{number}" for number in range(80))
NUMBERS = count()


def captured(name, *replacements):
    return recorded(Path(__file__).parent / f"screens/claude/{name}.txt", replacements)


@pytest.fixture(params=["2.1.358", "2.1.224"])
def screen(request):
    return lambda name, *replacements: captured(f"{request.param}-{name}", *replacements)


@pytest.fixture(autouse=True)
def keys_reach_the_process(monkeypatch):
    FakeTerminal(monkeypatch, None)


@pytest.fixture(autouse=True)
def app(home):
    path = home.path / "app.py"
    path.write_text("RATE = 0.1\n")
    return path


def call(tool, by="main", **arguments):
    return Call(by, Path(by), f"toolu_{next(NUMBERS)}", 1, tool, arguments, os.getcwd())


def bash(command=DEPLOY, description="Deploy the build", **more):
    return call("Bash", command=command, description=description, **more)


def edit(new="0.2", path="app.py", **more):
    return call("Edit", file_path=os.path.abspath(path), old_string="0.1", new_string=new, **more)


def ask(*questions):
    return call("AskUserQuestion", questions=list(questions))


def question(words="Which database?", labels=("Postgres", "SQLite"), **more):
    return {"question": words, "options": [{"label": label} for label in labels], **more}


def sight(shown, *calls):
    waiting_for = INPUT if calls and calls[0].tool == "AskUserQuestion" else PERMISSION
    return pane_requests.sight(shown, Running(Owner(1), "main", "", "waiting", waiting_for, 1, 0), list(calls))


def named(shown, *calls):
    """The call that the pane is taken to show."""
    found = sight(shown, *calls).request
    return found and found.call


def detail(shown, *calls):
    return sight(shown, *calls).request.detail


@pytest.mark.parametrize(
    ("name", "command", "description"),
    [
        ("command", DEPLOY, "Deploy the build"),
        ("long", LONG, "Long one"),
        ("long-40x30", LONG, "Long one"),
        ("tall", TALL, "Many"),
        ("very-long", "touch t #" + "x" * 9000, "Do it"),
    ],
    ids=lambda value: value[:12],
)
def test_a_command_comes_whole_from_the_log_and_is_told_from_others(screen, name, command, description):
    asked = bash(command, description)
    found = detail(screen(name), bash("make"), asked, edit())
    assert (found.request.text, found.request.logged_id, found.reason) == (command, asked.id, description)
    assert (found.is_cut, found.obstacle) == (False, None)
    assert named(screen(name), bash("make", description)) is None


def test_a_command_that_differs_from_the_log_or_is_out_of_sight_is_not_named(screen):
    assert named(screen("command"), bash(f"sudo {DEPLOY}")) is None
    assert named(screen("command"), bash("deploy.sh staging")) is None
    assert "a hook changed" in sight(screen("rewritten"), bash("touch REWRITE", "Q")).why_not
    assert named(captured("2.1.358-long-40x12"), bash(LONG, "Long one")) is None
    assert named(captured("2.1.224-long-40x12"), bash(LONG, "Long one")) is not None


def test_a_prompt_that_could_be_about_two_calls_is_not_named(screen):
    rivals = [
        ("command", bash(), bash(by="sub")),
        ("command", bash(), bash(dangerouslyDisableSandbox=True)),
        ("command", bash(), bash("echo \u200b")),
        ("tall", bash(TALL, "Many"), bash(f"rm -r x\n{TALL}", "Many")),
        ("tall", bash(TALL, "Many"), call("Read", file_path="/etc/hosts")),
        ("edit", edit(), edit(by="sub")),
        ("edit", edit(), bash("sed -i s/1/2/ app.py", by="sub")),
        ("mcp", call("mcp__desk__close_ticket", id="T-12"), call("mcp__desk__close_ticket", id="T-13")),
        ("question", ask(question()), ask(question())),
    ]
    for name, one, other in rivals:
        assert named(screen(name), one) is one
        assert "more than one" in sight(screen(name), one, other).why_not


def test_the_id_of_the_first_of_two_identical_commands_changes_once_either_runs(screen, monkeypatch):
    first, second = bash(), bash()
    assert named(screen("command"), first, second) is first
    ids = [detail(screen("command"), *calls).request.id for calls in ([first, second], [first], [second])]
    monkeypatch.setattr(pane_requests.processes, "child_ids", lambda _: [-1])
    assert len({*ids, detail(screen("command"), first, second).request.id}) == 4
    assert detail(screen("moved"), first).request.id == ids[1]


def test_a_subagents_prompt_is_its_own():
    found = detail(captured("2.1.358-subagent"), bash("touch sb", by="b"), bash("touch sa", by="a"))
    assert (found.request.session_id, found.request.text) == ("a", "touch sa")
    assert named(captured("2.1.224-subagent"), call("Agent"), bash("touch sb", "Sub B", by="b")).session_id == "b"


def test_an_edit_must_be_the_first_open_call_and_have_the_path_and_the_change_that_are_shown(screen):
    found = detail(screen("edit"), edit(), edit("0.3"))
    assert (found.request.kind, found.request.text, found.body) == (
        "patch",
        f"{os.getcwd()}/app.py",
        "@@ -1 +1 @@\n-RATE = 0.1\n+RATE = 0.2",
    )
    for calls in ([edit("0.3"), edit()], [bash("sed -i s/1/2/ app.py"), edit()], [edit(path=f"{os.getcwd()}/main.py")]):
        assert named(screen("edit"), *calls) is None
    assert "throughout" in detail(screen("edit"), edit(replace_all=True)).headline


def test_a_write_is_recognised_in_a_narrow_pane(screen):
    path = f"{os.getcwd()}/src/some/very/deep/folder/that/goes/on/a_rather_long_file_name_for_the_notes_of_today.md"
    content = "- a long line " * 6 + "\n12 b\n"
    assert named(screen("write-40x30"), call("Write", file_path=path, content=content))
    assert not named(screen("write-40x30"), call("Write", file_path=path, content=content.replace("12", "13")))
    elsewhere = call("Write", file_path=path.replace("deep", "other"), content=content)
    assert not named(captured("2.1.358-write-40x30"), elsewhere)
    replaces = call("Write", file_path=f"{os.getcwd()}/app.py", content=f"RATE = {'1 + ' * 14}1\n")
    assert detail(screen("overwrite-40x30"), replaces).headline == "asks to replace all that is in a file"


def test_the_prompts_own_warnings_are_notes_and_nothing_else_is(screen):
    found = detail(screen("ask"), bash(ASKED, "Tidy"))
    assert found.notes == (
        "Hook PreToolUse:Bash requires confirmation for this command:", WARNING, "settings.json to update hooks",
    )  # fmt: skip
    assert detail(screen("ask", ("PRODUCTION", "STAGING")), bash(ASKED, "Tidy")).notes != found.notes
    assert set(detail(screen("command"), bash()).notes) <= {"This command requires approval"}
    assert detail(screen("edit"), edit()).notes == ()
    assert len(detail(screen("long-40x30"), bash(LONG, "Long one")).notes) == 1
    unsandboxed = captured("2.1.358-command", ("Bash command", "Bash command (unsandboxed)"))
    assert detail(unsandboxed, bash()).notes[0] == "Bash command (unsandboxed)"


def test_a_request_whose_warning_changes_is_another_request(screen):
    asked = bash(ASKED, "Tidy")
    panes = screen("ask"), screen("ask", ("PRODUCTION", "STAGING"))
    assert len({detail(pane, asked).request.id for pane in panes}) == 2


def test_the_target_of_a_link_is_a_note(home):
    found = detail(captured("2.1.358-link"), call("Read", file_path="/home/dev/shop/notes.txt"))
    assert found.notes == ("This will read /home/dev/diary (outside working directory) via a symlink",)
    (home.path / "t.py").symlink_to("elsewhere")
    tall = call("Write", file_path=f"{home.path}/t.py", content="".join(f"v{n} = {n}\n" for n in range(70)))
    found = detail(captured("2.1.358-tall-write"), tall)
    assert (found.notes, found.is_partly_compared) == ((f"Through a link, this changes {home.path}/elsewhere.",), True)


@pytest.mark.parametrize(
    ("old", "new"),
    [("'a   b'", "'a b'"), ("sh  ASK", "shASK"), ("\n  indented", "\nindented"), ("\n  in", " in"), ("sh  ", "sh\n")],
)
def test_a_command_differs_by_any_space_that_is_not_at_a_wrap(screen, old, new):
    assert named(screen("ask"), bash(ASKED, "Tidy"))
    assert named(screen("ask"), bash(ASKED.replace(old, new), "Tidy")) is None


def test_an_edit_is_compared_both_ways(screen, app):
    app.write_text(APP)
    new = "0.2  # ASK " + "word " * 30 + "\n\n\tx = -1\n" + "y" * 130
    assert not detail(screen("edit-ask"), edit(new)).is_partly_compared
    others = [new.replace("-1", "+1"), new.replace("\tx = -1\n", ""), f"{new}\nimport more", new.replace("\t", "")]
    assert [named(screen("edit-ask"), edit(other)) for other in others] == [None] * 4
    assert WARNING in detail(captured("2.1.358-edit-ask"), edit(new)).notes
    (app.parent / "src").mkdir()
    (app.parent / "src/app.py").write_text(APP)
    assert named(screen("edit-ask"), edit(new, path="src/app.py")) is None


def test_a_write_is_compared_both_ways(screen, app):
    def fits(name, path, *contents):
        return [bool(named(screen(name), call("Write", file_path=os.path.abspath(path), content=c))) for c in contents]

    content = "# ASK\n\n\tif  x:\n  -1\n" + "word " * 30 + "\n"
    changed = [content.replace("-1", "+1"), f"keep\n{content}", f"{content}keep\n", content.replace("# ASK", "")]
    assert fits("write-ask", "w.py", content, *changed) == [True, False, False, False, False]
    assert fits("empty", "__init__.py", "", "x") == [True, False]
    app.write_text(APP)
    content = APP.replace("return  RATE", "return  2")
    assert fits("overwrite", "app.py", content, content.replace("os", "re"), f"{content}x\n") == [True, False, False]


def test_what_the_pane_shows_only_in_part_is_marked(screen, home):
    (home.path / "big.py").write_text("".join(f"line{n} = {'X' if n % 40 == 5 else n}\n" for n in range(100)))
    partial = {
        "hunks": call("Edit", file_path=f"{home.path}/big.py", old_string="X", new_string="Y", replace_all=True),
        "tall": bash(TALL, "Many"),
        "very-long": bash("touch t #" + "x" * 9000, "Do it"),
        "notebook": call("NotebookEdit", notebook_path="/home/dev/shop/n.ipynb", new_source="x = -2"),
    }
    assert [name for name, each in partial.items() if detail(screen(name), each).is_partly_compared] == list(partial)
    assert not detail(screen("command"), bash()).is_partly_compared


def test_the_arguments_of_an_mcp_tool_are_compared_both_ways(screen):
    given = [{"id": "T-12"}, {"id": "T-1"}, {"id": "T-12", "force": True}]
    found = [bool(named(screen("mcp"), call("mcp__desk__close_ticket", **each))) for each in given]
    assert found == [True, False, False]


def test_reads_and_fetches_are_told_apart_by_their_whole_subject(screen):
    reads = [call("Read", file_path=path) for path in ("/etc/host", "/etc/hostname")]
    fetches = [call("WebFetch", url=f"http://127.0.0.1:9/{path}", prompt="Sum up") for path in ("", "a")]
    assert named(screen("read"), *reads, *fetches) is reads[1]
    assert named(captured("2.1.358-read", ("Read file", "Read file      1 of 2")), *reads) is reads[1]
    assert named(screen("fetch"), *reads, *fetches) is fetches[1]


def test_a_plan_must_still_be_what_its_file_holds(screen, tmp_path):
    path = tmp_path / "plan.md"
    path.write_text("# The plan\n\n1. Edit")
    plan = call("ExitPlanMode", plan=path.read_text(), planFilePath=str(path))
    found = detail(screen("plan"), plan)
    assert (found.request.text, found.body, found.obstacle) == ("The plan", path.read_text(), None)
    path.write_text("# The plan\n\n1. Wipe")
    assert "may not be the one" in detail(screen("plan"), plan).obstacle


def test_only_a_choice_that_does_nothing_else_approves(screen):
    keys = [pane_replies.approving_key(screens.dialog(screen(name))) for name in ("command", "moved", "edit", "plan")]
    assert keys == ["1", "1", "1", "2"]
    for shown in (screen("amend"), captured("2.1.358-plan-empty")):
        with pytest.raises(UserError, match="no choice that approves once"):
            pane_replies.approving_key(screens.dialog(shown))
    assert [screens.dialog(screen(name)).is_in_field for name in ("command", "moved")] == [False, True]


def test_each_of_several_questions_is_a_request(screen):
    found = detail(screen("questions-2"), ask(question(), question("Which cache?", ["Redis", "None"])))
    assert (found.request.text, found.request.options) == ("Which cache?", ("Redis", "None"))
    assert (found.headline, found.obstacle) == ("asks question 2 of 2", None)
    assert matching.lacks_answers(screens.dialog(screen("questions-skipped")))
    assert named(screen("question"), ask(question(labels=["SQLite", "Postgres"]))) is None


def test_some_questions_cannot_be_answered(screen):
    several = question("Which parts?", ["API", "UI", "Docs"], multiSelect=True)
    assert "several choices" in detail(screen("multi"), ask(several)).obstacle
    assert "begun to type" in detail(screen("question-typed"), ask(question())).obstacle


def test_the_words_of_a_prompt_are_none_unless_the_cursor_is_at_them(screen):
    shown = screen("command")
    shown.cursor_row += 5
    assert screens.dialog(shown) is None
    assert screens.dialog(screen("busy-draft", ("half", "1. Yes"))) is None
    assert "A draft" in sight(captured("2.1.358-held"), bash()).why_not


def test_the_composer_has_its_draft_and_its_mode(screen):
    found = {name: screens.composer(screen(name)) for name in ("idle", "queued", "busy-draft", "paste", "vim-insert")}
    assert [each.draft for each in found.values()] == [[], [], ["half a thought"], ["ends \\"], []]
    assert [name for name, each in found.items() if each.has_vim_mode] == ["vim-insert"]
    assert found["busy-draft"].holds("half a thought")
    assert not found["busy-draft"].holds("a thought")
    assert not found["paste"].holds("ends \\")  # It is in shell mode.
    assert [screens.composer(screen(name)) for name in ("command", "question-typed", "menu", "search")] == [None] * 4


def test_the_composer_of_another_conversation_is_recognised(screen):
    assert screens.composer(screen("named")).is_of(["shopper"])
    assert not screens.composer(screen("named")).is_of(["other"])
    assert not screens.composer(screen("sub-composer")).is_of(["Check A"])
    assert not screens.composer(screen("agents-view")).is_of([""])


@pytest.mark.parametrize(
    "message",
    ["!ls", "\u200b/exit", "# note", "& go", ":q", "Quit", "see @app.py", "an Ultraplan", "look at /tmp/a.png"],
)
def test_text_that_claude_code_would_obey_is_refused(message):
    with pytest.raises(UserError, match="Claude Code would"):
        composing.check_message(message)
    composing.check_message("Do not exit! Mail a@b.c about #12, logo.png and `/tmp/a.png` & more.")

"""Panes that were captured from the real Codex, and what is made of them."""

import asyncio
import itertools
import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec import structs

from dashboard.errors import UserError
from dashboard.harnesses import outcomes
from dashboard.harnesses.codex import pane_requests, processes, screens
from dashboard.harnesses.codex.channels import pane as pane_actions
from dashboard.harnesses.codex.channels.pane import PaneChannel, holds
from dashboard.harnesses.codex.control import CodexControl
from dashboard.harnesses.codex.processes import ThreadProgress
from dashboard.harnesses.target import Target, seen
from dashboard.model.actions import OpenCall, OpenRequest, RequestDetail, UnconfirmedError
from dashboard.model.items import Item, Script
from dashboard.model.session import LastTurn, Lineage, Request, Session
from dashboard.model.status import Owner
from tests.actions.fake_terminal import FakeTerminal, recorded
from tests.homes import A, item, meta, prompt, started

PANE = FakeTerminal.pane
DEPLOY = "./scripts/deploy.sh staging"
LONG = f"echo 'a b'  \"it's\" && ./scripts/deploy.sh {'long-word/x ' * 16}\n\n  $ echo two\ttab\u200b\x1b[31mred"


def screen(name, *replacements):
    return recorded(Path(__file__).parent / f"screens/{name}.txt", replacements)


def thread(name="main", command=None, **lineage):
    request = Request("call:1", "command", "user", 1, command) if command else None
    return Session(name, "codex", lineage=Lineage(**lineage), turn=LastTurn("unfinished", call_at=1), request=request)


@pytest.fixture
def read(monkeypatch):
    """Names the request in a captured pane, as if the thread had come as far as `progress` says."""

    async def read(shown, *threads, progress=None):
        FakeTerminal(monkeypatch, shown)
        monkeypatch.setattr(processes, "progress", progress or (lambda *_: ThreadProgress([100], [])))
        found = await pane_requests.read(PANE, 1, threads or [thread()])
        return found and found.detail

    return read


@pytest.mark.parametrize(
    "name", ["0.177.3-command", "0.177.3-command-40x30", "0.130.0-command", "0.130.0-command-40x30"]
)
async def test_a_command_is_named_even_if_the_log_does_not_have_it(read, name):
    detail = await read(screen(name))
    assert (detail.request.text, detail.reason, detail.obstacle) == (DEPLOY, "Deploy this build?", None)


async def test_the_id_survives_a_resize_but_not_the_threads_progress(read):
    wide, narrow = screen("0.177.3-command"), screen("0.177.3-command-40x30")
    later = [ThreadProgress([101], []), ThreadProgress([100], [7])]
    ids = [(await read(wide, progress=lambda *_, each=each: each)).request.id for each in later]
    first = (await read(wide)).request.id
    assert first == (await read(narrow)).request.id
    assert len({first, *ids, (await read(wide, thread("other"))).request.id}) == 4


async def test_a_picture_is_not_trusted_while_the_thread_moves(read):
    sizes = iter(range(100))
    assert await read(screen("0.177.3-command"), progress=lambda *_: ThreadProgress([next(sizes)], [])) is None


@pytest.mark.parametrize("name", ["0.177.3-long", "0.177.3-long-50x20"])
async def test_the_log_gives_the_characters_that_the_screen_leaves_out(read, name):
    detail = await read(screen(name), thread(command=LONG))
    assert (detail.request.text, detail.request.logged_id, detail.obstacle) == (LONG, "call:1", None)


@pytest.mark.parametrize("decoy", [LONG.replace("\n", " "), LONG.replace("a b", "ab"), LONG + " more", "ls"])
async def test_a_logged_command_that_only_resembles_the_screen_is_not_shown(read, decoy):
    detail = await read(screen("0.177.3-long"), thread(command=decoy))
    assert detail.request.logged_id is None
    assert detail.request.text.startswith("echo 'a b'")
    assert detail.request.text.endswith("\n\n  $ echo twotab[31mred")


async def test_a_command_cannot_imitate_the_prompt_to_hide_its_start(read):
    imitation = " staging\n\n  Would you like to run the following command?\n\n  $ ls"
    detail = await read(screen("0.177.3-command", ("244m staging", f"244m{imitation}")))
    assert detail.request.text == f"{DEPLOY}\n\nWould you like to run the following command?\n\n$ ls"


async def test_a_reason_cannot_imitate_the_command(read):
    detail = await read(screen("0.177.3-command", ("Deploy this build?", "Deploy this\n  $ ls")))
    assert (detail.request.text, detail.reason) == (DEPLOY, "Deploy this $ ls")


@pytest.mark.parametrize(
    "shown",
    [
        screen("0.177.3-command-40x12"),
        screen("0.130.0-command-40x12"),
        screen("0.130.0-long-50x20"),
        screen("0.177.3-command-full"),
        screen("0.177.3-question-notes"),
        screen("0.177.3-command", ("[ ! ] Action Required | ", "")),
        screen("0.177.3-command", ("140 0 ", "140 1 ")),
        screen("0.177.3-command", ("proceed (y)", "proceed (k)")),
        screen("0.177.3-command", ("run the following command", "grant these permissions")),
    ],
)
async def test_what_is_cut_covered_rebound_or_unknown_cannot_be_answered(read, shown):
    detail = await read(shown)
    assert detail is None or detail.obstacle


async def test_whose_prompt_it_is(read):
    main, child = thread(command="./scripts/install.sh"), thread("child", role="subagent", nickname="release")
    labelled = await read(screen("0.177.3-subagent"), main, child)
    assert (labelled.request.session_id, labelled.obstacle) == ("child", None)
    logged = await read(screen("0.177.3-command"), main, thread("other", DEPLOY))
    assert (logged.request.session_id, logged.obstacle) == ("other", None)
    alike = await read(screen("0.177.3-command"), thread("one", DEPLOY), thread("other", DEPLOY))
    assert "could belong to any" in alike.obstacle


@pytest.mark.parametrize(
    ("name", "question", "headline"),
    [
        ("0.177.3-question", "Which database should I use?", "asks a question"),
        ("0.130.0-question", "Which database should I use?", "asks a question"),
        ("0.177.3-question-two-2", "And then?", "asks question 2 of 2"),
    ],
)
async def test_a_question_and_its_options(read, name, question, headline):
    detail = await read(screen(name))
    assert (detail.request.text, detail.request.options) == (question, ("Postgres", "SQLite"))
    assert (detail.headline, detail.obstacle) == (headline, None)


async def test_a_patch_has_its_paths_and_lacks_its_diff(read):
    detail = await read(screen("0.177.3-patch"))
    assert (detail.request.text, detail.is_cut) == ("/home/dev/.editorconfig\n/home/dev/billing-api/src/retry.py", True)


def applying(path, line):
    return f'await tools.apply_patch("*** Begin Patch\\n*** Add File: {path}\\n+{line}\\n*** End Patch");'


@pytest.mark.parametrize(
    ("source", "diff"),
    [
        (applying("/etc/other", 1) + applying("/etc/a", 2), "*** Add File: /etc/a\n+2"),
        (applying("/etc/a", 1) + applying("/etc/a", 2), ""),
        (applying("/etc/a", 1) + "await tools.apply_patch(load('x'));", ""),
        (applying("/etc/a", '" + load("x") + "'), ""),
    ],
)
def test_a_diff_is_taken_from_the_log_only_if_no_other_can_be_meant(source, diff):
    request = OpenRequest(session_id="main", id="1", kind="patch", at=0, text="/etc/a")
    calls = [OpenCall(Item(1, "main", 0, 0, Script()), source)]
    detail = CodexControl().completed(RequestDetail(request=request, headline="", is_cut=True), calls)
    assert (detail.body, detail.is_cut, detail.obstacle is None) == (diff, not diff, bool(diff))


@pytest.mark.parametrize(
    ("name", "is_empty"), [("0.177.3-idle", True), ("0.130.0-idle", True), ("0.177.3-draft", False)]
)
def test_a_draft_is_told_from_the_placeholder_even_with_the_cursor_at_its_start(name, is_empty):
    assert (screens.composer(screen(name)).draft == "") == is_empty


@pytest.mark.parametrize("name", ["0.177.3-command", "0.177.3-question-notes", "0.177.3-command-full"])
def test_a_prompt_is_no_composer(name):
    assert screens.composer(screen(name)) is None


CHILD = thread("child", role="subagent")


@pytest.mark.parametrize(
    ("name", "title", "neighbours", "is_in_view"),
    [
        ("0.130.0-idle", "Any", [], True),
        ("0.130.0-idle", "Any", [thread("new")], False),
        ("0.130.0-side", "Any", [], False),
        ("0.177.3-idle", "Ship the release", [thread("old")], True),
        ("0.177.3-idle", "Left with /new", [None], False),
        ("0.177.3-main-view", "Untitled", [CHILD], True),
        ("0.177.3-sub-view", "Ship the release", [CHILD], False),
    ],
)
def test_only_the_conversation_in_view_is_typed_to(home, name, title, neighbours, is_in_view):
    session, shown = Session("main", "codex", title=title), screen(name)
    others = {str(number): each for number, each in enumerate(neighbours)}
    target = Target(session=session, owner=Owner(1), neighbours=others, log=None, settings=home.settings)
    assert PaneChannel(PANE, target).is_in_view(shown, screens.composer(shown)) == is_in_view


@pytest.mark.parametrize("next_command", ["install.sh", "deploy.sh"])
async def test_an_approval_that_leaves_no_trace_is_seen_only_by_the_next_prompt(home, read, monkeypatch, next_command):
    request = (await read(screen("0.177.3-command"))).request
    following = screen("0.177.3-command", ("deploy.sh", next_command))
    terminal = FakeTerminal(monkeypatch, screen("0.177.3-command"), following, until_typed=True)

    async def session():
        return thread()

    monkeypatch.setattr(pane_actions, "seen", lambda look, _seconds=0: seen(look, 0))
    log = SimpleNamespace(session=session)
    actions = PaneChannel(
        PANE, Target(session=thread(), owner=Owner(1), neighbours={}, log=log, settings=home.settings)
    )
    if next_command == "deploy.sh":
        with pytest.raises(UnconfirmedError):
            await actions.approve(request)
    else:
        assert await actions.approve(request) == outcomes.APPROVED
    assert terminal.typed == ["y"]


@pytest.mark.parametrize(
    ("rows", "is_ours"),
    [
        (["one two", "three"], True),
        (["two       ↑", "three"], True),
        (["[Pasted Content 1500 chars]"], True),
        (["!one two", "three"], False),
        (["x[Pasted Content 1500 chars]"], False),
        ([""], False),
    ],
)
def test_a_message_is_submitted_only_if_nothing_else_was_typed_with_it(rows, is_ours):
    assert holds(rows, "one two three") == is_ours


async def test_no_key_is_pressed_if_the_last_look_finds_another_request(home, read, monkeypatch):
    request = (await read(screen("0.177.3-command"))).request
    terminal = FakeTerminal(monkeypatch, screen("0.177.3-command", ("deploy.sh", "delete.sh")))
    target = Target(session=thread(), owner=Owner(1), neighbours={}, log=None, settings=home.settings)
    with pytest.raises(UserError, match="no longer open"):
        await PaneChannel(PANE, target).approve(request)
    assert terminal.typed == []


async def test_the_folder_of_a_command_comes_from_the_log(home, read):
    asked = {"cmd": DEPLOY, "workdir": "../photos", "sandbox_permissions": "require_escalated"}
    call = item("function_call", name="exec_command", call_id="c", arguments=json.dumps(asked))
    with home.write(A, meta(A), started(11), ("turn_context", {"cwd": "/home/dev/shop"}), prompt("Go"), call).open("a"):
        assert [row["request"]["cwd"] for row in await asyncio.to_thread(home.ask, "status")] == ["/home/dev/photos"]
    assert [row["cwd"] for row in await asyncio.to_thread(home.rows, "escalations")] == ["/home/dev/photos"]
    async with home.backend() as backend:
        session = await backend.session(A)
    # Under some policies Codex asks about a command that did not ask to leave the sandbox.
    for each in (session, structs.replace(session, request=None)):
        assert (await read(screen("0.177.3-command"), each)).folder == "/home/dev/photos"


@pytest.mark.parametrize(("words", "typed"), [("!rm x", []), (" /new", []), ("hello", ["hello ", "\t"])])
async def test_a_command_is_never_typed_and_a_late_message_is_never_sent_with_enter(home, monkeypatch, words, typed):
    terminal = FakeTerminal(monkeypatch, screen("0.177.3-idle"))
    monkeypatch.setattr(pane_actions, "holds", lambda *_: True)
    monkeypatch.setattr(pane_actions, "time", SimpleNamespace(monotonic=itertools.count(0, 5).__next__))
    monkeypatch.setattr(pane_actions, "seen", lambda look, _seconds=0: seen(look, 0))
    log = SimpleNamespace(latest_prompts=lambda: asyncio.sleep(0, []))
    target = Target(session=thread(), owner=Owner(1), neighbours={}, log=log, settings=home.settings)
    with pytest.raises(UserError):
        await PaneChannel(PANE, target).send(words)
    assert terminal.typed == typed

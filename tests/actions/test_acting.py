"""Actions from the backend down to a daemon's socket, with their refusals and their record."""

import asyncio
import json
import shlex
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from msgspec import structs
from websockets.asyncio.server import unix_serve

from dashboard.backend import Backend
from dashboard.backend.base import CatchUp
from dashboard.errors import UserError
from dashboard.harnesses.codex.channels import daemon as daemon_channel
from dashboard.live.observer import Observer
from dashboard.model.actions import Answer, Approve, Deny, Interrupt, Send, UnconfirmedError
from tests.actions.fake_daemon import fake_daemon

QUESTION = "item/tool/requestUserInput"
PATCH = "item/fileChange/requestApproval"


@pytest.fixture
async def daemon(home):
    with fake_daemon(home) as made:
        async with unix_serve(made.serve, made.path):
            yield made


@pytest.fixture
async def backend(home):
    async with home.backend() as made:
        yield made


@pytest.fixture
def thread(home):
    made = home.thread()
    made.prompt("Go")
    return made


def asks(daemon, thread, command="deploy"):
    daemon.ask(thread.id, command=shlex.join(["/bin/bash", "-lc", command]), reason="May I?", cwd=thread.cwd)
    return thread.command(command, "May I?")


async def shown(home):
    """The first agent's request, as another running copy sees it."""
    async with home.backend() as other:
        return (await other.look()).agents[0].request


def recorded(home):
    with closing(sqlite3.connect(home.settings.store_path)) as db:
        return db.execute("SELECT verb, text, result FROM actions ORDER BY id").fetchall()


async def ledger(home):
    rows = await asyncio.to_thread(home.rows, "escalations")
    return sorted((row["command"], row["outcome"], row["decided_by"]) for row in rows)


async def test_one_of_two_requests_is_approved_once_and_the_ledger_knows_who_decided(home, daemon, backend, thread):
    asks(daemon, thread, "deploy")
    asks(daemon, thread, "install")
    first = await shown(home)
    assert await backend.perform(thread.id, Approve(first.id)) == "Approved once."
    with pytest.raises(UserError, match="no longer open"):
        await backend.perform(thread.id, Approve(first.id))
    assert await ledger(home) == [("deploy", "allowed", "user"), ("install", "pending", None)]
    daemon.ending = "declined"
    await backend.perform(thread.id, Deny((await shown(home)).id))
    assert daemon.replies == [(0, {"decision": "accept"}), (1, {"decision": "cancel"})]
    assert await ledger(home) == [("deploy", "allowed", "user"), ("install", "denied", "user")]
    assert recorded(home) == [("approve", "deploy", "done"), ("deny", "install", "done")]
    assert (await shown(home), home.settings.store_path.stat().st_mode & 0o777) == (None, 0o600)


async def test_of_two_actions_at_once_only_one_is_sent(home, daemon, backend, thread):
    asks(daemon, thread)
    action = Approve((await shown(home)).id)
    results = await asyncio.gather(*(backend.perform(thread.id, action) for _ in "12"), return_exceptions=True)
    assert (sorted(type(result).__name__ for result in results), len(daemon.replies)) == (["UserError", "str"], 1)


async def test_a_sub_agents_request_is_its_parents_and_no_other_sessions(home, daemon, backend, thread):
    stranger, child = home.thread("other"), home.thread(parent=thread)
    for each in (stranger, child):
        each.prompt("Go")
    asks(daemon, child)
    (row, _) = await asyncio.to_thread(home.ask, "status")
    request = row["request"]
    assert request == {
        "id": request["id"], "kind": "command", "text": "deploy", "options": [], "session_id": child.id,
        "cwd": "/home/dev/shop", "reason": "May I?", "notes": [], "body": None, "questions": [],
    }  # fmt: skip
    assert (row["id"], row["children"][0]["request"]) == (thread.id, request)
    with pytest.raises(UserError, match="no longer open"):
        await backend.perform(stranger.id, Approve(request["id"]))
    with pytest.raises(UserError, match="at a prompt"):
        await backend.perform(thread.id, Send("yes"))
    await backend.perform(thread.id, Approve(request["id"]))
    assert len(daemon.replies) == 1


@pytest.mark.parametrize(("action", "ending"), [(Approve, None), (Approve, "declined"), (Deny, "completed")])
async def test_a_reply_that_is_ignored_or_overtaken_is_no_success(
    home, daemon, backend, thread, monkeypatch, action, ending
):
    monkeypatch.setattr(daemon_channel, "EFFECT_SECONDS", 1)
    asks(daemon, thread)
    daemon.ending = ending
    with pytest.raises(UnconfirmedError):
        await backend.perform(thread.id, action((await shown(home)).id))
    assert ([result for *_, result in recorded(home)], (await ledger(home))[0][2]) == (["unconfirmed"], None)


@pytest.mark.parametrize(
    "request_",
    [
        {"command": "ls", "availableDecisions": ["acceptForSession", "cancel"]},
        {"command": "ls", "kind": "writeStdin"},
        {"command": "curl x", "networkApprovalContext": {"host": "x"}},
        {"method": PATCH},
        {"method": PATCH, "itemId": "patch", "grantRoot": "/"},
        {"method": "item/permissions/requestApproval", "permissions": {"network": True}},
        {"method": "mcpServer/elicitation/request", "message": "Allow?"},
        {"method": QUESTION, "questions": [{"id": "key", "question": "Your key?", "isSecret": True}]},
    ],
)
async def test_what_cannot_be_shown_whole_or_allowed_just_once_gets_no_reply(home, daemon, backend, thread, request_):
    daemon.items = [{"type": "fileChange", "id": "patch", "status": "inProgress", "changes": [{"path": "/a"}]}]
    daemon.ask(thread.id, **request_)
    request = await shown(home)
    assert (await backend.request_detail(request)).obstacle
    for action in (Approve(request.id), Answer(request.id, ("yes",))):
        with pytest.raises(UserError):
            await backend.perform(thread.id, action)
    assert daemon.replies == []


@pytest.mark.parametrize(
    ("sent", "text"),
    [
        ("/bin/bash -lc 'rm \"a b\"\nls'", 'rm "a b"\nls'),
        ("/tmp/own/bash -lc ls", "/tmp/own/bash -lc ls"),
        ("bash own.sh -c ls", "bash own.sh -c ls"),
    ],
)
async def test_the_shell_is_left_out_only_where_that_hides_nothing(home, daemon, thread, sent, text):
    daemon.ask(thread.id, command=sent)
    assert (await shown(home)).text == text


async def test_the_detail_has_all_that_a_decision_needs(home, daemon, backend, thread):
    command = "deploy " + "x" * 2000
    elsewhere = home.thread("shop-two")
    elsewhere.prompt("Go")
    for each in (thread, thread, elsewhere):
        each.command(command, "May I?").exits("done")
    thread.command(command).exits("touch: /etc/x: Read-only file system", 1)
    asks(daemon, thread, command)
    request = await shown(home)
    detail = await backend.request_detail(request)
    assert (detail.request.text, detail.reason, detail.folder) == (command, "May I?", thread.cwd)
    assert (detail.approved_before, detail.after_failure.line) == (2, "touch: /etc/x: Read-only file system")
    assert (detail.headline, detail.obstacle) == ("asks to run outside the sandbox", None)
    await backend.perform(thread.id, Approve(request.id))
    assert "no longer open" in (await backend.request_detail(request)).obstacle


async def test_a_patch_that_the_log_has_no_request_for_comes_with_its_diff(home, daemon, backend, thread):
    changes = [
        {"path": "/a", "kind": {"type": "add"}, "diff": "one\n"},
        {"path": "/b", "kind": {"type": "update", "move_path": "/c"}, "diff": "@@\n-x\n+y\n"},
    ]
    daemon.items = [{"type": "fileChange", "id": "item0", "status": "inProgress", "changes": changes}]
    daemon.ask(thread.id, PATCH)
    detail = await backend.request_detail(await shown(home))
    assert (detail.request.text, detail.obstacle) == ("/a\n/b\n/c", None)
    assert detail.body == "*** Add File: /a\n+one\n*** Update File: /b\n*** Move to: /c\n@@\n-x\n+y"


async def test_each_question_needs_an_answer(home, daemon, backend, thread):
    database = {"id": "db", "question": "Which?", "options": [{"label": "SQLite"}]}
    daemon.ask(thread.id, QUESTION, questions=[database])
    daemon.ask(thread.id, QUESTION, questions=[database, {"id": "when", "question": "When?"}])
    await backend.perform(thread.id, Answer((await shown(home)).id, (" sqlite ",)))
    both = (await shown(home)).id
    for wrong in (Approve(both), Deny(both), Answer(both, ("SQLite",))):
        with pytest.raises(UserError):
            await backend.perform(thread.id, wrong)
    await backend.perform(thread.id, Answer(both, ("Redis | now",)))
    assert [result["answers"] for _, result in daemon.replies] == [
        {"db": {"answers": ["SQLite"]}},
        {"db": {"answers": ["Redis"]}, "when": {"answers": ["now"]}},
    ]


@pytest.mark.parametrize(("setting", "reason"), [("actions", "turned off"), ("use_daemon", "daemon = false")])
async def test_the_settings_keep_it_off_the_daemon(home, daemon, thread, setting, reason):
    asks(daemon, thread)
    backend = Backend(replace(home.settings, **{setting: False}), print, CatchUp(lambda _: None))
    try:
        if setting == "use_daemon":
            await backend.look()
        with pytest.raises(UserError, match=reason):
            await backend.perform(thread.id, Interrupt())
    finally:
        await backend.close()
    assert daemon.clients == []


async def test_an_action_that_cannot_be_recorded_is_not_done(home, daemon, backend, thread):
    asks(daemon, thread)
    request = await shown(home)
    home.settings.store_path.parent.mkdir(parents=True, exist_ok=True)
    home.settings.store_path.write_text("not a database, and long enough to be read as one")
    with pytest.raises(UserError, match="Cannot use"):
        await backend.perform(thread.id, Approve(request.id))
    assert (daemon.replies, await ledger(home)) == ([], [("deploy", "pending", None)])


@pytest.mark.parametrize(
    ("words", "reason"), [(" \n", "empty"), ("a\x1b[201~\r", "U\\+001B"), ("caf\udce9", "U\\+DCE9")]
)
async def test_text_that_is_not_plain_is_refused(backend, thread, words, reason):
    with pytest.raises(UserError, match=reason):
        await backend.perform(thread.id, Send(words))


async def test_a_request_that_only_the_log_has_can_be_read_but_not_answered(home, backend, thread):
    thread.command("deploy " + "x" * 2000, "May I?")
    request = await shown(home)
    detail = await backend.request_detail(request)
    assert (len(detail.request.text), detail.reason) == (2007, "May I?")
    assert detail.obstacle
    with pytest.raises(UserError, match="Nothing was sent"):
        await backend.perform(thread.id, Approve(request.id))


@pytest.mark.parametrize("doubt", ["seen only in part", "another has its id"])
async def test_a_request_that_is_in_doubt_is_not_approved(home, daemon, backend, thread, monkeypatch, doubt):
    asks(daemon, thread)
    request, evidence = await shown(home), Observer.evidence

    def doubtful(*arguments, **options):
        found = evidence(*arguments, **options)
        in_part = tuple(structs.replace(each, is_partly_compared=True) for each in found.requests)
        found.requests = in_part if doubt == "seen only in part" else found.requests * 2
        return found

    hooks = {"PreToolUse": [{"hooks": [{"type": "command", "command": "true"}]}]}
    (home.path / ".codex/hooks.json").write_text(json.dumps({"hooks": hooks}))
    monkeypatch.setattr(Observer, "evidence", doubtful)
    with pytest.raises(UserError, match=r"only a part|cannot be told from another"):
        await backend.perform(thread.id, Approve(request.id))
    assert daemon.replies == []


async def test_a_route_that_cannot_carry_a_reason_sends_nothing(home, daemon, backend, thread):
    asks(daemon, thread)
    with pytest.raises(UserError, match="only without a reason"):
        await backend.perform(thread.id, Deny((await shown(home)).id, "Use staging."))
    assert daemon.replies == []

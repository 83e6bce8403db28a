"""What the demo's agents do. Each is a generator that yields the seconds until its next step.

To wait for the user, it yields its session's id, and is sent the reply.
"""

from __future__ import annotations

from collections.abc import Callable, Generator
from itertools import count, cycle

from dashboard.demo import projects
from dashboard.demo.claude_logs import Conversation
from dashboard.demo.hcom import Hcom
from dashboard.demo.logs import Thread
from dashboard.demo.projects import CapturedRun
from dashboard.model.actions import Action, Answer, Approve

Part = Generator[float | str, Action | None, None]
NewConversation = Callable[[str, str], Conversation]
NewThread = Callable[..., Thread]

RULES = """\
prefix_rule(pattern=["npm", "ci"], decision="allow")
prefix_rule(pattern=["python3"], decision="allow")
prefix_rule(
    pattern=["./deploy.sh", ["production", "eu-live"]],
    decision="forbidden",
    justification="Releases go through CI.",
)
"""
#: A project, a title, the prompt, the file that changes, and the reply.
PAST = (
    ("billing-api", "Add retry backoff", "Add exponential backoff to the webhook retries", "src/retry.py",
     "Retries now back off **exponentially**:\n\n- the delay doubles, up to 60 s\n- `MAX_ATTEMPTS` is still 8"),
    ("search-index", "Shard the index", "Shard the index by tenant, and keep the old queries working", "src/shards.py",
     "Each tenant has its own shard, and `search()` fans out when no tenant is given."),
    ("web-checkout", "Fix the coupon race", "Two tabs can redeem one coupon. Find out why", "src/coupons.ts",
     "The check and the update were separate statements. They are one transaction now."),
    ("mobile-sync", "Merge offline edits", "Why do offline edits vanish after a sync?", "src/merge.kt",
     "The last write won without a merge. Edits are merged field by field now."),
    ("docs-site", "Translate the quick start", "把快速入门翻译成中文, and keep the café example", "docs/zh/start.md",
     "The quick start is translated, with its links checked."),
    ("image-worker", "Fix EXIF rotation", "Why are portrait photos rotated?", "src/resize.py",
     "The EXIF orientation was ignored. It is applied before resizing now."),
    ("ledger", "Speed up the export", "The monthly export takes ten minutes. Make it quick", "ledger/export.py",
     "It made one query for each row. It makes one in all now, and takes 4 s."),
)  # fmt: skip
_DIFF = " def delay(attempt):\n-    return 1\n+    return min(60, 2 ** attempt)"


def _failure(got: str) -> str:
    return (
        "\x1b[31mF\x1b[32m.............\x1b[0m\n\x1b[1m    def test_half():\x1b[0m\n"
        f'>       assert total(["0.05", "0.10"]) == 0.15\n\x1b[31mledger/sum.py:2: assert {got} == 0.15\x1b[0m\n\n'
        f"\x1b[31mFAILED\x1b[0m tests/test_sum.py::test_half - {got} != 0.15\n"
        "\x1b[31m1 failed\x1b[0m, 13 passed in 0.42s\n"
    )


def _run(thread: Thread, line: str, output: str, seconds: float = 1, code: int = 0) -> Part:
    call = thread.command(line)
    yield seconds
    call.exits(output, code)


def _edit(thread: Thread, path: str, diff: str = _DIFF, seconds: float = 0.5) -> Part:
    call = thread.edit(path, diff)
    yield seconds
    call.answer(f"Exit code: 0\nWall time: 0.1 seconds\nOutput:\nSuccess. Updated the following files:\nM {path}\n")


def _stop_hooks(thread: Thread, failure: str | None, seconds: float = 1.5) -> Part:
    given = {"session_id": thread.id, "hook_event_name": "Stop", "stop_hook_active": failure is None}
    lint, tests = (
        CapturedRun(thread.home, thread.clock, "codex", thread.cwd, command, given)
        for command in (projects.LINT, projects.TESTS)
    )
    yield 0.1
    lint.exits()
    yield seconds
    tests.exits(failure or "")


def _read_secrets(conversation: Conversation) -> Part:
    """The guard stops this only once the user has mended its matcher."""
    call = conversation.call("Bash", command="cat .env", description="Read the settings")
    if projects.is_guard_mended(conversation.home):
        given = {"session_id": conversation.id, "hook_event_name": "PreToolUse", "tool_name": "Bash"}
        given_input = {"tool_input": {"command": "cat .env"}}
        run = CapturedRun(
            conversation.home,
            conversation.clock,
            "claude-code",
            conversation.cwd,
            projects.SECRETS,
            given | given_input,
        )
        yield 0.1
        run.exits(projects.REFUSAL)
        conversation.result(call, projects.REFUSAL, is_error=True)
    else:
        yield 0.1
        conversation.result(call, "DATASET=s3://images\nS3_PASSWORD=example\n")


def past_session(new: NewThread, number: int) -> Part:
    project, title, prompt, path, reply = PAST[number % len(PAST)]
    thread = new(project, title)
    thread.model = "gpt-5.5" if number % 3 else "gpt-6.3-astra"
    thread.prompt(prompt, "danger-full-access" if number == 5 else "workspace-write")
    thread.think("Reading the code")
    for step in range(2 + number * 5 % 7):
        yield from _run(
            thread, f"sed -n '{step * 80 + 1},{step * 80 + 80}p' {path}", "def delay(attempt):\n    return 1\n", 9
        )
    yield from _edit(thread, path)
    if number % 3 == 0:
        yield from _run(thread, "gh pr checks", "error connecting to api.github.com\n", code=1)
        call = thread.command(
            "gh pr checks", "Read the pull request's checks from GitHub?", prefix_rule=["gh", "pr", "checks"]
        )
        yield 20 + 31 * (number % 5)
        call.exits("All checks were successful\n", seconds=1.2)
    thread.say(reply, "final_answer")
    if number % 4 == 1:
        yield from _stop_hooks(thread, _failure("0.2"))
        yield from _edit(thread, path)
    yield from _stop_hooks(thread, None, 1 + number % 4)
    thread.end_turn("You've hit your usage limit. Try again at 6:39 PM." if number == 8 else None)
    thread.close()


def past_conversation(new: NewConversation, number: int) -> Part:
    project, title, prompt, path, reply = PAST[number % len(PAST)]
    conversation = new(project, title)
    conversation.prompt(prompt)
    for _ in range(2 + number % 4):
        call = conversation.call("Read", file_path=f"{conversation.cwd}/{path}")
        yield 7
        conversation.result(call, "def delay(attempt):\n    return 1\n")
    call = conversation.edit(path, "    return 1", "    return min(60, 2 ** attempt)")
    yield 12
    conversation.edit_was_made(call, was_asked=True)
    conversation.end_turn(reply)


def loader(new: NewConversation) -> Part:
    """Asks a question, and then asks to make the edit that the answer calls for."""
    conversation, question = new("trainer", "Tune the loader"), "Which batch size?"
    conversation.come_alive()
    while True:
        conversation.prompt("The GPU is idle half the time. Tune the data loader")
        yield from _read_secrets(conversation)
        call = conversation.call("Bash", command="python bench_loader.py", description="Time each batch size")
        yield 62
        conversation.result(call, " 64: 410 images/s\n128: 690 images/s\n256: 720 images/s, 94% of memory\n")
        conversation.say("The GPU waits for the loader. Larger batches help up to 256, where memory is nearly full.")
        call = conversation.ask(question, {"128": "690 images a second", "256": "720 a second, with 94% of memory"})
        reply = yield conversation.id
        size = reply.texts[0] if isinstance(reply, Answer) else ""
        conversation.was_answered(call, question, size)
        yield 3
        call = conversation.edit("loader.py", "BATCH_SIZE = 64\nWORKERS = 2", f"BATCH_SIZE = {size}\nWORKERS = 8")
        conversation.wait_for_permission()
        if isinstance((yield conversation.id), Approve):
            conversation.edit_was_made(call, was_asked=True)
            conversation.end_turn(f"The loader now uses batches of {size} and eight workers.")
        else:
            conversation.was_refused(call)
        yield 40


def tax(new: NewConversation) -> Part:
    """Edits a file that another agent is editing too, and finishes."""
    conversation = new("web-checkout", "Fix tax")
    conversation.come_alive()
    conversation.prompt("Tax is charged on shipping in the EU. It should not be")
    yield from _read_secrets(conversation)
    call = conversation.edit("src/totals.ts", "const taxable = goods + shipping", "const taxable = goods")
    yield 20
    conversation.edit_was_made(call)
    conversation.end_turn("Shipping is no longer taxed.")


def migrations(new: NewThread, hcom: Hcom) -> Part:
    """Waits for approval, again and again."""
    thread = new("billing-api", "Run the migrations")
    thread.prompt("Add the invoices table and migrate the dev database")
    yield from _edit(thread, "migrations/0042_invoices.sql", "+CREATE TABLE invoices (id bigint PRIMARY KEY);")
    yield 55
    while True:
        hcom.status(thread, "billing-nova", "active")
        yield from _run(thread, "./scripts/migrate.sh", "touch: /var/run/pg.lock: Read-only file system\n", 6, 1)
        call = thread.command("./scripts/migrate.sh", "Run the migrations against the dev database?")
        hcom.status(thread, "billing-nova", "blocked", "pty:approval")
        if isinstance((yield thread.id), Approve):
            call.exits("Applied 3 migrations\n", seconds=0.8)
            hcom.send("nova", "iris", "The invoices table is in. You can document it now.")
            thread.say("Applied 3 migrations.", "final_answer")
            thread.end_turn()
        else:
            call.is_declined()
        hcom.status(thread, "billing-nova", "listening")
        yield 25
        thread.prompt("Now the same for the next table")


def rounding(new: NewThread) -> Part:
    """Loops on a failing hook, and then passes."""
    thread = new("ledger", "Fix rounding")
    thread.context = 70_000
    while True:
        thread.prompt("Totals are off by a cent. Round half to even everywhere")
        yield from _run(thread, "rg -n 'round\\(' ledger", "ledger/sum.py:14:    return round(total, 1)\n", 60)
        for got in ("0.1", "0.2", "0.2", "0.16", None):
            yield from _edit(thread, "ledger/sum.py", "-    return round(total, 1)\n+    return total.quantize(CENT)")
            thread.say("Rounding is fixed.", "final_answer")
            yield from _stop_hooks(thread, got and _failure(got), 2.2)
            yield 0.5
        thread.end_turn()
        yield 30


def checkout(new: NewThread) -> Part:
    """Fills its context and compacts it, with a sub-agent beside it."""
    thread = new("web-checkout", "Split the cart")
    thread.prompt("Never change the public API of the cart")
    call = thread.command("npm ci", "Install from the registry?", prefix_rule=["npm", "ci"])
    yield 14
    call.exits("added 412 packages\n", seconds=6)
    thread.message("developer", 'Approved command prefix saved:\n- ["npm", "ci"]')
    thread.end_turn()
    thread.prompt("Ship what we have to staging")
    call = thread.command("./deploy.sh staging", "Deploy this build to staging?")
    yield 9
    call.is_declined()
    thread.prompt("Split the cart module into pricing, stock and totals")
    call = thread.call("spawn_agent", {"task_name": "lint", "message": "Keep the lint clean."})
    child = new("web-checkout", "lint", thread)
    call.answer('{"task_name":"/root/lint"}')
    child.prompt("Keep the lint clean.")
    linting = child.command("npm run lint")
    for step, name in zip(count(), cycle(("cart", "pricing", "stock", "totals"))):
        thread.context += 9_300
        yield from _edit(
            thread,
            f"src/{name}.ts",
            "-export * from './all'\n+export { total } from './totals'\n+export { price } from './pricing'",
        )
        yield from _run(thread, f"npm test -- {name}", "Tests: 31 passed\n", 2.4)
        if step % 5 == 4:
            linting.exits("No problems\n")
            linting = child.command("npm run lint")
        if thread.context > 235_000:
            thread.compact("The cart is split into pricing, stock and totals. The imports in the tests are left to do.")


def docs(new: NewThread, hcom: Hcom) -> Part:
    """Finishes early, and stays idle."""
    thread = new("docs-site", "Audit the API docs")
    thread.context = 120_000
    thread.prompt("Audit the API reference against the code")
    yield from _run(thread, "./scripts/check-links.sh", "212 links, 0 broken\n", 20)
    thread.say("Four pages are out of date.", "final_answer")
    thread.end_turn()
    hcom.status(thread, "docs-iris", "listening")
    hcom.send("iris", "nova", "Tell me when the invoices table is in.")
    while True:
        yield 15
        hcom.beat()

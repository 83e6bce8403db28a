"""Search, transcripts, compactions and totals."""

import random

import pytest
from markdown_it import MarkdownIt

from dashboard.model.scope import Scope
from dashboard.model.status import LiveState
from dashboard.reports import compaction_detail, compactions, history, search
from dashboard.reports.transcripts import instructions, timeline
from tests.homes import HOSTILE, RECORDINGS

PROMPT = 'Fix src/cart_total.py AND the "Café" ÜBER bug, 请把购物车模块拆开 then カートを直して -> done 🎉'


@pytest.fixture
def searchable(home):
    thread = home.thread(title="An old name")
    with (home.path / ".codex/session_index.jsonl").open("a") as index:
        index.write(f'{{"id": "{thread.id}", "thread_name": "Zebra crossing"}}\n')
    thread.prompt(PROMPT)
    thread.command("git push --force-with-lease").exits("Only in the OUTPUT: naïve/path.txt")
    thread.say("A marmalade reply")
    thread.hook("ruff", "lint").exits("\x1b[31mhookword\x1b[0m", 1)
    thread.hook("ruff", "lint").exits("passingword")
    return thread


@pytest.mark.parametrize(
    ("words", "kinds"),
    [
        *(
            (words, ["prompt"])
            for words in ("src/cart_total.py", "cart_total", "AND", '"Café"', "cafe", "über", "BUG fix")
        ),
        *(
            (words, ["prompt"])
            for words in ("购物车", "模块", "カート", "->", "🎉", '"the cafe', "Fix*", "(fix)", "fix:")
        ),
        ("marmal", ["reply"]),
        ("--force-with-lease", ["command"]),
        ("zebra", ["title"]),
        ("hookword", ["hook"]),
        *(
            (words, [])
            for words in (
                "车购",
                '"cafe the"',
                "old name",
                "passingword",
                "generated",
                "sandbox",
                "naive",
                "fix OR zebra",
            )
        ),
    ],
)
def test_search(home, searchable, words, kinds):
    assert [hit["kind"] for hit in home.ask("search", words)] == kinds


def test_a_snippet_is_the_text_as_it_was(home, searchable):
    assert "请把购物车模块拆开" in home.ask("search", "购物车")[0]["snippet"]
    assert home.ask("show", searchable.id)["items"][1]["text"] == PROMPT


@pytest.mark.parametrize("words", ["naive/PATH.txt", "output only", "NAÏVE"])
def test_output_is_scanned_on_request(home, searchable, words):
    hits = home.ask("search", "--output", words)
    assert [(hit["kind"], hit["snippet"]) for hit in hits] == [("output", "Only in the OUTPUT: naïve/path.txt")]


def test_a_scripts_output_is_found_once(home):
    hits = home.copy("codex-0.177.3").ask("search", "--output", "F841", "--session", home.id("tools"))
    assert len(hits) == 1


async def test_nothing_typed_is_a_syntax_error(home, searchable):
    rng, pieces = random.Random(1), [*HOSTILE, *'"*^:(){}+-,\x1f\ud83d', "AND", "NOT", "NEAR(", " ", "cart", "车"]
    async with home.index() as index:
        for _ in range(300):
            hits = await search.in_index(index, "".join(rng.choices(pieces, k=rng.randrange(6))), Scope())
            assert {hit.session.id for hit in hits} <= {searchable.id}


def test_a_deleted_sessions_text_and_title_are_gone(home, searchable):
    assert home.ask("search", "marmalade")
    searchable.path.unlink()
    next(home.path.glob(".han/codex/projects/*/*")).unlink()
    assert home.ask("search", "marmalade") == home.ask("search", "zebra") == []


@pytest.mark.parametrize("recording", RECORDINGS)
def test_every_session_exports(home, recording):
    for entry in home.copy(recording).expected:
        shown = home.ask("show", entry["id"])
        typed = [row for row in shown["items"] if row["kind"] == "prompt" and row["mark"] != "inherited"]
        assert len(typed) == (shown["session"]["prompts"] or 0)
        assert "not loaded" not in str(shown)
    for flags in ([], ["--markdown"]):
        assert entry["id"] in home.run("show", entry["id"][-12:], *flags).stdout


@pytest.mark.parametrize("recording", ["codex-0.177.3", "codex-0.130.0", "codex-0.63.0", "codex-0.25.0"])
def test_each_thing_appears_once_in_every_era(home, recording):
    items = home.copy(recording).ask("show", home.id("tools"))["items"]

    def of(kind, *fields):
        return [tuple(row[field] for field in fields) for row in items if row["kind"] == kind]

    assert of("command", "text", "exit_code") == [
        ("cat src/retry.py", 0),
        ("./scripts/lint.sh", 1),
        ("./scripts/test.sh", 0),
    ]
    assert of("patch", "text", "outcome") == [("src/retry.py", "completed"), ("src/missing.py", "failed")]
    assert [len(of(kind)) for kind in ("prompt", "reply", "reasoning", "plan", "turn")] == [1, 2, 2, 2, 1]
    assert "+    return 2 ** attempt" in of("patch", "source")[0][0]
    assert of("command", "output")[2] == ("14 passed in 0.42s\n",)


def prompts(home, session_id):
    return [(row["text"], row["mark"]) for row in home.ask("show", session_id)["items"] if row["kind"] == "prompt"]


@pytest.mark.parametrize("recording", ["codex-0.177.3", "codex-0.130.0"])
def test_rewound_turns_are_marked(home, recording):
    assert prompts(home.copy(recording), home.id("rewind")) == [
        ("What does the cart module do?", None), ("Rename it to basket", "rewound"), ("Rename it to bag", None),
    ]  # fmt: skip


@pytest.mark.parametrize("recording", ["codex-0.177.3", "codex-0.130.0", "codex-0.130.0-migrated", "codex-0.98.0"])
def test_inherited_history_is_marked_whether_copied_or_referred_to(home, recording):
    assert prompts(home.copy(recording), home.id("fork", 1)) == [
        ("Look over the payment flow", "inherited"),
        ("Install the dependencies", "inherited"),
        ("Try it with a queue instead", None),
    ]
    assert home.ask("search", "Look over the payment", "--session", home.id("fork", 1)) == []


def test_late_reports_questions_and_messages(home):
    def kinds(scenario, kind, *fields):
        return [tuple(r[f] for f in fields) for r in home.ask("show", home.id(scenario))["items"] if r["kind"] == kind]

    home.copy("codex-0.177.3")
    assert kinds("background_command", "command", "exit_code", "output") == [(0, "p95 latency: 41ms\n")]
    assert kinds("question_answered", "question", "text", "output") == [("Which database should I use?", "Postgres")]
    home.copy("han-hcom")
    assert ("frontend-hana", "Client is wired to /orders") in kinds("hcom_tutu", "message", "name", "text")


def test_markdown_keeps_log_text_as_text(home):
    thread = home.thread(title="<script>a</script> *b*")
    thread.prompt("```\n# not a heading <img src=x>")
    thread.say("<img src=x onerror=y> ![](http://tracker)")
    thread.say("**bold** and an open fence\n```")
    thread.command("cat x").exits("````\n<script>")
    html = MarkdownIt().render(home.run("show", thread.id, "--markdown").stdout)
    assert not any(tag in html for tag in ("<script", "<img", "<em>"))
    assert (
        html.count("<h1>"),
        "<strong>bold</strong>" in html,
        "command (completed, exit 0, 0ms)</strong>" in html,
    ) == (1, True, True)


async def test_what_the_model_was_told(home):
    thread = home.thread()
    thread.prompt("One")
    home.tick()
    thread.model = "gpt-next"
    thread.prompt("Two", "read-only")
    thread.message("user", "# AGENTS.md instructions for /x\n" + "x" * 32_768)
    async with home.index() as index:
        parts = instructions.rows(
            await timeline.load(index, (await index.sessions_by_id([thread.id]))[thread.id], LiveState(0))
        )
    assert [(part.item.name, bool(part.warning)) for part in parts if part.item.kind == "instruction"] == [
        ("base instructions", False), ("permissions", False), ("AGENTS.md", False), ("AGENTS.md", True),
    ]  # fmt: skip
    changes = [(part.turn, part.item.detail.changed) for part in parts if part.item.kind == "settings"]
    assert changes[1:] == [(2, {"model": "gpt-next", "sandbox": "read-only"})]


def test_a_second_compaction_counts_what_the_first_carried_over(home):
    first, second = home.copy("codex-0.177.3").rows("compactions", home.id("compact_manual"))
    assert (first["kept"]["prompts"], first["dropped"]) == (1, {"prompts": 0, "replies": 1, "tool_calls": 0})
    assert second["kept"] == {"prompts": 2, "replies": 0, "tool_calls": 0}
    assert second["dropped"] == {"prompts": 0, "replies": 1, "tool_calls": 1}
    assert second["summary"].startswith("Progress so far")
    assert second["tokens_before"] > 64_000 > 12_000 > second["tokens_after"]
    remote = home.rows("compactions", home.id("compact_remote"))[0]
    assert (remote["summary"], remote["encrypted"]) == (None, True)


def test_what_the_log_does_not_record_is_null(home):
    row = home.copy("codex-0.63.0").rows("compactions", home.id("compact_manual"))[0]
    assert (row["kept"], row["dropped"], row["trigger"], row["tokens_before"] > row["tokens_after"]) == (
        None,
        None,
        "manual",
        True,
    )


@pytest.mark.parametrize("recording", ["codex-0.177.3", "codex-0.130.0", "han-hcom"])
async def test_the_window_item_by_item_agrees_with_the_counts(home, recording):
    async with home.copy(recording).index() as index:
        rows = await compactions.fetch(index, Scope())
        loaded = [await compaction_detail.load(index, row) for row in rows]
    assert rows
    assert [(w.contents(kept=True), w.contents(kept=False)) for w in loaded] == [
        (r.item.detail.kept, r.item.detail.dropped) for r in rows
    ]


async def test_dropped_prompts_come_first(home):
    thread = home.thread()
    thread.prompt("Kept for now")
    thread.compact("Summary")
    thread.command("ls").exits("")
    for words in ("Lost", "Second", "Third"):
        thread.prompt(words)
    home.tick()
    thread.compact("Summary")
    async with home.index() as index:
        window = await compaction_detail.load(index, (await compactions.fetch(index, Scope()))[0])
    assert [(held.text, held.kept) for held in window.held] == [
        ("Kept for now", False), ("Lost", False), ("ls", False), ("Second", True), ("Third", True),
    ]  # fmt: skip


def test_stats_add_up_and_count_calls_inside_scripts(home):
    stats = home.copy("codex-0.177.3").ask("stats")
    total = sum(row["tokens"]["total"] or 0 for row in home.rows("sessions"))
    assert [sum(row["tokens"] for row in stats[f"by_{what}"]) for what in ("day", "project", "model")] == [total] * 3
    tools = {
        row["tool"]: (row["calls"], row["in_scripts"])
        for row in home.ask("stats", "--session", home.id("tools"))["tools"]
    }
    assert tools == {"exec": (7, 0), "exec_command": (3, 3), "apply_patch": (2, 2), "update_plan": (2, 2)}


async def test_sub_agents_and_forks_fold_under_their_parents(home):
    async with home.copy("codex-0.177.3").index() as index:
        everything = await index.sessions(Scope())
    parent, fork = home.id("subagent"), home.id("fork")
    folded = {row.session.id: row.children for row in history.fold(everything, "age", set())}
    assert (folded[parent], folded[fork], home.id("fork", 1) in folded, home.id("auto_review", 1) in folded) == (
        2,
        1,
        False,
        False,
    )
    assert [
        row.depth for row in history.fold(everything, "tokens", {parent}) if row.session.lineage.parent_id == parent
    ] == [
        1,
        1,
    ]


@pytest.mark.parametrize(
    "replies",
    [["see ![x][r]", "[r]: https://a.example/a.png"], ["a|b\n-|-\n`x|<img src=y>`"], ["- " * 12 + "<img src=y>"]],
)
def test_no_viewer_finds_an_image_in_an_export(home, replies):
    thread = home.thread()
    thread.prompt("Go")
    for reply in replies:
        thread.say(reply)
    viewer = MarkdownIt(options_update={"maxNesting": 100}).enable("table")
    assert "<img" not in viewer.render(home.run("show", thread.id, "--markdown").stdout)


def test_a_reply_with_html_only_in_a_fence_keeps_its_markdown(home):
    thread = home.thread()
    thread.say("**bold**\n```html\n<img src=y>\n```")
    html = MarkdownIt().render(home.run("show", thread.id, "--markdown").stdout)
    assert ("<strong>bold</strong>" in html, "<img" in html) == (True, False)


def test_a_long_text_gets_a_snippet_around_its_match(home):
    home.thread().prompt("filler " * 5000 + "src/cart.py " + "filler " * 5000)
    (hit,) = home.ask("search", "src cart")
    assert ("src/cart.py" in hit["snippet"], len(hit["snippet"]) < 250) == (True, True)

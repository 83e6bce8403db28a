import sqlite3
from contextlib import closing

from dashboard.harnesses import registry
from dashboard.index import parsing
from dashboard.index.writer import Writer
from dashboard.sources import discovery
from tests.harnesses.codex.records import command
from tests.homes import A, event, item, meta, prompt


def test_a_stale_batch_does_not_overwrite_a_newer_one(home):
    home.write(A, meta(A), prompt("One"))
    home.catch_up()
    home.write(A, prompt("Two"))
    with closing(Writer(home.index_path, home.settings.store_path)) as writer:
        (log,) = discovery.scan(registry.roots(home.settings)).values()
        stale = list(parsing.batches(writer.job(log)))
        home.write(A, prompt("Three"))
        home.catch_up()
        newer = home.dump()
        assert writer.apply(stale) == {log.key}
    assert home.dump() == newer


def test_a_text_that_changes_leaves_no_old_words_in_the_search(home):
    script = 'await tools.exec_command({cmd: `old${x} end`}); tools.exec_command({cmd: "b"})'
    home.write(A, meta(A), item("custom_tool_call", name="exec", call_id="c", input=script))
    home.write(A, item("custom_tool_call_output", call_id="c", output="Script completed\nOutput:\n"))
    assert [hit["snippet"] for hit in home.ask("search", "old")] == ["old… end"]
    home.write(A, event("exec_command_end", call_id="exec-1", command=["bash", "-lc", "oldest end"], exit_code=0))
    assert [hit["snippet"] for hit in home.ask("search", "old")] == ["oldest end"]
    in_steps = home.dump()
    home.run("index", "--rebuild")
    assert home.dump() == in_steps


def test_a_missing_value_is_stored_as_null_and_a_zero_as_zero(home):
    ended = event("exec_command_end", call_id="c", command=["true"], exit_code=0, duration={"secs": 0, "nanos": 0})
    home.write(A, meta(A), prompt("Go"), command("c", "true"), ended)
    home.catch_up()
    query = "SELECT outcome, exit_code, duration_ms, result_offset > 0, context, hook FROM items WHERE kind = ?"
    with closing(sqlite3.connect(home.index_path)) as db:
        assert db.execute(query, ("prompt",)).fetchall() == [(None,) * 6]
        assert db.execute(query, ("command",)).fetchall() == [("completed", 0, 0, 1, None, None)]

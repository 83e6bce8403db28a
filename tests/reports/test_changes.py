import os

import pytest

from tests.homes import HOSTILE

DONE = "Exit code: 0\nWall time: 0.1 seconds\nOutput:\nSuccess. Updated the following files:\n"


def patch(thread, body, output=DONE):
    thread.clock.now += 1
    thread.call("apply_patch", f"*** Begin Patch\n{body}\n*** End Patch").answer(output)


def update(thread, path, diff="-old\n+new"):
    patch(thread, f"*** Update File: {path}\n@@\n{diff}")


def working(home, project="shop", title="A title", parent=None):
    thread = home.thread(project, title, parent)
    thread.prompt(f"Do {title}")
    return thread


def summary(rows):
    return sorted((row["path"], row["kind"], row["edits"], row["added"], row["removed"]) for row in rows)


@pytest.mark.parametrize("recording", ["codex-0.177.3", "codex-0.130.0", "codex-0.63.0"])
def test_a_recorded_edit_has_its_lines_and_its_prompt(home, recording):
    (row,) = home.copy(recording).ask("changes", "--diff", "--file", "retry.py")
    assert summary([row]) == [("/home/dev/billing-api/src/retry.py", "update", 1, 1, 1)]
    (edit,) = row["diffs"]
    assert edit["prompt"] == "Add exponential backoff to the webhook retries"
    assert [line for line in edit["diff"].split("\n") if line[:1] in "+-"] == [
        "-    return 1",
        "+    return 2 ** attempt",
    ]


PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-old\n+new\n+EOF\n*** End Patch"


@pytest.mark.parametrize(
    ("arguments", "path"),
    [
        ({"cmd": f"apply_patch <<'EOF'\n{PATCH}\nEOF\n"}, "a.py"),
        ({"command": ["bash", "-lc", f'cd "my src" && applypatch <<PATCH\n{PATCH}\nPATCH']}, "my src/a.py"),
        ({"command": f"cd lib && apply_patch << 'EOF'\n{PATCH}\nEOF", "workdir": "/home/dev/shop/src"}, "src/lib/a.py"),
        ({"command": ["apply_patch", PATCH], "workdir": "/home/dev/shop/src"}, "src/a.py"),
        ({"cmd": f"cat <<'EOF'\n{PATCH}\nEOF"}, None),
        ({"cmd": f"apply_patch <<'EOF'\n{PATCH}\nEOF\nrm -r build; cat <<EOF\nEOF"}, None),
    ],
)
def test_a_patch_that_is_given_to_the_shell_counts_if_it_is_the_whole_command(home, arguments, path):
    working(home).call("exec_command" if "cmd" in arguments else "shell", arguments).answer(DONE)
    assert summary(home.ask("changes")) == ([(f"/home/dev/shop/{path}", "update", 1, 2, 1)] if path else [])


def test_each_file_has_one_row_with_its_kind_and_its_sums(home):
    thread = working(home)
    patch(
        thread, "*** Add File: new.py\n+a\n+b\n*** Update File: src/../old.py\n@@\n-x\n+y\n+z\n*** Delete File: gone.py"
    )
    update(thread, "/home/dev/shop/new.py", "-a\n+c")
    patch(thread, "*** Update File: before.py\n*** Move to: after.py\n@@\n-1\n+2")
    update(thread, "after.py", "+3")
    rows = home.ask("changes", "--diff")
    assert summary(rows) == [
        ("/home/dev/shop/after.py", "move", 2, 2, 1),
        ("/home/dev/shop/gone.py", "delete", 1, 0, 0),
        ("/home/dev/shop/new.py", "add", 2, 3, 1),
        ("/home/dev/shop/old.py", "update", 1, 2, 1),
    ]
    diffs = {os.path.basename(row["path"]): [edit["diff"] for edit in row["diffs"]] for row in rows}
    assert (diffs["new.py"], diffs["old.py"]) == (["+a\n+b", "@@\n-a\n+c"], ["@@\n-x\n+y\n+z"])
    assert [row["moved_from"] for row in home.ask("changes", "--file", "before")] == ["/home/dev/shop/before.py"]


def test_an_edit_that_failed_was_refused_or_is_still_open_does_not_count(home):
    thread = working(home)
    body = "*** Update File: a.py\n@@\n-x\n+y"
    patch(thread, body, "apply_patch verification failed: Failed to find expected lines in a.py")
    patch(thread, body, "patch rejected by user")
    thread.edit("a.py", "-x\n+y")
    assert home.ask("changes") == []
    result = home.run("changes")
    assert (result.stdout, "shell commands are seen only" in result.stderr) == ("No edits.\n", True)


def test_a_parent_can_include_its_sub_agents_and_a_file_leads_to_every_session(home):
    parent, other = working(home, title="parent"), working(home, "blog", "other")
    child = working(home, title="child", parent=parent)
    update(parent, "a.py")
    update(child, "b.py")
    update(other, "/home/dev/shop/b.py")
    assert len(home.ask("changes", "--session", parent.id)) == 1
    assert {row["session_id"] for row in home.ask("changes", "--session", parent.id, "--subagents")} == {
        parent.id,
        child.id,
    }
    touched = home.ask("changes", "--file", "shop/b.py", "--diff")
    assert [(row["session_id"], row["diffs"][0]["prompt"]) for row in touched] == [
        (child.id, "Do child"),
        (other.id, "Do other"),
    ]


def test_two_live_agents_collide_but_not_across_worktrees_or_with_a_sub_agent(home):
    first, second, worktree = working(home, title="1"), working(home, title="2"), working(home, "shop-2", "3")
    child = working(home, title="child", parent=first)
    for thread in (first, child, worktree):
        update(thread, "cart.py")

    def collisions():
        return {row["id"]: row["collisions"] for row in home.ask("status") if row["collisions"]}

    assert collisions() == {}
    update(second, "./cart.py")
    path = "/home/dev/shop/cart.py"
    assert collisions() == {
        first.id: [{"path": path, "session_id": second.id}],
        second.id: [{"path": path, "session_id": first.id}],
    }
    assert len(home.ask("status", "--session", first.id)[0]["collisions"]) == 1
    second.close()
    assert collisions() == {}


def test_search_finds_the_name_of_a_changed_file(home):
    thread = working(home)
    update(thread, "src/coupon_rules.py")
    assert [hit["session_id"] for hit in home.ask("search", "coupon_rules.py")] == [thread.id]


def test_relevance_puts_the_closest_match_first_and_time_the_latest(home):
    close, passing = home.thread(title="x"), home.thread(title="y")
    close.prompt("kafka kafka lag in kafka")
    home.tick()
    passing.prompt("Tidy the imports, rename the modules, update the readme and the changelog, and mention kafka once")
    assert [hit["session_id"] for hit in home.ask("search", "kafka")] == [passing.id, close.id]
    assert [hit["session_id"] for hit in home.ask("search", "kafka", "--sort", "relevance")] == [close.id, passing.id]


def test_a_hostile_path_or_diff_is_printed_as_text(home):
    thread = working(home)
    update(thread, HOSTILE, f"+{HOSTILE}")
    printed = home.run("changes").stdout + home.run("changes", "--diff").stdout
    assert (printed.count("[@click=app.quit]"), "\x1b" in printed, "\u202e" in printed) == (3, False, False)

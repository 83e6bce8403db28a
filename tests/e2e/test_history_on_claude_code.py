"""The real Claude Code commits in a worktree, and resumes a session that was put back from the archive."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.e2e.claude_stage import ClaudeStage, calls, says
from tests.e2e.stage import perform
from tests.history.test_repositories import git


def test_a_session_is_found_by_its_commit_and_resumed_from_the_archive(home):
    claude = os.environ.get("CODEXDASH_TEST_CLAUDE")
    if not claude or not shutil.which("tmux"):
        pytest.skip("needs tmux and Claude Code: set CODEXDASH_TEST_CLAUDE to its native binary, as .ci/run does")
    perform(__name__, home, claude)


def main(claude):
    stage = ClaudeStage(claude)
    stage.configure(permissions={"allow": ["Bash"]})
    tree = stage.home / "trees/1"
    git(stage.project, "init", "-q")
    git(stage.project, "commit", "-qm", "One", "--allow-empty")
    git(stage.project, "worktree", "add", "-qb", "tax", tree)

    def ask(*words):
        subprocess.run([*stage.argv(), "-p", *words], cwd=tree, stdin=subprocess.DEVNULL, check=True)

    commit = "git -c user.name=a -c user.email=a@b commit --allow-empty"
    stage.model.script += [
        calls("Bash", command=f"{commit} -m Loud"),
        calls("Bash", command=f"{commit} -qm Quiet && git log --oneline"),
        says("Committed."),
    ]
    ask("Raise the rate")
    stage.does("archive", "on", "--yes")
    shutil.rmtree(stage.home / ".claude/projects")
    (row,) = json.loads(stage.does("sessions", "--json"))
    assert (row["kept"], row["repository"], row["branch"]) == (True, str(stage.project), "tax"), row
    assert [each["subject"] for each in row["commits"]] == ["Loud", "Quiet"], row
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=tree, text=True).strip()
    assert [hit["session_id"] for hit in json.loads(stage.does("search", head, "--json"))] == [row["id"]]

    stage.does("archive", "restore", row["id"], "--yes")
    ask("And again", "--resume", row["id"])
    assert stage.heard() == ["Raise the rate", "And again"], stage.heard()
    (row,) = json.loads(stage.does("sessions", "--json"))
    assert (row["kept"], row["prompts"], row["tokens"]["total"]) == (False, 2, 440), row


if __name__ == "__main__":
    main(*sys.argv[1:])

import os
import shutil
import subprocess

import pytest

from dashboard import repositories
from tests.driving import screen_text, settled
from tests.harnesses.claude.writing import Transcript
from tests.homes import A, meta, prompt


def git(folder, *arguments):
    subprocess.run(["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@b", *arguments], check=True)


def repository(path, *worktrees):
    path.mkdir(parents=True)
    git(path, "init", "-q")
    git(path, "commit", "-qm", "One", "--allow-empty")
    for worktree in worktrees:
        git(path, "worktree", "add", "-q", "--detach", worktree)
    return path


def work_in(home, folder, branch="main"):
    log = Transcript(home, cwd=folder)
    log.user("Go", gitBranch=branch)
    log.reply()
    return log


def projects(home, *flags):
    return {row["project"]: row["sessions"] for row in home.ask("stats", *flags)["by_project"]}


def places(home):
    return [(row["repository"], row["worktree"]) for row in reversed(home.rows("sessions"))]


def test_worktrees_and_subfolders_are_one_project_and_namesakes_stay_apart(home, monkeypatch):
    away = home.path / "elsewhere/1"
    shop, other = repository(home.path / "code/shop", away), repository(home.path / "work/shop")
    (shop / "docs").mkdir()
    for folder in (shop, shop / "docs", away, other):
        work_in(home, folder)
    assert places(home) == [(str(shop), None), (str(shop), None), (str(shop), "1"), (str(other), None)]
    assert projects(home) == {"code/shop": 3, "work/shop": 1}
    monkeypatch.chdir(away)
    assert projects(home, "--project", ".") == projects(home, "--project", "code/shop") == {"shop": 3}
    assert len(home.ask("search", "Go", "project:code/shop")) == 3


def test_a_removed_worktree_is_remembered_even_if_its_path_is_used_again(home):
    away = home.path / "elsewhere/fix"
    shop = repository(home.path / "shop", away)
    work_in(home, away)
    home.ask("index")
    git(shop, "worktree", "remove", away)
    work_in(home, away)
    shutil.rmtree(home.settings.cache_dir)
    assert places(home) == [(str(shop), "fix")] * 2
    blog = repository(home.path / "blog", away)
    work_in(home, away)
    assert places(home)[2] == (str(blog), "fix")
    shutil.rmtree(home.settings.cache_dir)
    assert places(home) == [(str(shop), "fix"), (str(shop), "fix"), (str(blog), "fix")]


@pytest.mark.parametrize(
    ("folder", "checkout"),
    [
        ("/code/shop/.worktrees/1/src", ("/code/shop", "1")),
        ("/code/shop/.claude/worktrees/fix", ("/code/shop", "fix")),
        ("/code/shop.worktrees/fix", ("/code/shop", "fix")),
        ("C:\\code\\shop\\.worktrees\\2", ("C:\\code\\shop", "2")),
        ("/home/dev/.codex/worktrees/a1b2/shop", (None, "a1b2")),
        ("/home/dev/.worktrees/shop", (None, None)),
        ("/code/worktrees/shop", (None, None)),
    ],
)
def test_the_usual_places_of_worktrees(folder, checkout):
    assert repositories.by_its_path(folder) == checkout


def test_what_the_logs_tell_of_folders_that_were_never_seen(home):
    log = work_in(home, "/gone/trees/fix")
    where = {"originalCwd": "/gone/shop", "worktreePath": "/gone/trees/fix"}
    log.append({"type": "worktree-state", "worktreeSession": where})
    home.write(A, meta(A, cwd="/gone/shop/docs", git={"repository_url": "git@example.com:a/shop.git"}), prompt("Go"))
    work_in(home, "/gone/.codex/worktrees/a1b2/shop")
    assert places(home) == [("/gone/shop", "fix"), ("/gone/shop", None), (None, "a1b2")]
    assert projects(home) == {"shop": 3}


def test_a_home_in_git_claims_nothing_and_a_pipe_is_not_read(home):
    git(home.path, "init", "-q")
    (notes := home.path / "notes").mkdir()
    os.mkfifo(notes / ".git")
    work_in(home, notes)
    assert places(home) == [(None, None)]


async def test_the_board_has_the_branch_beside_the_repository_and_commands_take_that_name(home):
    log = work_in(home, "/code/shop/.worktrees/1", "fix-login")
    log.says("idle")
    for name in ("shop · fix-login", "fix-login", "shop"):
        assert [agent.id for agent in await named(home, name)] == [log.id]
    for width, name in ((140, "shop · fix-login"), (60, "fix-login"), (40, "fix-login")):
        async with home.app().run_test(size=(width, 24)) as pilot:
            await settled(pilot)
            assert name in next(line for line in screen_text(pilot.app).split("\n") if "○ idle" in line)


async def named(home, name):
    async with home.backend() as backend:
        return await backend.sessions_named(name)

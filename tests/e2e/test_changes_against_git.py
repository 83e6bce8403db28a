"""What a real agent changed in a repository, as codexdash counts it and as git does."""

import subprocess
from pathlib import Path

import pytest

from tests.e2e.test_real_claude_code import claude  # noqa: F401
from tests.e2e.test_real_codex import codex  # noqa: F401

PATCHES = [
    "*** Update File: app.py\n@@\n line 2\n-line 3\n+three\n+and a half\n line 4\n*** Add File: new.py\n+a\n+b",
    "*** Update File: app.py\n@@\n line 15\n-line 16\n--- line 17\n line 18\n*** Delete File: old.py",
    "*** Update File: app.py\n@@\n-no such line\n+so this fails",
]


def git(project, *arguments):
    argv = ["git", "-C", project, "-c", "user.name=Dev", "-c", "user.email=dev@example.com", *arguments]
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout


@pytest.fixture
def project(home):
    folder = home.path / "shop"
    folder.mkdir()
    lines = "".join(f"line {number}\n" for number in range(20))
    (folder / "app.py").write_text(lines.replace("line 17", "-- line 17"))
    (folder / "old.py").write_text("x = 1\ny = 2\nx += 1\n")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(folder, *arguments)
    return folder


def by_git(project):
    git(project, "add", "--intent-to-add", "new.py")
    rows = map(str.split, git(project, "diff", "--numstat", "--no-renames").splitlines())
    return {name: (int(added), int(removed)) for added, removed, name in rows}


def by_codexdash(home):
    return {Path(row["path"]).name: (row["added"], row["removed"]) for row in home.ask("changes")}


def test_codexs_patches(home, project, codex):  # noqa: F811
    commands = [f"apply_patch <<'EOF'\n*** Begin Patch\n{patch}\n*** End Patch\nEOF" for patch in PATCHES]
    codex("exec", "--cd", str(project), "Tidy up", commands=commands)
    assert by_codexdash(home) == by_git(project) == {"app.py": (2, 3), "new.py": (2, 0), "old.py": (0, 3)}


def test_claude_codes_edits(home, project, claude):  # noqa: F811
    app, old, new = ({"file_path": str(project / name)} for name in ("app.py", "old.py", "new.py"))
    calls = [
        ("Read", app),
        ("Edit", app | {"old_string": "line 2\nline 3\nline 4", "new_string": "line 2\nthree\nand a half\nline 4"}),
        ("Edit", app | {"old_string": "line 16\n-- line 17\n", "new_string": ""}),
        ("Edit", app | {"old_string": "no such line", "new_string": "so this fails"}),
        ("Write", new | {"content": "a\nb\n"}),
        ("Read", old),
        ("Edit", old | {"old_string": "x", "new_string": "z", "replace_all": True}),
    ]
    claude("-p", "Tidy up", "--permission-mode", "acceptEdits", "--add-dir", str(project), commands=calls)
    assert by_codexdash(home) == by_git(project) == {"app.py": (2, 3), "new.py": (2, 0), "old.py": (2, 2)}
    diffs = {Path(row["path"]).name: row["diffs"] for row in home.ask("changes", "--diff")}
    assert [edit["prompt"] for edit in diffs["app.py"]] == ["Tidy up"] * 2
    changed = sorted(
        line for edit in diffs["app.py"] for line in edit["diff"].split("\n") if line.startswith(("+", "-"))
    )
    assert changed == ["+and a half", "+three", "--- line 17", "-line 16", "-line 3"]

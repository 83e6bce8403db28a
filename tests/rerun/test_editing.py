"""Which places are offered, and how an editor is told about one."""

import pytest

from dashboard.actions import editor
from dashboard.errors import UserError
from dashboard.model.rerun import Place
from dashboard.sources import named_files
from tests.rerun.projects import Project


@pytest.mark.parametrize(
    ("variables", "argv"),
    [
        ({}, ["vi", "+3", "/a/-b {c}"]),
        ({"VISUAL": "code --wait", "EDITOR": "nano"}, ["code", "--wait", "--goto", "/a/-b {c}:3"]),
        ({"VISUAL": " ", "EDITOR": "'/my tools/hx'"}, ["/my tools/hx", "/a/-b {c}:3"]),
        ({"EDITOR": "emacsclient -a ''"}, ["emacsclient", "-a", "", "+3", "/a/-b {c}"]),
        ({"EDITOR": "pycharm.sh"}, ["pycharm.sh", "--line", "3", "/a/-b {c}"]),
        ({"EDITOR": "my-own"}, ["my-own", "/a/-b {c}"]),
    ],
)
def test_each_editor_gets_the_line_in_its_own_way(monkeypatch, variables, argv):
    for name in ("VISUAL", "EDITOR"):
        monkeypatch.setenv(name, variables.get(name, ""))
    assert editor.launch(Place("output", "/a/-b {c}", 3)).argv == argv


def test_an_editor_that_cannot_be_read(monkeypatch):
    monkeypatch.setenv("VISUAL", "'vim")
    with pytest.raises(UserError, match=r"\$VISUAL cannot be read"):
        editor.launch(Place("script", "/a"))


@pytest.mark.parametrize(
    ("output", "name", "line"),
    [
        ("\x1b[1mapp.py\x1b[0m:12:5: error", "app.py", 12),
        (' File "my app.py", line 7, in main', "my app.py", 7),
        ("src/a.ts(3,7): error TS2322", "src/a.ts", 3),
        ("check.sh: line 4: x: command not found", "check.sh", 4),
        ("check.sh: 4: x: not found", "check.sh", 4),
        ("app.py: 2 errors, and gone.py:3", "app.py", None),
        ("Would reformat app.py.", "app.py", None),
        ('+cmd:1: and /dev/null:1 \0 File "\0", line 1', "+cmd", 1),
        ("app.py:3 is bad", "app.py", 3),
    ],
)
def test_a_place_in_an_output(home, output, name, line):
    project = Project(home)
    path = project.write(name, "")
    assert named_files.in_output(output, str(project.path)) == [Place("output", str(path), line)]


@pytest.mark.parametrize(
    "command",
    [
        '/usr/bin/env python3 "$(git rev-parse --show-toplevel)/hooks/check" >> log.sh',
        '"${ROOT}"/hooks/check;true',
        "cd ../hooks && ./check",
        "bash -lc '~/shop/hooks/check --strict'",
    ],
)
def test_the_script_of_a_command(home, command):
    project = Project(home)
    project.write(".git/HEAD", "")
    script, log = project.write("hooks/check", "#!/bin/sh"), project.write("src/log.sh", "")
    found = named_files.in_command(command, str(log.parent), {"ROOT": str(project.path)})
    assert [file.path for file in found if file.is_script] == [str(script)]

"""Finds the files that a hook's command or its output names. Nothing is run to find them."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from string import Template
from typing import NamedTuple

from dashboard import text
from dashboard.model.rerun import Place
from dashboard.sources.hook_names import SCRIPT_SUFFIX

REPOSITORY_ROOT = re.compile(r"\$\(\s*git rev-parse --show-toplevel[^)]*\)|`git rev-parse --show-toplevel`")
#: Python's tracebacks, and then path:line, the shells' forms, path(line,column) and a bare path.
_IN_OUTPUT = re.compile(
    r'File "(?P<quoted>[^"\n]{1,500})", line (?P<its_line>\d{1,9})'
    r"|(?P<path>[\w./~@+-]++)(?:(?::|: line |: (?=\d++:)|\()(?P<line>\d{1,9})\b)?"
)
_MOST_LOOKED_UP = 2000
_MOST_PLACES = 50


class NamedFile(NamedTuple):
    path: str
    #: Whether it is code, and not data or a compiled program.
    is_script: bool
    #: Whether another working folder would have led to another file.
    is_relative: bool


def repository_of(folder: str) -> Path:
    """The top of the checkout that a folder is in, or else the folder."""
    return next((each for each in (Path(folder), *Path(folder).parents) if os.path.exists(each / ".git")), Path(folder))


def in_command(command: str, folder: str, variables: Mapping[str, str]) -> list[NamedFile]:
    """The files that exist, apart from those that the command's output is sent to."""
    root = repository_of(folder)
    values = {**os.environ, **variables, "PWD": folder}
    found: dict[str, NamedFile] = {}
    base, previous = folder, ""
    for word in _words(REPOSITORY_ROOT.sub("${REPOSITORY_ROOT}", command)):
        written = os.path.expanduser(Template(word).safe_substitute(values, REPOSITORY_ROOT=root))
        path = os.path.normpath(os.path.join(base, written))
        if previous == "cd" and os.path.isdir(path):
            base = path
        elif ">" not in previous and os.path.isfile(path):
            is_relative = (base == folder and not os.path.isabs(written)) or bool(
                re.search("REPOSITORY_ROOT|PWD", word)
            )
            is_script = bool(SCRIPT_SUFFIX.search(path)) or _starts_with_interpreter(path)
            found.setdefault(path, NamedFile(path, is_script, is_relative))
        previous = word
    return list(found.values())


def _words(command: str) -> Iterator[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:  # Its quotes do not match as shlex reads them, which a here-document may cause.
        words = command.split()
    for previous, word in zip(["", *words], words, strict=False):
        yield from _words(word) if previous in ("-c", "-lc") else [word]


def _starts_with_interpreter(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read(2) == b"#!"
    except OSError:  # A file that cannot be read is no use to an editor.
        return False


def in_output(output: str, folder: str) -> list[Place]:
    """The files that exist, in the order of the output. A file with a line is not listed without one too."""
    mentions: dict[tuple[str, int | None], None] = {}
    for found in _IN_OUTPUT.finditer(text.without_escapes(output)):
        written, line = found["quoted"] or found["path"].rstrip("."), found["its_line"] or found["line"]
        if (line or "." in written or "/" in written) and len(mentions) < _MOST_LOOKED_UP and written.isprintable():
            path = os.path.normpath(os.path.join(folder, os.path.expanduser(written)))
            mentions[path, int(line or 0) or None] = None
    with_line = {path for path, line in mentions if line}
    places = [Place("output", path, line) for path, line in mentions if line or path not in with_line]
    return [place for place in places if os.path.isabs(place.path) and os.path.isfile(place.path)][:_MOST_PLACES]

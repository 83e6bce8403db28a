"""Finds the program or script that a hook's command needs and that is not there. It keeps quiet when in doubt."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping
from string import Template
from typing import NamedTuple

from dashboard.sources import named_files, shell
from dashboard.sources.hook_names import SCRIPT_SUFFIX

_INTERPRETERS = ("bash", "sh", "zsh", "dash", "python", "node", "ruby", "perl", "php", "bun", "tsx")
_BUILT_IN = (
    "alias bg break cd command continue declare echo eval exec exit export false getopts hash kill let local printf pwd"
    " read readonly return set shift shopt test time times trap true type typeset ulimit umask unset wait"
)
#: A command with one of these may allow for what is missing, or may find it in a way of its own.
_GUARDED = re.compile(
    r"\|\||<<|`|\$\(|\(\)|PATH=|(?:^|[\s;&|(])(?:if|for|while|case|test|\[+|which|type|command|source|\.) "
)
#: An agent's PATH may have these, although ours does not.
_USUAL_FOLDERS = (
    "~/.local/bin", "~/bin", "~/.cargo/bin", "~/go/bin", "~/.bun/bin", "~/.deno/bin", "~/.volta/bin", "~/.asdf/shims",
    "~/.local/share/mise/shims", "/usr/local/bin", "/opt/homebrew/bin", ".venv/bin", "venv/bin", "node_modules/.bin",
)  # fmt: skip


class Missing(NamedTuple):
    #: The file's path, or the name of a program that is looked for on the PATH.
    path: str
    reason: str


def find(command: str, folder: str, variables: Mapping[str, str]) -> Missing | None:
    """`folder` is where it would run. With none, a relative path is not judged."""
    command = named_files.REPOSITORY_ROOT.sub("${REPOSITORY_ROOT}", command)
    if _GUARDED.search(command):
        return None
    values = {"HOME": os.path.expanduser("~"), **variables}
    values |= {"PWD": folder, "REPOSITORY_ROOT": str(named_files.repository_of(folder))} if folder else {}
    for written in shell.simple_commands(command):
        words = [os.path.expanduser(Template(word).safe_substitute(values)) for word in written]
        while words and (words[0] == "exec" or re.match(r"\w+=", words[0])):
            del words[0]
        if words[:1] == ["cd"]:
            folder = os.path.join(folder, words[-1]) if folder or os.path.isabs(words[-1]) else ""
            folder = folder if os.path.isdir(folder) else ""
        elif words and words[0] not in _BUILT_IN.split():
            # What follows may need a file that this makes.
            return _of_command(words, folder, values)
    return None


def _of_command(words: list[str], folder: str, values: Mapping[str, str]) -> Missing | None:
    program, *arguments = words
    if "/" in program:
        found = _of_file(program, folder, is_run=True)
    else:
        usual = [os.path.join(folder, os.path.expanduser(each)) for each in _USUAL_FOLDERS]
        places = os.pathsep.join([values.get("PATH", ""), *os.get_exec_path(), *usual])
        is_lost = re.fullmatch(r"\w[\w.+-]*", program) and not shutil.which(program, path=places)
        found = Missing(program, "is not on the PATH") if is_lost else None
    if arguments[:1] == ["run"] and program in ("uv", "bun", "deno"):
        program, arguments = "python", arguments[1:]
    if shell.program(program).rstrip("0123456789.") in _INTERPRETERS and arguments:
        is_script = SCRIPT_SUFFIX.search(arguments[0]) and not arguments[0].startswith("-")
        found = (_of_file(arguments[0], folder, is_run=False) if is_script else None) or found
    return found


def _of_file(written: str, folder: str, *, is_run: bool) -> Missing | None:
    if re.search(r"[$*?\0]", written) or not (folder or os.path.isabs(written)):
        return None
    path = os.path.normpath(os.path.join(folder, written))
    if not os.path.exists(path):
        return Missing(path, "does not exist")
    return Missing(path, "is not executable") if is_run and not os.access(path, os.X_OK) else None

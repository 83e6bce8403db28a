"""The shell text that wraps a hook's command, and how to get the command back out of it."""

from __future__ import annotations

import re
import shlex
import sys
from pathlib import Path

from dashboard.model.config import HookDefinition
from dashboard.sources import shell

WRAPPER = Path(__file__).with_name("wrapper.py")
#: The file in the capture folder that holds the traceback of the wrapper's last failure.
WRAPPER_LOG = "wrapper.log"
EDITED_BY_HAND = "its wrapper was edited by hand; write the command again, or restore it from a backup"
#: The first form of the wrapper's arguments names no harness. Codex keeps it, as it distrusts any text that changes.
_FIRST_FORM_HARNESS = "codex"
_RUNS_WRAPPER = re.compile(r" -IS .*capture/wrapper\.py'? [12] ")
_RUNNERS = frozenset(
    {
        "bash", "sh", "zsh", "env", "exec", "python", "node", "bun", "bunx", "deno", "npx", "uv", "uvx", "ruby",
        "perl", "poetry", "pipx", "run", "sudo", "timeout", "nice",
    }
)  # fmt: skip
_SCRIPT_SUFFIX = re.compile(r"\.(?:sh|bash|zsh|py|[mc]?[jt]s|rb|pl)$")
_PLAIN_WORD = re.compile(r"[A-Za-z][\w:.-]*")
_HAN = re.compile(
    r"(?:^|[\s;&|/\"'])han(?:\.exe)?[\"']? hook\b|codex-plugin-han|han[\w-]*[-/]bridge|/han/.*bridge", re.I
)
_HCOM = re.compile(r"(?:^|[\s;&|/\"'={-])hcom(?:\.exe|\.py)?[\"'}]*(?:\s|$)|\$\{?HCOM\b")


def _quote(word: str) -> str:
    """Quoting that sh, bash, zsh and fish all read alike."""
    if re.fullmatch(r"[\w./-]+", word, re.ASCII):
        return word
    return "'" + re.sub(r"['\\]", lambda special: f"'\\{special[0]}'", word) + "'"


def wrap(harness: str, hook: HookDefinition, original: str, folder: Path) -> str:
    """If Python or the wrapper is gone, the tests fail and the same shell runs the original instead."""
    python, wrapper, command = _quote(sys.executable), _quote(str(WRAPPER)), _quote(original)
    mode = "async" if hook.is_async else "sync"
    form = ["1"] if harness == _FIRST_FORM_HARNESS else ["2", harness]
    settings = [*form, str(folder), name_of(original), str(hook.timeout_seconds), mode]
    run = f'exec {python} -IS {wrapper} {" ".join(map(_quote, settings))} "$0" {command}'
    return f"test -x {python} && test -s {wrapper} && {run}; eval {command}"


def has_wrapper(command: str) -> bool:
    """Whether a command runs the wrapper, even if it has since been edited by hand."""
    return _RUNS_WRAPPER.search(command) is not None


def unwrap(command: str) -> str | None:
    """The original of a wrapped command. None for any other, and for one that was edited by hand."""
    if not has_wrapper(command):
        return None
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    match words:
        case ["test", "-x", _, "&&", "test", "-s", _, "&&", "exec", _, "-IS", _, *settings, "$0", ran, "eval", _]:
            match settings:
                case ["1", _, _, _, _] | ["2", _, _, _, _, _]:
                    return ran.removesuffix(";")  # The `;` after the quoted command is part of the same word.
    return None


def name_inside(command: str) -> str:
    """The name of a command. If its wrapper was edited by hand, that is the name of what the wrapper runs."""
    if not has_wrapper(command):
        return name_of(command)
    try:
        words = shlex.split(command.partition(' "$0" ')[2])
    except ValueError:
        words = []  # The edit has left a quote open.
    return name_of(words[0].removesuffix(";") if words else "")


def why_left_alone(command: str) -> str | None:
    """Why a hook should not be wrapped."""
    if not command.strip():
        return "not a command hook"
    if has_wrapper(command):
        return EDITED_BY_HAND
    if _HAN.search(command):
        return "Han's bridge, which logs its own hooks"
    if _HCOM.search(command):
        return "hcom's hook, which hcom manages"
    return None


def name_of(command: str) -> str:
    """A readable name: the script or program, past any interpreter, and its first plain argument."""
    command = re.sub(r"\$\([^)]*\)|^\s*cd [^;&]*(?:&&|;)", "", command)
    try:
        words = shlex.split(command, comments=True)
    except ValueError:
        words = command.split()
    for position, word in enumerate(words):
        program = shell.program(word).rstrip(";")
        if word in ("-c", "-lc") and position + 1 < len(words) and shell.program(words[0]).endswith("sh"):
            return name_of(words[position + 1])
        if word in ("-c", "-e") and position:
            return shell.program(words[position - 1])
        if program.rstrip("0123456789.") in _RUNNERS or word.startswith("-") or re.match(r"\w+=|\d+$", word):
            continue
        name = _SCRIPT_SUFFIX.sub("", program)
        arguments = [] if word.endswith(";") else words[position + 1 :]
        if arguments[:1] == ["run"]:
            arguments = arguments[1:]
        if arguments and _PLAIN_WORD.fullmatch(arguments[0]):
            name += f" {arguments[0]}"
        return name.strip()[:40] or "hook"
    return shell.program(words[0])[:40] if words else "hook"

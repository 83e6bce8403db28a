"""The shell text that wraps a hook's command, and how to get the command back out of it."""

from __future__ import annotations

import re
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

from dashboard.model.config import HookDefinition
from dashboard.sources.hook_command import is_hans, is_hcoms
from dashboard.sources.hook_names import name_of as name_of

WRAPPER = Path(__file__).with_name("wrapper.py")
#: The file in the capture folder that holds the traceback of the wrapper's last failure.
WRAPPER_LOG = "wrapper.log"
EDITED_BY_HAND = "its wrapper was edited by hand; write the command again, or restore it from a backup"
#: The first form of the wrapper's arguments names no harness. Codex keeps it, as it distrusts any text that changes.
_FIRST_FORM_HARNESS = "codex"
_RUNS_WRAPPER = re.compile(r" -IS .*capture/wrapper\.py'? [12] ")


class _Wrapped(NamedTuple):
    name: str
    original: str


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
    # A hook that is wrapped keeps the name in its text, so that a better way of naming does not make it stale.
    wrapped = _wrapped(hook.command)
    settings = [*form, str(folder), wrapped.name if wrapped else name_of(original), str(hook.timeout_seconds), mode]
    run = f'exec {python} -IS {wrapper} {" ".join(map(_quote, settings))} "$0" {command}'
    return f"test -x {python} && test -s {wrapper} && {run}; eval {command}"


def has_wrapper(command: str) -> bool:
    """Whether a command runs the wrapper, even if it has since been edited by hand."""
    return _RUNS_WRAPPER.search(command) is not None


def unwrap(command: str) -> str | None:
    """The original of a wrapped command. None for any other, and for one that was edited by hand."""
    wrapped = _wrapped(command)
    return wrapped.original if wrapped else None


def _wrapped(command: str) -> _Wrapped | None:
    if not has_wrapper(command):
        return None
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    match words:
        case ["test", "-x", _, "&&", "test", "-s", _, "&&", "exec", _, "-IS", _, *settings, "$0", ran, "eval", _]:
            match settings:
                case ["1", _, name, _, _] | ["2", _, _, name, _, _]:
                    # The `;` after the quoted command is part of the same word.
                    return _Wrapped(name, ran.removesuffix(";"))
    return None


def why_left_alone(command: str) -> str | None:
    """Why a hook should not be wrapped."""
    if not command.strip():
        return "not a command hook"
    if has_wrapper(command):
        return EDITED_BY_HAND
    if is_hans(command):
        return "Han's bridge, which logs its own hooks"
    if is_hcoms(command):
        return "hcom's hook, which hcom manages"
    return None

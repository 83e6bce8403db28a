"""A hook's command as its user knows it, whether it comes from a settings file or from a log."""

from __future__ import annotations

import re
import shlex
from functools import lru_cache

from dashboard.sources import shell

_RUNNERS = frozenset(
    {
        "bash", "sh", "zsh", "env", "exec", "python", "node", "bun", "bunx", "deno", "npx", "uv", "uvx", "ruby",
        "perl", "poetry", "pipx", "run", "sudo", "timeout", "nice",
    }
)  # fmt: skip
SCRIPT_SUFFIX = re.compile(r"\.(?:sh|bash|zsh|py|[mc]?[jt]s|rb|pl)$")
_PLAIN_WORD = re.compile(r"[A-Za-z][\w:.-]*")
_SHORTEST_SECRET = 8
_HAN = re.compile(
    r"(?:^|[\s;&|/\"'])han(?:\.exe)?[\"']? hook\b|codex-plugin-han|han[\w-]*[-/]bridge|/han/.*bridge", re.I
)
_HCOM = re.compile(r"(?:^|[\s;&|/\"'={-])hcom(?:\.exe|\.py)?[\"'}]*(?:\s|$)|\$\{?HCOM\b")


def is_hcoms(command: str) -> bool:
    return _HCOM.search(command) is not None


def is_hans(command: str) -> bool:
    """Whether it runs Han, which logs the hooks that it runs in turn."""
    return _HAN.search(command) is not None


@lru_cache(maxsize=256)
def as_written(command: str) -> str:
    """Without the wrapper that captures its runs. A harness logs the command that it ran, wrapper and all."""
    if "capture/wrapper.py" not in command:
        return command
    try:
        words = shlex.split(command)
    except ValueError:
        return command  # Its quotes do not match, so it is not the wrapper's text.
    # The `;` after the quoted command is part of the same word.
    return words[words.index("$0") + 1].removesuffix(";") if "$0" in words[:-1] else command


@lru_cache(maxsize=256)
def name_of(command: str) -> str:
    """A readable name: the script or program, past any interpreter, and its first plain argument."""
    command = re.sub(r"\$\([^)]*\)|^\s*cd [^;&]*(?:&&|;)", "", as_written(command))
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
        name = SCRIPT_SUFFIX.sub("", program)
        arguments = [] if word.endswith(";") else words[position + 1 :]
        if arguments[:1] == ["run"]:
            arguments = arguments[1:]
        if arguments and _PLAIN_WORD.fullmatch(arguments[0]) and not _may_be_secret(arguments[0]):
            name += f" {arguments[0]}"
        return name.strip()[:40] or "hook"
    return shell.program(words[0])[:40] if words else "hook"


def without_secret(name: str) -> str:
    """A name that an earlier codexdash gave, and that is still in a wrapped command or a record."""
    program, _, argument = name.partition(" ")
    return program if _may_be_secret(argument) else name


def _may_be_secret(argument: str) -> bool:
    from dashboard.redaction import values

    return len(argument) >= _SHORTEST_SECRET and values.is_generated(argument.encode())

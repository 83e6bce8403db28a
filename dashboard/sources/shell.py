"""Shell commands, as a user would type them and as Codex's rules see them."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

from dashboard.sources.values import string, strings

_SHELLS = {"bash", "sh", "zsh", "dash", "fish", "pwsh", "powershell"}
_KEYWORDS = {"if", "for", "while", "until", "case", "select", "function", "export", "declare", "local", "unset"}
_TOKEN = re.compile(
    r"""[ \t]*(?:(?P<operator>&&|\|\||[;|\n])|"""
    r"""(?P<word>(?:'[^']*'|"(?:[^"$`\\]|\\[^"$`\\\n])*"|[^\s'"$`\\<>(){}*?\[\]&|;~#])+))"""
)
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")


def program(word: str) -> str:
    return word.replace("\\", "/").rpartition("/")[2].removesuffix(".exe")


def typed(command: object) -> str:
    """A command without the `bash -lc` around it."""
    if type(command) is not list:
        return string(command)
    words = strings(command)
    if len(words) >= 3 and words[-2] in ("-lc", "-c", "-Command") and program(words[0]) in _SHELLS:
        return words[-1]
    return shlex.join(words)


def plain_commands(script: str) -> list[list[str]] | None:
    """The commands of a plain chain. None if it has redirection, substitution, variables, globs or control flow."""
    commands: list[list[str]] = [[]]
    script, position, dangling = script.strip(), 0, False
    while position < len(script):
        if not (token := _TOKEN.match(script, position)):
            return None
        position = token.end()
        if word := token["word"]:
            if not commands[-1] and (word in _KEYWORDS or word == "!" or re.match(r"\w+\+?=", word)):
                return None
            commands[-1].append(_QUOTED.sub(lambda quoted: quoted[1] or quoted[2] or "", word))
            dangling = False
        elif commands[-1]:
            commands.append([])
            dangling = token["operator"] not in ";\n"
        elif token["operator"] != "\n":
            return None
    return None if dangling else [words for words in commands if words] or None


def covered(script: str, prefixes: Sequence[Sequence[str]]) -> bool:
    """Whether every command of a plain chain starts with one of these prefixes."""
    commands = plain_commands(script) if prefixes else None
    return commands is not None and all(
        any(prefix and words[: len(prefix)] == list(prefix) for prefix in prefixes) for words in commands
    )

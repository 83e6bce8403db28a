"""Shell commands, as a user would type them and as Codex's rules see them."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from functools import lru_cache

from dashboard.sources.values import string, strings

_SHELLS = {"bash", "sh", "zsh", "dash", "fish", "pwsh", "powershell"}
_KEYWORDS = {"if", "for", "while", "until", "case", "select", "function", "export", "declare", "local", "unset"}
_TOKEN = re.compile(
    r"""[ \t]*(?:(?P<operator>&&|\|\||[;|\n])|"""
    r"""(?P<word>(?:'[^']*'|"(?:[^"$`\\]|\\[^"$`\\\n])*"|[^\s'"$`\\<>(){}*?\[\]&|;~#])+))"""
)
_SUBSTITUTION = re.compile(r"\$\((?:command -v|which) ([\w.-]+)[^()]*\)|\$\([^()]*\)|`[^`]*`")
_DEEPEST = 4
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")


@lru_cache(maxsize=64)
def program(word: str) -> str:
    return word.replace("\\", "/").rpartition("/")[2].removesuffix(".exe")


def typed(command: object) -> str:
    """A command without the `bash -lc` around it."""
    return typed_words(strings(command)) if type(command) is list else string(command)


def typed_words(words: list[str]) -> str:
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


def simple_commands(script: str) -> Iterator[list[str]]:
    """The words of each command of any script, roughly. Substitutions and redirections are left out."""
    for _ in range(_DEEPEST):
        script = _SUBSTITUTION.sub(lambda found: found[1] or "", script)
    script = re.sub(r"(?:^|(?<=\s))#.*|\\\n|(?<=\s)\d(?=[<>])", "", script)
    lexer = shlex.shlex(script, posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = iter(list(lexer))
    except ValueError:
        tokens = iter(script.split())
    words: list[str] = []
    is_in_test = False
    for token in tokens:
        is_in_test = token == "[[" or (is_in_test and token != "]]")
        if is_in_test or not token or token.strip("();<>|&\n"):
            words.append(token)
        elif "<" in token or ">" in token:
            next(tokens, None)
        else:
            # A pattern of `case` ends in a bracket that nothing opened.
            yield [] if token == ")" and len(words) == 1 and "case " in script else words
            words = []
    yield words

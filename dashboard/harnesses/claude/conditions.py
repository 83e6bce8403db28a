"""A hook's `if`, which is one permission rule, such as `Bash(git *)` or `Edit(src/**)`."""

from __future__ import annotations

import os
import re
from fnmatch import fnmatchcase

from dashboard.harnesses.claude.transcript import edits
from dashboard.model.config import HookCall
from dashboard.sources import shell
from dashboard.sources.values import string

_RULE = re.compile(r"([^(]+)\((.*)\)", re.DOTALL)
_FILE_TOOLS = ("Read", "Edit", "Write", "NotebookEdit")
_ONLY_A_PROGRAM = re.compile(r"[^\s*?\[]+(?: ?\*|:\*)")
_SUBSTITUTION = re.compile(r"\$\(([^()]*)\)|`([^`]*)`")
_VARIABLE = re.compile(r"\$(?!HOME\b)[\w{(@*#?]")
#: Claude Code runs the hook on any command that it cannot take apart, and which those are is its own affair.
_INTRICATE = re.compile(r"<<|[<>]\(|\$\(\(|\$'|\[\[|\(\)|\{\S*,|(?:^|[\s;&|])(?:case|function|select)\s")
_KEYWORDS = ("if", "then", "elif", "else", "while", "until", "do", "!", "{", "}", "fi", "done")
_WRAPPERS = ("timeout", "time", "nice", "nohup", "stdbuf")
#: It may see through these too.
_OTHER_WRAPPERS = ("env", "command", "builtin", "exec", "sudo", "noglob", "xargs")
_LONGEST_COMMAND = 10_000


def parse(condition: str) -> tuple[str, str]:
    """The tool and the pattern, which is empty for any call of it."""
    rule = _RULE.fullmatch(condition)
    return (rule[1], "" if rule[2] == "*" else rule[2]) if rule else (condition, "")


def ignores_input(tool: str) -> bool:
    return tool == "Agent" or tool.startswith("mcp__")


def takes(pattern: str, call: HookCall) -> bool | None:
    if not pattern or ignores_input(call.name):
        return not pattern
    if call.input is None:
        return None
    if call.name == "Bash":
        return _takes_command(pattern, string(call.input.get("command")))
    if call.name in _FILE_TOOLS:
        return _takes_path(pattern, edits.path_in(call.input), call.folder)
    return _is_like(pattern, string(call.input.get("pattern"))) if call.name in ("Glob", "Grep") else None


def _is_like(pattern: str, words: str) -> bool:
    pattern, words = (re.sub(r"[ \t]+", " ", each) for each in (pattern.strip(), words))
    if pattern.endswith(":*"):
        return f"{words} ".startswith(f"{pattern[:-2]} ")
    if pattern.endswith(" *") and pattern.count("*") == 1 and words == pattern[:-2]:
        return True
    return fnmatchcase(words, re.sub(r"[\[?]|\\(\*)", lambda found: f"[{found[1] or found[0]}]", pattern))


def _takes_command(pattern: str, script: str) -> bool | None:
    if len(script) > _LONGEST_COMMAND:
        return None
    unquoted = re.sub(r"\"(?:\\.|[^\"\\])*\"|'[^']*'", lambda found: found[0] if found[0][0] == '"' else "''", script)
    inner = [found[1] or found[2] or "" for found in _SUBSTITUTION.finditer(unquoted)]
    is_unsure = bool(_INTRICATE.search(unquoted)) or "$(" in _SUBSTITUTION.sub("", unquoted)
    is_unsure |= bool(inner or _VARIABLE.search(unquoted)) and not _ONLY_A_PROGRAM.fullmatch(pattern)
    # Taking a command apart is slow, and most do not even have the pattern's first word.
    is_possible = "$" in script or re.split(r"[\s*:\\]", pattern)[0] in re.sub(r"['\"\\]", "", script)
    for words in (words for part in (script, *inner) if is_possible for words in shell.simple_commands(part)):
        while words and (words[0] in _KEYWORDS or re.match(r"\w+=", words[0])):
            del words[0]
        forms = [words]
        while words and words[0] in _WRAPPERS:
            words = words[1:]
            while words and re.match(r"[-\d]", words[0]):
                del words[0]
            forms.append(words)
        forms += [words[1:]] if words[:1] == ["xargs"] else []
        if any(_is_like(pattern, " ".join(form)) for form in forms if form):
            return True
        if words and (words[0] in _OTHER_WRAPPERS or words[0].startswith("$")):
            is_unsure |= words[0][0] == "$" or any(_is_like(pattern, " ".join(words[at:])) for at in range(1, 6))
    return None if is_unsure else False


def _takes_path(pattern: str, path: str, folder: str) -> bool:
    """The pattern is as in .gitignore, except that `//` starts at the root and `~/` at the home."""
    path = os.path.normpath(os.path.join(folder, os.path.expanduser(path)))
    if pattern.startswith("*") and _is_like(pattern, path):
        return True
    if pattern.startswith(("//", "~/")):
        folder, pattern = "/" if pattern[0] == "/" else os.path.expanduser("~"), pattern[1:]
    elif pattern == path:
        return True
    parts = os.path.relpath(path, folder or "/").split("/")
    pattern = pattern.removeprefix("./")
    wanted = pattern.strip("/").split("/")
    return parts[0] != ".." and _takes_parts(wanted if "/" in pattern.rstrip("/") else ["**", *wanted], parts)


def _takes_parts(wanted: list[str], parts: list[str]) -> bool:
    """A folder that fits stands for all that is in it."""
    reached = {0}
    for step in wanted:
        if step == "**":
            reached = set(range(min(reached), len(parts))) if reached else reached
        else:
            reached = {at + 1 for at in reached if at < len(parts) and fnmatchcase(parts[at], step)}
    return bool(reached)

"""Names a hook after the program that does its work, past any test, runner or variable."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from dashboard.sources import hook_command, shell

SCRIPT_SUFFIX = re.compile(r"\.(?:sh|bash|zsh|py|[mc]?[jt]s|rb|pl|php|go|ps1|jar)$")

_SHELLS = ("bash", "sh", "zsh", "dash", "pwsh", "powershell")
_RUNNERS = frozenset(
    {
        *_SHELLS, "env", "exec", "command", "eval", "python", "node", "bun", "bunx", "deno", "npx", "pnpx", "tsx",
        "ts-node", "uv", "uvx", "ruby", "perl", "php", "java", "poetry", "pipx", "pipenv", "sudo", "timeout", "nice",
        "nohup", "setsid", "time", "xargs",
    }
)  # fmt: skip
#: These run another program only when one of the verbs follows them.
_LAUNCHERS = ("go", "cargo", "dotnet", "bundle", "mise", "conda", "pixi", "devbox", "hatch", "pdm", "rye")
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn")
_VERBS = ("run", "exec", "dlx", "x", "tool")
#: A runner's options that take a value which is not the program.
_WITH_VALUE = frozenset(
    {
        "--project", "--directory", "--with", "--from", "--python", "--package", "--prefix", "--cwd", "--env-file",
        "--require", "--import", "--loader", "--config", "--manifest-path", "-C", "-I", "-n", "-p", "-r",
        "-ExecutionPolicy",
    }
)  # fmt: skip
_KEYWORDS = ("then", "else", "do", "!", "{", "}", "fi", "done", "esac")
_CONDITIONS = ("if", "elif", "while", "until")
#: A command that starts with one of these is never the work, unless there is no other.
_TESTS = frozenset(
    {
        "[", "[[", "test", "type", "which", "hash", "cd", "pushd", "export", "local", "set", "unset", "exit", "return",
        "true", "false", ":", "source", ".", "read", "for", "case", "trap",
    }
)  # fmt: skip
#: These prepare the input or report on the work.
_PLUMBING = frozenset({"echo", "printf", "cat", "jq", "grep", "sed", "tr", "head", "tail", "tee", "mkdir", "sleep"})
#: A script with one of these names is known by its folder.
_ENTRY_POINTS = ("main", "index", "cli", "__main__")
_BUILD_FOLDERS = ("", ".", "..", "~", "src", "dist", "bin", "build", "lib", "cmd")
_VARIABLE = re.compile(r"\$\{(\w+)(?::?[-=]([^{}]*))?\}|\$(\w+)")
_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.DOTALL)
_FIRST_ARGUMENT, _LATER_ARGUMENT = re.compile(r"[A-Za-z][\w:.-]*"), re.compile(r"[a-z]+(?:[-_][a-z]+)*")
_MOST_ARGUMENTS, _LONGEST_NAME, _LONGEST_COMMAND, _DEEPEST = 3, 40, 4000, 4
_SHORTEST_SECRET = 8


@lru_cache(maxsize=256)
def name_of(command: str) -> str:
    """The script or program, and its first plain arguments."""
    command = hook_command.as_written(command)[:_LONGEST_COMMAND]
    if hook_command.is_url(command):
        host, *path = re.split("[?#]", command)[0].split("/")[2:]
        return _with_arguments(host.rpartition("@")[2], [part for part in path[-1:] if _LATER_ARGUMENT.fullmatch(part)])
    return _name(command, 0)


def of_captured(name: str, command: str) -> str:
    """The name in a record of capture. An earlier codexdash may have stopped at a test, or kept a secret."""
    program, _, argument = name.partition(" ")
    is_no_name = (
        not program or program in _CONDITIONS or program in _LAUNCHERS or program in _TESTS or program.startswith("$")
    )
    return name_of(command) if command and is_no_name else program if _may_be_secret(argument) else name


def _name(script: str, depth: int) -> str:
    ranked: list[tuple[bool, bool, bool, int, list[str]]] = []
    for words, is_condition in _commands(script):
        is_test = words[0] in _TESTS or words[:2] in (["command", "-v"], ["command", "-V"])
        ranked.append((is_test, shell.program(words[0]) in _PLUMBING, is_condition, len(ranked), words))
    if not ranked:
        return "hook"
    is_test, is_plumbing, *_, words = min(ranked)
    return shell.program(words[0]) if is_test or is_plumbing else _past_runners(words, depth)


def _commands(script: str) -> Iterator[tuple[list[str], bool]]:
    """Each simple command with its variables filled in, and whether it is the condition of an `if`."""
    variables: dict[str, str] = {}

    def value(found: re.Match[str]) -> str:
        return variables.get(found[1] or found[3]) or found[2] or f"${found[1] or found[3]}"

    is_condition = False
    for written in shell.simple_commands(script):
        words = [_VARIABLE.sub(value, word)[:_LONGEST_COMMAND] for word in written]
        while words:
            if assigned := _ASSIGNMENT.fullmatch(words[0]):
                variables[assigned[1]] = assigned[2]
            elif words[0] in _CONDITIONS or words[0] in _KEYWORDS:
                is_condition = words[0] in _CONDITIONS or (is_condition and words[0] == "!")
            elif words[0]:
                yield words, is_condition
                break
            del words[0]


def _past_runners(words: list[str], depth: int) -> str:
    runner, position = "", 0
    while position < len(words):
        word, following = words[position], words[position + 1 :]
        program, position = shell.program(word), position + 1
        has_verb = bool(following) and following[0] in _VERBS
        if runner in _SHELLS and following and re.fullmatch(r"-[a-z]*c|-Command", word) and depth < _DEEPEST:
            return _name(following[0], depth + 1)
        if runner and word in ("-c", "-e", "--eval"):
            break
        if runner and word in _WITH_VALUE:
            position += 1
        elif program.rstrip("0123456789.") in _RUNNERS or (has_verb and program in _LAUNCHERS):
            runner = program
            position += has_verb and runner != "exec"
        elif has_verb and program in _PACKAGE_MANAGERS and following[0] != "run":
            runner, position = program, position + 1
        elif program.startswith("$") and any("/" in each for each in following[:1]):
            continue  # The variable holds an interpreter.
        elif not (runner and re.match(r"-|\w+=|\d+[smh]?$|run$|\.$", word)):
            return _with_arguments(_stem(word), following[1:] if following[:1] == ["run"] else following)
    return runner or "hook"


def _stem(path: str) -> str:
    *folders, file = path.replace("\\", "/").rstrip("/").split("/")
    name = SCRIPT_SUFFIX.sub("", re.sub(r"(?<=.)@.*", "", shell.program(file)))
    if name.startswith("$"):
        return name[1:].lower()
    if name in _ENTRY_POINTS:
        named = (folder for folder in reversed(folders) if folder not in _BUILD_FOLDERS)
        folder = next(named, "$")
        return name if folder.startswith("$") else folder
    return name


def _with_arguments(program: str, arguments: list[str]) -> str:
    if not program or _may_be_secret(program):
        return "hook"
    name = program
    for position, argument in enumerate(arguments[:_MOST_ARGUMENTS]):
        is_plain = (_LATER_ARGUMENT if position else _FIRST_ARGUMENT).fullmatch(argument)
        if not is_plain or _may_be_secret(argument):
            break
        name += f" {argument}"
    return name[:_LONGEST_NAME]


def _may_be_secret(word: str) -> bool:
    from dashboard.redaction import values

    return len(word) >= _SHORTEST_SECRET and values.is_generated(word.encode(errors="replace"))

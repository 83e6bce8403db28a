"""Why it would open too much to allow the commands that start with some words. An allowed command has no sandbox."""

from __future__ import annotations

import re
from itertools import islice, product

from dashboard.model.config import Pattern
from dashboard.sources import shell

_INTERPRETERS = (
    "bash sh zsh fish dash ksh csh tcsh pwsh powershell cmd python pypy node nodejs deno bun ruby perl php lua "
    "osascript java Rscript awk"
)
_LAUNCHERS = "env xargs nohup time timeout nice exec eval command watch npx bunx uvx pipx ssh busybox setsid source"
_ANY_ARGUMENTS = {
    "sudo doas su pkexec": "runs commands as root",
    "rm rmdir shred dd mkfs truncate mv chmod chown kill killall pkill": "can destroy files or processes anywhere",
    "curl wget nc ncat socat scp rsync": "can send any file to any host",
    "find sed tee cp ln tar": "can overwrite any file, or run other programs",
}
#: Programs that are safe only once a subcommand is fixed, and the subcommands that run anything all the same.
_NEED_SUBCOMMAND = {
    "git": "config", "gh": "api", "docker": "run exec", "podman": "run exec", "kubectl": "exec delete",
    "npm": "exec run x", "pnpm": "exec run dlx", "yarn": "exec run dlx", "uv": "run tool", "poetry": "run",
    "pip": "install", "cargo": "run install", "go": "run", "make": "", "aws": "", "gcloud": "", "terraform": "",
}  # fmt: skip
_MOST_ALTERNATIVES = 1000


def dangers(pattern: Pattern) -> list[str]:
    """The danger of each alternative of a pattern, without repeats."""
    choices = [[word] if isinstance(word, str) else word for word in pattern]
    found = (danger_of(list(words)) for words in islice(product(*choices), _MOST_ALTERNATIVES))
    return list(dict.fromkeys(filter(None, found)))


def danger_of(words: list[str]) -> str | None:
    program = shell.program(words[0])
    # `python3.12` is `python`, and `mkfs.ext4` is `mkfs`.
    name = re.sub(r"[\d.]+$|(?<=^mkfs)\..*", "", program)
    operands = [word for word in words[1:] if not word.startswith("-")]
    if name in _INTERPRETERS.split():
        has_no_script = not operands or operands in (["run"], ["eval"], ["x"], ["/c"], ["pip"])
        return f"{program} with no fixed script runs any code" if has_no_script else None
    if name in _LAUNCHERS.split():
        return _danger_of_launcher(name, words, operands)
    for names, reason in _ANY_ARGUMENTS.items():
        if name in names.split():
            return f"{name} {reason}"
    return _danger_of_subcommand(name, words, operands) if name in _NEED_SUBCOMMAND else None


def _danger_of_launcher(name: str, words: list[str], operands: list[str]) -> str | None:
    """A launcher is as dangerous as the command that it launches."""
    # Variables and numbers are the launcher's own arguments, and so is the host of `ssh`.
    launched = [word for word in operands if not re.match(r"\w+=|\d", word)]
    if name == "ssh":
        launched = launched[1:]
    if not launched:
        return f"{name} runs any command"
    return danger_of(words[words.index(launched[0], 1) :])


def _danger_of_subcommand(name: str, words: list[str], operands: list[str]) -> str | None:
    only_names_a_folder = len(operands) == 1 and words[1] in ("-C", "-c")
    if not operands or only_names_a_folder:
        return f"{name} with any subcommand can run other programs"
    if operands[0] not in _NEED_SUBCOMMAND[name].split():
        return None
    if len(operands) == 1:
        return f"{name} {operands[0]} can do almost anything"
    if name in ("uv", "poetry"):
        return danger_of(words[words.index(operands[1], 2) :])
    return None

"""Why it would open too much to allow the commands that start with some words. An allowed command has no sandbox."""

from __future__ import annotations

import re
import shlex
from itertools import islice, product

from dashboard.model.config import Pattern
from dashboard.sources import shell

_INTERPRETERS = (
    "bash sh zsh fish dash ksh csh tcsh pwsh powershell cmd python pypy node nodejs deno bun ruby perl php lua "
    "osascript java Rscript awk gawk ash nu xonsh ipython tsx ts-node irb julia luajit tclsh expect"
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
    "docker-compose": "run exec", "podman-compose": "run exec", "helm": "", "az": "", "systemctl": "",
}  # fmt: skip
#: These run whatever is typed at them, so they are interpreters too, though only of one service.
_CONSOLES = "psql mysql mariadb sqlite mongo mongosh redis-cli duckdb"
_DESTRUCTIVE_WORDS = frozenset(
    {
        "rm", "rmi", "rmdir", "del", "delete", "remove", "destroy", "drop", "dropdb", "dropuser", "prune", "purge",
        "wipe", "wipefs", "erase", "nuke", "truncate", "flush", "flushall", "clean", "clear", "reset", "restore",
        "rollback", "uninstall", "unpublish", "unlink", "down", "teardown", "terminate", "kill", "shutdown", "reboot",
        "poweroff", "fdisk", "parted", "force", "hard", "mirror",
    }
)  # fmt: skip
#: What makes a command destructive, where no word of it says so.
_DESTRUCTIVE_COMMANDS = re.compile(
    r"git (?:checkout|rebase|filter-branch|filter-repo)\b|git (?:push|branch|tag)\b.* (?:-[a-zA-Z]*[fdD]|[+:])"
    r"|(?:terraform|tofu) apply\b"
)
_ANY_PACKAGE = "installing any package, whose install scripts then run"
_RUNS_PROJECT_CODE = "the project's code, which the agent can edit first"
#: What the worst arguments would do, for the prefixes that a pattern matches. The first match counts.
_WORST_USES = {
    r"git push": "`--force` and `--delete`, which destroy remote branches, and a push to any address",
    r"git (?:fetch|pull|clone|ls-remote)": "`--upload-pack`, which runs any program",
    r"git (?:commit|merge)": "the repository's git hooks, and options that rewrite or skip checks",
    r"git (?:branch|tag|stash|worktree|switch)": "the options and subcommands that delete work",
    r"(?:docker|podman)[ -]compose": "`-f` with any compose file, whose containers can mount the whole disk",
    r"(?:docker|podman) (?:run|exec|create)": "any command in the container",
    r"(?:docker|podman) build": "any Dockerfile, with any folder as its context",
    r"(?:npm|pnpm|yarn|pip[\d.]*|uv|uv pip|cargo|gem|brew|apt|apt-get|go) (?:install|add|i|get)": _ANY_PACKAGE,
    r"make": "other targets and `-f` with any makefile, which the agent can edit first",
    r"npm|pnpm|yarn|uv|poetry|cargo|go|pytest|tox|mvn|gradle|just|bundle|rake": _RUNS_PROJECT_CODE,
    r"gh|kubectl|helm|aws|gcloud|az": "any repository, cluster or account that your credentials reach",
}
_MOST_ALTERNATIVES = 1000


def dangers(pattern: Pattern) -> list[str]:
    """The danger of each alternative of a pattern, without repeats."""
    choices = [[word] if isinstance(word, str) else word for word in pattern]
    found = (danger_of(list(words)) for words in islice(product(*choices), _MOST_ALTERNATIVES))
    return list(dict.fromkeys(filter(None, found)))


def _name(word: str) -> str:
    """`/usr/bin/python3.12` is `python`, and `mkfs.ext4` is `mkfs`."""
    return re.sub(r"(?<![\d.])[\d.]+$|(?<=^mkfs)\..*", "", shell.program(word))


def danger_of(words: list[str]) -> str | None:
    program, name = shell.program(words[0]), _name(words[0])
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
    if name in ("docker", "podman") and operands[0] == "compose":
        return _danger_of_compose(name, words[words.index("compose") + 1 :])
    if operands[0] not in _NEED_SUBCOMMAND[name].split():
        return None
    if len(operands) == 1:
        return f"{name} {operands[0]} can do almost anything"
    if name in ("uv", "poetry"):
        return danger_of(words[words.index(operands[1], 2) :])
    return None


def _danger_of_compose(name: str, arguments: list[str]) -> str | None:
    # The options that come before the subcommand take values, such as the name of a file.
    while arguments and arguments[0].startswith("-"):
        arguments = arguments[1 if "=" in arguments[0] else 2 :]
    if not arguments:
        return f"{name} compose with any subcommand can run any container, or delete volumes"
    return f"{name} compose {arguments[0]} can do almost anything" if arguments in (["run"], ["exec"]) else None


def is_destructive(words: list[str]) -> bool:
    """Whether a command looks as if it deletes or overwrites something. A sentence, such as a message, says nothing."""
    plain = [shell.program(words[0]), *(word for word in words[1:] if " " not in word)]
    parts = {part for word in plain for part in re.split(r"[-_:.=]", word.lower())}
    return bool(parts & _DESTRUCTIVE_WORDS or _DESTRUCTIVE_COMMANDS.match(" ".join(plain)))


def is_fit_to_suggest(prefix: list[str]) -> bool:
    """This is stricter than `danger_of`: it takes no shell, interpreter or launcher, even with a fixed script."""
    runs_code = {*_INTERPRETERS.split(), *_CONSOLES.split()}
    if _name(prefix[0]) in _LAUNCHERS.split() or any(_name(word) in runs_code for word in prefix):
        return False
    return not danger_of(prefix) and not is_destructive(prefix)


def also_allowed(prefix: list[str]) -> str:
    """A sentence on what a rule for a prefix lets through, beyond the commands that were approved."""
    sentence = f"It also lets `{shlex.join(prefix)}` run with any further arguments, unasked and with no sandbox."
    typed = " ".join([shell.program(prefix[0]), *prefix[1:]])
    for pattern, worst in _WORST_USES.items():
        if re.match(rf"(?:{pattern})(?: |$)", typed):
            return f"{sentence} That includes {worst}."
    if "/" in prefix[0] and not prefix[0].startswith("/"):
        return f"{sentence} That includes any file at that path, in any project, even after the agent has edited it."
    return sentence

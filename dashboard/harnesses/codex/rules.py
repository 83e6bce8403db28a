"""Codex's rules: those of a home and of its trusted projects, and which of them match a command."""

from __future__ import annotations

import json
import logging
import os
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from dashboard.errors import UserError
from dashboard.harnesses.codex import projects
from dashboard.harnesses.codex.rule_file import RuleFile
from dashboard.harnesses.codex.rule_syntax import MistakeError
from dashboard.model.config import Rule
from dashboard.settings import read_text
from dashboard.sources import shell
from dashboard.sources.values import Json

_USUAL_SHELLS = [f"{folder}{name}" for name in ("bash", "zsh", "sh") for folder in ("/bin/", "/usr/bin/")]
_MOST_LINES_NAMED = 5
logger = logging.getLogger(__name__)


class _Tree:
    """Rules by the words of their patterns, so that a command is compared only with those that start as it does."""

    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        self._rules: list[Rule] = []
        self._by_alternatives: dict[frozenset[str], _Tree] = {}
        self._by_word: dict[str, list[_Tree]] = {}
        for rule in rules:
            node = self
            for token in rule.pattern:
                node = node._branch(frozenset([token] if isinstance(token, str) else token))
            node._rules.append(rule)

    def _branch(self, alternatives: frozenset[str]) -> _Tree:
        if alternatives not in self._by_alternatives:
            self._by_alternatives[alternatives] = branch = _Tree()
            for word in alternatives:
                self._by_word.setdefault(word, []).append(branch)
        return self._by_alternatives[alternatives]

    def matching(self, words: list[str]) -> list[Rule]:
        found, nodes = [], [self]
        for word in words:
            nodes = [branch for node in nodes for branch in node._by_word.get(word, ())]
            if not nodes:
                break
            found += [rule for node in nodes for rule in node._rules]
        return found


def _matching(trees: list[_Tree], executables: dict[str, list[str]], words: list[str]) -> list[Rule]:
    """A program with an absolute path and no rule of its own gets those of its name."""
    program, *arguments = words
    exact = [rule for tree in trees for rule in tree.matching(words)]
    if exact or not program.startswith("/"):
        return exact
    name = program.rpartition("/")[2]
    if name in executables and program not in executables[name]:
        return []
    return [rule for tree in trees for rule in tree.matching([name, *arguments])]


class _RuleFolder:
    """The `rules` folder of a home or of a project's `.codex`."""

    def __init__(self, folder: Path, project: str | None = None) -> None:
        self.rules: list[Rule] = []
        self.executables: dict[str, list[str]] = {}
        self.errors: list[str] = []
        self.notes: list[str] = []
        self._project = project
        for path in self._files(folder):
            try:
                self._add(path)
            except MistakeError as error:
                self._refuse(f"{path}, {error}")
            except UserError as error:
                self._refuse(str(error))
        self.tree = _Tree(self.rules)

    def _files(self, folder: Path) -> list[Path]:
        try:
            with os.scandir(folder) as listing:
                entries = sorted((entry for entry in listing if entry.name.endswith(".rules")), key=os.fspath)
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            self._refuse(f"{folder}: {error.strerror}")
            return []
        files = []
        for entry in entries:
            if entry.is_file(follow_symlinks=False):
                files.append(Path(entry.path))
            else:
                kind = "a symbolic link" if entry.is_symlink() else "not a regular file"
                self.notes.append(f"{entry.path} is {kind}, so Codex skips it and its rules are not in force.")
        return files

    def _refuse(self, why: str) -> None:
        where = f" in {self._project}" if self._project else ""
        self.errors.append(f"{why}. Until this is mended, no rule is in force{where}, not even a forbidden one.")

    def _add(self, path: Path) -> None:
        file = RuleFile(path, read_text(path, keep_byte_order_mark=True), self._project)
        executables = self.executables | file.executables
        for rule, words, must_match in file.examples:
            if bool(_matching([_Tree([rule])], executables, words)) != must_match:
                wrong = "does not match its `match`" if must_match else "matches its `not_match`"
                raise MistakeError(rule.line, f"the rule {wrong} example {shlex.join(words)}")
        self.rules += file.rules
        self.executables = executables
        if file.unread_lines:
            lines = ", ".join(map(str, file.unread_lines[:_MOST_LINES_NAMED]))
            more = " and later" if len(file.unread_lines) > _MOST_LINES_NAMED else ""
            self.notes.append(
                f"{path}, line {lines}{more}: codexdash does not run Starlark code, so any rules that it makes are "
                "not listed. Check them with `codex execpolicy check`."
            )


class RuleSet:
    def __init__(self, home: str, folders: list[_RuleFolder]) -> None:
        self.home = home
        self.rules = [rule for folder in folders for rule in folder.rules]
        self.errors = [error for folder in folders for error in folder.errors]
        self.notes = [note for folder in folders for note in folder.notes]
        self._trees = [folder.tree for folder in folders]
        self._executables = {name: paths for folder in folders for name, paths in folder.executables.items()}

    def in_folder(self, folder: Path) -> RuleSet:
        return self

    def matching_words(self, words: list[str]) -> list[Rule]:
        return _matching(self._trees, self._executables, words)

    def matching(self, command: str, shell_path: str | None = None) -> list[Rule]:
        """The rules for what a user would type. A plain chain is split, and anything else is judged whole."""
        shells = [shell_path] if shell_path else _USUAL_SHELLS
        commands = shell.plain_commands(command) or [[path, "-lc", command] for path in shells]
        found = {id(rule): rule for words in commands for rule in self.matching_words(words)}
        return sorted(found.values(), key=lambda rule: (rule.file, rule.line))

    def allow_line(self, prefix: Sequence[str]) -> str:
        return f'prefix_rule(pattern={json.dumps(list(prefix), ensure_ascii=False)}, decision="allow")'


class _HomeRules(RuleSet):
    """The rules of a home on this machine, whose projects can be read too."""

    def __init__(self, home: Path) -> None:
        self._own = _RuleFolder(home / "rules")
        super().__init__(str(home), [self._own])
        self._config = _config(home)
        self._of_layers: dict[Path, _RuleFolder] = {}
        self._books: dict[tuple[Path, ...], RuleSet] = {(): self}

    def in_folder(self, folder: Path) -> RuleSet:
        layers = projects.layers(folder, Path(self.home), self._config)
        trusted = tuple(layer.folder for layer in layers if layer.is_trusted)
        if trusted not in self._books:
            for layer in set(trusted) - self._of_layers.keys():
                self._of_layers[layer] = _RuleFolder(layer / "rules", project=str(layer.parent))
            self._books[trusted] = RuleSet(self.home, [self._own, *(self._of_layers[layer] for layer in trusted)])
        return self._books[trusted]


def _config(home: Path) -> Json:
    try:
        return projects.read_config(home)
    except UserError as error:
        logger.info("No project counts as trusted: %s", error)  # The report on hooks tells the user.
        return {}


def load(home: Path, *, is_local: bool = True) -> RuleSet:
    """The folders that another machine's sessions name are not this machine's, so their projects are not read."""
    return _HomeRules(home) if is_local else RuleSet(str(home), [_RuleFolder(home / "rules")])

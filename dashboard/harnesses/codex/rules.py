"""Reads Codex's `rules/*.rules`. They are Starlark, of which Python's parser reads enough. Nothing is evaluated."""

from __future__ import annotations

import ast
import json
import warnings
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, field

from dashboard.errors import UserError
from dashboard.model.config import Decision, Pattern, Rule
from dashboard.settings import read_text
from dashboard.sources import shell

_DECISIONS: dict[str, Decision] = {"allow": "allow", "prompt": "prompt", "forbidden": "forbidden"}
_USUAL_SHELLS = [f"{folder}{name}" for name in ("bash", "zsh", "sh") for folder in ("/bin/", "/usr/bin/")]


class RuleSet(Struct):
    home: str
    rules: list[Rule] = field(default_factory=list)
    #: For a program's name, the only paths of it to which the rules about that name apply.
    executables: dict[str, list[str]] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)

    def matching_words(self, words: list[str]) -> list[Rule]:
        """The rules for one command. A program with an absolute path and no rule of its own gets those of its name."""
        program, *arguments = words
        exact = [rule for rule in self.rules if _starts_with(words, rule.pattern)]
        if exact or not program.startswith("/"):
            return exact
        name = program.rpartition("/")[2]
        if name in self.executables and program not in self.executables[name]:
            return []
        return [rule for rule in self.rules if _starts_with([name, *arguments], rule.pattern)]

    def matching(self, command: str, shell_path: str | None = None) -> list[Rule]:
        """The rules for what a user would type. A plain chain is split, and anything else is judged whole."""
        shells = [shell_path] if shell_path else _USUAL_SHELLS
        commands = shell.plain_commands(command) or [[path, "-lc", command] for path in shells]
        found = [rule for words in commands for rule in self.matching_words(words)]
        return [rule for rule in self.rules if rule in found]

    def allow_line(self, prefix: Sequence[str]) -> str:
        return f'prefix_rule(pattern={json.dumps(list(prefix), ensure_ascii=False)}, decision="allow")'


def _starts_with(words: list[str], pattern: Pattern) -> bool:
    if len(words) < len(pattern):
        return False
    pairs = zip(words, pattern, strict=False)
    return all(word == wanted if isinstance(wanted, str) else word in wanted for word, wanted in pairs)


def load(home: Path) -> RuleSet:
    """Every rule of a home. A file with a fault gives none, as in Codex, and the others still load."""
    loaded = RuleSet(str(home))
    for path in sorted(home.glob("rules/*.rules")):
        try:
            rules, executables = _parse(path)
        except UserError as error:
            loaded.errors.append(str(error))
        else:
            loaded.rules += rules
            loaded.executables |= executables
    return loaded


def _parse(path: Path) -> tuple[list[Rule], dict[str, list[str]]]:
    source = read_text(path)
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(source).body
    except SyntaxError as error:
        raise UserError(f"{path}, line {error.lineno or 1}: {error.msg}") from error
    except (ValueError, RecursionError, MemoryError) as error:
        raise UserError(f"{path}, line 1: not a rules file ({error})") from error
    rules, executables = [], {}
    names: dict[str, object] = {}
    for statement in statements:
        try:
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    names[name] = _constant(value, names)
                case ast.Expr(value=ast.Call(func=ast.Name(id="prefix_rule")) as call):
                    rules.append(_rule(path, call.lineno, _arguments(call, names, "pattern", "decision")))
                case ast.Expr(value=ast.Call(func=ast.Name(id="host_executable")) as call):
                    given = _arguments(call, names, "name", "paths")
                    executables[str(given.get("name"))] = _words(given.get("paths"))
                case ast.Expr(value=ast.Call(func=ast.Name(id="network_rule")) | ast.Constant()):
                    pass
                case _:
                    raise ValueError("codexdash reads only rule calls and constants, and never runs code")
        except (ValueError, RecursionError) as error:
            raise UserError(f"{path}, line {statement.lineno}: {error}") from error
    return rules, executables


def _arguments(call: ast.Call, names: dict[str, object], *positional: str) -> dict[str, object]:
    nodes = dict(zip(positional, call.args, strict=False))
    nodes |= {keyword.arg or "**": keyword.value for keyword in call.keywords}
    return {name: _constant(node, names) for name, node in nodes.items()}


def _constant(node: ast.expr, names: dict[str, object]) -> object:
    match node:
        case ast.Constant(value=str(value)):
            return value.encode(errors="replace").decode()
        case ast.List(elts=elements):
            return [_constant(element, names) for element in elements]
        case ast.Name(id=name) if name in names:
            return names[name]
    raise ValueError(f"{ast.unparse(node)[:60]} is not text in quotes, a list, or a name set above")


def _words(value: object) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(word, str) for word in value):
        raise ValueError("expected a list of words in quotes")
    return value


def _rule(path: Path, line: int, given: dict[str, object]) -> Rule:
    if unknown := given.keys() - {"pattern", "decision", "justification", "match", "not_match"}:
        raise ValueError(f"prefix_rule has no argument {min(unknown)}")
    written, decision = given.get("pattern"), given.get("decision", "allow")
    if not isinstance(written, list) or not written or [] in written:
        raise ValueError("pattern must be a list of words, and not empty")
    if not isinstance(decision, str) or decision not in _DECISIONS:
        raise ValueError(f"decision must be one of {', '.join(_DECISIONS)}, not {decision!r}")
    pattern: Pattern = [token if isinstance(token, str) else _words(token) for token in written]
    return Rule(str(path), line, pattern, _DECISIONS[decision], str(given.get("justification", "")) or None)

"""`rules/*.rules`. Python's parser reads this subset of Starlark; nothing is evaluated."""

from __future__ import annotations

import ast
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dashboard.errors import UserError
from dashboard.settings import read_text
from dashboard.sources import shell

DECISIONS = ("allow", "prompt", "forbidden")
_USUAL_SHELLS = [f"{folder}{name}" for name in ("bash", "zsh", "sh") for folder in ("/bin/", "/usr/bin/")]

Pattern = list[str | list[str]]


class Rule(NamedTuple):
    file: str
    line: int
    pattern: Pattern
    decision: str
    justification: str | None


@dataclass
class RuleSet:
    rules: list[Rule] = field(default_factory=list)
    #: The only paths of a program for which rules about its bare name count.
    executables: dict[str, list[str]] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)

    def matching_words(self, words: list[str]) -> list[Rule]:
        """The rules for one command. An absolute program that has none falls back to its name's."""
        exact = [rule for rule in self.rules if _starts(words, rule.pattern)]
        name = words[0].rpartition("/")[2]
        if exact or not words[0].startswith("/") or words[0] not in self.executables.get(name, [words[0]]):
            return exact
        return [rule for rule in self.rules if _starts([name, *words[1:]], rule.pattern)]

    def matching(self, script: str, shell_path: str | None = None) -> list[Rule]:
        """The rules for what a user would type. A plain chain is split, and anything else is judged whole."""
        whole = [[path, "-lc", script] for path in ([shell_path] if shell_path else _USUAL_SHELLS)]
        found = [rule for words in shell.plain_commands(script) or whole for rule in self.matching_words(words)]
        return [rule for rule in self.rules if rule in found]


def _starts(words: list[str], pattern: Pattern) -> bool:
    pairs = zip(words, pattern, strict=False)
    return len(words) >= len(pattern) and all(
        word == want if isinstance(want, str) else word in want for word, want in pairs
    )


def load(home: Path) -> RuleSet:
    """Every rule of a home. A file with a fault gives none, as in Codex, and the others still load."""
    loaded = RuleSet()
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
    nodes = dict(zip(positional, call.args, strict=False)) | {
        keyword.arg or "**": keyword.value for keyword in call.keywords
    }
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
    if decision not in DECISIONS:
        raise ValueError(f"decision must be one of {', '.join(DECISIONS)}, not {decision!r}")
    pattern: Pattern = [token if isinstance(token, str) else _words(token) for token in written]
    return Rule(str(path), line, pattern, str(decision), str(given.get("justification", "")) or None)

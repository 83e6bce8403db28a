"""Reads one of Codex's `.rules` files. It follows calls and constants, and never runs code."""

from __future__ import annotations

import ast
import re
import shlex
from pathlib import Path
from typing import NamedTuple

from dashboard.harnesses.codex import rule_syntax
from dashboard.harnesses.codex.rule_syntax import MistakeError
from dashboard.model.config import Decision, Pattern, Rule

_DECISIONS: dict[str, Decision] = {"allow": "allow", "prompt": "prompt", "forbidden": "forbidden"}
_PROTOCOLS = ("http", "https", "https_connect", "http-connect", "socks5_tcp", "socks5_udp")
_HOST = re.compile(r"\[[^\s*/?#\]]+\](?::\d+)?|(?!\[|\.+$)[^\s*/?#]+")
#: The parameters of each function, in order.
_PARAMETERS = {
    "prefix_rule": ("pattern", "decision", "match", "not_match", "justification"),
    "network_rule": ("host", "protocol", "decision", "justification"),
    "host_executable": ("name", "paths"),
}


class Example(NamedTuple):
    """A command that a rule must match, or must not."""

    rule: Rule
    words: list[str]
    must_match: bool


class _ComputedError(Exception):
    """Only running the code would give this value."""


class RuleFile:
    """Raises `MistakeError` for a file that Codex refuses."""

    def __init__(self, path: Path, source: str, project: str | None) -> None:
        self.rules: list[Rule] = []
        self.examples: list[Example] = []
        #: For a program's name, the only paths of it to which the rules about that name apply.
        self.executables: dict[str, list[str]] = {}
        #: The lines of the statements that Codex runs and we do not.
        self.unread_lines: list[int] = []
        self._path, self._project = path, project
        self._constants: dict[str, object] = {}
        self._computed: set[str] = set()
        for statement in rule_syntax.parse(source):
            try:
                self._read(statement)
            except _ComputedError:
                self._pass_over(statement)
            except (ValueError, RecursionError) as error:
                raise MistakeError(statement.lineno, str(error)) from error

    def _read(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                self._constants[name] = self._constant(value)
            case ast.Expr(value=ast.Call(func=ast.Name(id="prefix_rule")) as call):
                self._add_rule(call.lineno, self._arguments("prefix_rule", call))
            case ast.Expr(value=ast.Call(func=ast.Name(id="host_executable")) as call):
                self._add_executable(self._arguments("host_executable", call))
            case ast.Expr(value=ast.Call(func=ast.Name(id="network_rule")) as call):
                _check_network_rule(self._arguments("network_rule", call))
            case ast.Expr(value=ast.Call(func=ast.Name(id="fail"))):
                raise ValueError("it calls fail")
            case ast.Expr(value=ast.Constant()) | ast.Pass():
                pass
            case _:
                raise _ComputedError

    def _pass_over(self, statement: ast.stmt) -> None:
        """Forget each constant that the statement may change."""
        self.unread_lines.append(statement.lineno)
        changed = rule_syntax.assigned_in(statement)
        for node in ast.walk(statement):
            match node:
                case ast.Attribute(value=ast.Name(id=name)) | ast.Subscript(value=ast.Name(id=name), ctx=ast.Store()):
                    changed.add(name)
        self._computed |= changed
        for name in changed:
            self._constants.pop(name, None)

    def _arguments(self, function: str, call: ast.Call) -> dict[str, object]:
        parameters = _PARAMETERS[function]
        if len(call.args) > len(parameters):
            raise ValueError(f"{function} has too many arguments")
        given = {name: self._constant(node) for name, node in zip(parameters, call.args, strict=False)}
        for keyword in call.keywords:
            if keyword.arg is None:
                raise _ComputedError
            if keyword.arg not in parameters:
                raise ValueError(f"{function} has no argument {keyword.arg}")
            if keyword.arg in given:
                raise ValueError(f"{keyword.arg} is given twice")
            given[keyword.arg] = self._constant(keyword.value)
        return given

    def _constant(self, node: ast.expr) -> object:
        match node:
            case ast.Constant(value=str(value)):
                return value.encode(errors="replace").decode()
            case ast.Constant(value=other):
                return other
            case ast.List(elts=elements):
                return [self._constant(element) for element in elements]
            case ast.Tuple(elts=elements):
                return tuple(self._constant(element) for element in elements)
            case ast.Name(id=name) if name in self._constants:
                return self._constants[name]
            case ast.Name(id=name) if name not in self._computed and name not in rule_syntax.BUILT_IN:
                raise ValueError(f"{name} is used before it is set")
        raise _ComputedError

    def _add_rule(self, line: int, given: dict[str, object]) -> None:
        written, decision = given.get("pattern"), given.get("decision", "allow")
        if not isinstance(written, list) or not written or [] in written:
            raise ValueError("pattern must be a list of words, and not empty")
        if not isinstance(decision, str) or decision not in _DECISIONS:
            raise ValueError(f"decision must be one of {', '.join(_DECISIONS)}")
        pattern: Pattern = [token if isinstance(token, str) else _words(token) for token in written]
        rule = Rule(str(self._path), line, pattern, _DECISIONS[decision], _justification(given), self._project)
        self.rules.append(rule)
        for key in ("match", "not_match"):
            examples = given.get(key, [])
            if not isinstance(examples, list):
                raise ValueError(f"{key} must be a list of commands")
            self.examples += [Example(rule, _example(example), key == "match") for example in examples]

    def _add_executable(self, given: dict[str, object]) -> None:
        name, paths = given.get("name"), _words(given.get("paths"))
        if not isinstance(name, str) or not name or "/" in name:
            raise ValueError("name must be the name of a program, with no folder")
        if not all(path.startswith("/") and Path(path).name == name for path in paths):
            raise ValueError(f"each of paths must start with / and end with {name}")
        self.executables[name] = paths


def _words(value: object) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(word, str) for word in value):
        raise ValueError("expected a list of words in quotes")
    return value


def _example(written: object) -> list[str]:
    if isinstance(written, str):
        # A `#` starts a comment only at the start of a word, which `shlex` cannot be told.
        words = shlex.split(written, comments=re.search(r"[^\s]#", written) is None)
    else:
        words = _words(written)
    if not words:
        raise ValueError("an example cannot be empty")
    return words


def _justification(given: dict[str, object]) -> str | None:
    if "justification" not in given:
        return None
    justification = given["justification"]
    if not isinstance(justification, str) or not justification.strip():
        raise ValueError("justification must be text in quotes, and not empty")
    return justification


def _check_network_rule(given: dict[str, object]) -> None:
    host = given.get("host")
    if not isinstance(host, str) or not _HOST.fullmatch(host.strip()):
        raise ValueError("host must be one host's name or address, with no wildcard, scheme or path")
    if given.get("protocol") not in _PROTOCOLS:
        raise ValueError(f"protocol must be one of {', '.join(_PROTOCOLS)}")
    if given.get("decision") not in (*_DECISIONS, "deny"):
        raise ValueError(f"decision must be one of {', '.join(_DECISIONS)}, deny")
    _justification(given)

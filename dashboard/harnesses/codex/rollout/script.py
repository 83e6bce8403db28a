"""Finds the tool calls in a code-mode script by following its syntax tree. Nothing is ever run."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from dashboard.sources.values import parse, string

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

#: Stands for whatever only running the script would tell, alone or inside a string.
UNKNOWN = "\ufff9"

_FUNCTIONS = ("arrow_function", "function_expression", "function_declaration")
_BRANCHES = ("if_statement", "ternary_expression", "switch_statement")
_LOOPS = ("for_statement", "while_statement", "do_statement")
_PRINTERS = ("text", "image")
_CONSTANTS = {"true": True, "false": False, "null": None, "undefined": None}
_SIMPLE_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\u\{([0-9a-fA-F]{1,5})\}|\\x([0-9a-fA-F]{2})|\\(.)", re.DOTALL)
_STEP_BUDGET = 50_000
_LONGEST_VALUE = 4 << 20

Scope = dict[str, object]
#: For each choice that leads to a place in the script, the alternative taken.
Branches = dict[int, int]


class ToolCall(NamedTuple):
    tool: str
    #: The first argument: an object, or a string for a patch.
    argument: object
    #: Whether the script may finish without making this call.
    conditional: bool
    #: Whether it may be made more than once.
    repeats: bool
    #: Whether it is made at the same time as others, under `Promise.all` or the like.
    parallel: bool
    #: The fewest and the most pieces that the script can print in a run that makes this call.
    prints: tuple[int, int | None] = (0, None)


class _Print(NamedTuple):
    branches: Branches
    may_be_skipped: bool
    repeats: bool


class _Function(NamedTuple):
    node: Node
    scope: Scope


class _TooComplexError(Exception):
    pass


@cache
def _parser() -> Parser:
    import tree_sitter_javascript
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_javascript.language()))


def tool_calls(source: str) -> list[ToolCall]:
    """The calls of `tools.*`, in order, with their arguments as far as constants give them."""
    walk = _Walk()
    try:
        walk.value(_parser().parse(source.encode()).root_node, {})
    except (_TooComplexError, RecursionError):
        # The calls found so far are right. What the script prints after them is not known.
        return walk.calls
    return [
        call._replace(prints=_print_range(branches, walk.prints)) if call.conditional else call
        for call, branches in zip(walk.calls, walk.call_branches, strict=True)
    ]


def _print_range(taken: Branches, prints: list[_Print]) -> tuple[int, int | None]:
    possible = [one for one in prints if all(taken.get(choice, way) == way for choice, way in one.branches.items())]
    fewest = sum(one.branches.keys() <= taken.keys() and not one.may_be_skipped for one in possible)
    return fewest, None if any(one.repeats for one in possible) else len(possible)


def _source(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def _unescape(literal: str) -> str:
    def character(escape: re.Match[str]) -> str:
        if code := escape[1] or escape[2]:
            return "\ufffd" if 0xD800 <= int(code, 16) <= 0xDFFF else chr(int(code, 16))
        return _SIMPLE_ESCAPES.get(escape[3], escape[3]) if escape[3] else string(parse(f'"{escape[0]}"'))

    return _ESCAPE.sub(character, literal) if "\\" in literal else literal


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    return str(value) if type(value) is int else UNKNOWN


class _Walk:
    """Follows a script in the order in which it would run, and keeps the values that are constants."""

    def __init__(self) -> None:
        self.calls: list[ToolCall] = []
        self.call_branches: list[Branches] = []
        self.prints: list[_Print] = []
        self.branches: Branches = {}
        self.conditional = self.repeats = self.parallel = self.may_have_left = self.catches = False
        self.entered: list[int] = []
        self.budget = _STEP_BUDGET

    def value(self, node: Node | None, scope: Scope) -> object:
        """Visit a node once, noting its calls, and give its value if that is a constant."""
        if node is None:
            return UNKNOWN
        self.budget -= 1
        if self.budget < 0:
            raise _TooComplexError
        kind, child = node.type, node.child_by_field_name
        if kind == "string":
            return _unescape(_source(node)[1:-1])
        if kind in ("identifier", "shorthand_property_identifier"):
            return scope.get(_source(node), UNKNOWN)
        if kind in _CONSTANTS:
            return _CONSTANTS[kind]
        if kind in _FUNCTIONS:
            return _Function(node, scope)
        if kind == "call_expression":
            return self._call(node, scope)
        if kind == "object":
            return self._object(node, scope)
        if kind == "array":
            return self._elements(node, scope)
        if kind == "template_string":
            return self._template(node, scope)
        if kind == "number":
            digits = _source(node)
            return int(digits) if digits.isdecimal() and len(digits) < 16 else UNKNOWN
        if kind == "binary_expression":
            return self._binary(node, scope)
        if kind == "member_expression":
            return _member(self.value(child("object"), scope), _source(child("property")))
        if kind == "subscript_expression":
            return _member(self.value(child("object"), scope), self.value(child("index"), scope))
        if kind in ("await_expression", "parenthesized_expression", "template_substitution"):
            values = [self.value(inner, scope) for inner in node.named_children]
            return values[-1] if values else UNKNOWN
        self._statement(node, scope)
        return UNKNOWN

    def _statement(self, node: Node, scope: Scope) -> None:
        kind, child = node.type, node.child_by_field_name
        if kind == "variable_declarator":
            self._bind(child("name"), self.value(child("value"), scope), scope)
        elif kind in ("assignment_expression", "augmented_assignment_expression"):
            value = self.value(child("right"), scope)
            certain = kind == "assignment_expression" and not self.conditional
            self._bind(child("left"), value if certain else UNKNOWN, scope)
        elif kind == "for_in_statement":
            elements = self.value(child("right"), scope)
            if isinstance(elements, list) and _source(child("operator")) == "of":
                for element in elements:
                    self._bind(child("left"), element, scope)
                    self._branch([child("body")], scope, conditional=False)
            else:
                self._bind(child("left"), UNKNOWN, scope)
                self._branch([child("body")], scope, repeats=True)
        elif kind in _BRANCHES:
            self.value(node.named_child(0) if node.named_child_count else None, scope)
            self._branch(node.named_children[1:], scope, exclusive=True)
        elif kind in _LOOPS:
            self._branch([child("condition"), child("body")], scope, repeats=True)
        elif kind == "catch_clause":
            self._branch([child("body")], scope)
        else:
            children = node.named_children
            self.catches |= kind == "try_statement"
            for inner in children:  # Declared functions can be called before they appear.
                if inner.type == "function_declaration":
                    scope[_source(inner.child_by_field_name("name"))] = _Function(inner, scope)
            for inner in children:
                self.value(inner, scope)
            if kind in ("break_statement", "continue_statement") or (kind == "return_statement" and self.conditional):
                self.may_have_left = True

    def _branch(
        self,
        nodes: Sequence[Node | None],
        scope: Scope,
        *,
        conditional: bool = True,
        repeats: bool = False,
        exclusive: bool = False,
    ) -> None:
        """Visit nodes that may be skipped or repeated. If they are `exclusive`, a run visits at most one of them."""
        was_conditional, did_repeat, outer_branches = self.conditional, self.repeats, self.branches
        choice = self.budget  # The budget falls with every step, so it is a unique id for this choice.
        self.conditional |= conditional
        self.repeats |= repeats
        for position, node in enumerate(nodes):
            self.branches = outer_branches | {choice: position if exclusive else 0}
            self.value(node, scope)
        self.conditional, self.repeats, self.branches = was_conditional, did_repeat, outer_branches

    def _bind(self, target: Node | None, value: object, scope: Scope) -> None:
        if target is None:
            return
        kind, child = target.type, target.child_by_field_name
        if kind in ("identifier", "shorthand_property_identifier_pattern"):
            scope[_source(target)] = value
        elif kind in ("assignment_pattern", "object_assignment_pattern"):
            self._bind(child("left"), self.value(child("right"), scope) if value is None else value, scope)
        elif kind in ("array_pattern", "formal_parameters"):
            for position, inner in enumerate(target.named_children):
                self._bind(inner, _member(value, position), scope)
        elif kind == "object_pattern":
            for inner in target.named_children:
                key = inner.child_by_field_name("key") or inner.child_by_field_name("left") or inner
                self._bind(inner.child_by_field_name("value") or inner, _member(value, _source(key)), scope)
        elif kind == "member_expression" and isinstance(owner := self.value(child("object"), scope), dict):
            owner[_source(child("property"))] = value

    def _object(self, node: Node, scope: Scope) -> object:
        fields: Scope = {}
        for entry in node.named_children:
            if entry.type == "pair":
                key = entry.child_by_field_name("key")
                name = _as_text(self.value(key, scope)) if key and key.type == "string" else _source(key)
                fields[name] = self.value(entry.child_by_field_name("value"), scope)
            elif entry.type == "shorthand_property_identifier":
                fields[_source(entry)] = self.value(entry, scope)
            elif entry.type == "spread_element" and isinstance(more := self.value(entry.named_child(0), scope), dict):
                fields |= more
        return fields

    def _elements(self, node: Node, scope: Scope) -> list[object]:
        elements: list[object] = []
        for entry in node.named_children:
            if entry.type == "spread_element":
                more = self.value(entry.named_child(0), scope)
                elements += more[:1000] if isinstance(more, list) else [UNKNOWN]
            elif entry.type != "comment":
                elements.append(self.value(entry, scope))
        return elements

    def _template(self, node: Node, scope: Scope, *, raw: bool = False) -> str:
        pieces = []
        for piece in node.named_children:
            if piece.type == "template_substitution":
                pieces.append(_as_text(self.value(piece, scope)))
            else:
                pieces.append(_source(piece) if raw else _unescape(_source(piece)))
        return "".join(pieces)[:_LONGEST_VALUE]

    def _binary(self, node: Node, scope: Scope) -> object:
        child = node.child_by_field_name
        left, operator = self.value(child("left"), scope), _source(child("operator"))
        if operator in ("&&", "||", "??"):
            self._branch([child("right")], scope)
            return UNKNOWN
        right = self.value(child("right"), scope)
        if operator == "+" and (isinstance(left, str) or isinstance(right, str)):
            return (_as_text(left) + _as_text(right))[:_LONGEST_VALUE]
        return UNKNOWN

    def _call(self, node: Node, scope: Scope) -> object:
        callee, listed = node.child_by_field_name("function"), node.child_by_field_name("arguments")
        if callee is None or listed is None:
            return UNKNOWN
        if listed.type == "template_string":
            return self._template(listed, scope, raw=True) if _source(callee) == "String.raw" else UNKNOWN
        holder = callee.child_by_field_name("object")
        method = _source(callee.child_by_field_name("property"))
        if holder is not None and holder.type == "identifier" and _source(holder) == "tools":
            tool = method or _as_text(self.value(callee.child_by_field_name("index"), scope))
            argument = next(iter(self._elements(listed, scope)), None)
            conditional = self.conditional or self.may_have_left
            self.calls.append(ToolCall(tool, _plain(argument), conditional, self.repeats, self.parallel))
            self.call_branches.append(self.branches)
            return UNKNOWN
        subject = self.value(holder or callee, scope)
        was_parallel = self.parallel
        self.parallel |= holder is not None and holder.type == "identifier" and _source(holder) == "Promise"
        arguments = self._elements(listed, scope)
        self.parallel = was_parallel
        if holder is None and isinstance(subject, _Function):
            return self._enter(subject, arguments)
        if holder is None and _source(callee) == "exit":
            self.may_have_left = True
        if holder is None and _source(callee) in _PRINTERS:
            self.prints.append(_Print(self.branches, self.may_have_left or self.catches or self.repeats, self.repeats))
        if isinstance(subject, list):
            if method == "join":
                separator = _as_text(arguments[0]) if arguments else ","
                return separator[:100].join(map(_as_text, subject))[:_LONGEST_VALUE]
            if method == "push":
                subject += arguments if not self.conditional else [UNKNOWN]
            if method in ("map", "forEach", "flatMap") and arguments and isinstance(arguments[0], _Function):
                return [self._enter(arguments[0], [element, index]) for index, element in enumerate(list(subject))]
        for callback in arguments:
            if isinstance(callback, _Function):
                before = self.conditional, self.repeats
                self.conditional = self.repeats = True
                self._enter(callback, UNKNOWN)
                self.conditional, self.repeats = before
        return UNKNOWN

    def _enter(self, function: _Function, arguments: object) -> object:
        if function.node.id in self.entered:
            return UNKNOWN
        child, scope, left_before = function.node.child_by_field_name, dict(function.scope), self.may_have_left
        self._bind(child("parameters"), arguments, scope)
        self._bind(child("parameter"), _member(arguments, 0), scope)
        self.entered.append(function.node.id)
        result = self.value(child("body"), scope)
        self.entered.pop()
        self.may_have_left = left_before
        return result


def _member(owner: object, key: object) -> object:
    if isinstance(owner, dict) and isinstance(key, str) and key != UNKNOWN:
        return owner.get(key)
    if isinstance(owner, list) and type(key) is int:
        return owner[key] if key < len(owner) else None
    return UNKNOWN


def _plain(value: object, depth: int = 5) -> object:
    """A copy that is JSON: no functions and no cycles."""
    if isinstance(value, _Function) or (not depth and isinstance(value, dict | list)):
        return UNKNOWN
    if isinstance(value, dict):
        return {key: _plain(inner, depth - 1) for key, inner in value.items()}
    return [_plain(inner, depth - 1) for inner in value] if isinstance(value, list) else value

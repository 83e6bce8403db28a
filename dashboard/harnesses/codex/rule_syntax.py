"""Parses Starlark with Python's parser, and refuses what only Python takes."""

from __future__ import annotations

import ast
import io
import tokenize
import warnings

BUILT_IN = {
    "abs", "all", "any", "bool", "bytes", "chr", "dict", "dir", "enumerate", "float", "getattr", "hasattr", "hash",
    "fail", "int", "len", "list", "max", "min", "ord", "range", "repr", "reversed", "sorted", "str", "tuple", "type",
    "zip", "prefix_rule", "network_rule", "host_executable",
}  # fmt: skip
_ONLY_PYTHON = (
    ast.Import, ast.ImportFrom, ast.While, ast.ClassDef, ast.Try, ast.With, ast.Assert, ast.Raise, ast.Global,
    ast.Nonlocal, ast.Delete, ast.Match, ast.AsyncFunctionDef, ast.Set, ast.SetComp, ast.GeneratorExp, ast.NamedExpr,
    ast.Yield, ast.YieldFrom,
)  # fmt: skip
_LINE_ENDS = (tokenize.NL, tokenize.COMMENT)


class MistakeError(Exception):
    """Codex refuses the file."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"line {line}: {message}")


def parse(source: str) -> list[ast.stmt]:
    if source.startswith("\ufeff"):
        raise MistakeError(1, "it starts with a byte-order mark; save it without one")
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(source)
            compile(module, "rules", "exec")  # This runs nothing. It finds such mistakes as a repeated argument.
            _check_tokens(source.replace("\r\n", "\n"))
    except SyntaxError as error:
        raise MistakeError(error.lineno or 1, error.msg) from error
    except (ValueError, RecursionError, MemoryError, tokenize.TokenError) as error:
        raise MistakeError(1, f"not a rules file ({error})") from error
    _check_nodes(module)
    return module.body


def _check_tokens(source: str) -> None:
    previous_end, follows_text = (0, 0), False
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        line, column = token.start
        gap = token.line[previous_end[1] if previous_end[0] == line else 0 : column]
        # A line that is blank, or only a comment, may be indented in any way.
        is_blank_line = token.type in _LINE_ENDS and previous_end[0] != line
        if not is_blank_line and ("\t" in gap or (token.type == tokenize.INDENT and "\t" in token.string)):
            raise MistakeError(line, "tabs are not allowed; use spaces")
        if token.type not in (tokenize.STRING, tokenize.COMMENT) and ("\r" in token.string or "\f" in gap):
            raise MistakeError(line, "it has a stray carriage return or form feed")
        if token.type == tokenize.STRING and follows_text:
            raise MistakeError(line, "two texts in quotes need a comma or a + between them")
        if token.type == tokenize.STRING and token.string[0] in "uU":
            raise MistakeError(line, "a text in quotes cannot start with u")
        if token.type == tokenize.NAME and not token.string.isascii():
            raise MistakeError(line, f"the name {token.string} must be ASCII")
        previous_end = token.end
        if token.type not in _LINE_ENDS:
            follows_text = token.type == tokenize.STRING


def _check_nodes(module: ast.Module) -> None:
    defined = BUILT_IN | assigned_in(module) | {node.arg for node in ast.walk(module) if isinstance(node, ast.arg)}
    for node in ast.walk(module):
        match node:
            case ast.Name(id=name) if name not in defined:
                raise MistakeError(node.lineno, f"{name} is not defined; text needs quotes")
            case ast.List(elts=elements) if any(isinstance(element, ast.Starred) for element in elements):
                raise MistakeError(node.lineno, "a list cannot be unpacked with *; join lists with +")
            case ast.Compare(ops=[_, _, *_] | [ast.Is() | ast.IsNot()]) | ast.BinOp(op=ast.Pow()):
                raise MistakeError(node.lineno, "this is Python, and not Starlark")
        if isinstance(node, _ONLY_PYTHON):
            raise MistakeError(node.lineno, "this is Python, and not Starlark")


def assigned_in(tree: ast.AST) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.FunctionDef(name=name):
                names.add(name)
    return names

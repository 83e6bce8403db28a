"""Two ends that differ in what they send must differ in their protocol's number, so that they refuse each other."""

import hashlib
from typing import get_args

import msgspec.inspect

from dashboard.live.snapshot import Snapshot
from dashboard.remote import calls, wire

#: When the test fails, raise `wire.PROTOCOL` and add a line here. A released line never changes.
FINGERPRINTS = {1: "7c622a2de45ddf0b"}


def shape(node, seen):
    """The names, order and limits of a type's fields, without its docstrings or the module that it is in."""
    if isinstance(node, tuple | list):
        return [shape(each, seen) for each in node]
    if not isinstance(node, msgspec.Struct):
        return node
    if isinstance(node, msgspec.inspect.Field):
        return [node.encode_name, node.required, shape(node.type, seen)]
    if hasattr(node, "fields"):
        if str(node.cls) in seen:
            return node.cls.__name__
        seen.add(str(node.cls))
    facts = {
        name: getattr(node, name)
        for name in ("fields", "tag", "values", "max_length", "ge", "le")
        if hasattr(node, name)
    }
    inner = [
        getattr(node, name)
        for name in ("type", "types", "item_type", "item_types", "key_type", "value_type")
        if hasattr(node, name)
    ]
    if "values" in facts:
        facts["values"] = sorted(facts["values"], key=str)
    return [type(node).__name__, shape([*facts.values(), *inner], seen)]


def test_the_protocols_number_changes_with_its_types():
    kinds = [*get_args(wire.ToHost), *get_args(wire.FromHost), Snapshot]
    for _, signature in sorted(calls.SIGNATURES.items()):
        kinds += [signature.arguments, signature.result]
    described = [sorted(calls.SIGNATURES), shape(msgspec.inspect.multi_type_info(kinds), set())]
    assert hashlib.sha256(repr(described).encode()).hexdigest()[:16] == FINGERPRINTS[wire.PROTOCOL]

"""Two versions with one protocol number must be able to read each other."""

import inspect
import json
from pathlib import Path
from typing import get_args

import msgspec.inspect

from dashboard.backend import Backend
from dashboard.live.snapshot import Snapshot
from dashboard.remote import calls, wire
from dashboard.remote.fleet import Fleet

RECORDED = Path(__file__).with_name("protocol.json")
#: These are about this machine alone, or are built on calls that are routed.
NOT_ROUTED = {
    "apply_capture", "check_harness", "find_session", "harness_titles", "identities", "index_totals", "log_folders",
    "narrowed", "plan_capture", "sqlite_version", "apply_connect", "connections", "plan_connect", "own_hook_setup",
    "plan_replay", "why", "archive_explanation", "archive_status", "expired_named", "expiring", "forget",
    "is_archive_on", "plan_forget", "plan_restore", "restore", "switch_archive",
}  # fmt: skip


def described(node, records):
    """A type in words. The fields of the structs in it are added to `records`."""
    assert not isinstance(node, msgspec.inspect.NamedTupleType), f"{node.cls} would be sent by position"
    if isinstance(node, msgspec.inspect.StructType):
        name = getattr(node.cls, "__origin__", node.cls).__name__
        if name not in records:
            records[name] = {}
            for field in node.fields:
                is_generic = name == "Item" and field.name == "detail"
                kind = described(field.type, records)
                records[name][field.name] = ("detail" if is_generic else kind) + ("" if field.required else "?")
        return name
    if isinstance(node, msgspec.inspect.LiteralType):
        return "|".join(sorted(map(str, node.values)))
    inner = [getattr(node, name) for name in ("type", "item_type", "key_type", "value_type") if hasattr(node, name)]
    inner += [*getattr(node, "types", ()), *getattr(node, "item_types", ())]
    name = type(node).__name__.removesuffix("Type")
    return f"{name}[{', '.join(described(each, records) for each in inner)}]" if inner else name


def present():
    records = {}

    def of(kind):
        return described(msgspec.inspect.type_info(kind), records)

    for kind in (*get_args(wire.ToHost), *get_args(wire.FromHost), Snapshot):
        of(kind)
    for name, signature in calls.SIGNATURES.items():
        parameters = inspect.signature(getattr(Backend, name)).parameters
        records[f"{name}()"] = {"return": of(signature.result)} | {
            key: of(kind) + ("" if parameters[key].default is inspect.Parameter.empty else "?")
            for key, kind in signature.arguments.items()
        }
    return records


def test_only_what_an_older_version_can_do_without_is_added(request):
    """If it fails, give the new field a default. Otherwise raise `wire.PROTOCOL`, and run with --snapshot-update."""
    now = present()
    if request.config.getoption("--snapshot-update"):
        RECORDED.write_text(json.dumps({"protocol": wire.PROTOCOL, "types": now}, indent=1, sort_keys=True) + "\n")
    recorded = json.loads(RECORDED.read_text())
    assert recorded["protocol"] == wire.PROTOCOL
    for name, fields in recorded["types"].items():
        kept = {key: kind for key, kind in now[name].items() if key in fields or not kind.endswith("?")}
        assert kept == fields, name


def test_each_call_of_the_backend_is_routed_to_hosts_or_is_known_to_be_local():
    public = {name for name, _ in inspect.getmembers(Backend, inspect.isfunction) if not name.startswith("_")}
    assert public - vars(Fleet).keys() == NOT_ROUTED

"""The fields that are read from a rollout's commonest records.

A line is decoded straight into these, which is quicker than making dictionaries. One that does not fit, because it is
of another type or has an odd value, is decoded as plain JSON and then `shaped`.
"""

import operator
from collections.abc import Iterable
from functools import reduce
from typing import Any, ClassVar

from msgspec import UNSET, Struct, defstruct, field, json

from dashboard.harnesses.codex.rollout.tokens import LoggedLimits, LoggedUsage
from dashboard.sources.values import EPOCH, Amount, Count, Integer, Moment

Shape = type["Payload"]


class Payload(Struct, gc=False):
    """Several types of payload can have the same fields. Each is decoded into the subclass that `tagged` makes."""

    type: ClassVar[str] = ""


class ModelMessage(Payload):
    """Words that the model was given, or that it produced."""

    role: str = ""
    author: str = ""
    content: Any = None
    internal_chat_message_metadata_passthrough: Any = None


class ModelReasoning(Payload):
    summary: Any = None


class ModelTools(Payload):
    tools: Any = None


class ModelCall(Payload):
    id: str | None = None
    name: str = ""
    arguments: Any = None
    call_id: str | None = None
    input: Any = None
    action: Any = None
    encrypted_function_args: Any = None


class CallOutput(Payload):
    call_id: str | None = None
    output: Any = None


class Said(Payload):
    """Codex's own account of a prompt or a reply."""

    message: Any = None
    content: Any = None
    phase: Any = None
    questions: Any = None
    images: Any = None
    local_images: Any = None


class Duration(Struct, frozen=True, gc=False):
    secs: Amount = 0
    nanos: Amount = 0


class Report(Payload):
    """Codex's own account of a command, a patch or a tool's call. Each type has a few of the fields."""

    id: str = ""
    call_id: str = ""
    command: list[str] | str = ""
    source: Any = None
    status: Any = None
    aggregated_output: str | None = None
    exit_code: Integer | None = None
    duration: Duration | None = None
    changes: Any = None
    success: Any = None
    invocation: Any = None
    server: Any = None
    tool: Any = None
    arguments: Any = None
    result: Any = None
    content_items: Any = None
    error: Any = None
    event_id: str = ""
    agent_thread_id: Any = None


class ReportEvent(Report):
    """In older versions an event is itself the report."""

    started_at_ms: Count | None = None
    completed_at_ms: Count | None = None


class CompletedItem(Report):
    """In newer versions the report is an item, and so is what was said."""

    kind: str = field(default="", name="type")
    message: Any = None
    content: Any = None
    phase: Any = None
    questions: Any = None
    images: Any = None
    local_images: Any = None
    text: Any = None


class Completion(Payload):
    item: CompletedItem | None = None
    started_at_ms: Count | None = None
    completed_at_ms: Count | None = None


class TurnEvent(Payload):
    turn_id: str | None = None
    model_context_window: Count | None = None
    last_agent_message: Any = UNSET
    error: Any = None


class TokenInfo(Struct, gc=False):
    total_token_usage: LoggedUsage = LoggedUsage()
    last_token_usage: LoggedUsage = LoggedUsage()
    model_context_window: Count | None = None


class TokenCount(Payload):
    info: TokenInfo | None = None
    rate_limits: LoggedLimits | None = None


class Notice(Payload):
    """The rarer events. Each type has one of the fields."""

    message: Any = None
    goal: Any = None
    thread_settings: Any = None
    thread_name: Any = None
    num_turns: Count = 0
    guardian: Any = None


class ResponseUsage(Payload):
    thread_id: Any = None
    response_id: str = ""
    usage: LoggedUsage = LoggedUsage()


class Record(Struct, kw_only=True, gc=False):
    type: ClassVar[str] = ""

    timestamp: Moment = EPOCH
    ordinal: Any = None


def tagged(name: str, shape: Shape) -> type[Any]:
    return defstruct(shape.__name__, [], bases=(shape,), tag=name, namespace={"type": name})


def decoder(payloads: dict[str, Iterable[Any]]) -> json.Decoder[Any]:
    """For some types of record, each with the types that its payload can have."""
    records = [
        defstruct("Record", [("payload", _union(shapes))], bases=(Record,), tag=kind, namespace={"type": kind})
        for kind, shapes in payloads.items()
    ]
    return json.Decoder(_union(records))


def _union(types: Iterable[Any]) -> Any:
    return reduce(operator.or_, types)

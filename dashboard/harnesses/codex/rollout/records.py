"""The fields that are read from a rollout's commonest records.

A line is decoded straight into these, which is quicker than making dictionaries. One that does not fit, because it is
of another type or has an odd value, is decoded as plain JSON and then `shaped`.
"""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any, ClassVar

from msgspec import UNSET, Meta, Struct, json

from dashboard.harnesses.codex.rollout.tokens import LoggedLimits, LoggedUsage
from dashboard.sources.values import Amount


class ResponseItem(Struct, gc=False):
    """Something that the model was given, or that it produced. Each type has a few of the fields."""

    type: str = ""
    id: str | None = None
    role: str = ""
    summary: Any = None
    content: Any = None
    name: str = ""
    arguments: Any = None
    call_id: str | None = None
    input: Any = None
    output: Any = None
    action: Any = None
    encrypted_function_args: Any = None
    internal_chat_message_metadata_passthrough: Any = None
    author: str = ""
    tools: Any = None


class Duration(Struct, frozen=True, gc=False):
    secs: Amount = 0
    nanos: Amount = 0


class Report(Struct, gc=False):
    """Codex's own account of a message, a command, a patch or a tool's call. Each type has a few of the fields."""

    type: str = ""
    id: str = ""
    call_id: str = ""
    command: Any = None
    source: Any = None
    status: Any = None
    aggregated_output: str | None = None
    exit_code: Any = None
    duration: Duration | None = None
    message: Any = None
    content: Any = None
    phase: Any = None
    questions: Any = None
    images: Any = None
    local_images: Any = None
    text: Any = None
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


class TokenInfo(Struct, gc=False):
    total_token_usage: LoggedUsage = LoggedUsage()
    last_token_usage: LoggedUsage = LoggedUsage()
    model_context_window: Any = None


class Event(Report):
    """In older versions an event is itself the report. In newer ones the report is its `item`."""

    info: TokenInfo | None = None
    rate_limits: LoggedLimits | None = None
    turn_id: str | None = None
    item: Report | None = None
    started_at_ms: Any = None
    completed_at_ms: Any = None
    model_context_window: Any = None
    last_agent_message: Any = UNSET
    goal: Any = None
    thread_settings: Any = None
    thread_name: Any = None
    num_turns: Any = None
    guardian: Any = None


class ResponseUsage(Struct, gc=False):
    thread_id: Any = None
    response_id: str = ""
    usage: LoggedUsage = LoggedUsage()


class _Envelope(Struct, kw_only=True, gc=False):
    timestamp: Annotated[datetime, Meta(tz=True)]
    ordinal: Any = None


class _ItemRecord(_Envelope, tag="response_item"):
    kind: ClassVar[str] = "response_item"
    payload: ResponseItem


class _EventRecord(_Envelope, tag="event_msg"):
    kind: ClassVar[str] = "event_msg"
    payload: Event


class _UsageRecord(_Envelope, tag="token_usage_record"):
    kind: ClassVar[str] = "token_usage_record"
    payload: ResponseUsage


Record = _ItemRecord | _EventRecord | _UsageRecord
PAYLOADS: dict[str, type[Struct]] = {
    _ItemRecord.kind: ResponseItem,
    _EventRecord.kind: Event,
    _UsageRecord.kind: ResponseUsage,
}
decode = json.Decoder(Record).decode

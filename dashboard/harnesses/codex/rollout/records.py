"""The fields that are read from a rollout's commonest records.

A line is decoded straight into these, which is quicker than making dictionaries. One that does not fit, because it is
of another type or has an odd value, is decoded as plain JSON and then `shaped`.
"""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar

from msgspec import UNSET, Meta, Struct, json

from dashboard.harnesses.codex.rollout.tokens import LoggedLimits, LoggedUsage
from dashboard.sources.values import Amount, Count, Integer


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
    command: list[str] | str = ""
    source: Any = None
    status: Any = None
    aggregated_output: str | None = None
    exit_code: Integer | None = None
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
    model_context_window: Count | None = None


class Event(Report):
    """In older versions an event is itself the report. In newer ones the report is its `item`."""

    info: TokenInfo | None = None
    rate_limits: LoggedLimits | None = None
    turn_id: str | None = None
    item: Report | None = None
    started_at_ms: Count | None = None
    completed_at_ms: Count | None = None
    model_context_window: Count | None = None
    last_agent_message: Any = UNSET
    goal: Any = None
    thread_settings: Any = None
    thread_name: Any = None
    num_turns: Count = 0
    guardian: Any = None


class ResponseUsage(Struct, gc=False):
    type: ClassVar[str] = ""

    thread_id: Any = None
    response_id: str = ""
    usage: LoggedUsage = LoggedUsage()


class Record(Struct, kw_only=True, gc=False):
    #: The start of 1970 counts as no time.
    timestamp: Annotated[datetime, Meta(tz=True)] = datetime.fromtimestamp(0, UTC)
    ordinal: Any = None


class ItemRecord(Record, tag="response_item"):
    payload: ResponseItem


class EventRecord(Record, tag="event_msg"):
    payload: Event


class UsageRecord(Record, tag="token_usage_record"):
    payload: ResponseUsage


BY_TYPE = {shape.__struct_config__.tag: shape for shape in (ItemRecord, EventRecord, UsageRecord)}
decode = json.Decoder(ItemRecord | EventRecord | UsageRecord).decode

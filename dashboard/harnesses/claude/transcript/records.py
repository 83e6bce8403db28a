"""The fields of a transcript's records that codexdash reads.

A line is decoded straight into these, which is quicker than making dictionaries and skips the copy that a record
holds of a tool's output. A line with an odd value is decoded as plain JSON and then `shaped`.
"""

from typing import Any

from msgspec import UNSET, Struct, field, json

from dashboard.model.tokens import Tokens
from dashboard.sources.values import EPOCH, Count, Json, Moment, mapping, sequence


class _OutputDetails(Struct, gc=False):
    thinking_tokens: Count = 0


class _CacheCreation(Struct, gc=False):
    ephemeral_1h_input_tokens: Count = 0


class LoggedUsage(Struct, frozen=True, gc=False):
    input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    output_tokens: Count = 0
    output_tokens_details: _OutputDetails | None = None
    cache_creation: _CacheCreation | None = None
    iterations: Any = None
    speed: str | None = None

    def tokens(self) -> Tokens:
        read, written = self.cache_read_input_tokens, self.cache_creation_input_tokens
        thinking = self.output_tokens_details.thinking_tokens if self.output_tokens_details else 0
        for_an_hour = self.cache_creation.ephemeral_1h_input_tokens if self.cache_creation else 0
        sent = self.input_tokens + read + written
        return Tokens(sent, read, written, self.output_tokens, thinking, min(for_an_hour, written))


class LoggedMessage(Struct, frozen=True, gc=False):
    """The user's or the model's. Only a response has more than its content."""

    id: str = ""
    model: str = ""
    content: Any = None
    stop_reason: Any = None
    usage: LoggedUsage = LoggedUsage()
    diagnostics: Any = None


class Result(Struct, frozen=True, rename="camel", gc=False):
    """Claude Code's own account of a call. Each tool has a few of the fields."""

    type: Any = None
    content: Any = None
    structured_patch: Any = None
    interrupted: Any = None
    background_task_id: Any = None
    return_code_interpretation: Any = None
    bash_edit_diff: Any = None
    git_operation: Any = None
    agent_id: Any = None
    status: Any = None
    task: Any = None
    answers: Any = None


NO_MESSAGE, _NO_RESULT = LoggedMessage(), Result()


class Record(Struct, rename="camel", gc=False):
    """One struct serves every type, because a response names its type only after its message.

    A field whose default is UNSET says something just by being there.
    """

    type: str = ""
    parent_uuid: str | None = None
    uuid: str = ""
    is_sidechain: Any = None
    message: LoggedMessage = NO_MESSAGE
    tool_use_result: Result | str | list[Any] | None = None
    request_id: str = ""
    effort: str = ""
    timestamp: Moment = EPOCH
    entrypoint: Any = None
    cwd: str = ""
    session_id: str = ""
    version: str = ""
    git_branch: str = ""
    # Where it was first written.
    first_session_id: Any = field(default=UNSET, name="session_id")
    request_session_id: str = ""
    forked_from: Any = None
    # A response that failed.
    is_api_error_message: Any = None
    quota_limits: Any = None
    # Words in the user's name.
    prompt_source: Any = UNSET
    permission_mode: str = ""
    is_meta: Any = None
    is_compact_summary: Any = None
    interrupted_message_id: Any = None
    origin: Any = None
    turn_origin: Any = None
    scheduled_task_id: Any = UNSET
    wakeup_source: Any = UNSET
    plan_content: Any = None
    command_mode: Any = None
    # The decision on a call.
    permission_decision: Any = UNSET
    executed_input: Any = None
    tool_call_ended: Any = None
    tool_denial_by_person: Any = None
    tool_denial_before_run: Any = None
    tool_denial_kind: str = ""
    tool_refusal: Any = None
    # Attachments and notices.
    attachment: Any = None
    subtype: str = ""
    content: Any = None
    hook_infos: Any = None
    hook_errors: Any = None
    hook_additional_context: Any = UNSET
    compact_metadata: Any = None
    # The records that are no part of the conversation.
    tool_use_id: str = ""
    parent_tool_use_id: str = field(default="", name="parentToolUseID")
    data: Any = None
    operation: Any = None
    ai_title: str = ""
    custom_title: str = ""
    summary: Any = None
    leaf_uuid: Any = None
    relocated_cwd: str = ""
    worktree_session: Any = None
    pr_url: str = ""

    def time(self) -> float:
        """It is 0 if the record has none."""
        return (self.timestamp - EPOCH).total_seconds()

    def result(self) -> Result:
        return self.tool_use_result if isinstance(self.tool_use_result, Result) else _NO_RESULT

    def blocks(self) -> list[Json]:
        return [mapping(block) for block in sequence(self.message.content)]

    def block_with(self, key: str, call_id: str | None) -> Json:
        """The block that has a call's id under a key. Old versions put several blocks in one record."""
        return next((block for block in self.blocks() if block.get(key) == call_id), {})


DECODER = json.Decoder(Record)

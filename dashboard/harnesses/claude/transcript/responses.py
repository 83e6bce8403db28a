"""The model's records. Each holds one block of a response: reasoning, a reply or a call."""

from __future__ import annotations

import re

from dashboard import text
from dashboard.harnesses.claude import limits
from dashboard.harnesses.claude.transcript import conversation, ignored_types, messages
from dashboard.harnesses.claude.transcript.records import Record
from dashboard.harnesses.claude.transcript.state import SessionState
from dashboard.model.items import Reasoning, Reply
from dashboard.model.tokens import CACHE_SECONDS, LONG_CACHE_SECONDS, Tokens, latest_of_each_quota
from dashboard.sources.reader import Log
from dashboard.sources.values import Json, mapping, number, sequence, string

#: The response goes on after a block with one of these, or another response follows.
_GOES_ON = ("tool_use", "max_tokens", "pause_turn")
_WINDOW = re.compile(rf"({'|'.join(limits.WINDOW_MINUTES)})(?:_(\w{{1,30}}))?")


def response(state: SessionState, record: Record) -> None:
    log, turns, message = state.log, state.turns, record.message
    model, content = message.model, message.content
    if record.is_api_error_message is True:
        conversation.note_cause(state)
        _note_limit(log, mapping(record.quota_limits))
        turns.work(log)
        state.calls.abandon(log, "aborted")
        turns.end(log, "error", messages.joined(content))
        return
    if model == "<synthetic>":  # Claude Code fills a gap in the conversation with this after a resume.
        return
    if state.calls.unsettled:
        state.calls.settle_refusals(log)
    state.hooks.end_round()
    if state.cause:
        conversation.note_cause(state)
    turns.work(log)
    _note_model(state, model, record.effort)
    request = count_tokens(state, record)
    if used := request.total:
        context = log.session.context
        context.used = used
        if request.cache_write:
            context.cache_seconds = LONG_CACHE_SECONDS if request.cache_write_1h else CACHE_SECONDS
        if context.cache_seconds:
            context.warm_until = log.at + context.cache_seconds
        state.window.note_size(log, request.input)
    has_replied = False
    for block in map(mapping, sequence(content)) if type(content) is not str else [{"type": "text", "text": content}]:
        has_replied |= _block(state, block)
    stop_reason = message.stop_reason
    if has_replied and not state.calls.open and stop_reason not in _GOES_ON:
        turns.end(log, "completed")
        # Only the terminal logs the end of a turn. Elsewhere, the model's own word has to do.
        if stop_reason == "end_turn" and record.entrypoint not in (None, "cli"):
            turns.confirm_end(log)


def count_tokens(state: SessionState, record: Record, *, is_aside: bool = False) -> Tokens:
    """Returns what the response's last request held."""
    last_request, added = state.usage.count(state.log, record, is_aside=is_aside)
    state.turns.add_tokens(state.log, added)
    return last_request


def _note_limit(log: Log, quota: Json) -> None:
    """Claude Code logs a limit only when a request is refused at it."""
    window = _WINDOW.fullmatch(string(quota.get("rateLimitType")))
    if window is None or quota.get("status") != "rejected" or log.inherited:
        return
    limit = limits.reading(window[1], 100, number(quota.get("resetsAt")), log.at, window[2] or "")
    log.session.limits = latest_of_each_quota([*log.session.limits, limit])


def _note_model(state: SessionState, model: str, effort: str) -> None:
    log, turn = state.log, state.turns.item
    if not model:
        return
    if model != log.session.model or (effort and effort != state.settings.get("effort")):
        log.session.model = model
        state.note_settings(model=model, effort=effort)
    if turn and turn.name != model:
        log.update(turn).name = model


def _block(state: SessionState, block: Json) -> bool:
    """Returns whether it is one that a turn can end with."""
    log, kind = state.log, string(block.get("type"))
    if kind == "tool_use":
        if block.get("name") == "ExitPlanMode":
            _reply(state, string(mapping(block.get("input")).get("plan")))
        state.window.add(log, "tool_calls")
        state.calls.call(log, block)
        log.session.turn.doing = None
        if state.calls.early_results:
            conversation.early_result(state, string(block.get("id")))
    elif kind == "text":
        _reply(state, string(block.get("text")))
    elif kind == "thinking":
        if thought := string(block.get("thinking")).lstrip():
            heading = text.clip(thought.partition("\n")[0].strip("* "), 200)
            log.add(Reasoning(), heading)
            if not log.inherited:
                log.session.turn.doing = heading
    elif kind not in ignored_types.BLOCKS and not kind.endswith("_tool_result"):
        log.unknown_type("assistant", kind)
    return kind == "text"


def _reply(state: SessionState, said: str) -> None:
    log, said = state.log, said.strip()
    if not said or said == "(no content)":
        return
    state.window.add(log, "replies")
    log.add(Reply(), text.clip(said, messages.INDEXED_TEXT))
    if not log.inherited:
        log.session.turn.note_reply(said)

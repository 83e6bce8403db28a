"""The model's records. Each holds one block of a response: reasoning, a reply or a call."""

from __future__ import annotations

from dashboard import text
from dashboard.harnesses.claude.transcript import ignored_types, messages
from dashboard.harnesses.claude.transcript.state import SessionState
from dashboard.harnesses.claude.transcript.turns import usage_in
from dashboard.model.items import Reasoning, Reply
from dashboard.sources.values import Json, mapping, sequence, string

#: The response goes on after a block with one of these, or another response follows.
_GOES_ON = ("tool_use", "max_tokens", "pause_turn")


def response(state: SessionState, record: Json) -> None:
    log, turns, message = state.log, state.turns, mapping(record.get("message"))
    model, content = string(message.get("model")), message.get("content")
    if record.get("isApiErrorMessage") is True:
        turns.work(log)
        state.calls.abandon(log, "aborted")
        turns.end(log, "error", messages.joined(content))
        return
    if model == "<synthetic>":  # Claude Code fills a gap in the conversation with this after a resume.
        return
    if state.calls.unsettled:
        state.calls.settle_refusals(log)
    if state.hooks.round or state.hooks.delivered:
        state.hooks.end_round()
    turns.work(log)
    _note_model(state, model, string(record.get("effort")))
    if used := count_tokens(state, record):
        log.session.context.used = used
    has_replied = False
    for block in map(mapping, sequence(content)) if type(content) is not str else [{"type": "text", "text": content}]:
        has_replied |= _block(state, block)
    stop_reason = message.get("stop_reason")
    if has_replied and not state.calls.open and stop_reason not in _GOES_ON:
        turns.end(log, "completed")
        # Only the terminal logs the end of a turn. Elsewhere, the model's own word has to do.
        if stop_reason == "end_turn" and record.get("entrypoint") not in (None, "cli"):
            turns.confirm_end(log)


def count_tokens(state: SessionState, record: Json) -> int:
    """Returns the size of the context window after the response."""
    message = mapping(record.get("message"))
    usage = usage_in(message, state.log.at)
    response_id = string(message.get("id")) + string(record.get("requestId")) or str(state.log.offset)
    state.turns.count(state.log, response_id, usage)
    return usage.tokens.total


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
        log.session.turn.last_reply = said[:400]

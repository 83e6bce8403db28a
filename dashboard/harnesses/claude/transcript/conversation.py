"""The records in the user's name. Few are prompts: most are the results of calls, or notices from Claude Code."""

from __future__ import annotations

from msgspec import UNSET

from dashboard import text
from dashboard.harnesses.claude.transcript import decisions, git, hooks, messages, titles, tools
from dashboard.harnesses.claude.transcript.messages import INDEXED_TEXT
from dashboard.harnesses.claude.transcript.records import Record
from dashboard.harnesses.claude.transcript.state import Cause, SessionState
from dashboard.model.items import Command, Message, Prompt
from dashboard.sources import hcom_text, lines
from dashboard.sources.values import Json, mapping, shaped, string

_LONGEST_QUEUE = 20
_LONGEST_CAUSE = 4000
#: An agent can hand in its answer with one of these, and then needs no reply to end its turn.
_LAST_CALLS = ("StructuredOutput", "SubagentHandback")
_GOAL_SET = "<local-command-stdout>Goal set: "


def user_record(state: SessionState, record: Record) -> None:
    log, content = state.log, record.message.content
    state.usage.messages += 1
    if results(state, record):
        if not log.inherited:
            log.session.turn.worked_at = log.at
        # A sub-agent that is a fork gets its task together with the results of the calls that it copied.
        if not (state.is_subagent and log.inherited):
            return
    if record.is_compact_summary:
        state.window.summarised(log, messages.joined(content))
        return
    written = messages.without_context(content)
    if written.startswith(messages.INTERRUPTED):
        state.calls.settle_refusals(log, were_running=bool(record.interrupted_message_id))
        state.calls.abandon(log, "aborted")
        state.hooks.interrupted(log)
        state.turns.end(log, "interrupted")
    elif written.startswith(hooks.PROMPT_STOPPED):
        prompt_was_stopped(state, written)
    elif record.is_meta and not messages.is_sent(record):
        if feedback := hooks.FEEDBACK.match(written):
            _hook_feedback(state, feedback[1], written[feedback.end() :])
        elif written and state.cause is None and not messages.is_local(written, record) and not state.turns.is_open:
            state.cause = Cause(log.at, text.clip(written, _LONGEST_CAUSE), is_typed=False)
    elif written.startswith("<bash-") and not messages.is_notification(written):
        _own_command(state, record, written)
    elif messages.is_local(written, record):
        local_command(state, record, written)
    elif written:
        _start_turn(state, record, written)


def local_command(state: SessionState, record: Record, written: str) -> None:
    """Most are over once they have printed something. A goal, and in some versions a skill, sets the model to work."""
    if written.startswith(_GOAL_SET):
        goal = written.removeprefix(_GOAL_SET).partition("</local-command-stdout>")[0]
        if state.turns.is_open and state.turns.worked:
            _prompt(state, f"/goal {goal}", "")
        else:
            _start_turn(state, record, f"/goal {goal}")
    elif written.startswith("<command-name>") and not state.turns.is_open:
        state.cause = Cause(state.log.at, text.clip(messages.as_typed(written), _LONGEST_CAUSE), is_typed=True)
    elif written.startswith("<local-command-std"):
        state.cause = None


def note_cause(state: SessionState) -> None:
    """The model responds. If no prompt asked it to, the turn begins with whatever did."""
    log, cause, state.cause = state.log, state.cause, None
    if cause is None or state.turns.is_open or not (cause.is_typed or state.turns.needs_new_turn(log)):
        return
    now, log.at = log.at, cause.at
    state.turns.begin(log, prompted=cause.is_typed)
    if cause.is_typed:
        _prompt(state, cause.words, "")
    else:
        log.add(Message(), cause.words, "Claude Code")
    log.at = now


def prompt_was_stopped(state: SessionState, written: str) -> None:
    """New versions log this twice."""
    if state.turns.item is None or not state.turns.is_over:
        reason = written.removeprefix(hooks.PROMPT_STOPPED).lstrip(": ")
        state.hooks.halted(state.log, "UserPromptSubmit", "", reason, None)
        state.turns.end(state.log, "interrupted", hooks.why_turn_ended(reason))


def early_result(state: SessionState, call_id: str) -> None:
    """A result can be written just before its own call. It is read again now that the call is known."""
    log, offset = state.log, state.calls.early_results.pop(call_id, None)
    if offset is None:
        return
    place = log.offset, log.at
    for log.offset, line in lines.lines_at(state.fork.path, [offset]):
        record = shaped(lines.record_in(line), Record)
        log.set_time(record.time())
        _result(state, record.block_with("tool_use_id", call_id), record)
    log.offset, log.at = place


def results(state: SessionState, record: Record) -> bool:
    """Take in the results of calls. Returns whether the record has any."""
    content = record.message.content
    if type(content) is not list:
        return False
    found = False
    for block in map(mapping, content):
        if block.get("type") == "tool_result":
            found = True
            _result(state, block, record)
    return found


def _result(state: SessionState, block: Json, record: Record) -> None:
    log = state.log
    call = state.calls.result(log, block, record)
    if call:
        git.note(state, call.item, block, record)
    if call and call.item.name in _LAST_CALLS and call.item.outcome == "completed":
        state.turns.end(log, "completed")
    if call is None or call.item.outcome != "declined":
        return
    error = messages.joined(block.get("content"))
    if blocked := decisions.HOOK_BLOCK.match(error):
        run = hooks.add_block(log, "PreToolUse", error[blocked.end() :], call.asked)
    elif call.answered_by_hook:
        run = hooks.add_block(log, "PermissionRequest", error, call.asked)
    else:
        return
    run.at = call.ready_at
    run.detail.tool, run.detail.call_id = call.item.name, call.item.detail.call_id or ""


def _start_turn(state: SessionState, record: Record, written: str) -> None:
    log, session = state.log, state.log.session
    if state.is_subagent and state.turns.item is None and written == "Warmup":
        state.is_warmup = True
        return
    state.calls.settle_refusals(log)
    state.hooks.end_round()
    state.cause = None
    state.marks_prompts |= record.prompt_source is not UNSET
    is_typed = not state.is_subagent and not messages.is_from_program(written, record)
    parent = string(record.parent_uuid)
    if not state.turns.takes_late_prompt(log):
        state.calls.abandon(log, "abandoned")
        state.fork.at_turn_start(log)
        if is_typed:
            state.window.note_any_rewind(log, parent)
        state.turns.begin(log, prompted=True)
    is_printing = record.entrypoint == "sdk-cli"
    state.calls.asks_nobody = is_printing or record.permission_mode in ("bypassPermissions", "dontAsk")
    if mode := record.permission_mode:
        state.note_settings(approval=mode)
        if mode == "bypassPermissions" and not log.inherited:
            session.unsandboxed = True
    if is_typed:
        _prompt(state, messages.as_typed(written), parent)
    elif state.is_subagent and not messages.is_from_program(written, record):
        state.window.add(log, "prompts")
        log.add(Message(), text.clip(written, INDEXED_TEXT), Message.FROM_PARENT)
        session.title = session.title or text.one_line(written, 200)
    else:
        said = _message(state, record, written)
        if not log.inherited and not messages.is_notification(written):
            session.title = session.title or titles.of_opening(said) or None


def _prompt(state: SessionState, typed: str, parent: str) -> None:
    log, session = state.log, state.log.session
    state.window.add_prompt(log, parent)
    log.add(Prompt(), text.clip(typed, INDEXED_TEXT))
    if not log.inherited:
        session.counts.prompts += 1
        session.title = session.title or titles.of_opening(typed)


def _message(state: SessionState, record: Record, written: str) -> str:
    """Returns the words of the first message."""
    if written.startswith("<hcom>"):
        deliver_hcom(state, written)
        return ""
    if messages.is_notification(written) and (woken := hooks.WAKING.search(written)):
        error = written[woken.end() :].partition("</system-reminder>")[0].strip()
        state.hooks.woke(state.log, woken[1], error)
        delivered = [(f"{woken[1]} hook", error)]
    else:
        delivered = messages.senders_and_texts(written, record)
    for sender, said in delivered:
        state.log.add(Message(), text.clip(said, INDEXED_TEXT), text.one_line(sender, 100))
    return delivered[0][1]


def deliver_hcom(state: SessionState, written: str) -> None:
    for delivered in hcom_text.messages(written):
        state.log.add(Message(hcom_id=delivered.id), text.clip(delivered.text, INDEXED_TEXT), delivered.sender)


def _hook_feedback(state: SessionState, event: str, error: str) -> None:
    log = state.log
    if event in ("Stop", "SubagentStop"):
        log.took("stop" if "<hcom>" in error else "block", log.session.turn.worked_at or log.at, log.at)
    if "<hcom>" in error:
        state.hooks.delivered = True
        deliver_hcom(state, error[error.index("<hcom>") :])
    else:
        state.hooks.feedback(log, "SubagentStop" if event == "Stop" and state.is_subagent else event, error)
    state.turns.work(log)


def _own_command(state: SessionState, record: Record, written: str) -> None:
    """A command that the user ran with `!`. Its exit code is not logged."""
    log = state.log
    if written.startswith("<bash-input>"):
        command = text.clip(messages.between(written, "bash-input").strip(), tools.LONGEST_COMMAND)
        state.fork.at_turn_start(log)
        state.own_command = log.add(Command(by_user=True), command, "!")
        state.own_command.outcome = "ran"
    elif state.own_command:
        log.update(state.own_command).result_offset = log.offset
        state.own_command = None


def queued_command(state: SessionState, attachment: Json) -> None:
    """Something that arrived during a turn, and joined it."""
    written, record = messages.without_context(attachment.get("prompt")), shaped(attachment, Record)
    if written in state.absorbed:
        state.absorbed.remove(written)
    elif written and (not record.is_meta or messages.is_sent(record)):
        _join_turn(state, record, written)


def _join_turn(state: SessionState, record: Record, written: str) -> None:
    if written.startswith('{"task_id":'):  # The queue also holds an entry for each task that runs.
        return
    is_typed = record.command_mode in (None, "prompt") and not messages.is_from_program(written, record)
    if is_typed and not state.is_subagent:
        _prompt(state, messages.as_typed(written), "")
    else:
        _message(state, record, written)


def queue(state: SessionState, record: Record) -> None:
    """In old versions, the only sign of a prompt that joined a turn is that it was removed from the queue."""
    if state.marks_prompts:
        return
    operation = record.operation
    if operation == "enqueue":
        state.queued = [*state.queued[-_LONGEST_QUEUE:], messages.without_context(record.content)]
    elif operation == "popAll":  # The user took the queue back into the editor.
        state.queued = []
    elif state.queued:
        named = messages.without_context(record.content)
        written = state.queued.pop(state.queued.index(named) if named in state.queued else 0)
        # A reply that is not known to have ended the turn may be the text before a call.
        goes_on = state.turns.is_open or not (state.turns.is_over or state.log.session.turn.marked)
        if operation == "remove" and written and goes_on:
            state.log.set_time(record.time())
            state.absorbed = [*state.absorbed[-_LONGEST_QUEUE:], written]
            _join_turn(state, record, written)

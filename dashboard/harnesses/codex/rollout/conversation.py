"""What was said in a thread: prompts, replies, reasoning, messages and instructions."""

from __future__ import annotations

import re

from dashboard import text
from dashboard.harnesses.codex.rollout import envelopes, escalations, hook_blocks, messages, review
from dashboard.harnesses.codex.rollout.outputs import Refusal
from dashboard.harnesses.codex.rollout.records import (
    CompletedItem,
    ModelMessage,
    ModelReasoning,
    ModelTools,
    Notice,
    Payload,
    Said,
)
from dashboard.harnesses.codex.rollout.state import ThreadState
from dashboard.model.items import ContentGroup, Instruction, Message, Prompt, Reasoning, Reply
from dashboard.sources import hcom_text
from dashboard.sources.reader import Log
from dashboard.sources.values import mapping, sequence, string, strings

#: Longer prompts and replies are cut in the index.
INDEXED_TEXT = 1_000_000
#: Codex cuts a project's instructions here, unless `project_doc_max_bytes` is raised.
_AGENTS_MD_LIMIT = 32 << 10
_NETWORK_RULE = re.compile(r"(\w+) network rule saved in execpolicy[^:]*: (\S+)")
_BARE_SLASH_COMMAND = re.compile(r"/[\w:-]+")


def message(thread: ThreadState, item: ModelMessage) -> None:
    role = item.role
    # A sub-agent copies its parent's messages without their events.
    has_event = thread.has_message_events and not thread.log.inherited
    if role == "assistant":
        if not has_event:
            reply(thread, messages.joined(item.content))
        if thread.calls.policy().settings.get("mode") == "plan":
            _note_plan(thread, messages.joined(item.content).partition("<proposed_plan>")[2])
        return
    parts = messages.parts(item.content)
    kinds = strings(mapping(item.internal_chat_message_metadata_passthrough).get("content_item_kinds"))
    for position, part in enumerate(parts):
        if role != "user" or messages.is_injected(part):
            _injected(thread, part, position, kinds[position] if position < len(kinds) else "")
    if role == "user" and not has_event and (typed := messages.prompt(parts)):
        if thread.log.inherited:
            _prompt(thread, typed)
        else:
            thread.pending_prompt = typed


def _injected(thread: ThreadState, part: str, position: int, kind: str) -> None:
    """A part of a message that Codex or another program wrote."""
    log = thread.log
    if not log.inherited and (name := hcom_text.name_given(part)):
        log.session.hcom_name = name
    if part.startswith("<hook_prompt"):
        for block in hook_blocks.in_prompt(part):
            hook_blocks.add(log, block)
        log.took("block", log.session.turn.worked_at or log.at, log.at)
    elif part.startswith("<hcom>"):
        for delivered in hcom_text.messages(part):
            log.add(Message(hcom_id=delivered.id), text.clip(delivered.text, INDEXED_TEXT), delivered.sender)
    elif ran := envelopes.user_command(part):
        thread.calls.ran_by_user(log, ran)
    elif part.startswith("Approved command prefix saved"):
        thread.calls.rules_saved(log, messages.saved_prefixes(part))
    elif saved := _NETWORK_RULE.match(part):
        decision, host = saved.groups()
        escalations.add_network(log, host, host, Refusal("user", "network rule saved"), allowed=decision == "Allowed")
    elif part and not part.startswith(messages.NOT_INSTRUCTIONS):
        if part.startswith("<environment_context>"):
            thread.calls.policy().environment(log, part)
        elif part.startswith("<permissions instructions>"):
            thread.calls.policy().permissions(part)
        elif part.startswith(messages.GOAL_OPENINGS):
            _goal_restated(thread, envelopes.objective(part))
        add_instruction(log, messages.instruction_name(part, kind), part).part = position


def add_instruction(log: Log, name: str, content: str) -> Instruction:
    instruction = Instruction(size=len(content.encode()))
    if name == "AGENTS.md" and instruction.size >= _AGENTS_MD_LIMIT:
        instruction.warning = "reaches Codex's 32 KiB limit, so its end may have been cut"
    log.add(instruction, name=name)
    return instruction


def user_event(thread: ThreadState, event: Said | CompletedItem) -> None:
    log, turns = thread.log, thread.turns
    thread.has_message_events = True
    thread.pending_prompt = ""
    is_repeat = thread.in_code_review and turns.is_open() and turns.prompted
    if log.inherited or is_repeat:
        return
    parts = messages.parts(event.message or event.content)
    if log.session.lineage.role == "reviewer":
        thread.under_review = review.subject(log, "".join(parts))
    elif typed := messages.prompt(parts):
        _close_questions(log, "".join(parts))
        if turns.worked or not turns.is_open() or not thread.goals.is_echo(typed):
            _prompt(thread, typed, sender="another session" if envelopes.delegated_task(parts[0]) else "")
    elif event.images or event.local_images:
        _prompt(thread, "[image]")
    elif not turns.is_open():
        turns.begin(log, None)


def _close_questions(log: Log, message: str) -> None:
    """A message closes the questions that it names. One that names none is taken for the answer to all of them."""
    asked = log.session.open_questions
    if not asked:
        return
    answered = {line for answer in envelopes.answers(message) for line in answer.question.strip().split("\n")}
    log.session.open_questions = [line for line in asked if line not in answered] if answered else []


def goal_updated(thread: ThreadState, event: Notice) -> None:
    log, goals = thread.log, thread.goals
    objective = string(mapping(event.goal).get("objective")).strip()
    was_typed = goals.is_new(objective) and not log.inherited and not thread.calls.is_calling("create_goal")
    goals.objective = objective
    if not was_typed:
        return
    goals.waiting = objective
    _name_session(log, objective)
    if thread.turns.is_open():
        count_waiting_goal(thread)


def count_waiting_goal(thread: ThreadState) -> None:
    if objective := thread.goals.waiting:
        thread.goals.waiting = ""
        _prompt(thread, objective)


def _goal_restated(thread: ThreadState, objective: str) -> None:
    """Where setting the goal was not logged, this is the only record of what a person typed to start the session."""
    log = thread.log
    if objective and not thread.goals.objective and not thread.goals.last_prompt and not log.inherited:
        thread.goals.objective = objective
        _prompt(thread, objective)
    thread.turns.prompted = True


def code_review(thread: ThreadState, event: Payload) -> None:
    thread.in_code_review = event.type == "entered_review_mode"
    if not thread.in_code_review and thread.turns.is_open():
        thread.turns.work(thread.log)  # The model's output is in the reviewer's own thread.


def count_pending_prompt(thread: ThreadState) -> None:
    if typed := thread.pending_prompt:
        thread.pending_prompt = ""
        _prompt(thread, typed)


def _prompt(thread: ThreadState, typed: str, *, sender: str = "") -> None:
    """`sender` is set if an agent wrote it, and not a person."""
    log, session, turns = thread.log, thread.log.session, thread.turns
    thread.window.add(log, "prompts", turns)
    if not (turns.is_open() and turns.marked):
        thread.calls.end_turn(log)
        turns.begin(log, None)
    turns.prompted = True
    thread.goals.note_prompt(typed)
    typed = text.clip(typed, INDEXED_TEXT)
    if log.inherited:
        log.add(Prompt(), typed)
        return
    _name_session(log, typed)
    session.turn.proposed_plan = None
    if session.lineage.role == "main" and not sender:
        log.add(Prompt(), typed)
        session.counts.prompts += 1
    else:
        log.add(Message(), messages.readable(typed), sender or Message.FROM_PARENT)


def _name_session(log: Log, typed: str) -> None:
    """The first prompt is the title, but one such as `/clear` gives way to the next."""
    title = log.session.title
    if not title or _BARE_SLASH_COMMAND.fullmatch(title):
        log.session.title = text.one_line(messages.readable(typed), 200)


def model_output(thread: ThreadState, group: ContentGroup | None) -> None:
    log = thread.log
    if thread.pending_prompt:
        count_pending_prompt(thread)
    thread.turns.work(log)
    if group:
        thread.window.add(log, group, thread.turns)
    if not log.inherited:
        thread.model_answered = True
        log.session.turn.worked_at = log.at


def reply_event(thread: ThreadState, event: Said | CompletedItem) -> None:
    if event.questions:
        return  # It repeats the call that asked them.
    said = messages.joined(event.message or event.content)
    is_compaction_notice = thread.window.latest is not None and said == "Compact task completed"
    if not thread.log.inherited and not is_compaction_notice:
        count_pending_prompt(thread)
        thread.has_message_events = True
        reply(thread, said, final=event.phase != "commentary")


def reply(thread: ThreadState, said: str, *, final: bool = True) -> None:
    log = thread.log
    model_output(thread, "replies" if said else None)
    if said and log.session.lineage.role != "reviewer":
        log.add(Reply(), text.clip(said, INDEXED_TEXT))
        if not log.inherited:
            log.session.turn.note_reply(said)
    if final and not thread.turns.marked:
        thread.turns.end(log, "completed")


def plan(thread: ThreadState, item: CompletedItem) -> None:
    proposed = string(item.text)
    reply(thread, proposed, final=False)
    _note_plan(thread, proposed)


def _note_plan(thread: ThreadState, proposed: str) -> None:
    log = thread.log
    has_user = thread.is_interactive and log.session.lineage.role == "main" and not log.inherited
    if has_user and (heading := proposed.lstrip("# \r\n").partition("\n")[0]):
        log.session.turn.proposed_plan = text.one_line(heading, 200)


def reasoning(thread: ThreadState, item: ModelReasoning) -> None:
    # Some versions log a response's reasoning after its reply. That must not open the turn again.
    if thread.turns.is_open() or thread.pending_prompt:
        model_output(thread, None)
    if (summary := item.summary) and (thought := messages.joined(summary)):
        heading = text.clip(thought.lstrip().partition("\n")[0].strip("* "), 200)
        thread.log.add(Reasoning(), heading)
        thread.log.session.turn.doing = heading


def agent_message(thread: ThreadState, item: ModelMessage) -> None:
    """A message between a parent and its sub-agent."""
    content = item.content
    header, marker, payload = messages.joined(content).partition("Payload:\n")
    said = messages.readable(payload if marker else header)
    if not said and any(mapping(part).get("encrypted_content") for part in sequence(content)):
        said = messages.ENCRYPTED
    thread.log.add(Message(), text.clip(said, INDEXED_TEXT), item.author)
    thread.turns.prompted = True


def renamed(thread: ThreadState, event: Notice) -> None:
    session = thread.log.session
    session.title = text.one_line(string(event.thread_name), 200) or session.title


def tool_descriptions(thread: ThreadState, item: ModelTools) -> None:
    if item.tools:
        add_instruction(thread.log, "tool descriptions", messages.tool_descriptions(item.tools))

"""What was said in a thread: prompts, replies, reasoning, messages and instructions."""

from __future__ import annotations

import re

from dashboard import text
from dashboard.events import Json
from dashboard.harnesses.codex.rollout import messages, review
from dashboard.harnesses.codex.rollout.outputs import Refusal
from dashboard.harnesses.codex.rollout.state import Thread
from dashboard.sources.hook_output import add_trace
from dashboard.sources.values import mapping, string, strings

#: Longer prompts and replies are cut in the index.
INDEXED_TEXT = 1_000_000
_NETWORK_RULE = re.compile(r"(\w+) network rule saved in execpolicy[^:]*: (\S+)")


def message(thread: Thread, item: Json) -> None:
    role = item.get("role")
    # Sub-agents copy their parent's messages without the events.
    if role == "assistant":
        if not thread.echoes or thread.log.inherited:
            reply(thread, messages.joined(item.get("content")))
        return
    parts = messages.parts(item.get("content"))
    kinds = strings(mapping(item.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds"))
    for position, part in enumerate(parts):
        if role != "user" or messages.is_injected(part):
            _injected(thread, part, position, kinds[position] if position < len(kinds) else "")
    if role == "user" and (thread.log.inherited or not thread.echoes) and (typed := messages.prompt(parts)):
        if thread.log.inherited:
            _prompt(thread, typed)
        else:
            thread.unechoed = typed


def _injected(thread: Thread, part: str, position: int, kind: str) -> None:
    log = thread.log
    if name := messages.hcom_name(part):
        log.session.hcom_name = log.session.hcom_name if log.inherited else name
    if part.startswith("<hook_prompt"):
        for event, reason in messages.hook_prompts(part):
            add_trace(log, event, reason)
    elif part.startswith("<hcom>"):
        for number, sender, words in messages.hcom_messages(part):
            log.add("message", text.clip(words, INDEXED_TEXT), sender, hcom_id=number)
    elif part.startswith("Approved command prefix saved"):
        thread.calls.rules_saved(log, messages.saved_prefixes(part))
    elif saved := _NETWORK_RULE.match(part):
        outcome = "allowed" if saved[1] == "Allowed" else "denied"
        thread.calls.endings.escalations.network(
            log, saved[2], saved[2], outcome, Refusal("user", "network rule saved")
        )
    elif part and not part.startswith(messages.NOT_INSTRUCTIONS):
        if part.startswith("<environment_context>"):
            thread.calls.policy.environment(log, part)
        elif part.startswith("<permissions instructions>"):
            thread.calls.policy.permissions(part)
        log.add("instruction", "", messages.instruction_name(part, kind), size=len(part.encode()), part=position)


def user_event(thread: Thread, event: Json) -> None:
    thread.echoes, thread.unechoed = True, ""
    if thread.log.inherited or (thread.in_code_review and thread.turns.is_open and thread.turns.prompted):
        return
    parts = messages.parts(event.get("message", event.get("content")))
    if thread.log.session.role == "reviewer":
        thread.under_review = review.subject(thread.log, "".join(parts))
    elif typed := messages.prompt(parts) or ("[image]" if event.get("images") or event.get("local_images") else ""):
        _prompt(thread, typed)
    elif not thread.turns.is_open:
        thread.turns.begin(thread.log, None)


def code_review(thread: Thread, event: Json) -> None:
    thread.in_code_review = event.get("type") == "entered_review_mode"


def count_unechoed(thread: Thread) -> None:
    if thread.unechoed:
        typed, thread.unechoed = thread.unechoed, ""
        _prompt(thread, typed)


def _prompt(thread: Thread, typed: str) -> None:
    log, session, turns = thread.log, thread.log.session, thread.turns
    thread.window.note(log, "prompts", turns)
    if not (turns.is_open and turns.marked):
        thread.calls.end_turn(log)
        turns.begin(log, None)
    turns.prompted = True
    typed = text.clip(typed, INDEXED_TEXT)
    if log.inherited:
        log.add("prompt", typed)
        return
    session.title = session.title or text.one_line(typed, 200)
    if session.role == "main":
        log.add("prompt", typed)
        session.prompts += 1
    else:
        log.add("message", typed, "parent")


def model_output(thread: Thread, group: str | None) -> None:
    log = thread.log
    count_unechoed(thread)
    thread.turns.work(log)
    if group:
        thread.window.note(log, group, thread.turns)
    if not log.inherited:
        thread.model_answered, log.session.worked_at = True, log.at


def reply_event(thread: Thread, event: Json) -> None:
    words = messages.joined(event.get("message", event.get("content")))
    is_notice = thread.window.latest is not None and words == "Compact task completed"
    if not thread.log.inherited and not is_notice:
        count_unechoed(thread)
        thread.echoes = True
        reply(thread, words, final=event.get("phase") != "commentary")


def reply(thread: Thread, words: str, *, final: bool = True) -> None:
    log = thread.log
    model_output(thread, "replies" if words else None)
    if words and log.session.role != "reviewer":
        log.add("reply", text.clip(words, INDEXED_TEXT))
        if not log.inherited:
            log.session.last_reply = words[:400]
    if final and not thread.turns.marked:
        thread.turns.end(log, "completed")


def reasoning(thread: Thread, item: Json) -> None:
    # Versions that log a response's items late put its reasoning after its reply.
    if thread.turns.is_open or thread.unechoed:
        model_output(thread, None)
    if (summary := item.get("summary")) and (thought := messages.joined(summary)):
        heading = text.clip(thought.lstrip().partition("\n")[0].strip("* "), 200)
        thread.log.add("reasoning", heading)
        thread.log.session.doing = heading


def agent_message(thread: Thread, item: Json) -> None:
    """A message between a parent and its sub-agent."""
    words = messages.joined(item.get("content")).partition("Payload:\n")
    thread.log.add(
        "message", text.clip(words[2] or ("" if words[1] else words[0]), INDEXED_TEXT), string(item.get("author"))
    )
    thread.turns.prompted = True


def renamed(thread: Thread, event: Json) -> None:
    thread.log.session.title = text.one_line(string(event.get("thread_name")), 200) or thread.log.session.title


def tool_descriptions(thread: Thread, item: Json) -> None:
    if item.get("tools"):
        thread.log.add("instruction", "", "tool descriptions", size=len(messages.tool_descriptions(item).encode()))

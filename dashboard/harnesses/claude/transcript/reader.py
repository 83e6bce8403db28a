"""Reads a transcript of any version of Claude Code. It goes by the shape of each record, and never by a version."""

from __future__ import annotations

import os
import zlib
from collections.abc import Callable
from typing import Any

from msgspec import structs

from dashboard import text
from dashboard.harnesses.claude import namesakes
from dashboard.harnesses.claude.transcript import conversation, hooks, ignored_types, instructions, responses
from dashboard.harnesses.claude.transcript.forks import ForkTracker
from dashboard.harnesses.claude.transcript.records import NO_MESSAGE, Record
from dashboard.harnesses.claude.transcript.state import SessionState
from dashboard.model.items import Instruction, Title
from dashboard.model.session import Lineage, Session, Transcript
from dashboard.sources import discovery, hcom_text, lines
from dashboard.sources.formats import LogFile
from dashboard.sources.reader import Log
from dashboard.sources.values import Json, mapping, number, parse, shaped, string

_LARGEST_META_FILE = 1 << 20
_SIGNS_OF_RUNNING = ("bash_progress", "powershell_progress", "mcp_progress")
_BLOCKED_PROMPT = "UserPromptSubmit operation blocked by hook:\n"


class TranscriptReader(SessionState):
    @classmethod
    def start(cls, file: LogFile) -> TranscriptReader:
        """A file is named after its session, or is `agent-ID` for a sub-agent."""
        name = os.path.basename(file.path).partition(".jsonl")[0]
        session_id = name.removeprefix("agent-")
        is_subagent = session_id != name
        transcript = _transcript(session_id, file)
        if is_subagent and not transcript.base_offset:
            session_id = transcript.id  # It shares nothing but its name with any other.
        lineage = Lineage("subagent" if is_subagent else "main")
        session = Session(session_id, "claude-code", transcript=transcript, lineage=lineage)
        transcript.home = file.root.home
        return cls(Log(session), ForkTracker.start(file, is_subagent=is_subagent), transcript.base_offset)

    def summary(self) -> Session | None:
        log = self.log
        # A start, a resume or `/clear` can leave a file in which nothing was ever said.
        if self.turns.item is None and not log.session.counts.failed_hooks:
            return None
        # What the open calls are doing goes on a copy, because the next record may end them.
        session = structs.replace(log.session, turn=structs.replace(log.session.turn))
        if not log.inherited:
            self.calls.describe(session)
        return session

    def read(self, record: Any) -> None:
        """It takes a `Record`, or the JSON of a line that the decoder refuses."""
        if type(record) is dict:
            record = shaped(record, Record)
        kind = record.type
        if not kind:
            self.log.skip("damaged")
        elif kind in ignored_types.RECORDS or self.is_warmup or self.log.offset < self.own_part_starts:
            return
        elif handle := _CONVERSATION.get(kind):
            self._read_conversation(record, handle)
        elif handle := _SIDE_RECORDS.get(kind):
            handle(self, record)
        elif record.message is not NO_MESSAGE:
            self.log.unknown_type(kind)
        else:
            self.log.unknown_side_type(kind)
        if self.git.links and not self.turns.is_open:
            self.git.accept_links(self.log)
        if self.title != self.stored_title and self.turns.item:
            self.stored_title = self.title
            self.log.add(Title(), self.title)
        if not self.fork.copy_has_ended:
            self.fork.remember(self.log)

    def _read_conversation(self, record: Record, handle: Callable[[SessionState, Record], None]) -> None:
        log, session = self.log, self.log.session
        log.set_time(record.time())
        if not self.seen.is_new(log, record):
            return
        if session.cwd is None or record.type == "user":
            self._note_place(record)
        if not self.fork.copy_has_ended:
            self.fork.judge(log, record, self.turns.item)
        if record.is_sidechain is True and session.lineage.role == "main":
            _inline_subagent(self, record)
        else:
            if session.lineage.role == "main":
                self.fork.note_landmark(log, record)
            handle(self, record)

    def _note_place(self, record: Record) -> None:
        """The folder is the first, because the session is resumed from there. Later records follow the shell's `cd`."""
        session = self.log.session
        session.cwd = session.cwd or record.cwd or None
        session.version = record.version or session.version
        if record.git_branch not in ("", "HEAD"):
            session.branch = record.git_branch
        if session.lineage.parent_id is None and self.is_subagent:
            meta = _meta_of(self.fork.path)
            session.lineage.parent_id = string(meta.get("parentAgentId")) or record.session_id or None
            session.lineage.nickname = session.title = text.one_line(string(meta.get("description")), 200) or None


def _transcript(name: str, file: LogFile) -> Transcript:
    """A file that went on from a copy of another has only its own part read."""

    def id_of(path: str) -> str:
        return name if path == (*file.follows, file.path)[0] else f"{name}{zlib.crc32(os.fsencode(path)):08x}"

    shared, base = max(((namesakes.shared_bytes(file.path, path), path) for path in file.follows), default=(0, ""))
    return Transcript(id_of(file.path), base_id=id_of(base) if shared else None, base_offset=shared)


def _meta_of(transcript_path: str) -> Json:
    """What Claude Code wrote about a sub-agent in a file beside its transcript. Old versions write none."""
    stem, _, compression = transcript_path.rpartition(".jsonl")
    path = f"{stem}.meta.json{compression}"
    if discovery.signature(path) is None:
        return {}
    try:
        with lines.open_log(path) as file:
            return mapping(parse(file.read(_LARGEST_META_FILE)))
    except OSError:
        return {}  # The sub-agent is then named after its task.


def _inline_subagent(state: SessionState, record: Record) -> None:
    """The oldest versions log a sub-agent in its parent's file. Its calls and its tokens count as the parent's."""
    if not state.turns.is_open:
        return
    if record.type == "assistant":
        responses.count_tokens(state, record, is_aside=True)
        for block in record.blocks():
            if block.get("type") == "tool_use":
                state.calls.call(state.log, block)
    else:
        conversation.results(state, record)


def _attachment(state: SessionState, record: Record) -> None:
    attachment = mapping(record.attachment)
    kind = string(attachment.get("type"))
    if kind in hooks.OUTCOMES:
        state.hooks.attachment(state.log, attachment, state.calls.subject_of(string(attachment.get("toolUseID"))))
        if attachment.get("hookEvent") in ("Stop", "SubagentStop") and kind != "async_hook_response":
            state.turns.extend(state.log)
    elif kind in instructions.TYPES:
        _instructions(state, attachment)
    elif kind == "queued_command":
        conversation.queued_command(state, attachment)
    elif kind == "hook_stopped_continuation":
        event, call_id, reason = (string(attachment.get(name)) for name in ("hookEvent", "toolUseID", "message"))
        state.hooks.halted(state.log, event, call_id, reason, state.calls.subject_of(call_id))
        if state.turns.is_open:
            state.turns.end(state.log, "interrupted", hooks.why_turn_ended(reason))
    elif kind == "hook_permission_decision":
        if call := state.calls.open.get(string(attachment.get("toolUseID"))):
            call.answered_by_hook = True
    elif kind.startswith("hook_") and kind not in ignored_types.HOOK_ATTACHMENTS:
        state.log.unknown_side_type("attachment", kind)


def _instructions(state: SessionState, attachment: Json) -> None:
    log = state.log
    for position, given in enumerate(instructions.in_attachment(attachment)):
        size = len(given.content.encode())
        if attachment["type"] == "prompt_snapshot":
            # The same prompt is logged again whenever the tools change.
            if size == state.system_prompt_size:
                continue
            state.system_prompt_size = size
        if not log.inherited and (name := hcom_text.name_given(given.content)):
            log.session.hcom_name = name
        if given.content.startswith("<hcom>"):
            conversation.deliver_hcom(state, given.content)
        elif size:
            log.add(Instruction(size, part=position), name=given.name)


def _notice(state: SessionState, record: Record) -> None:
    log, subtype = state.log, record.subtype
    if subtype == "turn_duration":
        # If the model has not answered yet, this is about the turn before, and was written late.
        if state.turns.worked:
            state.calls.settle_refusals(log)
            state.calls.abandon(log, "aborted")
            state.turns.close(log)
    elif subtype == "stop_hook_summary":
        if record.hook_infos:
            log.took("stop", log.session.turn.worked_at or log.at, log.at)
        state.hooks.summary(log, record, "SubagentStop" if state.is_subagent else "Stop")
        state.turns.extend(log)
        state.turns.confirm_end(log)
    elif subtype == "compact_boundary":
        state.window.compacted(log, mapping(record.compact_metadata), state.seen)
    elif subtype == "informational":
        said = string(record.content)
        if said.startswith(_BLOCKED_PROMPT):
            error, _, prompt = said.removeprefix(_BLOCKED_PROMPT).partition(hooks.BEFORE_BLOCKED_PROMPT)
            hooks.add_block(log, "UserPromptSubmit", error).detail.has_own_subject = bool(prompt)
        elif said.startswith(hooks.PROMPT_STOPPED):
            conversation.prompt_was_stopped(state, said)
        elif said.startswith(hooks.OVERRIDDEN) and state.turns.item:
            log.update(state.turns.item).detail.overrode_hook = True
            state.turns.close(log)
    elif subtype == "local_command":
        conversation.local_command(state, record, string(record.content))
    elif subtype not in ignored_types.NOTICES:
        log.unknown_side_type("system", subtype)


def _call_started(state: SessionState, record: Record) -> None:
    if (at := record.time()) > 0:
        state.calls.started(state.log, record.tool_use_id, at)


def _progress(state: SessionState, record: Record) -> None:
    call = state.calls.open.get(record.parent_tool_use_id)
    if call and mapping(record.data).get("type") in _SIGNS_OF_RUNNING:
        at, elapsed = record.time(), number(record.data.get("elapsedTimeSeconds"))
        if at > 0 and not call.has_run:
            call.running_since = max(call.ready_at, at - (elapsed or 0))
        call.has_run = True


def _relocated(state: SessionState, record: Record) -> None:
    """After `/cd`, the session is filed under the new folder, and is resumed from there."""
    state.log.session.cwd = record.relocated_cwd or state.log.session.cwd


def _worktree(state: SessionState, record: Record) -> None:
    """This is all that ties a worktree in an unusual place to its repository, once it has been removed."""
    worktree, session = mapping(record.worktree_session), state.log.session
    if path := string(worktree.get("worktreePath")):
        session.repository = string(worktree.get("originalCwd")) or None
        session.worktree = os.path.basename(path)


def _pull_request(state: SessionState, record: Record) -> None:
    state.git.linked(record.pr_url, is_own=state.turns.item is not None and not state.log.inherited)


def _title(state: SessionState, record: Record) -> None:
    if chosen := text.one_line(record.custom_title, 200):
        state.title = chosen
        state.is_named = True
    elif not state.is_named:
        state.title = text.one_line(record.ai_title or string(record.summary), 200) or state.title


def _summary(state: SessionState, record: Record) -> None:
    """Old versions also put the titles of other sessions here. Each names the last record that it is about."""
    if state.seen.offset_of(record.leaf_uuid) is not None:
        _title(state, record)


def _forked_subagent(state: SessionState, record: Record) -> None:
    """A sub-agent that shares its parent's context starts with a copy of the response that started it."""
    if state.turns.item is None and state.is_subagent:
        state.log.inherited = True


_CONVERSATION: dict[str, Callable[[SessionState, Record], None]] = {
    "user": conversation.user_record,
    "assistant": responses.response,
    "attachment": _attachment,
    "system": _notice,
}
_SIDE_RECORDS: dict[str, Callable[[SessionState, Record], None]] = {
    "call-started": _call_started,
    "progress": _progress,
    "relocated": _relocated,
    "worktree-state": _worktree,
    "pr-link": _pull_request,
    "queue-operation": conversation.queue,
    "ai-title": _title,
    "custom-title": _title,
    "summary": _summary,
    "fork-context-ref": _forked_subagent,
}

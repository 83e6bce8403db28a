"""The long texts that the index leaves in the transcript, read from the records that an item points at."""

from __future__ import annotations

import os

from dashboard.harnesses.claude.transcript import decisions, edits, hooks, instructions, messages
from dashboard.harnesses.claude.transcript.records import Record
from dashboard.model.items import AnyItem, Hook, Instruction, Patch, Question, Reasoning, Subagent, ToolCall
from dashboard.sources.values import Json, compact, mapping, shaped, string

#: Claude Code ends some results with a note to the model, which the tool did not print.
_REMINDER = "\n\n<system-reminder>"


def source(item: AnyItem, logged: Json) -> str:
    record = shaped(logged, Record)
    match item.detail:
        case Instruction(part=int(position)):
            given = instructions.in_attachment(mapping(record.attachment))
            return given[position].content if position < len(given) else ""
        case Hook():
            return string(record.content).partition(hooks.BEFORE_BLOCKED_PROMPT)[2]
        case Reasoning():
            return "\n\n".join(filter(None, (string(block.get("thinking")) for block in record.blocks())))
        case Patch(during_command=True):
            changed = edits.during_command(record.result())
            return "\n".join(line for change, diff in changed for line in (f"*** {change.path}", *diff))
        case Patch(diff_in_result=True):
            return "\n".join([f"*** {item.text}", *edits.reported_diff(record.result())])
        case Patch() as patch:
            return "\n".join([f"*** {item.text}", *edits.requested_diff(_arguments(patch, record))])
        case Subagent() as call:
            return string(_arguments(call, record).get("prompt"))
        case ToolCall() as call:
            arguments = _arguments(call, record)
            return compact(arguments) if arguments else ""
    return ""


def _arguments(call: ToolCall, record: Record) -> Json:
    return mapping(record.block_with("id", call.call_id).get("input"))


def hook_fields(item: AnyItem, logged: Json) -> Json:
    record = shaped(logged, Record)
    block = record.block_with("id", item.detail.call_id) if isinstance(item.detail, ToolCall) else {}
    if not block:
        return {}
    arguments, folder = dict(mapping(block.get("input"))), record.cwd
    if item.name in (*edits.TOOLS, "Read") and isinstance(path := arguments.get("file_path"), str):
        arguments["file_path"] = os.path.normpath(os.path.join(folder, os.path.expanduser(path.replace("\0", ""))))
    return {"cwd": folder, "tool_input": arguments}


def output(item: AnyItem, logged: Json) -> str:
    record, detail = shaped(logged, Record), item.detail
    if isinstance(detail, Hook):
        return hooks.output_of(mapping(record.attachment))
    if not isinstance(detail, ToolCall) or (isinstance(detail, Patch) and item.outcome == "completed"):
        return ""
    if detail.call_id is None:  # The user ran it with `!`.
        written = messages.joined(record.message.content)
        return "\n".join(filter(None, (messages.between(written, tag) for tag in ("bash-stdout", "bash-stderr"))))
    if isinstance(detail, Question) and (answers := mapping(record.result().answers)):
        return "; ".join(map(string, answers.values()))
    if record.result().status == "async_launched":
        return ""  # The result only tells the model how to wait.
    printed = messages.joined(record.block_with("tool_use_id", detail.call_id).get("content"))
    exited = decisions.EXIT_CODE.match(printed) if item.exit_code else None
    if printed.rstrip().endswith("</system-reminder>"):
        printed = printed.rpartition(_REMINDER)[0] or printed
    return printed[exited.end() :] if exited else printed

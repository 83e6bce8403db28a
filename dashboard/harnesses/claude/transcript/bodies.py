"""The long texts that the index leaves in the transcript, read from the records that an item points at."""

from __future__ import annotations

import os

from dashboard.harnesses.claude.transcript import decisions, edits, hooks, instructions, messages
from dashboard.model.items import AnyItem, Hook, Instruction, Patch, Question, Reasoning, Subagent, ToolCall
from dashboard.sources.values import Json, compact, mapping, sequence, string

#: Claude Code ends some results with a note to the model, which the tool did not print.
_REMINDER = "\n\n<system-reminder>"


def source(item: AnyItem, record: Json) -> str:
    match item.detail:
        case Instruction(part=int(position)):
            given = instructions.in_attachment(mapping(record.get("attachment")))
            return given[position].content if position < len(given) else ""
        case Hook():
            return string(record.get("content")).partition(hooks.BEFORE_BLOCKED_PROMPT)[2]
        case Reasoning():
            blocks = map(mapping, sequence(messages.content_of(record)))
            return "\n\n".join(filter(None, (string(block.get("thinking")) for block in blocks)))
        case Patch(during_command=True):
            changed = edits.during_command(mapping(record.get("toolUseResult")))
            return "\n".join(line for change, diff in changed for line in (f"*** {change.path}", *diff))
        case Patch(diff_in_result=True):
            return "\n".join([f"*** {item.text}", *edits.reported_diff(mapping(record.get("toolUseResult")))])
        case Patch() as patch:
            return "\n".join([f"*** {item.text}", *edits.requested_diff(_arguments(patch, record))])
        case Subagent() as call:
            return string(_arguments(call, record).get("prompt"))
        case ToolCall() as call:
            arguments = _arguments(call, record)
            return compact(arguments) if arguments else ""
    return ""


def _arguments(call: ToolCall, record: Json) -> Json:
    return mapping(messages.block_of(record, "id", call.call_id).get("input"))


def hook_fields(item: AnyItem, record: Json) -> Json:
    block = messages.block_of(record, "id", item.detail.call_id) if isinstance(item.detail, ToolCall) else {}
    if not block:
        return {}
    arguments, folder = dict(mapping(block.get("input"))), string(record.get("cwd"))
    if item.name in (*edits.TOOLS, "Read") and isinstance(path := arguments.get("file_path"), str):
        arguments["file_path"] = os.path.normpath(os.path.join(folder, os.path.expanduser(path.replace("\0", ""))))
    return {"cwd": folder, "tool_input": arguments}


def output(item: AnyItem, record: Json) -> str:
    detail = item.detail
    if isinstance(detail, Hook):
        return hooks.output_of(mapping(record.get("attachment")))
    if not isinstance(detail, ToolCall) or (isinstance(detail, Patch) and item.outcome == "completed"):
        return ""
    if detail.call_id is None:  # The user ran it with `!`.
        written = messages.joined(messages.content_of(record))
        return "\n".join(filter(None, (messages.between(written, tag) for tag in ("bash-stdout", "bash-stderr"))))
    if isinstance(detail, Question) and (answers := mapping(mapping(record.get("toolUseResult")).get("answers"))):
        return "; ".join(map(string, answers.values()))
    if mapping(record.get("toolUseResult")).get("status") == "async_launched":
        return ""  # The result only tells the model how to wait.
    printed = messages.joined(messages.block_of(record, "tool_use_id", detail.call_id).get("content"))
    exited = decisions.EXIT_CODE.match(printed) if item.exit_code else None
    if printed.rstrip().endswith("</system-reminder>"):
        printed = printed.rpartition(_REMINDER)[0] or printed
    return printed[exited.end() :] if exited else printed

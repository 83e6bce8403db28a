"""The long texts that the index leaves in the rollout, read from the records that an item points at."""

from __future__ import annotations

from dashboard.harnesses.codex.rollout import envelopes, executions, messages, outputs, patches, script, tools
from dashboard.harnesses.codex.rollout.records import ModelCall, Report
from dashboard.model.items import AnyItem, Command, Instruction, Question, Reasoning, Script, Tool, ToolCall
from dashboard.sources.values import Json, compact, mapping, parse, shaped, string, strings


def payload(record: Json) -> Json:
    """The part of a record that has the content, whichever version wrote it."""
    inner = mapping(record.get("payload")) or record
    return mapping(inner.get("item")) or inner


def source(item: AnyItem, record: Json) -> str:
    inner = payload(record)
    match item.detail:
        case Instruction(part=int(position)):
            parts = messages.parts(inner.get("content"))
            return parts[position] if position < len(parts) else ""
        case Instruction():
            return messages.base_instructions(inner) or messages.tool_descriptions(inner.get("tools"))
        case Reasoning():
            return "\n\n".join(messages.parts(inner.get("summary")))
        case ToolCall() as call:
            return _call_source(call, inner)
    return ""


def _call_source(call: ToolCall, inner: Json) -> str:
    if "changes" in inner:
        changes = mapping(inner["changes"]).items()
        return "\n".join(f"*** {path}\n{patches.diff(mapping(change))}" for path, change in changes)
    tool, argument = _tool_and_argument(call, inner)
    written = patches.text_in(tool, argument) or tools.argument_text(argument)
    written = written.removeprefix("*** Begin Patch\n").removesuffix("*** End Patch")
    return written.replace(script.UNKNOWN, "…").rstrip()


def _tool_and_argument(call: ToolCall, inner: Json) -> tuple[str, object]:
    tool, argument = messages.tool_and_argument(shaped(mapping(inner.get("invocation")) or inner, ModelCall))
    if tool != "exec" or isinstance(call, Script):
        return tool, argument
    calls = script.tool_calls(string(argument))[call.script_position :]
    return (calls[0].tool, calls[0].argument) if calls else ("", None)


def tool_input(item: AnyItem, record: Json) -> Json | None:
    """As a hook gets it. None if a script computed a part of it, or if only its effect was logged."""
    if not isinstance(call := item.detail, ToolCall):
        return None
    if isinstance(call, Command):
        is_whole = len(item.text) < tools.LONGEST_COMMAND and not (call.in_script and "…" in item.text)
        return {"command": item.text} if is_whole else None
    tool, argument = _tool_and_argument(call, payload(record))
    patch = patches.text_in(tool, argument)
    given = {"command": patch} if patch else argument
    return given if isinstance(given, dict) and compact(script.UNKNOWN)[1:-1] not in compact(given) else None


def output(item: AnyItem, record: Json) -> str:
    printed = _printed(payload(record))
    if isinstance(item.detail, Tool):
        return messages.without_ciphertext(printed)
    return _answers(printed) if isinstance(item.detail, Question) else printed


def _printed(inner: Json) -> str:
    if "command" in inner:
        return string(inner.get("aggregated_output")) or string(inner.get("stdout")) + string(inner.get("stderr"))
    if "invocation" in inner or "tool" in inner:
        return executions.tool_output(shaped(inner, Report))
    if inner.get("type") == "message":
        ran = filter(None, map(envelopes.user_command, messages.parts(inner.get("content"))))
        return "\n".join(each.output for each in ran)
    if not string(inner.get("type")).endswith("_output"):
        return ""
    texts = []
    for part in outputs.result(inner.get("output")).parts:
        # A script may print a command's whole result as JSON. Only the output in it is worth reading.
        results = outputs.printed_results([part])
        texts.append(results[0].parts[0] if results else part)
    return "\n".join(filter(None, texts))


def _answers(printed: str) -> str:
    """What the user chose, from the output of a question."""
    given = mapping(parse(printed))
    if not given:
        return printed
    answers = map(mapping, mapping(given.get("answers")).values())
    return "; ".join(", ".join(strings(answer.get("answers"))) for answer in answers)

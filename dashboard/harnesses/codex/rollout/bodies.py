"""The long texts that the index leaves in the rollout, from the records that an item points at."""

from __future__ import annotations

from dashboard.events import Item, Json
from dashboard.harnesses.codex.rollout import executions, messages, outputs, script, tools
from dashboard.sources.values import compact, mapping, parse, string, strings


def payload(record: Json) -> Json:
    """The part of a record that has the content, in any era."""
    inner = mapping(record.get("payload")) or record
    return mapping(inner.get("item")) or inner


def source(item: Item, record: Json) -> str:
    """What was written or sent: a script, a diff, an instruction, a reasoning summary or a tool's arguments."""
    inner = payload(record)
    if item.kind == "instruction":
        if "part" in item.data:
            return "".join(messages.parts(inner.get("content"))[item.data["part"] :][:1])
        return messages.base_instructions(inner) or messages.tool_descriptions(inner)
    if item.kind == "reasoning":
        return "\n\n".join(messages.parts(inner.get("summary")))
    if "changes" in inner:
        changes = mapping(inner["changes"]).items()
        return "\n".join(f"*** {path}\n{executions.diff(mapping(change))}" for path, change in changes)
    tool, argument = messages.tool_and_argument(inner)
    if tool == "exec" and item.kind != "script":
        calls = script.tool_calls(string(argument))[item.data.get("position", 0) :]
        tool, argument = calls[0][:2] if calls else ("", "")
    words = tools.patch_in(tool, argument) or string(argument) or (compact(argument) if argument else "")
    return words.removeprefix("*** Begin Patch\n").removesuffix("*** End Patch").replace(script.UNKNOWN, "…").rstrip()


def output(record: Json) -> str:
    """What a tool printed. Empty for any other record."""
    inner = payload(record)
    if "command" in inner:
        return string(inner.get("aggregated_output")) or string(inner.get("stdout")) + string(inner.get("stderr"))
    if not string(inner.get("type")).endswith("_output"):
        return ""
    parts = outputs.result(inner.get("output")).parts
    unwrapped = (next(iter(outputs.printed_results([part])), None) for part in parts)
    return "\n".join(
        filter(None, (whole.parts[0] if whole else part for part, whole in zip(parts, unwrapped, strict=True)))
    )


def answers(printed: str) -> str:
    """What the user chose, from the output of a question."""
    if not (given := mapping(parse(printed))):
        return printed
    return "; ".join(
        ", ".join(strings(mapping(answer).get("answers"))) for answer in mapping(given.get("answers")).values()
    )

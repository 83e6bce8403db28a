"""The text of messages. Codex injects text of its own as the user, and this tells it from what a person typed."""

from __future__ import annotations

import re
from typing import NamedTuple

from dashboard.sources.values import Json, compact, mapping, parse, sequence, string, strings

SUMMARY_OPENING = "Another language model started"
AGENTS_OPENINGS = ("# AGENTS.md instructions", "<user_instructions>")
_INJECTED = (
    *AGENTS_OPENINGS,
    SUMMARY_OPENING,
    "<environment_context>",
    "<skill>",
    "<turn_aborted>",
    "<subagent_notification>",
    "<user_shell_command>",
    "<user_action>",
    "<recommended_plugins>",
    "<image name=",
    "</image>",
    "<hook_prompt",
    "<codex_internal_context",
    "<heartbeat>",
    "<realtime_delegation>",
    "<agent_message_board_notification>",
    "<hcom>",
    "Warning: apply_patch was requested via",
    "Warning: The maximum number of unified exec",
    "The following is the Codex agent history",
)
#: Injected text that reports an event, and instructs nobody.
NOT_INSTRUCTIONS = (
    SUMMARY_OPENING,
    "<turn_aborted>",
    "<subagent_notification>",
    "<user_shell_command>",
    "<command_sessions>",
    "<image name=",
    "</image>",
)
_IDE_REQUEST = "## My request for Codex:"
_HCOM_FORK = re.compile(r"You are a fork of \S+, but your new hcom identity [^\n]*?([\w-]+)\.?\n")
_HCOM_NAME = re.compile(r"\[HCOM SESSION\].*?- Your name: ([\w-]+)", re.DOTALL)
_HCOM_MESSAGE = re.compile(r"\[([^\]\n]*#(\d{1,15}))\] (\S+) → [^:\n]*: (.*?)(?= \| \[|\n\[|</hcom>|\Z)", re.DOTALL)
_TAG = re.compile(r"\s*<([a-z][a-z_ -]{2,40})>")
_INSTRUCTION_NAMES = {
    "skills_instructions": "skills",
    "permissions instructions": "permissions",
    "collaboration_mode": "mode",
    "multi_agent_mode": "delegation mode",
    "multi_agent_role": "role",
    "environment_context": "environment",
    "model.base_instructions": "base instructions",
    "hooks.additional_context": "hook context",
}


def parts(content: object) -> list[str]:
    """The text of each part of a message. An image is named, never loaded."""
    if type(content) is str:
        return [content]
    found = []
    for part in map(mapping, sequence(content)):
        said = part.get("text")
        if type(said) is not str:
            said = "[image]" if "image" in string(part.get("type")) else ""
        found.append(said)
    return found


def joined(content: object) -> str:
    return "\n".join(filter(None, parts(content)))


def is_injected(text: str) -> bool:
    return text[:200].lstrip().startswith(_INJECTED) or _HCOM_FORK.match(text) is not None


def prompt(texts: list[str]) -> str:
    """What a person typed in these parts of a user message. Empty if none of it was typed."""
    if texts and texts[0].startswith("The following is the Codex agent history"):
        return ""
    typed = "\n".join(text for text in texts if text and not is_injected(text))
    return (typed.partition(_IDE_REQUEST)[2] or typed).strip()


def instruction_name(text: str, kind: str) -> str:
    """A short name for a developer message, or for context injected as the user."""
    if text.startswith(AGENTS_OPENINGS):
        return "AGENTS.md"
    if kind in ("", "unknown"):
        kind = "developer message"
    tag = _TAG.match(text)
    label = tag[1] if tag else kind
    return _INSTRUCTION_NAMES.get(label, label.replace("_", " "))


def hcom_name(text: str) -> str | None:
    """The name that hcom gives the agent in this text."""
    found = _HCOM_FORK.match(text)
    if not found and "[HCOM SESSION]" in text:
        found = _HCOM_NAME.search(text)
    return found[1] if found else None


class Delivered(NamedTuple):
    id: int
    sender: str
    text: str


def hcom_messages(text: str) -> list[Delivered]:
    """The messages in one of hcom's deliveries."""
    return [Delivered(int(found[2]), found[3], found[4].strip()) for found in _HCOM_MESSAGE.finditer(text)]


def saved_prefixes(text: str) -> list[list[str]]:
    """The rules named in an `Approved command prefix saved` message."""
    listed = (strings(parse(line[2:])) for line in text.split("\n") if line.startswith("- "))
    return [prefix for prefix in listed if prefix]


def base_instructions(meta: Json) -> str:
    given = meta.get("base_instructions") or meta.get("instructions")
    return string(given) or string(mapping(given).get("text"))


def tool_descriptions(item: Json) -> str:
    descriptions = []
    for group in map(mapping, sequence(item.get("tools"))):
        # An entry is either a tool, or a namespace of tools.
        for tool in map(mapping, sequence(group.get("tools")) or [group]):
            descriptions.append(f"{string(tool.get('name'))}: {string(tool.get('description')) or compact(tool)}")
    return "\n\n".join(descriptions)


def tool_and_argument(call: Json) -> tuple[str, object]:
    """A call's tool, and its arguments decoded: an object, or free text for a script or a patch."""
    argument = call.get("arguments")
    if type(argument) is str:
        argument = parse(argument) or argument
    else:
        argument = argument or call.get("input") or call.get("action")
    return string(call.get("name")) or string(call.get("type")).removesuffix("_call"), argument

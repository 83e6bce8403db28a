"""The attachments that give instructions to the model, such as CLAUDE.md and the list of skills."""

from __future__ import annotations

from typing import NamedTuple

from dashboard.sources.values import Json, mapping, sequence, string, strings

_NAMES = {"skill_listing": "skills", "sandbox_instructions": "sandbox"}
TYPES = frozenset({"instructions", "nested_memory", "prompt_snapshot", "hook_additional_context", *_NAMES})


class Given(NamedTuple):
    name: str
    content: str


def in_attachment(attachment: Json) -> list[Given]:
    kind, content = string(attachment.get("type")), attachment.get("content")
    if kind == "instructions":
        return [_file(file) for file in map(mapping, sequence(attachment.get("files")))]
    if kind == "nested_memory":
        return [_file(mapping(content))]
    if kind == "prompt_snapshot":
        return [Given("system prompt", "\n\n".join(strings(attachment.get("systemPrompt"))))]
    if kind == "hook_additional_context":
        return [Given(f"{string(attachment.get('hookEvent'))} hook", part) for part in strings(content)]
    return [Given(_NAMES.get(kind, kind), string(content))]


def _file(file: Json) -> Given:
    return Given(string(file.get("path")), string(file.get("content")))

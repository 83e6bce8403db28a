"""What a person typed, taken out of what Codex's clients wrap around it. Imported sessions have wrappers too."""

from __future__ import annotations

import re
from html import unescape
from typing import NamedTuple

from dashboard.sources.values import mapping, parse, sequence, string

_REQUEST_HEADING = re.compile(r"^## My request(?: for \w+)?:", re.MULTILINE)
_IDE_REQUEST = "## My request for Codex:"
#: What a client puts before the request opens with a tag, or with a heading such as `# Files mentioned by the user:`.
_CONTEXT_OPENING = re.compile(r"<|##? [^\n]{1,80}:\r?\n")
_ATTACHMENT = re.compile(r"^## ([^\n]{1,255}?): \S", re.MULTILINE)
_CONTEXT_BLOCK = re.compile(r"\s*<(in-app-browser-context|system-reminder|ide_opened_file|ide_selection)[ >]")
_ANSWERS = "send_user_message_question_reply"
_USER_COMMAND = re.compile(
    r"\s*<user_shell_command>\s*<command>\n?(.*?)\n?</command>\s*<result>\s*"
    r"(?:Exit code: (-?\d{1,10})\n)?(?:Duration: (\d{1,9}(?:\.\d+)?) seconds\n)?(?:Output:\n?)?",
    re.DOTALL,
)


class Answer(NamedTuple):
    question: str
    text: str


class UserCommand(NamedTuple):
    command: str
    exit_code: int | None
    duration_ms: int | None
    output: str


def _inside(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def typed(message: str) -> str:
    """The person's own words. It is empty if the message holds only context."""
    words = _without_context_blocks(_request(message.strip()))
    if not words.startswith("<"):
        return words
    if given := answers(words):
        return "\n".join(answer.text for answer in given)
    if words.startswith(("<command-name>", "<command-message>")):
        return f"{_inside(words, 'command-name')} {_inside(words, 'command-args')}".strip()
    if words.startswith("<bash-input>"):
        return f"!{_inside(words, 'bash-input')}"
    return delegated_task(words) or words


def _request(message: str) -> str:
    """What follows the request heading, if a client put attachments or other context before one."""
    if not _CONTEXT_OPENING.match(message) or not (heading := _REQUEST_HEADING.search(message)):
        return message.partition(_IDE_REQUEST)[2].strip() or message
    if request := message[heading.end() :].strip():
        return request
    attached = _ATTACHMENT.findall(message) if message.startswith("# Files ") else []
    return " ".join(f"[{name}]" for name in attached) or message


def _without_context_blocks(words: str) -> str:
    position = 0
    while block := _CONTEXT_BLOCK.match(words, position):
        closing = f"</{block[1]}>"
        end = words.find(closing, block.end())
        if end < 0:
            break
        position = end + len(closing)
    return words[position:].lstrip()


def answers(message: str) -> list[Answer]:
    """The answers that a message gives to questions that the model asked in passing."""
    if f"<{_ANSWERS}>" not in message:
        return []
    listed = parse(message.partition(f"<{_ANSWERS}>")[2].rpartition(f"</{_ANSWERS}>")[0])
    rows = map(mapping, sequence(listed) or [listed])
    return [Answer(string(row.get("question")), string(row["answer"])) for row in rows if "answer" in row]


def delegated_task(message: str) -> str:
    """The task in a message that another session sent."""
    return unescape(_inside(message, "input")) if message.startswith("<codex_delegation>") else ""


def objective(context: str) -> str:
    """The goal that Codex restates to the model at the start of each turn for it."""
    return unescape(_inside(context, "objective") or _inside(context, "untrusted_objective"))


def user_command(message: str) -> UserCommand | None:
    """A command that the user ran with `!`, as Codex reports it to the model."""
    if not (found := _USER_COMMAND.match(message)):
        return None
    command, code, seconds = found.groups()
    output = message[found.end() :].rpartition("</result>")[0].removesuffix("\n")
    return UserCommand(command, int(code) if code else None, round(float(seconds) * 1000) if seconds else None, output)

"""The texts that Claude Code would not pass on to its model as plain words."""

from __future__ import annotations

import re

from dashboard.errors import UserError
from dashboard.system.screen import squeezed

#: They start a shell command and a slash command and, in some versions, a note to remember and a remote task.
_MODES = ("!", "/", "#", "&")
_EXITS = ("exit", "quit", ":q", ":q!", ":wq", ":wq!")
_MENTION = re.compile(r"(?<![A-Za-z0-9_])@\S+")
_KEYWORD = re.compile(r"\bultra(?:plan|review|code)\b", re.IGNORECASE)
#: A paste is split at line breaks and before absolute paths, and a part that names an image is replaced by the image.
_IMAGE = re.compile(
    r"""(?:(?:^|\s)['"]?/.*|^\s*\S+)\.(?:png|jpe?g|gif|webp)['"]?(?=\s*$| /)""", re.IGNORECASE | re.MULTILINE
)


def check_message(message: str) -> None:
    if squeezed(message).startswith(_MODES) or squeezed(message).casefold() in _EXITS:
        raise UserError("Claude Code would take this text as a command, so it was not typed.")
    if found := _MENTION.search(message):
        raise UserError(
            f"Claude Code would attach whatever {found[0]} names, so the text was not typed. Leave out the @."
        )
    if found := _KEYWORD.search(message):
        raise UserError(f"Claude Code would take the word {found[0]} as a command, so the text was not typed.")
    check_no_image(message)


def check_no_image(words: str) -> None:
    if _IMAGE.search(words):
        raise UserError("Claude Code would attach the image that this text names. Put the path in backticks.")

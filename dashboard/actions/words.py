"""The words that the user gives to an agent."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec import structs

from dashboard.errors import UserError
from dashboard.model.actions import ANSWER_SEPARATOR, Action, Answer, Deny, OpenQuestion, Option, RequestDetail, Send

#: A terminal would take these as keys, and no text can be stored with a lone surrogate.
_NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def checked(action: Action) -> Action:
    match action:
        case Send():
            return Send(_plain(action.text))
        case Answer():
            return structs.replace(action, texts=tuple(map(_plain, action.texts)))
        case Deny(reason=reason) if reason:
            return structs.replace(action, reason=_plain(reason))
    return action


def _plain(words: str) -> str:
    words = words.replace("\r\n", "\n").strip()
    if not words:
        raise UserError("The text is empty, so nothing was sent.")
    if found := _NOT_TEXT.search(words):
        raise UserError(f"The text has a control character, U+{ord(found[0]):04X}, so nothing was sent.")
    return words


def answers(texts: Sequence[str], detail: RequestDetail) -> list[str]:
    """One for each question."""
    questions = detail.questions or [OpenQuestion(detail.request.text, tuple(map(Option, detail.request.options)))]
    if len(texts) == 1 and len(questions) > 1:
        texts = [part.strip() for part in re.split(f"[{ANSWER_SEPARATOR}\n]", texts[0])]
    if len(texts) != len(questions) or not all(texts):
        how = f"Give an answer to each, with {ANSWER_SEPARATOR} between them."
        raise UserError(f"It asks {len(questions)} questions. {how}" if len(questions) > 1 else "Give just one answer.")
    return list(map(_as_options, texts, questions))


def _as_options(words: str, question: OpenQuestion) -> str:
    """An option may be typed in any case."""

    def label(typed: str) -> str | None:
        alike = [each.label for each in question.options if each.label.strip().casefold() == typed.strip().casefold()]
        return alike[0] if len(alike) == 1 else None

    several = [label(part) or "" for part in words.split(",")] if question.takes_several else [""]
    return label(words) or (", ".join(several) if all(several) else words)

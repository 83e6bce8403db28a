"""The questions that an agent puts to the user. Codex and Claude Code write them alike."""

from __future__ import annotations

from msgspec import structs

from dashboard.model.actions import OpenQuestion, Option, RequestDetail
from dashboard.sources.values import Json, mapping, sequence, string

_ABOUT_OPTION = ("description", "preview")


def describe_questions(detail: RequestDetail, asked: list[Json]) -> None:
    questions = detail.questions = tuple(map(_question, asked))
    labels = tuple(option.label for option in questions[0].options) if len(questions) == 1 else ()
    detail.request = structs.replace(detail.request, text="\n".join(each.text for each in questions), options=labels)
    if len(questions) > 1:
        detail.headline = f"asks {len(questions)} questions"
    detail.body = "\n".join(
        row
        for each in questions
        for row in ([each.text] if len(questions) > 1 else []) + [f"{o.label}: {o.description}" for o in each.options]
    )


def _question(asked: Json) -> OpenQuestion:
    options = tuple(
        Option(string(option.get("label")), "\n".join(filter(None, map(string, map(option.get, _ABOUT_OPTION)))))
        for option in map(mapping, sequence(asked.get("options")))
    )
    return OpenQuestion(string(asked.get("question")), options, asked.get("multiSelect") is True)

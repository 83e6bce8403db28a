"""What the user can do to a running agent, and what they are shown before they decide."""

from __future__ import annotations

import hashlib
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from dashboard.errors import UserError
from dashboard.model.hosts import Name, Time
from dashboard.model.items import AnyItem, SandboxFailure

RequestKind = Literal["command", "patch", "permissions", "network", "plan", "tool", "question"]
#: What a request of each kind wants, where nothing more exact is known.
HEADLINES: dict[RequestKind, str] = {
    "command": "asks to run a command",
    "patch": "asks to edit files",
    "permissions": "asks for more permissions",
    "network": "asks to reach a host",
    "plan": "asks to carry out a plan",
    "tool": "asks to use a tool",
    "question": "asks a question",
}
TURNED_OFF = "Actions are turned off, by --read-only or by `actions = false` in the settings."
ANSWER_SEPARATOR = "|"
#: `view` shows the agent's pane.
Verb = Literal["approve", "deny", "answer", "interrupt", "send", "jump", "view"]
_ID_CHARACTERS = 16


def request_id(*facts: object) -> str:
    """An id for a request, made from all that tells it from any other."""
    return hashlib.sha256(msgspec.json.encode(facts, order="sorted")).hexdigest()[:_ID_CHARACTERS]


class OpenRequest(Struct, frozen=True, kw_only=True):
    """Something that an agent is asking the user now."""

    #: The session that asks, which may be a sub-agent's.
    session_id: Name
    #: No other request has it, in any session, and it changes if the request does.
    id: str
    kind: RequestKind
    at: Time
    #: The whole command, the paths of a patch, or the question.
    text: str
    options: tuple[str, ...] = ()
    #: The `request_id` of the escalation in the log, if it has one.
    logged_id: str | None = None
    #: The name of the channel that saw it. It is empty for a request that is known only from the log.
    channel: str = ""


class Option(Struct, frozen=True):
    label: str
    description: str = ""


class OpenQuestion(Struct, frozen=True):
    text: str
    options: tuple[Option, ...] = ()
    takes_several: bool = False


class RequestDetail(Struct, kw_only=True):
    """All that a decision needs."""

    request: OpenRequest
    #: What the agent wants, as the rest of a sentence: "asks to run outside the sandbox".
    headline: str
    #: The diff of a patch, or the text of a plan.
    body: str = ""
    #: Whether the text or the body is only a part of what would be approved.
    is_cut: bool = False
    reason: str | None = None
    #: Each question that it asks, where more is known of them than the request says.
    questions: tuple[OpenQuestion, ...] = ()
    #: What the agent said just before.
    said: str = ""
    #: Where a command would run.
    folder: str | None = None
    #: All else that the harness's own prompt says, such as its warnings.
    notes: tuple[str, ...] = ()
    #: Whether the harness's prompt shows too little to be sure that no hook has changed the call in the log.
    is_partly_compared: bool = False
    #: Why it can only be denied from here.
    cannot_approve: str | None = None
    after_failure: SandboxFailure | None = None
    #: How often the same command was approved before.
    approved_before: int = 0
    #: Why it cannot be answered from here, if that is known before trying.
    obstacle: str | None = None
    #: Whether `codexdash connect on` would let the next such request be answered.
    needs_connect: bool = False
    #: Whether its channel can give the agent a reason with a denial.
    takes_reason: bool = False
    #: Whether the harness's own prompt may have warnings that its channel cannot see.
    may_lack_notes: bool = False


class OpenCall(NamedTuple):
    """A tool call that has no result in the log yet."""

    item: AnyItem
    #: Its diff, its script or its arguments.
    source: str


class Approve(Struct, tag="approve"):
    """Allow one request, once."""

    request_id: str


class Deny(Struct, tag="deny"):
    request_id: str
    #: With one, the agent is told it and goes on.
    reason: str = ""


class Answer(Struct, tag="answer"):
    request_id: str
    #: One for each question. If there is only one, `ANSWER_SEPARATOR` may part it into several.
    texts: tuple[str, ...]


class Interrupt(Struct, tag="interrupt"):
    """End the turn in progress."""


class Send(Struct, tag="send"):
    """Give the agent a message, as plain words."""

    text: str


Action = Approve | Deny | Answer | Interrupt | Send


class UnconfirmedError(UserError):
    """Something was sent to the agent, and its effect was not seen. It may still have one, so it is not sent again."""

"""The tokens of each response, counted once. Each block of a response is a record with the usage so far."""

from __future__ import annotations

from dataclasses import dataclass, field

from msgspec import Struct, structs

from dashboard.harnesses.claude.transcript.records import LoggedMessage, LoggedUsage, Record
from dashboard.model.tokens import ASIDE, Tokens, Usage
from dashboard.sources.reader import Log
from dashboard.sources.values import mapping, sequence, shaped, string

#: Sub-agents that share a file with their parent take turns to write the blocks of their responses.
_REMEMBERED_RESPONSES = 16
#: Prose has about four characters to a token. No text has this many, so a count below it is from before the end.
_MOST_CHARACTERS_A_TOKEN = 12


def _characters(content: object) -> int:
    size = 0
    for block in map(mapping, sequence(content)):
        size += len(string(block.get("text") or block.get("thinking")))
        size += sum(len(value) for value in mapping(block.get("input")).values() if type(value) is str)
    return size


class _Response(Struct, array_like=True, gc=False):
    #: The model's own usage, and then that of any advisor that it asked.
    spent: list[Usage]
    #: The number of its turn, and of the messages that the model had been sent before its latest block.
    turn: int
    messages: int
    is_whole: bool = False
    characters: int = 0


@dataclass(slots=True)
class UsageTracker:
    responses: dict[str, _Response] = field(default_factory=dict)
    #: How many records in the user's name there have been.
    messages: int = 0

    def count(self, log: Log, record: Record, *, is_aside: bool) -> tuple[Tokens, int]:
        """Returns what the response's last request held, and what this record adds to the turn's total."""
        message = record.message
        spent, last_request = _spent_on(message, log.at)
        if log.inherited or not last_request.total:
            return last_request, 0
        if is_aside:
            spent[0].note = ASIDE
        elif message.diagnostics:
            reason = string(mapping(mapping(message.diagnostics).get("cache_miss_reason")).get("type"))
            spent[0].note = reason if reason.isidentifier() and len(reason) < 60 else ""
        request_id, turn = record.request_id, log.session.counts.turns
        key = message.id + request_id or str(log.offset)
        known = self.responses.get(key)
        if known is None or (not request_id and self._is_another(known, spent[0].tokens)):
            self.responses.pop(key, None)
            known = self.responses[key] = _Response([], turn, self.messages)
            if len(self.responses) > _REMEMBERED_RESPONSES:
                del self.responses[next(iter(self.responses))]
        elif known.turn != turn:
            return last_request, 0
        known.messages, known.is_whole = self.messages, message.stop_reason is not None
        if not known.is_whole:
            known.characters += _characters(message.content)
            if known.characters > _MOST_CHARACTERS_A_TOKEN * spent[0].tokens.output:
                spent[0].tokens = structs.replace(spent[0].tokens, undercounted=1)
        return last_request, _replace(log, known, spent)

    def _is_another(self, known: _Response, tokens: Tokens) -> bool:
        """Some gateways give every response the same id."""
        counted = known.spent[0].tokens
        differs = counted.input != tokens.input or (known.is_whole and counted.output != tokens.output)
        return differs and known.messages != self.messages


def _spent_on(message: LoggedMessage, at: float) -> tuple[list[Usage], Tokens]:
    """One response can take several requests. Those to an advisor are left out of its own figures."""
    logged = message.usage
    last_request = own = logged.tokens()
    advice = []
    for request in map(mapping, sequence(logged.iterations)) if logged.iterations else ():
        if request.get("type") == "advisor_message":
            tokens = shaped(request, LoggedUsage).tokens()
            advice.append(Usage(at, string(request.get("model")), tokens, tokens.input, note=ASIDE))
        elif advice and request.get("type") == "message":
            last_request = shaped(request, LoggedUsage).tokens()
    speed = "fast" if logged.speed == "fast" else ""
    return [Usage(at, message.model, own, last_request.input, speed), *advice], last_request


def _replace(log: Log, response: _Response, spent: list[Usage]) -> int:
    earlier, changes, added = response.spent, spent, 0
    if earlier:
        for usage in spent:
            usage.at = earlier[0].at
        if spent == earlier:
            return 0
        changes = [*(structs.replace(each, tokens=-each.tokens) for each in earlier), *spent]
    for usage in changes:
        log.spend(usage)
        added += usage.tokens.total
    response.spent = spent
    return added

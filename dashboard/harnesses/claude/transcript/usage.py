"""The tokens of each response, counted once. Each block of a response is a record with the usage so far."""

from __future__ import annotations

from msgspec import Struct, field, structs

from dashboard.model.tokens import ASIDE, Tokens, Usage
from dashboard.sources.reader import Log
from dashboard.sources.values import Json, mapping, sequence, string

_LARGEST_COUNT = 1 << 44
#: Sub-agents that share a file with their parent take turns to write the blocks of their responses.
_REMEMBERED_RESPONSES = 16
#: Prose has about four characters to a token. No text has this many, so a count below it is from before the end.
_MOST_CHARACTERS_A_TOKEN = 12


def _tokens_in(usage: Json) -> Tokens:
    """It runs for each block of each response, so the checks are written out."""
    fresh, output = usage.get("input_tokens"), usage.get("output_tokens")
    read, written = usage.get("cache_read_input_tokens"), usage.get("cache_creation_input_tokens")
    details, creation = usage.get("output_tokens_details"), usage.get("cache_creation")
    thinking = details.get("thinking_tokens") if type(details) is dict else 0
    for_an_hour = creation.get("ephemeral_1h_input_tokens") if type(creation) is dict else 0
    read = read if type(read) is int and 0 < read < _LARGEST_COUNT else 0
    written = written if type(written) is int and 0 < written < _LARGEST_COUNT else 0
    return Tokens(
        (fresh if type(fresh) is int and 0 < fresh < _LARGEST_COUNT else 0) + read + written,
        read,
        written,
        output if type(output) is int and 0 < output < _LARGEST_COUNT else 0,
        thinking if type(thinking) is int and 0 < thinking < _LARGEST_COUNT else 0,
        min(for_an_hour, written) if type(for_an_hour) is int and for_an_hour > 0 else 0,
    )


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


class UsageTracker(Struct, gc=False):
    responses: dict[str, _Response] = field(default_factory=dict)
    #: How many records in the user's name there have been.
    messages: int = 0

    def count(self, log: Log, record: Json, *, is_aside: bool) -> tuple[Tokens, int]:
        """Returns what the response's last request held, and what this record adds to the turn's total."""
        message = mapping(record.get("message"))
        spent, last_request = _spent_on(message, log.at)
        if log.inherited or not last_request.total:
            return last_request, 0
        if is_aside:
            spent[0].note = ASIDE
        elif diagnostics := message.get("diagnostics"):
            reason = string(mapping(mapping(diagnostics).get("cache_miss_reason")).get("type"))
            spent[0].note = reason if reason.isidentifier() and len(reason) < 60 else ""
        request_id, turn = string(record.get("requestId")), log.session.counts.turns
        key = string(message.get("id")) + request_id or str(log.offset)
        known = self.responses.get(key)
        if known is None or (not request_id and self._is_another(known, spent[0].tokens)):
            self.responses.pop(key, None)
            known = self.responses[key] = _Response([], turn, self.messages)
            if len(self.responses) > _REMEMBERED_RESPONSES:
                del self.responses[next(iter(self.responses))]
        elif known.turn != turn:
            return last_request, 0
        known.messages, known.is_whole = self.messages, message.get("stop_reason") is not None
        if not known.is_whole:
            known.characters += _characters(message.get("content"))
            if known.characters > _MOST_CHARACTERS_A_TOKEN * spent[0].tokens.output:
                spent[0].tokens = structs.replace(spent[0].tokens, undercounted=1)
        return last_request, _replace(log, known, spent)

    def _is_another(self, known: _Response, tokens: Tokens) -> bool:
        """Some gateways give every response the same id."""
        counted = known.spent[0].tokens
        differs = counted.input != tokens.input or (known.is_whole and counted.output != tokens.output)
        return differs and known.messages != self.messages


def _spent_on(message: Json, at: float) -> tuple[list[Usage], Tokens]:
    """One response can take several requests. Those to an advisor are left out of its own figures."""
    logged = mapping(message.get("usage"))
    last_request = own = _tokens_in(logged)
    advice = []
    for request in map(mapping, sequence(logged["iterations"])) if "iterations" in logged else ():
        if request.get("type") == "advisor_message":
            tokens = _tokens_in(request)
            advice.append(Usage(at, string(request.get("model")), tokens, tokens.input, note=ASIDE))
        elif advice and request.get("type") == "message":
            last_request = _tokens_in(request)
    speed = "fast" if logged.get("speed") == "fast" else ""
    return [Usage(at, string(message.get("model")), own, last_request.input, speed), *advice], last_request


def _replace(log: Log, response: _Response, spent: list[Usage]) -> int:
    earlier, added = response.spent, 0
    if earlier:
        for usage in spent:
            usage.at = earlier[0].at
        if spent == earlier:
            return 0
    for usage in [*(structs.replace(each, tokens=-each.tokens) for each in earlier), *spent]:
        log.spend(usage)
        added += usage.tokens.total
    response.spent = spent
    return added

"""Makes up a text that a regular expression matches."""

import re
from re import _compiler as compiler
from re import _parser as parser

PRINTABLE = [chr(code) for code in range(32, 127)]


def sample(pattern, chance):
    """Anchors and looks around are ignored, so it tries until the text does match."""
    parsed = parser.parse(pattern)
    texts = (_text(parsed, parsed.state, chance) for _ in range(1000))
    return next(text for text in texts if re.fullmatch(pattern, text))


def _text(nodes, state, chance):
    return "".join(_part(kind, value, state, chance) for kind, value in nodes)


def _part(kind, value, state, chance):
    if kind is parser.LITERAL:
        return chr(value)
    if kind is parser.SUBPATTERN:
        return _text(value[3], state, chance)
    if kind is parser.BRANCH:
        return _text(chance.choice(value[1]), state, chance)
    if kind in (parser.MAX_REPEAT, parser.MIN_REPEAT):
        least, most, inner = value
        count = chance.randint(least, min(most, least + 8))
        if len(inner) == 1 and inner[0][0] is parser.IN:
            return "".join(chance.choices(_characters(inner[0], state), k=count))
        return "".join(_text(inner, state, chance) for _ in range(count))
    if kind in (parser.IN, parser.ANY, parser.NOT_LITERAL):
        return chance.choice(_characters((kind, value), state))
    return ""


def _characters(node, state):
    fits = compiler.compile(parser.SubPattern(state, [node])).match
    return list(filter(fits, PRINTABLE)) or ["\n"]

"""Writes dashboard/redaction/rules.json from the rules of the Kingfisher that is installed. Run `make secret-rules`.

Kingfisher compiles all of its rules before it scans anything, which takes seconds. So this works out the keywords of
each, and codexdash compiles a rule only when one of them occurs.
"""

import json
import re
import sys
from itertools import product
from pathlib import Path
from re import _parser as parser

RULES = Path(__file__).parents[2] / "dashboard/redaction/rules.json"
#: These find the public half of a credential.
NOT_SECRET = re.compile(r"(?:client|access|account)-id|-pub-|public-key")
#: These take all that is between two markers or two braces. Our own rules find the secrets in there.
TAKES_TOO_MUCH = re.compile(r"\.private-key|gcp-service-account|gcp-application-default-credentials")
#: The rules that only help another rule are hidden, and a few of them find the secret half.
SECRET_HELPER = re.compile(r"-(?:secret|passphrase|security-token)")
#: Kingfisher counts these only beside an id. Alone, they would take the commit hash in any `cache_key`.
NEVER_HEX = re.compile(r"aws-secret-access-key|alibaba-sts-access-key-secret")
SHORTEST_KEYWORD, GOOD_KEYWORD, MOST_KEYWORDS, LONGEST_LEAD = 2, 7, 24, 100
#: If a rule has no group that can be this long, all of its match is the secret.
SHORTEST_SECRET = 24


def for_python(pattern):
    """Go lets flags start in the middle of a group, and Python wants a group of their own."""
    pattern = pattern.replace("[[:alnum:]]", "[A-Za-z0-9]").replace(r"\z", r"\Z")
    if pattern.startswith(r"\bcurl\b"):
        # Python's matcher backtracks, so it must not try every way to share out the line breaks and the later commands.
        pattern = pattern.replace(".*", r"(?:(?!\bcurl\b)[^\r\n])*")
    # A name's optional start adds nothing to what is found.
    pattern = re.sub(r"^(\(\?i\))?\[\\w\.-\]\{0,\d+\}\?", r"\1", pattern)
    while flags := re.search(r"\(\?([a-z]+)\)", pattern):
        end, depth = len(pattern), 0
        for token in re.finditer(r"\\.|\[(?:\\.|[^\]])+\]|[()]", pattern[flags.end() :]):
            depth += {"(": 1, ")": -1}.get(token[0], 0)
            if depth < 0:
                end = flags.end() + token.start()
                break
        pattern = f"{pattern[: flags.start()]}(?{flags[1]}:{pattern[flags.end() : end]}){pattern[end:]}"
    return pattern


def starts(nodes):
    """The texts, in lower case, that a match of some nodes must start with, and for each whether it is all of it."""
    found = {("", True)}
    for kind, value in nodes:
        own = {("", kind is parser.AT)}
        if kind is parser.LITERAL:
            own = {(chr(value).lower(), True)}
        elif kind is parser.IN and all(each is parser.LITERAL for each, _ in value):
            own = {(chr(code).lower(), True) for _, code in value}
        elif kind is parser.SUBPATTERN:
            own = starts(value[3])
        elif kind is parser.BRANCH:
            own = set().union(*map(starts, value[1]))
        elif kind in (parser.MAX_REPEAT, parser.MIN_REPEAT):
            own = {(start, is_whole and value[1] == 1) for start, is_whole in starts(value[2])}
            own |= set() if value[0] else {("", True)}
        growing = {start for start, is_whole in found if is_whole and len(start) < GOOD_KEYWORD}
        ended = {(start, False) for start, is_whole in found if not is_whole or start not in growing}
        if len(growing) * len(own) > MOST_KEYWORDS:
            return {(start, False) for start, _ in found}
        found = ended | {(head + tail, is_whole) for head, (tail, is_whole) in product(growing, own)}
    return found


def flattened(nodes):
    for kind, value in nodes:
        yield from flattened(value[3]) if kind is parser.SUBPATTERN else [(kind, value)]


def keywords_of(pattern):
    """The keywords, one of which is in every match, and how far before it the match can start."""
    parsed = parser.parse(pattern.encode())
    nodes, best = list(flattened(parsed)), (SHORTEST_KEYWORD - 1, [], 0)
    for position in range(len(nodes)):
        lead = parser.SubPattern(parsed.state, nodes[:position]).getwidth()[1]
        found = {start for start, _ in starts(nodes[position:])}
        worth = min(GOOD_KEYWORD, *map(len, found))
        if lead <= LONGEST_LEAD and worth > best[0]:
            shortest = [each for each in found if not any(each != other and each.startswith(other) for other in found)]
            best = (worth, sorted(shortest), lead)
    return best[1:]


def conditions(node):
    """The conditions on which a rule drops a finding."""
    if node and node["kind"] == "binary" and node["operator"] == "||":
        return conditions(node["left"]) + conditions(node["right"])
    return [node] if node else []


def called(node):
    is_about_secret = node.get("arguments", [{}])[0].get("property", {}).get("value") == "secret"
    return node["callee"].get("value") if node["kind"] == "call" and is_about_secret else None


def converted(detail):
    """A condition that is not carried over only makes the rule find more."""
    pattern = for_python(detail["detection_regex"])
    keywords, lead = keywords_of(pattern)
    widths = parser.parse(pattern.encode()).state.groupwidths[1:]
    if not detail["betterleaks_secret_group"] and all(most < SHORTEST_SECRET for _, most in widths):
        pattern = f"({pattern})"
    rule = {"id": detail["id"], "keywords": keywords, "lead": lead, "pattern": pattern}
    rule["group"] = detail["betterleaks_secret_group"]
    # The first two are the same for every rule, and are about placeholders, which `values.is_reference` knows.
    for condition in conditions(detail["betterleaks_filter"])[2:]:
        if called(condition) == "matchesAny":
            rule["unless"] = "|".join(for_python(each["value"]) for each in condition["arguments"][1]["nodes"])
        elif condition["kind"] == "binary" and called(condition["left"]) == "entropy":
            rule["entropy"] = float(condition["right"]["value"])
        elif condition["kind"] == "binary" and called(condition["left"]) == "tokenRatio":
            rule["not_words"] = True
    if NEVER_HEX.search(detail["id"]):
        rule["unless"] = "|".join(filter(None, [rule.get("unless"), "^[0-9a-f]+$"]))
    return {name: value for name, value in rule.items() if value or name == "keywords"}


def main():
    from kingfisher_sdk import Rules

    rules = Rules(confidence="low", cache=False)
    details = [rules.detail(each["id"]) for each in rules.metadata()]
    wanted = [
        converted(detail)
        for detail in details
        if not NOT_SECRET.search(detail["id"])
        and not TAKES_TOO_MUCH.search(detail["id"])
        and (detail["visible"] or SECRET_HELPER.search(detail["id"]))
        and not detail["path"]  # A transcript has no file name for such a rule to go by.
    ]
    RULES.write_text("[\n" + ",\n".join(map(json.dumps, wanted)) + "\n]\n")
    print(f"Wrote {len(wanted)} rules.", file=sys.stderr)


if __name__ == "__main__":
    main()

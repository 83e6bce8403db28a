"""Secrets that are known only by the name before them, as in `DB_PASSWORD=...`. The rule set has no rule for these."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal

from dashboard.redaction import values
from dashboard.redaction.keywords import Keywords
from dashboard.redaction.values import Span

#: How a value is given: in quotes or to an environment variable, with a bare `=` or `:`, or after a space.
_Form = Literal["literal", "bare", "prose"]

_WORDS = Keywords((word, None) for word in b"pass pwd secret token key auth credential sig".split())
#: The end of a name, and what joins it to its value. It is matched against text in lower case.
_NAME_END = re.compile(
    rb"""
    (?P<word> pass(?:word|wd|phrase)? | pwd | secret | token | key(?:_base)? | auth | credentials? | sig(?:nature)? )
    (?: (?:\\{0,7}["'`*]{1,2})?
        (?: \]? [ \t]{0,40}+
            (?P<sign> :[ ]?\w{1,12}[ ]=(?!=) | := | => | =(?!=) | :(?!:) ) (?:\*\*[ ])? [ \t]{0,40}+
            # The value is a field of its own, as in Kubernetes' lists of variables.
          | (?:</\w{1,12}>)? (?:[\s,+<-]|\\[nrt]|\d{1,6}(?:\t|\xe2\x86\x92)){1,80}+ \\{0,7}["']?
            (?P<field> (?:parameter|secret-?)?(?:value|string) )
            \\{0,7}["']? (?:[ ]{0,40}+(?:=>|[:=>])|(?<=-value)|(?<=-string)) [ ]{0,40}+
          | [ \t]{0,80}+ (?P<cell> \| | \xe2\x94\x82 ) [ \t]{1,80}+
        )
      | \\{0,7}["'] (?P<comma> , ) [ ]? (?=\\{0,7}["'])
      | (?P<tag> > )
      | [ ]is:?[ ] | [ ]to[ ] | [ \t]{1,40}+
    )
    """,
    re.VERBOSE,
)
_NAME_CHARACTERS = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
_PASSWORD_NAME = re.compile(rb"(?:password|passwd|passphrase|(?:^|[_-])pwd|[a-z][_-]pass)$")
_TOKEN_NAME = re.compile(
    rb"(?:secret|token|credentials?|key_base"
    rb"|(?:api|access|secret|private|account|signing|encryption|master|license|auth|app|client|admin)[_-]?key)$"
)
_QUOTED = re.compile(rb"""[bru]?(?P<quote>\\{0,7}["'`])(?P<value>(?:(?!(?P=quote))(?:\\.|.))*+)(?P<end>(?P=quote))?""")
_UNQUOTED = re.compile(
    rb"""(?P<value>(?:[^\s"'`\\\0&;,<\xe2]++|(?![&;,][\w-]{1,40}[=:]|&&|</|\xe2\x80\xa6)[&;,<\xe2])++)"""
)
_CLOSING = b",;.:)]}"

_TOKEN = re.compile(rb"[\w+/=.~%:|-]+")
_CODE = re.compile(rb"[!&*@:(\[-]*(?P<name>[A-Za-z_][A-Za-z_0-9]*)(?:[(\[<{]|(?:[?!]?\.|::|->)[A-Za-z_]).*")
_CONSTANT = re.compile(rb"[A-Z]+(?:_[A-Z0-9]+)+")
#: A quote after a name often closes a string, as in `input("Password: ")`. What follows it is then code.
_AFTER_STRING = re.compile(rb"[\s),;\]}].*|[+.%].*[+.(]")
_NAMES_A_SECRET = re.compile(rb"(?i)[a-z_ .:-]*(?:pass|pwd|secret|token|key)[a-z_ .:-]*")
_NOT_PASSWORDS = frozenset({
    b"none", b"null", b"true", b"false", b"undefined", b"string", b"bytes", b"text", b"bool", b"boolean", b"number",
    b"required", b"optional", b"invalid", b"incorrect", b"missing", b"hidden", b"empty", b"unset", b"unknown",
})  # fmt: skip


def find(data: bytes, lowered: bytes) -> Iterator[Span]:
    masked_to = 0
    for _, start in _WORDS.find(lowered):
        found = _NAME_END.match(lowered, start) if start >= masked_to else None
        if found and (span := _secret_after(found, data)):
            masked_to = span.end
            yield span


def _secret_after(found: re.Match[bytes], data: bytes) -> Span | None:
    before = data[max(0, found.start() - 40) : found.end("word")]
    lead = before.rstrip(_NAME_CHARACTERS)
    name = before[len(lead) :]
    if lead.endswith(b"\\"):
        name = name[1:]  # The letter belongs to an escape, such as a line break in a string.
    is_password = _PASSWORD_NAME.search(name.lower()) is not None and name != b"PWD"
    is_token = _TOKEN_NAME.search(name.lower()) is not None
    if not (is_password or is_token or _may_name_a_key(name, lead, found)):
        return None
    start, stop = found.end(), found.end() + values.JUDGED
    given = _QUOTED.match(data, start, stop) or _UNQUOTED.match(data, start, stop)
    if given is None:
        return None
    value = _value(given)
    if values.is_reference(value) or values.is_location(value) or _is_code(value, given):
        return None
    form = _form(name, found, given)
    if is_password:
        is_secret = _is_password(value, form, ends_entry=_ends_entry(found, given))
    elif is_token:
        is_secret = _is_token(value, form, name)
    else:
        is_secret = _is_token(value, "prose", name) and (lead.endswith((b"?", b"&")) or not values.is_hex(value))
    whole = given.re.match(data, start) if is_secret else None
    return Span(whole.start("value"), whole.start("value") + len(_value(whole))) if whole else None


def _may_name_a_key(name: bytes, lead: bytes, found: re.Match[bytes]) -> bool:
    """These names are as often those of ordinary things, so only a generated value counts."""
    if not found["sign"] and not found["field"]:
        return False
    if lead.endswith((b"?", b"&")):
        return found["word"] in (b"key", b"auth", b"sig", b"signature")
    return name.lower() in (b"auth", b"_auth") or (name.endswith(b"_KEY") and b"PUB" not in name)


def _value(given: re.Match[bytes]) -> bytes:
    if given.re is _QUOTED:
        return given["value"].removesuffix(values.ELLIPSIS)
    return given["value"].rstrip(_CLOSING)


def _is_code(value: bytes, given: re.Match[bytes]) -> bool:
    if _CONSTANT.fullmatch(value) and not values.is_generated(value):
        return True
    if given.re is _QUOTED:
        return _AFTER_STRING.fullmatch(value) is not None
    code = _CODE.fullmatch(given["value"])
    return code is not None and not values.is_generated(code["name"])


def _form(name: bytes, found: re.Match[bytes], given: re.Match[bytes]) -> _Form:
    is_flag = name.startswith(b"--")
    if found["field"]:
        return "literal"
    if found["comma"]:  # In a list of names, the next string is only another name.
        return "literal" if name.isupper() and given.string.startswith(b")", given.end()) else "prose"
    if not found["sign"] and not found["tag"]:
        return "literal" if is_flag and given.re is _QUOTED else "prose"
    is_tight = found[0] == found["word"] + b"="
    if given.re is _QUOTED or (is_tight and (name.isupper() or is_flag)):
        return "literal"
    return "literal" if found["tag"] and given.string.startswith(b"</", given.end()) else "bare"


def _ends_entry(found: re.Match[bytes], given: re.Match[bytes]) -> bool:
    """Whether a value ends as one does in a settings file or a query. In code, a comma or a bracket would follow."""
    is_spaced = b" =" in found[0] or b":=" in found[0]
    following = given.string[given.end() : given.end() + 1]
    return not is_spaced and following in b"\r\n\\&;" and given["value"] == _value(given)


def _is_password(value: bytes, form: _Form, *, ends_entry: bool) -> bool:
    if len(value) < 4 or value.lower() in _NOT_PASSWORDS:
        return False
    if form == "literal":
        is_label = b" " in value or value.istitle() or value.lower() == b"password"
        return not (is_label and _NAMES_A_SECRET.fullmatch(value))
    if form == "bare" and ends_entry:
        return (
            len(value) >= 6 and not (value.isalpha() and value[:1].isupper()) and not _NAMES_A_SECRET.fullmatch(value)
        )
    if values.is_generated(value):
        return len(value) >= 8
    is_numbered_name = _NAMES_A_SECRET.fullmatch(value[:-1]) is not None
    return len(value) >= 6 and values.has_digit(value) and not value.isdigit() and not is_numbered_name


def _is_token(value: bytes, form: _Form, name: bytes) -> bool:
    if form != "literal":
        shortest = 16 if form == "prose" else 12
        return len(value) >= shortest and _TOKEN.fullmatch(value) is not None and values.is_generated(value)
    if len(value) < 8 or b" " in value or value.isdigit():
        return False
    if values.has_digit(value) or values.is_generated(value):
        return True
    # A parser's tokens are words too, and a constant often holds its own name.
    is_own_name = re.sub(rb"[\W_]", b"", value.lower()) in re.sub(rb"[\W_]", b"", name.lower())
    return name.isupper() and name != b"TOKEN" and not is_own_name

"""The mistakes for which Codex drops a whole file of hooks, and those for which it leaves one hook out."""

from __future__ import annotations

from dashboard.harnesses.codex.hook_matching import DIALECT, is_regex
from dashboard.model.config import NeverRuns
from dashboard.sources import located_json
from dashboard.sources.values import Json

EVENTS = DIALECT.events
#: Each type of hook, and the keys that it must have.
_TYPES = {"command": ("command",), "mcp_tool": ("server", "tool"), "prompt": (), "agent": ()}
_UNSUPPORTED_TYPES = ("prompt", "agent")
_NUMBERS = ("timeout", "additionalContextLimit")
_TEXTS = ("statusMessage", "commandWindows", "command_windows")
_KEYS = {*EVENTS, *_NUMBERS, *_TEXTS, "description", "hooks", "matcher", "type", "command", "async"}


def in_file(source: str, document: Json) -> str | None:
    """Why Codex drops a `hooks.json` that is valid JSON."""
    if source.startswith("\ufeff"):
        return "it starts with a byte-order mark; save it without one"
    if repeated := located_json.repeated_keys(source) & _KEYS:
        return f'"{min(repeated)}" is there twice in one object; merge the two'
    return in_document(document)


def in_document(document: Json) -> str | None:
    for key in document:
        if key in EVENTS:
            return f'"{key}" must be inside "hooks": {{...}}'
        if key not in ("hooks", "description"):
            return f'only "hooks" and "description" may be at the top, so remove "{key}"'
    if not isinstance(document.get("description"), str | None):
        return '"description" must be text in quotes'
    return in_events(document.get("hooks", {}))


def in_events(events: object) -> str | None:
    """Codex does not look inside an event that it does not know."""
    if not isinstance(events, dict):
        return '"hooks" must be an object of events'
    for event in EVENTS:
        groups = events.get(event, [])
        if not _is_list_of_objects(groups) or not all(_is_list_of_objects(each.get("hooks", [])) for each in groups):
            return f'{event} must be a list such as [{{"hooks": [{{...}}]}}]'
        for group in groups:
            if not isinstance(group.get("matcher"), str | None):
                return f'the "matcher" of a {event} hook must be one text in quotes, such as "Bash|Edit"'
            for handler in group.get("hooks", []):
                if mistake := _in_handler(event, handler):
                    return mistake
    return None


def _is_list_of_objects(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(entry, dict) for entry in value)


def _in_handler(event: str, handler: Json) -> str | None:
    kind = handler.get("type")
    if not isinstance(kind, str) or kind not in _TYPES:
        return f'a {event} hook needs "type": "command"'
    for key in _TYPES[kind]:
        if not isinstance(handler.get(key), str):
            return f'a {event} hook needs a "{key}" that is text in quotes'
    if kind != "command":
        return None
    for key in _NUMBERS:
        if (number := handler.get(key)) is not None and (type(number) is not int or number < 0):
            return f'the "{key}" of a {event} hook must be a whole number, without quotes'
    for key in _TEXTS:
        if not isinstance(handler.get(key), str | None):
            return f'the "{key}" of a {event} hook must be text in quotes'
    if not isinstance(handler.get("async", False), bool):
        return f'the "async" of a {event} hook must be true or false, without quotes'
    return None


def in_hook(event: str, matcher: str | None, handler: Json) -> NeverRuns | None:
    """Why Codex leaves one hook out of a file that it loads."""
    if event not in EVENTS:
        return DIALECT.unknown_event(event) or NeverRuns(f"there is no {event} event, unless a newer version has one")
    if matcher not in (None, "", "*") and not is_regex(str(matcher)):
        return NeverRuns(f"the matcher {matcher} is not a regular expression that Codex takes", needs_warning=True)
    if handler.get("type") in _UNSUPPORTED_TYPES:
        return NeverRuns(f"{handler['type']} hooks are not supported")
    if handler.get("type") == "command" and not str(handler.get("command")).strip():
        return NeverRuns("the command is blank")
    return None

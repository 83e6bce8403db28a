"""The mistakes for which Claude Code drops a whole settings file, and those for which it leaves one hook out."""

from __future__ import annotations

from dashboard.sources.values import Json, mapping

#: A mistake in a hook of these events costs the whole file, because it may be a guard.
_GUARD_EVENTS = ("PreToolUse", "PermissionRequest")
#: Each type of hook, and the keys that it must have.
_TYPES = {
    "command": ("command",), "http": ("url",), "mcp_tool": ("server", "tool"), "prompt": ("prompt",),
    "agent": ("prompt",),
}  # fmt: skip
_KINDS = {bool: "true or false, without quotes", str: "text in quotes", dict: "an object", list: "a list"}
#: The settings whose wrong type is known to cost the file. Claude Code has many more, and forgives some of them.
_SETTINGS: dict[str, type] = {
    **dict.fromkeys((
        "includeCoAuthoredBy", "includeGitInstructions", "disableAllHooks", "enableAllProjectMcpServers",
        "respectGitignore", "alwaysThinkingEnabled", "spinnerTipsEnabled", "skipDangerousModePermissionPrompt",
        "autoMemoryEnabled",
    ), bool),
    **dict.fromkeys(("env", "permissions", "statusLine", "enabledPlugins", "sandbox", "attribution"), dict),
    **dict.fromkeys(("model", "outputStyle", "apiKeyHelper", "language", "plansDirectory"), str),
}  # fmt: skip
_PERMISSIONS: dict[str, type] = {"allow": list, "deny": list, "ask": list, "defaultMode": str}
_HANDLER: dict[str, type] = {"async": bool, "if": str, "statusMessage": str, "args": list}


def _wrong_type(values: Json, types: dict[str, type]) -> str | None:
    wrong = (key for key, wanted in types.items() if key in values and not isinstance(values[key], wanted))
    return next((f'"{key}" must be {_KINDS[types[key]]}' for key in wrong), None)


def in_file(document: Json) -> str | None:
    days, line = document.get("cleanupPeriodDays", 1), mapping(document.get("statusLine"))
    if type(days) not in (int, float) or days < 1 or days % 1:
        return '"cleanupPeriodDays" must be a whole number above 0, without quotes'
    if line and line.get("type") != "command":
        return '"statusLine" needs "type": "command"'
    for event in _GUARD_EVENTS:
        groups = mapping(document.get("hooks")).get(event, [])
        if event in document:
            return f'"{event}" must be inside "hooks": {{...}}'
        if not isinstance(groups, list):
            return f"{event} must be a list"
        for group in map(mapping, groups):
            handlers = group["hooks"] if isinstance(group.get("hooks"), list) else []
            found = [in_group(group), *(in_handler(mapping(handler)) for handler in handlers)]
            if mistake := next(filter(None, found), None):
                return f"in a {event} hook, {mistake}"
    return _wrong_type(document, _SETTINGS) or _wrong_type(mapping(document.get("permissions")), _PERMISSIONS)


def in_group(group: Json) -> str | None:
    if not isinstance(group.get("hooks"), list):
        return 'the command must be inside "hooks": [...]'
    return None if isinstance(group.get("matcher", ""), str) else '"matcher" must be one text, such as "Bash|Edit"'


def in_handler(handler: Json) -> str | None:
    kind, timeout = handler.get("type"), handler.get("timeout", 1)
    if not isinstance(kind, str) or kind not in _TYPES:
        return '"type" must be given, such as "command"'
    if missing := [key for key in _TYPES[kind] if not isinstance(handler.get(key), str)]:
        return f'"{missing[0]}" must be given, as text in quotes'
    if type(timeout) not in (int, float) or not timeout > 0:
        return '"timeout" must be a number above 0, without quotes'
    return _wrong_type(handler, _HANDLER)

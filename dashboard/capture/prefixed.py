"""Runs what Claude Code gives to capture's script. If that is a hook, its run is recorded.

Like the supervisor, it imports only what the interpreter loads anyway.
"""

import os
import sys

from supervisor import Fields, become, decode, fields, labels_of, read_if_there, supervise  # type: ignore[import-not-found]

_CHUNK_BYTES = 1 << 16


def _first_line() -> bytes:
    """A hook's input is one line. Anything else may keep its input open, and must not be made to wait for its end."""
    chunks = [os.read(0, _CHUNK_BYTES)]
    while chunks[-1] and not chunks[-1].endswith(b"\n"):
        chunks.append(os.read(0, _CHUNK_BYTES))
    return b"".join(chunks)


def _pass_on(argv: list[str], start: bytes) -> None:
    reading, writing = os.pipe()
    if not os.fork():
        try:
            for descriptor in (1, 2, reading):
                os.close(descriptor)
            while start:
                start = start[os.write(writing, start) :] or os.read(0, _CHUNK_BYTES)
        finally:
            os._exit(0)
    os.dup2(reading, 0)
    become(argv)


def _is_left_alone(command: str) -> bool:
    lowered = command.lower()
    if "han" not in lowered and "hcom" not in lowered:
        return False
    sys.path.append(f"{os.path.dirname(__file__)}/../sources")
    import hook_command  # type: ignore[import-not-found]

    return bool(hook_command.is_hans(command) or hook_command.is_hcoms(command))


def _listed(value: object) -> list[Fields]:
    return [fields(each) for each in value] if isinstance(value, list) else []


def _definition(home: str, event: str, command: str) -> Fields:
    """The timeout, and whether the agent waits, are only in the file that defines the hook."""
    project, plugin = os.environ.get("CLAUDE_PROJECT_DIR", ""), os.environ.get("CLAUDE_PLUGIN_ROOT")
    paths = [f"{project}/.claude/settings.local.json", f"{project}/.claude/settings.json", f"{home}/settings.json"]
    for path in [f"{plugin}/hooks/hooks.json", f"{plugin}/.claude-plugin/plugin.json"] if plugin else paths:
        try:
            document = decode(read_if_there(path).removeprefix(b"\xef\xbb\xbf")) or {}
        except OSError:
            continue
        for group in _listed(fields(document.get("hooks")).get(event)):
            for handler in _listed(group.get("hooks")):
                if handler.get("command") == command:
                    return handler
    return {}


def main() -> None:
    _, folder, home, *argv = sys.argv[1:]
    if _is_left_alone(argv[-1]):
        become(argv)
    start = _first_line()
    event = labels_of(start).get("hook_event_name")
    if not isinstance(event, str) or event == "Status":  # Some versions call the status line that.
        _pass_on(argv, start)
    handler = _definition(home, event, argv[-1])
    timeout = handler.get("timeout")
    seconds = str(int(-(-timeout // 1))) if isinstance(timeout, int | float) and 0 < timeout < 1e9 else ""
    mode = "async" if handler.get("async") is True or handler.get("asyncRewake") is True else "sync"
    supervise(argv, ["claude-code", folder, "", seconds, mode], start)

"""The demo's folders and hooks. They are real files, so that a hook can be edited and run again."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path

import orjson

from dashboard import units
from dashboard.demo.logs import Clock, append_record
from dashboard.harnesses.codex import hooks as codex_hooks
from dashboard.sources.values import Json

LINT, TESTS, SECRETS = "sh scripts/lint.sh", "sh scripts/tests.sh", 'sh "$CLAUDE_PROJECT_DIR/scripts/secrets.sh"'
REFUSAL = "Secrets stay out of the conversation."
_FILES = {
    "scripts/lint.sh": "! grep -rn 'TODO' --include='*.py' . >&2\n",
    "scripts/tests.sh": """\
if grep -qs 'round(total, 1)' ledger/sum.py; then
    echo 'ledger/sum.py:2: assert 0.2 == 0.15' >&2
    echo 'FAILED tests/test_sum.py::test_half - 0.2 != 0.15' >&2
    exit 2
fi
""",
    "scripts/secrets.sh": f"if grep -q '[.]env'; then\n    echo '{REFUSAL}' >&2\n    exit 2\nfi\n",
}


def folder_of(home: Path, project: str) -> Path:
    return home / "code" / project


def _write(path: Path, content: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)


def _hooks_file(event: str, commands: Iterable[str], **group: str) -> str:
    handlers = [{"type": "command", "command": command} for command in commands]
    return json.dumps({"hooks": {event: [group | {"hooks": handlers}]}}, indent=2) + "\n"


def set_up(home: Path, projects: Iterable[str]) -> None:
    """The guard's matcher is wrong on purpose: Claude Code's tool is `Bash`."""
    _write(home / ".claude/settings.json", _hooks_file("PreToolUse", [SECRETS], matcher="bash"))
    path = home / ".codex/hooks.json"
    _write(path, _hooks_file("Stop", [LINT, TESTS]))
    config = [
        f'[hooks.state.{json.dumps(f"{path}:{hook.event_key}:0:{hook.position}")}]\ntrusted_hash = "{hook.fingerprint}"'
        for hook in codex_hooks.parse_json(path, path.read_text())
    ]
    for project in projects:
        config.append(f'[projects.{json.dumps(str(folder_of(home, project)))}]\ntrust_level = "trusted"')
        for name, content in _FILES.items():
            _write(folder_of(home, project) / name, content)
    _write(home / ".codex/config.toml", "\n".join(config) + "\n")
    _write(folder_of(home, "ledger") / "ledger/sum.py", "def rounded(total):\n    return round(total, 1)\n")


def is_guard_mended(home: Path) -> bool:
    path = home / ".claude/settings.json"
    return path.is_file() and b'"bash"' not in path.read_bytes()


class CapturedRun:
    """A hook's run as capture would record it, from its start."""

    def __init__(self, home: Path, clock: Clock, harness: str, cwd: str, command: str, given: Json) -> None:
        self._clock, self._at = clock, clock.now
        self._path = home / f"data/capture/{given['session_id']}-han.jsonl"
        self._id = f"{command} {clock.now}"
        self._record = {"sessionId": given["session_id"], "harness": harness, "cwd": cwd}
        name = Path(command.strip('"')).stem
        self._data = {"plugin": harness, "hook": name, "hook_type": given["hook_event_name"], "command": command}
        stdin = orjson.dumps(given)
        self._write("hook_run", {"input": stdin.decode(), "input_bytes": len(stdin)}, uuid=self._id)

    def _write(self, kind: str, data: Json, **ids: str) -> None:
        stamp = units.iso(self._clock.now)
        append_record(self._path, type=kind, timestamp=stamp, data=self._data | data, **self._record, **ids)

    def exits(self, error: str = "") -> None:
        """With an error, it blocks."""
        took = round((self._clock.now - self._at) * 1000)
        result = {
            "duration_ms": took,
            "exit_code": 2 if error else 0,
            "success": not error,
            "output": "",
            "error": error,
        }
        self._write("hook_result", result, uuid=f"{self._id} result", hookRunId=self._id)

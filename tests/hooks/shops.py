"""A repository in which Claude Code works, with hooks in its settings."""

import json
import subprocess

from tests.harnesses.claude.writing import Transcript


def hooked(event, matcher, command, **options):
    group = {"hooks": [{"type": "command", "command": command, **options}]}
    return {event: [group if matcher is None else {"matcher": matcher, **group}]}


def settings_with(*hooks, **settings):
    merged = {}
    for event, groups in (pair for each in hooks for pair in each.items()):
        merged.setdefault(event, []).extend(groups)
    return {"hooks": merged, **settings}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))
    return path


def script(path, source):
    write(path, f"#!/bin/sh\n{source}\n").chmod(0o755)
    return str(path)


def git(folder, *arguments):
    argv = ["git", "-c", "user.name=Dev", "-c", "user.email=dev@example.com", "-C", folder, *arguments]
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout


class Shop:
    def __init__(self, home, name="shop"):
        self.home, self.path = home, home.path / name
        self.path.mkdir()
        git(self.path, "init", "-q")
        self.log = Transcript(home, cwd=self.path)
        self.log.user("Go")
        self.calls = 0

    def script(self, name, source="exit 0"):
        return script(self.home.path / f"bin/{name}.sh", source)

    def configure(self, *hooks, in_project=False, **settings):
        base = self.path if in_project else self.home.path
        return write(base / ".claude/settings.json", settings_with(*hooks, **settings))

    def ran(self, *commands):
        for command in commands:
            self.calls += 1
            self.log.call(f"call_{self.calls}", command=command)
            self.log.result(f"call_{self.calls}")

    def block_stop(self, command="make test"):
        self.log.reply("The tests should pass now.")
        error = f"[{command}]: FAILED test_app.py::test_rate"
        self.log.user(f"Stop hook feedback:\n{error}", isMeta=True)
        self.log.notice("stop_hook_summary", hookInfos=[{"command": command}], hookErrors=[error])

    def health(self, *flags):
        return {row["name"]: row for row in self.home.ask("hooks", "--health", *flags)}

    def warnings(self):
        return [(each["kind"], each["message"]) for row in self.health().values() for each in row["warnings"]]

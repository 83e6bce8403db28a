"""A project whose hooks are configured in a harness, and are fired through the real wrapper."""

import json
import os
import subprocess
import time

import psutil

from dashboard.capture import command
from dashboard.harnesses.codex import hooks

SESSION = "a6aa8a22-7887-48a1-887e-7fff37d7a272"


class Project:
    def __init__(self, home, harness="codex", name="shop", trust="trusted"):
        self.home, self.harness, self.path = home, harness, home.path / name
        self.path.mkdir()
        self.trust = trust
        self.fired = 0

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
        return path

    def configure(self, *commands, event="PreToolUse", in_project=False, is_trusted=True, env=None, **options):
        """Returns the file. `is_trusted` is about the hooks themselves, which Codex asks about one by one."""
        base = self.path if in_project else self.home.path
        file = base / (".codex/hooks.json" if self.harness == "codex" else ".claude/settings.json")
        file.parent.mkdir(exist_ok=True)
        handlers = [{"type": "command", "command": each, **options} for each in commands]
        document = {"hooks": {event: [{"hooks": handlers}]}} | ({"env": env} if env else {})
        file.write_text(json.dumps(document, indent=2))
        if self.harness == "codex":
            config = f'[projects."{self.path}"]\ntrust_level = "{self.trust}"\n' if self.trust else ""
            for hook in hooks.parse_json(file, file.read_text()) if is_trusted else ():
                key = f"{file}:{hook.event_key}:0:{hook.position}"
                config += f'[hooks.state."{key}"]\ntrusted_hash = "{hook.fingerprint}"\n'
            (self.home.path / ".codex").mkdir(exist_ok=True)
            (self.home.path / ".codex/config.toml").write_text(config)
        return file

    def wrapped(self, original, event="PreToolUse", timeout=600):
        hook = hooks.Hook(self.path, event, 0, 0, None, {"type": "command", "command": original, "timeout": timeout})
        return command.wrap(self.harness, hook.definition(None), original, self.home.settings.capture_dir)

    def fire(self, original, event="PreToolUse", timeout=600, **fields):
        """Run a hook as its harness would with capture on. Returns its input."""
        self.fired += 1
        payload = {
            "session_id": SESSION, "cwd": str(self.path), "hook_event_name": event, "tool_name": "Bash",
            "tool_input": {"command": "rm -rf é"}, "tool_use_id": f"call_{self.fired}", **fields,
        }  # fmt: skip
        stdin = json.dumps(payload, ensure_ascii=False).encode()
        argv, env = ["sh", "-c", self.wrapped(original, event, timeout)], os.environ | {"FIRED": "1"}
        subprocess.run(argv, input=stdin, cwd=self.path, env=env, capture_output=True, timeout=30)
        return stdin

    def broken(self, original, event="PreToolUse", **options):
        """Configure a hook and fire it. Returns the id of its run."""
        self.configure(original, event=event, **options)
        self.fire(original, event)
        return self.last_id()

    def last_id(self):
        return self.home.rows("hooks")[-1]["id"]

    def hanging(self):
        """The command of a hook that passes when it is fired, and hangs with a child when it is run again."""
        script = '[ "$FIRED" ] && exit; sleep 300 & echo $$ $! > pids.new; mv pids.new pids; echo waiting; wait'
        return f"sh {self.write('hang.sh', script)}"

    def survivors(self):
        """Those of the hanging hook's processes that are alive."""
        alive = []
        for pid in (self.path / "pids").read_text().split():
            try:
                if psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE:
                    alive.append(pid)
            except psutil.NoSuchProcess:
                continue
        return alive


def wait_for(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)

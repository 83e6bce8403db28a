"""Runs the real hook and status line as Claude Code would, with this process in its place."""

import json
import os
import subprocess
import threading

from tests.rerun.projects import wait_for


def installed(home):
    return json.loads((home.path / ".claude/settings.json").read_text())


def connect(home):
    (home.path / ".claude").mkdir(exist_ok=True)
    assert home.run("connect", "on", "--yes").exit_code == 0


def run_status_line(home, **given):
    argv = ["/bin/sh", "-c", installed(home)["statusLine"]["command"]]
    return subprocess.run(argv, input=json.dumps(given), capture_output=True, text=True)


class Asking:
    """A call that waits at its dialog. Once the hook decides, the log says what Claude Code's would."""

    def __init__(self, log, tool="Bash", logged=None, waits=True, env=None, fields=None, **arguments):
        self.log, self.id, self.decision = log, f"toolu_{os.urandom(4).hex()}", None
        log.call(self.id, tool, **logged or arguments)
        log.says("waiting", "input needed" if tool == "AskUserQuestion" else "permission prompt")
        given = {"session_id": log.id, "cwd": "/home/dev/shop", "tool_name": tool, "tool_input": arguments}
        given |= {"permission_suggestions": [{}], **(fields or {})}
        argv = ["/bin/sh", "-c", installed(log.home)["hooks"]["PermissionRequest"][-1]["hooks"][0]["command"]]
        env = os.environ | {"CLAUDE_PID": str(os.getpid()), **(env or {})}
        self.process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env)
        self._thread = threading.Thread(target=self._obey, args=[json.dumps(given).encode()], daemon=True)
        self._thread.start()
        if waits:
            wait_for(lambda: list(log.home.settings.connect_dir.glob(f"requests/{self.process.pid}-*.sock")))

    def _obey(self, given):
        if not (printed := self.process.communicate(given)[0]):
            return
        self.decision = decision = json.loads(printed)["hookSpecificOutput"]["decision"]
        self.log.attach("hook_permission_decision", toolUseID=self.id)
        if decision["behavior"] == "allow":
            self.log.result(self.id, toolUseResult=decision.get("updatedInput"))
        else:
            refusal = decision.get("message") or "The user doesn't want to proceed"
            self.log.result(self.id, refusal, is_error=True, toolDenialBeforeRun=True)
        self.log.says("busy")

    def ended(self):
        """What the hook decided, if anything."""
        self._thread.join(20)
        assert self.process.returncode == 0
        return self.decision

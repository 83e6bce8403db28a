"""A `PermissionRequest` hook that waits on a socket of its own, while Claude Code shows its dialog as usual.

Whoever connects is sent the request as a line of JSON, and may send a decision back. The hook prints that only if the
dialog is still open. In every other case it prints nothing, which leaves Claude Code as it would be without it.
"""

import json
import os
import select
import signal
import socket
import sys
import time

from supervisor import Fields, decode, log_failure  # type: ignore[import-not-found]

#: The status says that a dialog is open well within this time. If it does not, the dialog may be waiting for us.
_OPENS_WITHIN_SECONDS = 1.5
#: At first the status may still be about the dialog before.
_SETTLES_WITHIN_SECONDS = 0.3
_EAGER_SECONDS, _POLL_SECONDS, _CLIENT_SECONDS = 0.005, 0.1, 5
_LONGEST_DECISION = 16 << 20
#: The socket of a process that was killed is removed after this long.
_LEFT_OVER_SECONDS = 7 * 86_400


class Dialog:
    """What Claude Code's status file says about the dialog that this hook was started for."""

    def __init__(self, pid: int) -> None:
        home = os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
        self.pid, self.path, self.parent = pid, f"{home}/sessions/{pid}.json", os.getppid()
        self.opened_at = 0.0
        self.stamp: object = None

    def status(self) -> Fields:
        for _ in range(20):  # The file is empty for a moment while it is rewritten.
            with open(self.path, "rb") as file:
                if facts := decode(file.read()):
                    return facts
            time.sleep(_EAGER_SECONDS)
        return {}

    def opens(self) -> bool:
        deadline = time.monotonic() + _OPENS_WITHIN_SECONDS
        while time.monotonic() < deadline:
            facts = self.status()
            if "status" not in facts or facts.get("entrypoint") != "cli" or facts.get("kind") != "interactive":
                return False
            if _is_asking(facts):
                self.opened_at, self.stamp = time.monotonic(), facts.get("statusUpdatedAt")
                return True
            time.sleep(_EAGER_SECONDS)
        return False

    def is_open(self) -> bool:
        """Claude Code tells a hook nothing when the user approves in the terminal, or when it is killed."""
        os.getpgid(self.pid)
        facts = self.status()
        if time.monotonic() - self.opened_at < _SETTLES_WITHIN_SECONDS:
            self.stamp = facts.get("statusUpdatedAt")
        return os.getppid() == self.parent and _is_asking(facts) and facts.get("statusUpdatedAt") == self.stamp


def _is_asking(facts: Fields) -> bool:
    return bool(facts.get("status") == "waiting" and facts.get("waitingFor") != "dialog open")


def _ring() -> None:
    """Tell each open dashboard to look."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as bell:
        bell.setblocking(False)
        for entry in os.scandir():
            try:
                if entry.name.endswith(".bell"):
                    bell.sendto(b".", entry.name)
                elif time.time() - entry.stat().st_mtime > _LEFT_OVER_SECONDS:
                    os.unlink(entry.name)
            except ConnectionRefusedError:
                os.unlink(entry.name)  # Its dashboard was killed.
            except OSError:
                continue


def _decision(client: socket.socket, request: bytes) -> Fields | None:
    try:
        client.settimeout(_CLIENT_SECONDS)
        client.sendall(request)
        return decode(client.makefile("rb").readline(_LONGEST_DECISION))
    except OSError:
        return None  # It only looked, and has gone.


def _serve(listener: socket.socket, dialog: Dialog, request: bytes) -> None:
    while dialog.is_open():
        if not select.select([listener], [], [], _POLL_SECONDS)[0]:
            continue
        with listener.accept()[0] as client:
            if (decision := _decision(client, request)) and dialog.is_open():
                print(json.dumps({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}}))
                sys.stdout.flush()
                client.sendall(b"sent\n")
                return


def _wait(folder: str) -> None:
    given = decode(sys.stdin.buffer.read())
    # The dialog of a sub-agent is held back until its hooks end, and so is a run with no terminal.
    if not given or given.get("agent_id") or os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") == "0":
        return
    started_at, dialog = time.time(), Dialog(int(os.environ.get("CLAUDE_PID") or os.getppid()))
    os.umask(0o077)
    os.makedirs(folder, exist_ok=True)
    os.makedirs(f"{folder}/requests", exist_ok=True)
    os.chdir(f"{folder}/requests")  # A socket's path has to be short.
    found = os.stat(".")
    if found.st_uid != os.getuid() or found.st_mode & 0o077 or not dialog.opens():
        return
    request = json.dumps({"pid": dialog.pid, "at": started_at, "input": given}).encode() + b"\n"
    name = f"{os.getpid()}-{os.urandom(8).hex()}.sock"
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(name)
        try:
            listener.listen()
            _ring()
            _serve(listener, dialog, request)
        finally:
            os.unlink(name)
            _ring()


def main(folder: str) -> None:
    try:
        _wait(folder)
    except (FileNotFoundError, ProcessLookupError):
        return  # Claude Code has ended, or is too old to keep a status file.
    except Exception:
        log_failure(folder)

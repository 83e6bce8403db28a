"""A real Codex in tmux, beside a scripted model. It must run in namespaces of its own, with nothing but loopback."""

import fcntl
import json
import os
import shlex
import shutil
import socket
import struct
import subprocess
import sys
import threading
import time
import uuid
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.e2e.offline import PORT, SET_INTERFACE_FLAGS, UP

CONFIG = """
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
approval_policy = "on-request"
sandbox_mode = "workspace-write"
web_search = "disabled"
analytics.enabled = false
features = {{ apps = false, plugins = false, daemon_updates = false }}
tui = {{ animations = false, show_tooltips = false }}
projects."{project}".trust_level = "trusted"

[model_providers.scripted]
name = "Scripted"
base_url = "http://127.0.0.1:{port}/v1"
wire_api = "responses"
"""
#: In place of a reply, the model keeps its stream open until the agent hangs up.
THINKS = None
UNSHARE = ["unshare", "--map-root-user", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]


def perform(module, home, *arguments):
    """Run a test's file as a program, as the first process of new namespaces, so all that it starts ends with it."""
    if not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("needs network, mount and process namespaces of its own (unshare)")
    env = {"HOME": str(home.path), "PATH": "/usr/bin:/bin", "SHELL": "/bin/bash", "LANG": "C.UTF-8"}
    argv = [*UNSHARE, sys.executable, "-m", module, *arguments]
    done = subprocess.run(argv, cwd=Path(__file__).parents[2], env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


def says(words):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": words}]}


def calls(tool, **arguments):
    return {
        "type": "function_call",
        "name": tool,
        "call_id": f"call_{uuid.uuid4()}",
        "arguments": json.dumps(arguments),
    }


def until(condition, what):
    deadline = time.monotonic() + 40
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


class Model(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        given = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
        if "thread_title" in self.headers.get("x-codex-turn-metadata", ""):
            reply = says('{"title": "Ship it"}')
        else:
            reply = self.server.script.popleft() if self.server.script else says("Done.")
            self.server.given = given
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.event("response.created", response={"id": "response"})
        if reply is THINKS:
            self.rfile.read()
            return
        self.event("response.output_item.done", item={"id": f"item_{uuid.uuid4()}", **reply})
        self.event("response.completed", response={"id": "response"})

    def event(self, kind, **fields):
        self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode())


class Stage:
    def __init__(self, codex, flags, more_config=""):
        self.set_up(Model)
        (self.home / ".codex/app-server-daemon").mkdir(mode=0o700, parents=True)
        (self.home / ".codex/app-server-daemon/settings.json").write_text('{"updater":{"autoUpdateEnabled":false}}')
        (self.home / ".codex/config.toml").write_text(CONFIG.format(project=self.project, port=PORT) + more_config)
        self.tmux("send-keys", shlex.join([codex, *flags]), "Enter")
        until(self._has_started, "Codex to start")

    def set_up(self, model):
        """Isolate this process, and start the model and a shell in tmux."""
        self.home = Path.home()
        self._isolate()
        self.model = ThreadingHTTPServer(("127.0.0.1", PORT), model)
        self.model.script, self.model.given = deque(), []
        threading.Thread(target=self.model.serve_forever, daemon=True).start()
        self.project = self.home / "shop"
        self.project.mkdir()
        self.tmux("new-session", "-d", "-x", "100", "-y", "40", "-c", self.project, "bash --norc")

    def _isolate(self):
        if os.getpid() != 1 or [name for _, name in socket.if_nameindex()] != ["lo"]:
            sys.exit("refusing to run an agent outside namespaces of its own")
        with socket.socket() as control:
            fcntl.ioctl(control, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))
        # The daemon keeps its socket outside the home, where the machine's own Codex would find it.
        self.private = Path("/tmp/codex-daemon-0")
        self.private.mkdir(mode=0o700, exist_ok=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=700", "tmpfs", self.private], check=True)

    def _has_started(self):
        if "Use existing model" in self.screen():
            self.tmux("send-keys", "2", "Enter")
        return "Ask Codex" in self.screen() and any(self.home.glob(".codex/thread-writer-locks/*.lock"))

    def tmux(self, *arguments):
        argv = ["tmux", "-u", "-f", os.devnull, "-S", self.private / "tmux", *arguments]
        return subprocess.run(argv, capture_output=True, text=True).stdout

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def type(self, words):
        """As the user would. Just after its start, Codex may drop an Enter."""
        self.tmux("set-buffer", words, ";", "paste-buffer", "-p")
        until(lambda: words in self.screen(), "the words to show")

        def is_submitted():
            self.tmux("send-keys", "Enter")
            time.sleep(0.3)
            return "Ask Codex" in self.screen()

        until(is_submitted, "Codex to take the words")

    def run(self, *arguments):
        return subprocess.run([sys.executable, "-m", "dashboard", *arguments], capture_output=True, text=True)

    def does(self, *arguments):
        done = self.run(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def refuses(self, *arguments, because):
        done = self.run(*arguments)
        assert (done.returncode, because in done.stderr) == (1, True), done.stdout + done.stderr

    def agent(self, state):
        def row():
            rows = json.loads(self.does("status", "--json"))
            return next((row for row in rows if row["state"] == state and row["certain"]), None)

        return until(row, f"the agent to be {state}")

    def request(self, after=None):
        def new():
            found = [row["request"] for row in json.loads(self.does("status", "--json")) if row["certain"]]
            return next((each for each in found if each and each["id"] != after), None)

        return until(new, "a new request")

    def heard(self):
        """The prompts that the model has been given, without the text that Codex adds."""
        parts = [part for entry in self.model.given if entry.get("role") == "user" for part in entry["content"]]
        return [part["text"] for part in parts if not part["text"].startswith("<")]

    def told(self):
        """The result of the model's last call."""
        return next((each["output"] for each in reversed(self.model.given) if "output" in each), "")

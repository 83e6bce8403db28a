"""A stand-in for ssh. Each host is a home of its own on this machine, with a script that plays its login."""

import json
import os
import shlex
import signal
import sys
from pathlib import Path

from dashboard import settings
from tests.homes import Home

_SSH = """#!{python}
import json, os, sys
folder, arguments = {folder!r}, sys.argv[1:]
with open(folder + "/calls", "a") as log:
    log.write(json.dumps(arguments) + "\\n")
host, *command = arguments[arguments.index("--") + 1 :]
home = folder + "/" + host
if not os.path.isdir(home):
    sys.stderr.write(f"ssh: Could not resolve hostname {{host}}: Name or service not known\\n")
    sys.exit(255)
with open(home + "/pid", "w") as file:
    file.write(str(os.getpid()))
os.chdir(home)
environment = {{"HOME": home, "TZ": "UTC", "SHELL": "/bin/sh", "PATH": home + "/bin:" + {path!r}}}
os.execve("/bin/sh", ["sh", "-c", ". ./login; exec " + " ".join(command)], environment)
"""


class Hosts:
    def __init__(self, folder, monkeypatch):
        self.folder, self.homes = folder, {}
        (folder / "bin").mkdir(parents=True)
        path = f"{Path(sys.executable).parent}:/usr/bin:/bin"
        (folder / "bin/ssh").write_text(_SSH.format(python=sys.executable, folder=str(folder), path=path))
        (folder / "bin/ssh").chmod(0o755)
        monkeypatch.setenv("PATH", str(folder / "bin"), prepend=":")

    def add(self, name, login=""):
        """The host is named in the settings too."""
        (self.folder / name).mkdir()
        self.homes[name] = Home(self.folder / name)
        self.set_login(name, login)
        settings.config_path().parent.mkdir(parents=True, exist_ok=True)
        settings.config_path().write_text(f"hosts = {json.dumps(list(self.homes))}\n")
        return self.homes[name]

    def set_login(self, name, script):
        (self.folder / name / "login").write_text(script + "\n")

    def calls(self):
        log = self.folder / "calls"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []

    def pid(self, name):
        return int((self.folder / name / "pid").read_text())

    def signal(self, name, number=signal.SIGKILL):
        os.kill(self.pid(name), number)

    def close(self):
        for home in self.homes.values():
            home.close()


def patched(code):
    """A login that runs the host's codexdash with some Python before it."""
    program = f"{code}\nfrom dashboard.cli import main\nmain()"
    return f"exec {shlex.join([sys.executable, '-c', program, 'serve'])}"

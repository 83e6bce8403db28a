"""Real sshds on loopback, with throwaway keys, each serving a home of its own."""

import getpass
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

SSHD = shutil.which("sshd", path="/usr/sbin:/usr/local/sbin")


class Sshds:
    """`bin` has an `ssh` that runs the real one with a configuration that knows only these hosts."""

    def __init__(self, folder):
        self.folder, self.bin, self._servers = folder, folder / "bin", {}
        self.bin.mkdir(parents=True)
        for name in ("host_key", "user_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
        (folder / "known_hosts").write_text(f"* {(folder / 'host_key.pub').read_text()}")
        (folder / "config").write_text(
            f"HostName 127.0.0.1\nIdentityFile {folder}/user_key\nIdentitiesOnly yes\nIdentityAgent none\n"
            f"UserKnownHostsFile {folder}/known_hosts\nUpdateHostKeys no\nUser {getpass.getuser()}\n"
        )
        (self.bin / "ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/config "$@"\n')
        (self.bin / "ssh").chmod(0o755)
        if os.getuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)  # As root, sshd needs this empty folder.

    def start(self, name, home, *, takes_key=True):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        with (self.folder / "config").open("a") as config:
            config.write(f"Host {name}\nPort {port}\n")
        options = {
            "ListenAddress": f"127.0.0.1:{port}",
            "HostKey": self.folder / "host_key",
            "AuthorizedKeysFile": self.folder / "user_key.pub" if takes_key else "none",
            "PasswordAuthentication": "no" if takes_key else "yes",
            "KbdInteractiveAuthentication": "no",
            "StrictModes": "no",
            "PermitUserRC": "no",
            "PidFile": "none",
            "SetEnv": f"HOME={home} TZ=UTC PATH={Path(sys.executable).parent}:/usr/bin:/bin",
        }
        path = self.folder / f"{name}.sshd"
        path.write_text("".join(f"{key} {value}\n" for key, value in options.items()))
        self._servers[name] = psutil.Popen([SSHD, "-D", "-f", path, "-E", self.folder / f"{name}.log"])
        deadline = time.monotonic() + 20
        while not self._servers[name].net_connections():
            assert time.monotonic() < deadline, (self.folder / f"{name}.log").read_text()
            time.sleep(0.02)

    def sessions(self, name):
        """The processes that serve its connections."""
        return self._servers[name].children()

    def programs(self, name):
        return [each for session in self.sessions(name) for each in session.children(recursive=True)]

    def close(self):
        for server in self._servers.values():
            for process in (*server.children(recursive=True), server):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            server.wait()

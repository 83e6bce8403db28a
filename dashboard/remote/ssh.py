"""The ssh commands that reach a host, and what their failures mean."""

from __future__ import annotations

import shlex

from dashboard import text
from dashboard.model.terminal import Launch
from dashboard.settings import Settings

#: A connection of the user's may be shared. If ours were the master, its end would cut off all of theirs.
_NEVER_MASTER = "ControlMaster=no"
#: A host may be set up for a tunnel alone. OpenSSH before 8.7 does not know the last three, and has to pass over them.
_RUNS_COMMAND = (
    "RemoteCommand=none",
    "IgnoreUnknown=*",
    "SessionType=default",
    "StdinNull=no",
    "ForkAfterAuthentication=no",
)
_ALWAYS = (_NEVER_MASTER, *_RUNS_COMMAND)
#: csh takes -l only as its one flag, and cannot read a line of sh. It reads its settings either way.
_IN_LOGIN_SHELL = (
    'case $SHELL in *csh) CODEXDASH_LINE=$1 exec "$SHELL" -c "exec sh -c \\$CODEXDASH_LINE:q";; esac; '
    'exec "$SHELL" -lc "$1"'
)
_OPTIONS = (
    "BatchMode=yes",
    "ConnectTimeout=10",
    # The host gets nothing of this machine's, and no port is opened, whatever the user's other connections to it do.
    "ClearAllForwardings=yes",
    "ForwardAgent=no",
    "ForwardX11=no",
    *_ALWAYS,
)
#: BatchMode does not reach the ssh that is started for a jump host, so that one must not open a dialog either.
ENVIRONMENT = {"SSH_ASKPASS_REQUIRE": "never"}
_COMMAND_NOT_FOUND = 127


def _flags(options: tuple[str, ...]) -> list[str]:
    return [word for option in options for word in ("-o", option)]


def serve_command(host: str, settings: Settings) -> list[str]:
    return ["ssh", "-T", *_flags(_OPTIONS), "--", host, settings.remote_command_for(host), "serve"]


def in_terminal(host: str, launch: Launch) -> Launch:
    """The same launch on a host. A login shell runs it there, so that it finds what the user's own shell would."""
    line = shlex.join(["exec", "sh", "-c", _IN_LOGIN_SHELL, "sh", text.safe(launch.shell_line())])
    return Launch(["ssh", "-t", *_flags(_ALWAYS), "--", host, line], None, {})


def why_it_ended(host: str, exit_code: int | None, stderr: str) -> str:
    """A sentence for the user, with what to do."""
    lines = [line for line in text.without_escapes(stderr).splitlines() if line.strip()]
    said = text.one_line(lines[-1], 200) if lines else ""
    if exit_code == _COMMAND_NOT_FOUND or "command not found" in said:
        return "codexdash is not on its PATH. Install it there, or give its path as `remote_command` in the settings."
    if "No such command" in stderr:
        return "Its codexdash is too old to be reached. Upgrade it."
    if "Permission denied (" in stderr or "Host key verification failed" in stderr:
        return f"{said} codexdash never asks for a password or about a key, so `ssh {host}` has to work without one."
    return said or "The connection was closed."

"""The script through which Claude Code runs its hooks while capture is on. It gets all of its other commands too.

It lives in Claude Code's home and needs nothing of codexdash, because no command could run without it.
"""

from __future__ import annotations

import json
import os
import shlex
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from dashboard import text
from dashboard.sources.values import Json, mapping, parse, string, strings

VARIABLE = "CLAUDE_CODE_SHELL_PREFIX"
NAME = "codexdash-capture.sh"
_FACTS = "# codexdash 1 "
_SCRIPT = """#!{interpreter}
# Claude Code runs its hooks, commands and MCP servers through this file while {variable} names it.
# `codexdash capture off` takes that out of settings.json. Delete this file only after that, and after a restart.
{facts}
case $1 in
*'pwd -P >| '*) exec {for_command} "$1" ;;
esac
if [ -z "$CLAUDE_CODE_CHILD_SESSION" ] || [ -z "$CLAUDE_PROJECT_DIR" ]; then
    exec {for_server} "$1"
fi
{recording}exec {for_hook} "$1"
"""
_RECORDING = """case $1 in
*capture/wrapper.py* | *claude/connect/entry.py*) ;;
*)
    case $CLAUDE_PROJECT_DIR/ in
    {folders}) test -x {python} && test -s {wrapper} && exec {python} -IS {wrapper} 3 {places} {for_hook} "$1" ;;
    esac
    ;;
esac
"""


class Script(NamedTuple):
    path: Path
    #: The user's own prefix, which it goes on to, and whether that was in their settings or in their environment.
    own_prefix: str = ""
    was_in_settings: bool = False
    #: The folders whose hooks it records. The root stands for all.
    folders: tuple[str, ...] = ()
    saved_at: float = 0

    def covers(self, folder: Path | None) -> bool:
        return any((folder or Path("/")).is_relative_to(each) for each in self.folders)

    def source(self, wrapper: Path, records: Path) -> str:
        # Unlike dash, bash hands on variables of any name, as an MCP server may need. With -p it reads no file.
        shell = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"
        program, dash, flags = self.own_prefix.rpartition(" -")  # This is how Claude Code splits it.
        own = (
            f"{shlex.quote(program)} -{flags}" if program and dash else self.own_prefix and shlex.quote(self.own_prefix)
        )
        for_hook = own or "/bin/sh -c"
        recording = _RECORDING.format(
            folders=" | ".join(f"{shlex.quote(folder.rstrip('/') + '/')}*" for folder in self.folders),
            python=shlex.quote(sys.executable),
            wrapper=shlex.quote(str(wrapper)),
            places=shlex.join([str(records), str(self.path.parent)]),
            for_hook=for_hook,
        )
        facts = {"own_prefix": self.own_prefix, "was_in_settings": self.was_in_settings, "folders": self.folders}
        return _SCRIPT.format(
            interpreter=f"{shell} -p" if shell.endswith("bash") else shell,
            variable=VARIABLE,
            facts=_FACTS + json.dumps(facts),
            for_command=own or f'"${{SHELL:-{shell}}}" -c',
            for_server=own or f"{shell} -c",
            for_hook=for_hook,
            recording=recording if self.folders else "",
        )


def is_ours(prefix: str) -> bool:
    return os.path.basename(prefix) == NAME


def load(prefix: str) -> Script | None:
    """None if the prefix is not such a script, or is gone."""
    path = Path(prefix)
    if not is_ours(prefix) or not os.path.isfile(path):
        return None
    try:
        lines, saved_at = path.read_text(errors="replace").splitlines(), path.stat().st_mtime
    except OSError:
        return None
    facts = mapping(parse(next((line.removeprefix(_FACTS) for line in lines if line.startswith(_FACTS)), "")))
    own, folders = string(facts.get("own_prefix")), tuple(strings(facts.get("folders")))
    return Script(path, own, facts.get("was_in_settings") is True, folders, saved_at)


def why_hidden(script: Path, documents: Mapping[Path, Json]) -> str | None:
    """A command in the sandbox runs the script from there, and fails if it may not read it."""
    sandboxes = [mapping(document.get("sandbox")) for document in documents.values()]
    if not next((each["enabled"] for each in reversed(sandboxes) if "enabled" in each), True):
        return None
    is_on = any(each.get("enabled") for each in sandboxes)
    if any(script.is_relative_to(place) for _, place in _sandbox_paths(documents, "allowRead")):
        return None
    for file, place in [*_sandbox_paths(documents, "denyRead"), *(_denied_reads(documents) if is_on else ())]:
        if script.is_relative_to(place):
            return (
                f"{text.from_home(str(file))} hides {text.from_home(str(script))} from the sandbox, where no command"
                " can run without it. Add it to sandbox.filesystem.allowRead there."
            )
    return None


def _place(written: str, file: Path) -> Path:
    place = os.path.expanduser(written.removesuffix("**").removesuffix("*"))
    return Path(os.path.normpath(file.parent.parent / (place[1:] if place.startswith("//") else place)))


def _sandbox_paths(documents: Mapping[Path, Json], key: str) -> Iterator[tuple[Path, Path]]:
    for file, document in documents.items():
        for written in strings(mapping(mapping(document.get("sandbox")).get("filesystem")).get(key)):
            yield file, _place(written, file)


def _denied_reads(documents: Mapping[Path, Json]) -> Iterator[tuple[Path, Path]]:
    for file, document in documents.items():
        for rule in strings(mapping(document.get("permissions")).get("deny")):
            if rule.startswith(("Read(~", "Read(//")):
                yield file, _place(rule.removeprefix("Read(").removesuffix(")"), file)

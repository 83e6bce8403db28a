"""The prefixes that rules allow, as far as a rollout tells. A command that they cover runs outside the sandbox."""

from __future__ import annotations

import re

from msgspec import Struct, field

from dashboard.sources import shell

_FIRST_WORD = re.compile(r"""\s*(?:'([^']*)'|"([^"]*)"|([^\s;&|]*))""")


class AllowedPrefixes(Struct, gc=False):
    listed: list[list[str]] = field(default_factory=list)
    #: The first word of each. Every command is tested, and this rules out most of them without parsing.
    programs: set[str] = field(default_factory=set)
    #: Codex saves a line that is no plain chain whole, as `[shell, "-lc", line]`.
    lines: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, prefixes: list[list[str]]) -> AllowedPrefixes:
        allowed = cls()
        for prefix in filter(None, prefixes):
            allowed.add(prefix)
        return allowed

    def add(self, prefix: list[str]) -> None:
        self.listed.append(prefix)
        self.programs.add(prefix[0])
        line = prefix[-1]
        if prefix[-2:-1] in (["-lc"], ["-c"], ["-Command"]) and shell.typed(prefix) == line:
            self.lines.add(line)

    def cover(self, command: str) -> bool:
        if not self.listed:
            return False
        if command in self.lines and shell.plain_commands(command) is None:
            return True
        first = _FIRST_WORD.match(command)
        program = (first[1] or first[2] or first[3]) if first else ""
        return program in self.programs and shell.covered(command, self.listed)

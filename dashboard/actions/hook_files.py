"""The files that bear on a hook's run: where to edit it, and which saves call for another run."""

from __future__ import annotations

import asyncio
import time
from pathlib import Path

from dashboard.actions import rerun_plan
from dashboard.actions.hook_trust import Found
from dashboard.actions.rerun_plan import Subject
from dashboard.errors import UserError
from dashboard.model.config import HookDefinition
from dashboard.model.rerun import Place
from dashboard.settings import Settings
from dashboard.sources import config_files, discovery, named_files
from dashboard.sources.formats import Signature

_POLL_SECONDS = 0.1


def places(subject: Subject, output: str, settings: Settings) -> list[Place]:
    """Raises UserError if there are none."""
    named = named_files.in_output(output, subject.folder)
    try:
        found = rerun_plan.find(subject, settings)
    except UserError as error:
        if named:
            return named
        raise UserError(f"There is nothing to edit, as its output names no file here. {error}") from error
    scripts = [Place("script", file.path) for file in found.files if file.is_script]
    definition = Place("definition", found.definition.file, line_of(found.definition))
    own = {place.path for place in (*scripts, definition)}
    return [*scripts, definition, *(place for place in named if place.line or place.path not in own)]


def line_of(definition: HookDefinition) -> int | None:
    source = config_files.read(Path(definition.file)) or ""
    # A command in TOML has no span. It is found by its text, unless that has escapes.
    position = definition.span[0] if definition.span else source.find(definition.description.partition("\n")[0])
    return source.count("\n", 0, position) + 1 if position >= 0 else None


class Watch:
    """The files that are watched for one run's hook, over all of its reruns.

    A hook may write to a file that it names, as a formatter does, and must not then run for ever. So a save during a
    rerun counts only for a file that is the hook's source or is named with a line, and not twice in a row.
    """

    def __init__(self) -> None:
        #: The signature of each file, as of the last look. `chmod +x` changes it too, and often mends a hook.
        self._seen: dict[str, Signature | None] = {}
        self._sources: set[str] = set()
        self._saved_during_last_run: set[str] = set()

    def before_run(self, found: Found, earlier_output: list[Place]) -> None:
        self._sources |= {found.definition.file, *(file.path for file in found.files if file.is_script)}
        self._sources |= {place.path for place in earlier_output if place.line}
        paths = [*self._seen, *self._sources, *(file.path for file in found.files)]
        paths += [place.path for place in earlier_output]
        self._seen = {path: discovery.signature(path) for path in paths}

    def after_run(self, output: list[Place]) -> None:
        saved = set(self._changes())
        pending = (saved & self._sources) - self._saved_during_last_run
        self._saved_during_last_run = saved
        self._seen |= {
            path: discovery.signature(path) for path in {*saved, *(place.path for place in output)} - pending
        }
        self._sources |= {place.path for place in output if place.line}

    def _changes(self) -> dict[str, Signature | None]:
        """A file that is missing has not been saved yet, as some editors move it away first."""
        now = {path: discovery.signature(path) for path in self._seen}
        return {path: signature for path, signature in now.items() if signature and signature != self._seen[path]}

    async def wait(self, seconds: float) -> list[str]:
        """The files that have been saved, once they have stopped changing. There are none if the time runs out."""
        deadline, before = time.monotonic() + seconds, None
        while True:
            changes = await asyncio.to_thread(self._changes)
            if changes and changes == before:
                self._seen |= changes
                return sorted(changes)
            if time.monotonic() > deadline:
                return []
            before = changes
            await asyncio.sleep(_POLL_SECONDS)

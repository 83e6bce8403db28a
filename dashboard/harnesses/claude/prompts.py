"""The open prompts of every Claude Code that is asking something, as their hooks and their panes show them."""

from __future__ import annotations

import asyncio
from pathlib import Path

from msgspec import structs

from dashboard.errors import UserError
from dashboard.harnesses.claude.connect import install
from dashboard.harnesses.claude.connect.waiting import LIKELY_WARNING, WaitingHooks
from dashboard.harnesses.claude.pane_requests import PaneReader, Sighting
from dashboard.harnesses.claude.process_reader import ProcessReader
from dashboard.harnesses.claude.status_files import Running, StatusFiles
from dashboard.model.actions import RequestDetail
from dashboard.system import terminals

#: A process and the session that it has open.
_Key = tuple[int, str]


def _key(process: Running) -> _Key:
    return process.owner.pid, process.session_id


class Prompts:
    def __init__(self, files: StatusFiles, connect_dir: Path) -> None:
        self.hooks = WaitingHooks(connect_dir)
        self._files = files
        #: Whether the hook is in the settings. It is known only while some process asks.
        self.is_connected = False
        #: They are kept while a process asks, so that its logs are read again only when they change.
        self._readers: dict[_Key, ProcessReader] = {}
        self._pane_readers: dict[_Key, PaneReader] = {}
        self._from_hooks: dict[_Key, list[RequestDetail]] = {}
        self._sightings: dict[_Key, Sighting] = {}

    async def _home_of(self, process: Running) -> Path:
        return await asyncio.to_thread(self._files.home_of, process.owner) or self._files.homes[0]

    async def read_hooks(self, asking: list[Running]) -> None:
        hooks = await asyncio.to_thread(self.hooks.scan) if asking else []
        if asking and not hooks:
            self.is_connected = await asyncio.to_thread(install.has_hook, self._files.homes)
        readers, found = {}, {}
        for process in asking if hooks else ():
            key = _key(process)
            readers[key] = self._readers.get(key) or ProcessReader(await self._home_of(process), process.owner, key[1])
            try:
                found[key] = [request.detail for request in await readers[key].hook_requests(hooks)]
            except UserError:
                continue  # A transcript cannot be read, which `doctor` reports.
        self._readers, self._from_hooks = readers, found

    async def read_panes(self, asking: list[Running]) -> None:
        """Each look starts a tmux process, so a pane is looked at only while its status file says that it asks."""
        asking = [process for process in asking if terminals.can_type(process.owner)]
        panes = await terminals.panes_of(each.owner for each in asking if _key(each) not in self._pane_readers)
        readers = {}
        for process in asking:
            if known := self._pane_readers.get(key := _key(process)):
                readers[key] = known
            elif pane := panes.get(process.owner):
                readers[key] = PaneReader(await self._home_of(process), pane, process.owner, process.session_id)
        self._pane_readers = readers
        self._sightings = dict(zip(readers, await asyncio.gather(*map(_sighting, readers.values())), strict=True))

    def sighting(self, process: Running) -> Sighting | None:
        return self._sightings.get(_key(process))

    def from_hooks(self, process: Running) -> tuple[RequestDetail, ...]:
        """A hook is not given the dialog's warnings, so those come from the pane where there is one."""
        sighting = self._sightings.get(_key(process))
        shown = sighting.request.detail if sighting and sighting.request else None
        return tuple(
            _with_notes_of(shown, detail) if shown and shown.request.logged_id == detail.request.logged_id else detail
            for detail in self._from_hooks.get(_key(process), ())
        )


def _with_notes_of(shown: RequestDetail, detail: RequestDetail) -> RequestDetail:
    notes = (note for note in dict.fromkeys(shown.notes + detail.notes) if note != LIKELY_WARNING)
    return structs.replace(detail, notes=tuple(notes), may_lack_notes=False)


async def _sighting(reader: PaneReader) -> Sighting:
    try:
        return await reader.look()
    except UserError as error:  # The pane has closed since it was listed, or a transcript cannot be read.
        return Sighting(why_not=str(error))

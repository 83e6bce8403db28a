"""What leaves the screen: a session as a Markdown file, and copied text. Both have their secrets masked."""

from __future__ import annotations

import asyncio
import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from dashboard import text
from dashboard.errors import UserError
from dashboard.model.session import Session
from dashboard.ui.services import AppServices

if TYPE_CHECKING:
    from dashboard.redaction.redactor import Masked

#: Work that takes longer than this says that it has begun.
_PATIENCE_SECONDS = 1.5
#: The message that names the file stays long enough to be read.
_RESULT_SECONDS = 15


async def masked(services: AppServices, content: str) -> Masked:
    from dashboard.redaction import redactor

    with _saying_if_slow(services, "Looking for secrets before copying…"):
        return await asyncio.to_thread(redactor.mask, content)


async def export_session(services: AppServices, session: Session) -> None:
    """Write a session as Markdown to a new file that only the user can read."""
    from dashboard.redaction.redactor import counted

    folder = services.settings.exports_dir
    try:
        with _saying_if_slow(services, "Exporting…"), _new_file(folder, session) as file:
            masks = await _write(services, session, file)
    except OSError as error:
        raise UserError(f"Cannot export to {text.from_home(str(folder))}: {error.strerror}") from error
    outcome = f"Masked {counted(masks)}. Read it before you share it."
    if not services.settings.redact:
        outcome = "Secrets were not masked, because the setting redact is false."
    services.show_message(f"Exported to {text.from_home(file.name)}\n{outcome}", seconds=_RESULT_SECONDS)


async def _write(services: AppServices, session: Session, file: TextIO) -> int:
    """Returns how many secrets were masked."""
    from dashboard.reports.transcripts import export, sharing

    backend, settings = services.backend, services.settings
    timeline = await backend.timeline(await backend.session(session.id) or session, services.snapshot.live)
    redactor = await sharing.redactor_for(backend.bodies, timeline) if settings.redact else None
    mask = redactor.mask if redactor else export.unmasked

    def write_batch(batch: list[sharing.WholeEntry]) -> None:
        file.writelines(f"{export.markdown(entry, body, mask)}\n" for entry, body in batch)

    file.write(await asyncio.to_thread(export.markdown_header, timeline.session, mask) + "\n")
    async for batch in sharing.batches(backend.bodies, timeline.entries):
        await asyncio.to_thread(write_batch, batch)
    return redactor.masks if redactor else 0


@contextmanager
def _new_file(folder: Path, session: Session) -> Iterator[TextIO]:
    """It is removed if the export does not finish, so that a part is never taken for the whole."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    file = _open_unused(folder, session.file_stem)
    try:
        with file:
            yield file
    except BaseException:
        os.unlink(file.name)
        raise


def _open_unused(folder: Path, stem: str) -> TextIO:
    numbered = (f"{stem}-{number}.md" for number in itertools.count(2))
    name = f"{stem}.md"
    while True:
        try:
            return open(folder / name, "x", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600))
        except FileExistsError:
            name = next(numbered)


@contextmanager
def _saying_if_slow(services: AppServices, message: str) -> Iterator[None]:
    timer = asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, services.show_message, message)
    try:
        yield
    finally:
        timer.cancel()

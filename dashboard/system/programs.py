"""Runs another program, and passes on its own words if it fails."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress

from dashboard import text
from dashboard.errors import UserError

_TIMEOUT_SECONDS = 30


async def run(argv: Sequence[str], *, stdin: bytes = b"", cwd: str | None = None, env: Mapping[str, str] = {}) -> str:
    """Returns what the program printed."""
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            *argv, stdin=pipe, stdout=pipe, stderr=pipe, cwd=cwd, env=os.environ | env, start_new_session=True
        )
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot run {argv[0]}: {getattr(error, 'strerror', None) or error}") from error
    try:
        stdout, stderr = await asyncio.wait_for(process.communicate(stdin), _TIMEOUT_SECONDS)
    except TimeoutError:
        raise UserError(f"{argv[0]} did not finish in {_TIMEOUT_SECONDS} seconds") from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        said = text.without_escapes((stderr + stdout).decode(errors="replace")).strip()
        raise UserError(f"{argv[0]}: {text.clip_middle(said, 800) or f'exit {process.returncode}'}")
    return stdout.decode(errors="replace")

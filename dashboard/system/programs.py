"""Runs another program. It gets its arguments as a list, and never through a shell."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress

from dashboard import text
from dashboard.errors import UserError


async def run(
    argv: Sequence[str],
    *,
    stdin: bytes = b"",
    cwd: str | None = None,
    env: Mapping[str, str] | None = None,
    seconds: float = 30,
) -> str:
    """Returns what the program printed. If it fails, the UserError holds its own words."""
    pipe = asyncio.subprocess.PIPE
    variables = {**os.environ, **env} if env else None
    try:
        process = await asyncio.create_subprocess_exec(
            *argv, stdin=pipe, stdout=pipe, stderr=pipe, cwd=cwd, env=variables, start_new_session=True
        )
    except OSError as error:
        raise UserError(f"Cannot run {argv[0]}: {error.strerror}") from error
    except ValueError as error:
        raise UserError(f"Cannot run {argv[0]}: {error}") from error
    try:
        stdout, stderr = await asyncio.wait_for(process.communicate(stdin), seconds)
    except TimeoutError:
        raise UserError(f"{argv[0]} did not finish in {seconds:g} seconds") from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        said = text.without_escapes((stderr + stdout).decode(errors="replace")).strip()
        raise UserError(f"{argv[0]}: {text.clip_middle(said, 800) or f'exit {process.returncode}'}")
    return stdout.decode(errors="replace")

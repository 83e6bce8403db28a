"""Options of the commands that change a harness's settings."""

from __future__ import annotations

import click

from dashboard.backend import Backend

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
harness_option = click.option("--harness", metavar="NAME", help="Only this harness, such as claude-code.")


def check_harness(name: str | None, backend: Backend) -> None:
    known = backend.harness_titles()
    if name is not None and name not in known:
        raise click.BadParameter(f"{name!r} is not one of {', '.join(known)}.", param_hint="--harness")

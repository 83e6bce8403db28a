"""What the commands that change a harness's settings share."""

from __future__ import annotations

import difflib

import click

from dashboard.backend import Backend
from dashboard.cli.output import Printer
from dashboard.model.config import FileEdit

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
harness_option = click.option("--harness", metavar="NAME", help="Only this harness, such as claude-code.")


def check_harness(name: str | None, backend: Backend) -> None:
    known = backend.harness_titles()
    if name is not None and name not in known:
        raise click.BadParameter(f"{name!r} is not one of {', '.join(known)}.", param_hint="--harness")


def print_edit(edit: FileEdit, printer: Printer) -> None:
    """A line that changes may also hold one of the user's keys."""
    from dashboard.redaction import redactor

    printer.line(str(edit.path), bold=True)
    for line in list(difflib.unified_diff((edit.before or "").splitlines(), edit.after.splitlines(), n=0))[2:]:
        if line[0] in "+-":
            printer.line(f"  {line[0]} {redactor.mask(line[1:]).text}", "green" if line[0] == "+" else "red")

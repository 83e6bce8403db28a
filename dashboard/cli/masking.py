"""`--redact`, for the commands that print text from the logs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from dashboard.cli.output import print_problem

if TYPE_CHECKING:
    from dashboard.redaction.redactor import Redactor

redact_option = click.option("--redact", is_flag=True, help="Mask keys, tokens and passwords. Some may be missed.")


class Masking:
    """With no redactor, it changes nothing."""

    def __init__(self, redactor: Redactor | None) -> None:
        self._redactor = redactor

    @classmethod
    def if_asked(cls, redact: bool) -> Masking:
        if not redact:
            return cls(None)
        from dashboard.redaction.redactor import Redactor

        return cls(Redactor())

    def learn(self, value: object) -> None:
        """The secrets in a value are from now on masked even where nothing around them tells what they are."""
        if self._redactor:
            self._redactor.learn_all(value)

    def text(self, content: str) -> str:
        return self._redactor.mask(content) if self._redactor else content

    def fields(self, value: Any) -> Any:
        return self._redactor.mask_all(value) if self._redactor else value

    def report(self) -> None:
        if self._redactor:
            from dashboard.redaction.redactor import counted

            masks = counted(self._redactor.masks)
            print_problem(f"Masked {masks}. Masking is not a guarantee, so read this before you share it.")

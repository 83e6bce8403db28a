"""The command that opens a place in the user's editor."""

from __future__ import annotations

import os
import shlex

from dashboard.errors import UserError
from dashboard.model.rerun import Place
from dashboard.model.terminal import Launch

#: How each editor takes a line. Any other gets only the path, because it might take the line for a file.
_FORMS = {
    "+{line} {path}": "vi vim nvim gvim mvim view nano pico emacs emacsclient micro kak joe mg ne vis mcedit gedit",
    "{path}:{line}": "hx helix subl sublime_text zed zeditor",
    "--goto {path}:{line}": "code code-insiders codium cursor windsurf",
    "--line {line} {path}": "idea pycharm webstorm goland clion rubymine phpstorm rustrover kate mate",
}


def launch(place: Place) -> Launch:
    """The editor starts in our own folder, because some editors run the settings that they find in theirs."""
    editor = _editor()
    # Debian has vim.basic and vim.tiny, and its `editor` is a link.
    names = {os.path.basename(path).partition(".")[0] for path in (editor[0], os.path.realpath(editor[0]))}
    form = next((form for form, editors in _FORMS.items() if place.line and names & set(editors.split())), "{path}")
    # An absolute path cannot be taken for an option, as one that starts with - or + would be.
    path = os.path.abspath(place.path)
    return Launch([*editor, *(word.format(path=path, line=place.line) for word in form.split())], None, {})


def _editor() -> list[str]:
    for variable in ("VISUAL", "EDITOR"):
        value = os.path.expanduser(os.environ.get(variable, "").strip())
        if os.path.isabs(value) and os.path.isfile(value):  # A path with spaces may have no quotes.
            return [value]
        try:
            if words := shlex.split(value):
                return words
        except ValueError as error:
            raise UserError(f"${variable} cannot be read as a command: {error}.") from error
    return ["vi"]

"""The one error that is meant for the user's eyes."""


class UserError(Exception):
    """Something the user can act on. Its message is shown in place of a traceback."""

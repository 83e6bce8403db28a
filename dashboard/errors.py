"""The error that is shown to the user as a message."""


class UserError(Exception):
    """Something that the user can act on. Its message is shown in place of a traceback."""

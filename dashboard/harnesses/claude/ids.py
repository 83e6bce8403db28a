"""The form of a session's id. An id from a log is checked against it before it goes into a path or a command."""

import re

SESSION_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")

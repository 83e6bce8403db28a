"""The opt-in wrapper for a harness's own hooks, and what installs it."""

import os

from dashboard.capture import bytecode

# Otherwise a cut one would stop every command of capture, even the one that turns it off.
bytecode.discard_if_cut(bytecode.cache_of(os.path.join(os.path.dirname(__file__), "supervisor.py")))

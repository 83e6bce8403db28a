"""A terminal dashboard for Codex agents."""

__version__ = "0.3.0"

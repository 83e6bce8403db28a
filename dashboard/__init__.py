"""A terminal dashboard for Codex agents."""

__version__ = "0.1.0"

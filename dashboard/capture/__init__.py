"""The opt-in wrapper for Codex's own hooks, and what installs it."""

"""The opt-in wrapper for a harness's own hooks, and what installs it."""

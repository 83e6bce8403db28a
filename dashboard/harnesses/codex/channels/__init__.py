"""The ways to reach a running Codex."""

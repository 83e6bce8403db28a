"""The ways to reach a running Claude Code."""

"""Everything that knows Claude Code."""

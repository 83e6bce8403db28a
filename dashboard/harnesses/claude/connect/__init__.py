"""What `codexdash connect` puts in Claude Code's settings: a hook that waits for an answer, and a status line."""

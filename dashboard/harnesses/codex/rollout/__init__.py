"""The reader of rollouts, which are the files in which Codex logs a session."""

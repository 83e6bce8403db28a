"""Codex's rules: what they match, which open too much, and which would help."""

"""Codex's rollouts, titles, rules and hook definitions."""

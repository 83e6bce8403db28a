"""Reads the transcripts that Claude Code writes."""

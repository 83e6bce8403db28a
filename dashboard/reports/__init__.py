"""Answers worked out on demand, shared by the screens and the commands."""

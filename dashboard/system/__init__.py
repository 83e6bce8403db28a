"""This machine: its processes, tmux, and running other programs."""

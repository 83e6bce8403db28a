"""Reaches a Claude Code by typing in its tmux pane."""

from __future__ import annotations

from dashboard.harnesses import pane
from dashboard.harnesses.channel import Channel
from dashboard.harnesses.claude.channels.pane_replies import PaneReplies
from dashboard.harnesses.claude.channels.pane_turns import PaneTurns


class PaneChannel(PaneTurns, PaneReplies, Channel):
    name = pane.NAME

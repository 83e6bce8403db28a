"""The usage limits of a Claude subscription."""

from __future__ import annotations

from dashboard.model.tokens import RateLimit

WINDOW_MINUTES = {"five_hour": 300, "seven_day": 10_080}


def reading(window: str, percent: float, resets_at: float | None, at: float, model: str = "") -> RateLimit:
    """`model` names a quota that holds only for some models."""
    limit_id = f"claude-code-{model}" if model else "claude-code"
    return RateLimit(WINDOW_MINUTES[window], percent, resets_at, at, limit_id, model, harness="claude-code")

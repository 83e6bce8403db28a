"""Codex's records of usage and of rate limits, in the shapes of the recordings."""

from datetime import datetime

from tests.homes import event


def at(home, moment):
    home.clock.now = datetime.fromisoformat(f"{moment}Z").timestamp()


def model(name):
    return "turn_context", {"model": name}


def response(sent, output=0, cached=0):
    counts = {"input_tokens": sent, "cached_input_tokens": cached, "output_tokens": output}
    return "token_usage_record", {"usage": counts}


def reading(used, resets_at, minutes=300, **quota):
    window = {"used_percent": used, "window_minutes": minutes, "resets_at": resets_at}
    return event("token_count", info=None, rate_limits={"primary": window, **quota})


def set_prices(home, toml):
    path = home.path / ".config/codexdash/config.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(toml)

"""Where things are, and the user's one optional settings file."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import platformdirs

from dashboard.errors import UserError
from dashboard.keys import KEYS, NAMED_KEYS
from dashboard.model.cost import Rates

APP = "codexdash"


@dataclass(frozen=True)
class Settings:
    codex_homes: tuple[Path, ...]
    han_home: Path
    claude_homes: tuple[Path, ...]
    opencode_home: Path
    hcom_home: Path
    cache_dir: Path
    data_dir: Path
    state_dir: Path
    remote_homes: tuple[Path, ...] = ()
    #: OpenCode's own variable for a database in another place.
    opencode_database: str = ""
    hosts: tuple[str, ...] = ()
    remote_command: str = APP
    #: The command for each host that has one of its own.
    remote_commands: dict[str, str] = field(default_factory=dict)
    theme: str | None = None
    ascii: bool = False
    actions: bool = True
    use_daemon: bool = True
    redact: bool = True
    capture_input: bool = True
    muted: bool = False
    toast: bool = True
    bell: bool = True
    desktop: bool = True
    title: bool = True
    alert_command: tuple[str, ...] = ()
    long_turn_seconds: float = 60
    silence_seconds: float = 120
    ended_minutes: float = 10
    context_percent: float = 80
    loop_failures: float = 3
    keys: dict[str, str] = field(default_factory=dict)
    #: By the name of the model, in lower case.
    prices: dict[str, Rates] = field(default_factory=dict)
    file: Path | None = None

    def place_of(self, key: str) -> str:
        """Where a setting came from, for a mistake that only the dashboard can see."""
        if self.file:
            source = read_text(self.file)
            field_name, _ = OPTIONS[key]
            if _flatten(parse_toml(self.file, source)).get(key) == getattr(self, field_name):
                return f"{self.file}, line {line_of(source, key)}: {key}"
        return f"--{key}"

    def remote_command_for(self, host: str) -> str:
        return self.remote_commands.get(host, self.remote_command)

    @property
    def all_homes(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(self.codex_homes + self.remote_homes))

    @property
    def capture_dir(self) -> Path:
        return self.data_dir / "capture"

    @property
    def connect_dir(self) -> Path:
        return self.data_dir / "connect"

    @property
    def daemon_hooks_dir(self) -> Path:
        return self.data_dir / "daemon-hooks"

    @property
    def archive_dir(self) -> Path:
        return self.data_dir / "archive"

    @property
    def exports_dir(self) -> Path:
        return self.data_dir / "exports"

    @property
    def store_path(self) -> Path:
        return self.data_dir / "store.db"

    @property
    def log_path(self) -> Path:
        return self.state_dir / "codexdash.log"


def _folder(value: object) -> Path:
    if not isinstance(value, str) or not value or "\0" in value:
        raise ValueError("must be a path in quotes")
    return Path(os.path.abspath(os.path.expanduser(value)))


def _folders(value: object) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(map(_folder, value if isinstance(value, list) else [value])))


def _switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("must be true or false, without quotes")
    return value


def _word(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("must be text in quotes")
    return value.strip()


def host_names(value: object) -> tuple[str, ...]:
    """ssh would take some names as options, and its ProxyCommand hands a name to a shell."""
    names = tuple(dict.fromkeys(map(_word, value if isinstance(value, list) else [value])))
    for name in names:
        if not re.fullmatch(r"(?:\w[\w.-]*@)*\w[\w.:-]*", name, re.ASCII) or name == "local":
            raise ValueError(f"cannot be {name!r}; give a name as you would to ssh, such as gpu or me@gpu.example.com")
    return names


def _keys(value: object) -> str:
    if isinstance(value, list):
        value = ",".join(map(_word, value))
    keys = [key.strip() for key in _word(value).split(",")]
    for key in keys:
        *modifiers, name = key.split("+") if key != "+" else [key]
        is_named = re.fullmatch(r".|f\d\d?", name) or name in NAMED_KEYS
        if not is_named or not set(modifiers) <= {"ctrl", "shift", "alt"}:
            raise ValueError(
                f'has no key named {key!r}; write keys as "x", "ctrl+x", "f2" or "enter", with commas between'
            )
    return ",".join(keys)


def _command(value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(word, str) for word in value):
        raise ValueError('must be a list of words, such as ["notify-send", "codexdash"]')
    return (os.path.expanduser(value[0]), *value[1:]) if value else ()


def _number(lowest: int, highest: int) -> Callable[[object], float]:
    def check(value: object) -> float:
        if isinstance(value, bool) or not isinstance(value, int | float) or not lowest <= value <= highest:
            raise ValueError(f"must be a number from {lowest} to {highest}, without quotes")
        return value

    return check


def _rates(value: object) -> Rates:
    if not isinstance(value, dict) or any(isinstance(rate, dict) for rate in value.values()):
        raise ValueError('must be a table of rates, with the name of the model in quotes, as in [prices."gpt-5.5"]')
    for name, rate in value.items():
        if name not in Rates._fields:
            raise ValueError(f"has no rate named {name!r}; the rates are {', '.join(Rates._fields)}")
        try:
            _number(0, 10_000)(rate)
        except ValueError as error:
            raise ValueError(f"has a wrong {name}: it {error}") from error
    if "input" not in value or "output" not in value:
        raise ValueError("needs both input and output, in dollars for a million tokens")
    return Rates.filled_in(**value)


#: Each key of the file: the field that it sets, and its check.
OPTIONS: dict[str, tuple[str, Callable[[object], Any]]] = {
    "theme": ("theme", _word),
    "ascii": ("ascii", _switch),
    "actions": ("actions", _switch),
    "daemon": ("use_daemon", _switch),
    "redact": ("redact", _switch),
    "capture_input": ("capture_input", _switch),  # capture/supervisor.py reads this one for itself.
    "hosts": ("hosts", host_names),
    "remote_command": ("remote_command", _word),
    "homes.codex": ("codex_homes", _folders),
    "homes.remote": ("remote_homes", _folders),
    "homes.han": ("han_home", _folder),
    "homes.claude": ("claude_homes", _folders),
    "homes.opencode": ("opencode_home", _folder),
    "homes.hcom": ("hcom_home", _folder),
    "alerts.muted": ("muted", _switch),
    "alerts.toast": ("toast", _switch),
    "alerts.bell": ("bell", _switch),
    "alerts.desktop": ("desktop", _switch),
    "alerts.title": ("title", _switch),
    "alerts.command": ("alert_command", _command),
    "thresholds.long_turn_seconds": ("long_turn_seconds", _number(0, 86_400)),
    "thresholds.silence_seconds": ("silence_seconds", _number(1, 86_400)),
    "thresholds.ended_minutes": ("ended_minutes", _number(0, 10_080)),
    "thresholds.context_percent": ("context_percent", _number(1, 100)),
    "thresholds.loop_failures": ("loop_failures", _number(2, 100)),
}


def config_path() -> Path:
    return platformdirs.user_config_path(APP) / "config.toml"


def load(config: Path | None = None, codex_homes: Sequence[str] = (), claude_homes: Sequence[str] = ()) -> Settings:
    """The defaults, overridden by the environment, then the file, then the flags."""
    settings = Settings(
        codex_homes=_default_codex_homes(),
        han_home=_folder("~/.han"),
        claude_homes=_folders(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"),
        opencode_home=_folder(os.environ.get("XDG_DATA_HOME") or "~/.local/share") / "opencode",
        opencode_database=os.environ.get("OPENCODE_DB", ""),
        hcom_home=_folder(os.environ.get("HCOM_DIR") or "~/.hcom"),
        cache_dir=platformdirs.user_cache_path(APP),
        data_dir=platformdirs.user_data_path(APP),
        state_dir=platformdirs.user_state_path(APP),
    )
    if config or _is_there(config_path()):
        settings = replace(settings, **_read(config or config_path()))
    return replace(
        settings,
        codex_homes=_folders(list(codex_homes)) or settings.codex_homes,
        claude_homes=_folders(list(claude_homes)) or settings.claude_homes,
    )


def _default_codex_homes() -> tuple[Path, ...]:
    if given := os.environ.get("CODEX_HOME"):
        return (_folder(given),)
    homes = [_folder("~/.codex")]
    # hcom gives the agents that it starts a home beside its own folder.
    if hcom_folder := os.environ.get("HCOM_DIR"):
        beside = _folder(hcom_folder).parent / ".codex"
        if beside not in homes and os.path.isdir(beside):
            homes.append(beside)
    return tuple(homes)


def _is_there(path: Path) -> bool:
    """A file that may be there behind a closed folder is an error, because its settings would be silently ignored."""
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    return True


def read_text(path: Path, *, keep_byte_order_mark: bool = False) -> str:
    """A file that people edit, with its line ends as they are."""
    try:
        return path.read_bytes().decode("utf-8" if keep_byte_order_mark else "utf-8-sig")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from error


def parse_toml(path: Path, source: str) -> dict[str, Any]:
    import tomli  # Most starts have no file to read. Unlike tomllib before Python 3.15, it reads TOML 1.1.

    try:
        return tomli.loads(source)
    except tomli.TOMLDecodeError as error:
        place = re.search(r"line (\d+)", str(error))
        number = int(place[1]) if place else source.rstrip().count("\n") + 1
        line = source.split("\n")[number - 1].strip()
        key = f" ({line.partition('=')[0].strip()})" if "=" in line else ""
        raise UserError(f"{path}, line {number}{key}: {error}") from error


def _read(path: Path) -> dict[str, Any]:
    source = read_text(path)
    known = OPTIONS | {f"keys.{action}": ("keys", _keys) for action in KEYS}
    changes: dict[str, Any] = {"keys": {}, "prices": {}, "file": path}
    for key, value in _flatten(parse_toml(path, source)).items():
        try:
            if key.startswith("remote_command."):
                changes.setdefault("remote_commands", {})[key.removeprefix("remote_command.")] = _word(value)
                continue
            if key.startswith("prices."):
                changes["prices"][key.removeprefix("prices.").strip().lower()] = _rates(value)
                continue
            if key not in known:
                raise ValueError(_unknown(key, list(known)))
            name, check = known[key]
            if name == "keys":
                changes["keys"][key.removeprefix("keys.")] = check(value)
            else:
                changes[name] = check(value)
        except ValueError as error:
            raise UserError(f"{path}, line {line_of(source, key)}: {key} {error}") from error
    return changes


def _flatten(document: dict[str, Any]) -> dict[str, object]:
    flat: dict[str, object] = {}
    for name, value in document.items():
        if isinstance(value, dict):
            flat |= {f"{name}.{key}": inner for key, inner in value.items()}
        else:
            flat[name] = value
    return flat


def _unknown(key: str, known: list[str]) -> str:
    import difflib

    misplaced = [name for name in known if name.rpartition(".")[2] == key.rpartition(".")[2]]
    close = misplaced or difflib.get_close_matches(key, known, n=1)
    return "is not a setting" + (f"; did you mean {close[0]}?" if close else "")


def line_of(source: str, key: str) -> int:
    """The line that sets a key. tomli keeps no positions, so this finds the shortest start that has it."""
    import tomli

    rows, last_valid = source.split("\n"), 0
    for number in range(1, len(rows) + 1):
        try:
            if key in _flatten(tomli.loads("\n".join(rows[:number]) + "\n")):
                break
            last_valid = number
        except tomli.TOMLDecodeError:
            continue  # In the middle of a value of several lines.
    return last_valid + 1

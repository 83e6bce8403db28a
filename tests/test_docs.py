"""The manual keeps up with the program."""

import re
import tomllib
from pathlib import Path

import click

from dashboard import settings
from dashboard.cli import codexdash
from dashboard.keys import KEYS

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / "docs" / name).read_text()


def commands(command, path=()):
    yield " ".join(path), command
    context = click.Context(command)
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from commands(command.get_command(context, name), (*path, name))


def test_every_command_and_flag_is_documented():
    manual = page("commands.md")
    for name, command in commands(codexdash):
        assert f"`{name}" in manual
        flags = {max(option.opts, key=len) for option in command.params if isinstance(option, click.Option)}
        assert not {flag for flag in flags if not re.search(rf"{flag}\b", manual)}, name


def test_every_json_field_is_documented(home):
    home.copy("codex-0.177.3").thread().hook("ruff", "lint").exits("")
    lists = (
        "status",
        "sessions",
        "hooks",
        "hooks --health",
        "escalations",
        "compactions",
        "rules",
        "search tests",
        "index",
        "capture status",
    )
    shown = home.ask("show", home.id("tools"))
    rows = [home.ask(*words.split())[0] for words in lists] + [
        home.ask("stats"),
        home.ask("doctor"),
        shown,
        shown["items"][0],
    ]
    assert not {field for row in rows for field in row} - set(
        re.findall(r"\w+", " ".join(re.findall("`(.*?)`", page("commands.md"))))
    )


def test_every_setting_and_key_is_documented():
    assert not [key for key in settings.OPTIONS if f"`{key}`" not in page("settings.md")]
    assert not [action for action in KEYS if f"`{action}`" not in page("screens.md")]


def test_the_example_settings_load(home):
    (example,) = re.findall(r"```toml\n(.*?)```", page("settings.md"), re.DOTALL)
    (home.path / "example.toml").write_text(example)
    assert settings.load(home.path / "example.toml").theme == tomllib.loads(example)["theme"]


def test_the_readme_lists_every_page_and_no_link_is_broken():
    readme = (ROOT / "README.md").read_text()
    assert not [path.name for path in (ROOT / "docs").glob("*.md") if f"(docs/{path.name})" not in readme]
    for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        links = re.findall(r"\]\(([^)#:]+)[)#]", path.read_text())
        assert not [link for link in links if not (path.parent / link).exists()], path.name

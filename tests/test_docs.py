"""The manual keeps up with the program."""

import json
import re
import tomllib
from pathlib import Path

import click
import pytest

from dashboard import settings
from dashboard.cli import COMMANDS, codexdash
from dashboard.keys import KEYS
from tests.homes import A, meta
from tests.test_frozen_output import FROZEN

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / "docs/reference" / name).read_text()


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


def documented_fields(command):
    section = page("commands.md").partition(f"\n## `{command}`\n")[2].partition("\n## ")[0]
    table = section.partition("| Field | Meaning |\n")[2].partition("\n\n")[0]
    return {field for row in table.strip().split("\n") for field in re.findall("`(.*?)`", row.split("|")[1])}


def printed_fields(value, documented, path=""):
    """The paths of the values, as the manual writes them. A path that it lists is not looked into."""
    if path in documented or not isinstance(value, dict | list):
        return {path}
    if isinstance(value, list):
        return {field for row in value for field in printed_fields(row, documented, path and f"{path}[]")}
    return {field for key in value for field in printed_fields(value[key], documented, f"{path}.{key}".lstrip("."))}


@pytest.mark.parametrize(
    "command",
    ["status", "sessions", "hooks", "hooks --health", "escalations", "compactions", "rules", "search", "show", "stats",
     "capture status", "index", "changes", "inbox", "limits"],
)  # fmt: skip
def test_the_json_fields_are_exactly_those_that_are_documented(command):
    documented, printed = documented_fields(command), set()
    for arguments, _, row in (line.partition("\t") for path in FROZEN.iterdir() for line in path.open()):
        words, _, key = arguments.partition(" .")
        if f"{words} ".startswith(f"{command} ") and ("--health" in words) == ("--health" in command):
            printed |= printed_fields({key: [json.loads(row)]} if key else json.loads(row), documented)
    parents = {field.rpartition(".")[0] for field in documented}
    assert printed - parents == documented


def test_doctors_fields_are_documented(home):
    home.copy("codex-0.177.3").write(A, meta(A), b"damaged\n", ("new_type", {}))
    documented, found = documented_fields("doctor"), home.ask("doctor")
    for section, rows in found.items():
        if isinstance(rows, list):
            documented |= {field.replace("*", section) for field in documented if rows}
    assert printed_fields(found, documented) == {field for field in documented if "*" not in field}


def test_every_setting_and_key_is_documented():
    assert not [key for key in settings.OPTIONS if f"`{key}`" not in page("settings.md")]
    assert not [action for action in KEYS if f"`{action}`" not in page("keys.md")]


def test_the_example_settings_load(home):
    (example,) = re.findall(r"```toml\n(.*?)```", page("settings.md"), re.DOTALL)
    (home.path / "example.toml").write_text(example)
    assert settings.load(home.path / "example.toml").theme == tomllib.loads(example)["theme"]


def test_the_readme_lists_every_page_and_no_link_is_broken():
    readme = (ROOT / "README.md").read_text()
    pages = list((ROOT / "docs").rglob("*.md"))
    assert not [path.name for path in pages if f"({path.relative_to(ROOT)})" not in readme]
    for path in (ROOT / "README.md", *pages):
        for link, anchor in re.findall(r"\]\(([^)#:]*)(?:#(.*?))?\)", path.read_text()):
            target = path.parent / link if link else path
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            anchors = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
            assert anchor in {"", *anchors}, (path.name, link, anchor)


def test_the_main_help_groups_the_commands_and_no_other_repeats_the_global_options(home):
    main, own = home.run("--help").stdout, home.run("capture", "on", "--help").stdout
    listed = set(re.findall(r"^  (\w+)  ", main.partition("See your agents:")[2], re.MULTILINE))
    assert set(COMMANDS) - listed == {"index", "serve"}
    assert ("--read-only" in main, "--read-only" in own, "--yes" in own) == (True, False, True)
    everywhere = {"--codex-home", "--claude-home", "--config", "--host", "--local", "--ascii", "--read-only"}
    lacking = {
        name
        for name, command in commands(codexdash)
        if everywhere - {flag for each in command.params for flag in each.opts}
    }
    assert lacking == {"archive", "capture", "connect", "completion"}  # The first three are groups of commands.

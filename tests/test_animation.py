"""The assembling of the README's recording, and the pictures that are published."""

import re
from pathlib import Path
from xml.etree import ElementTree

from rich.segment import Segment
from rich.style import Style

from dashboard.ui.theme import DARK
from tests.animation import Frame, assemble

ROOT = Path(__file__).parents[1]
PLAIN = Style(color="#ffffff", bgcolor=DARK.background)


def frame(*rows, seconds=1, style=PLAIN):
    return Frame([[Segment(row, style)] for row in rows], seconds, "A <caption>")


def elements(svg, path):
    return ElementTree.fromstring(svg).findall(path, {"": "http://www.w3.org/2000/svg"})


def test_each_frame_has_its_share_of_the_time_and_one_is_the_still():
    svg = assemble([frame("a", seconds=1), frame("b", seconds=3), frame("c", seconds=4)], still=1, title="")
    spans = re.findall(r"([\d.]+)%{opacity:1}([\d.]+)%", svg)
    assert [(float(start), float(end)) for start, end in spans] == [(0, 12.5), (12.5, 50), (50, 100)]
    groups = elements(svg, ".//g[@class='frame']")
    assert [group.get("opacity") for group in groups] == ["0", "1", "0"]
    assert [group.get("style").split()[:2] for group in groups] == [[f"animation:f{n}", "8s"] for n in range(3)]


def test_a_row_is_written_once_wherever_it_appears():
    svg = assemble([frame("same", "old "), frame("new ", "same")], still=0, title="")
    assert [text.text for text in elements(svg, "defs/g/text")] == ["same", "old", "new"]
    placed = [(use.get("href"), use.get("y")) for use in elements(svg, ".//use")]
    assert placed == [("#r0", "0"), ("#r1", "20"), ("#r2", "0"), ("#r0", "20")]


def test_text_stays_text_and_keeps_its_columns_after_a_wide_character():
    svg = assemble([frame("中 <b>&  ok")], still=0, title="<t>")
    placed = [(text.text, float(text.get("x")), text.get("textLength")) for text in elements(svg, "defs/g/text")]
    assert placed == [("中", 9, None), ("<b>&", 27, "36"), ("ok", 81, "18")]


def test_reversed_text_swaps_its_colours():
    svg = assemble([frame("ab", style=Style(color="#111111", bgcolor="#222222", reverse=True))], still=0, title="")
    assert [rect.get("fill") for rect in elements(svg, "defs/g/rect")] == ["#111111"]
    assert ".s0{fill:#222222}" in svg


def test_every_picture_is_used_and_names_no_scratch_folder():
    manual = "".join(path.read_text() for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")))
    pictures = list((ROOT / "screenshots").iterdir())
    assert {path.name for path in pictures} == set(re.findall(r"screenshots/([\w-]+\.svg)", manual))
    assert not [path.name for path in pictures if re.search("/tmp|/var/folders|<script", path.read_text())]

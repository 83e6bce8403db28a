import pytest
from msgspec import Struct, field

from dashboard.index import fulltext
from dashboard.sources.values import Amount, Count, compact, integer, number, shaped, timestamp

LIMIT = 1 << 48


@pytest.mark.parametrize("value", [LIMIT, -LIMIT, float(LIMIT), -float(LIMIT), float("nan"), float("inf"), True, "1"])
def test_a_number_out_of_range_or_of_another_type_reads_as_missing(value):
    assert (number(value), integer(value)) == (None, None)


def test_a_number_in_range_is_kept_and_an_integer_drops_the_fraction():
    values = (LIMIT - 1, 1 - LIMIT, 0, 41.9, -2.5)
    assert [number(value) for value in values] == list(values)
    assert [integer(value) for value in values] == [LIMIT - 1, 1 - LIMIT, 0, 41, -2]


class Inner(Struct, frozen=True):
    count: Count = 0
    share: Amount | None = None


class Outer(Struct):
    name: str = ""
    always: Inner = Inner()
    sometimes: Inner | None = None
    renamed: str = field(default="", name="loggedAs")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"name": "a", "always": {"count": 3, "share": 2}, "other": 1}, Outer("a", Inner(3, 2.0))),
        ({"name": 7, "always": {"count": 3}}, Outer("", Inner(3))),
        ({"name": "a", "always": {"count": -1, "share": 0.5}}, Outer("a", Inner(0, 0.5))),
        ({"sometimes": {"count": 3, "share": 1e300}}, Outer(sometimes=Inner(3))),
        ({"name": "a", "always": None, "sometimes": [1]}, Outer("a")),
        ({"always": {"count": True}, "sometimes": {"count": 1 << 44}}, Outer(sometimes=Inner())),
        ({"name": 7, "loggedAs": "b", "renamed": "c"}, Outer(renamed="b")),
        ("no object", Outer()),
    ],
)
def test_a_field_that_does_not_fit_its_shape_costs_only_itself(value, expected):
    assert shaped(value, Outer) == expected


def test_a_time_is_in_utc_unless_it_names_a_zone():
    written = ("2026-12-01T10:00:00.250Z", "2026-12-01T12:00:00.25+02:00", "2026-12-01 10:00:00.250")
    assert [timestamp(each) for each in written] == [1796119200.25] * 3
    assert [timestamp(each) for each in (None, 5, "", "soon", "1969-01-01", "9999-12-31T23:59:59-23:00")] == [None] * 6


@pytest.mark.parametrize(
    ("text", "stored"),
    [
        ("It’s café — done", "It’s café — done"),
        ("“日本” and 語", "“|日|本|” and |語|"),
        ("\udcff 𠀀", "\udcff |𠀀|"),
    ],
    ids=["spaced", "mixed", "after a lone surrogate"],
)
def test_only_the_letters_of_unspaced_scripts_are_set_apart_for_search(text, stored):
    assert fulltext.stored(text) == stored.replace("|", fulltext.GAP)


def test_a_value_that_is_nested_too_deeply_to_write_is_an_ellipsis():
    deep = []
    for _ in range(10**5):
        deep = [deep]
    assert (compact({"é": [1.5, None]}), compact(deep)) == ('{"é":[1.5,null]}', "…")

import pytest

from dashboard.index import fulltext
from dashboard.sources.values import integer, number

LIMIT = 1 << 48


@pytest.mark.parametrize("value", [LIMIT, -LIMIT, float(LIMIT), -float(LIMIT), float("nan"), float("inf"), True, "1"])
def test_a_number_out_of_range_or_of_another_type_reads_as_missing(value):
    assert (number(value), integer(value)) == (None, None)


def test_a_number_in_range_is_kept_and_an_integer_drops_the_fraction():
    values = (LIMIT - 1, 1 - LIMIT, 0, 41.9, -2.5)
    assert [number(value) for value in values] == list(values)
    assert [integer(value) for value in values] == [LIMIT - 1, 1 - LIMIT, 0, 41, -2]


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

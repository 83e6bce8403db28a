from dashboard.sources.hook_output import without_timings


def test_timings_are_left_out_and_other_numbers_are_kept():
    output = "12345 failed in 1234.56s at 12:34:56, object 0x7f3a, took 12345 ms, version 1.2.3"
    assert without_timings(output) == "12345 failed in … at …, object …, took …, version 1.2.3"

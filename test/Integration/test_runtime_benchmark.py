"""The table of speeds holds our default against the fastest good file of any peer."""

import math

from benchmarks.runtime import Figures, compare_with_rivals


def test_only_good_files_are_rivals():
    figures = {
        "quant-opt": Figures(2, 0.3, 30),
        "MinMax": Figures(4, 0.3, 10),
        "NNCF": Figures(2.5, 0.3, 26),
        "NNCF-full": Figures(1, 0.3, 40),
    }
    row = compare_with_rivals(figures)
    assert row["`quantize_static`"] == "4.00x, 30%, 10.0"
    assert row["`quantize_dynamic`"] == "-"
    assert row["NNCF"] == "2.50x, 30%, 26.0, good"
    assert (row["Time over float"], row["over a good peer"]) == ("0.50", "**1.25**")

    # A file is also a rival if it is as accurate as ours, or cannot be scored.
    for change in {"quant-opt": Figures(2, 0.3, 9)}, {"MinMax": Figures(4, 0.3, math.nan)}:
        assert compare_with_rivals(figures | change)["over a good peer"] == "**2.00**"

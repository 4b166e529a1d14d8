"""What is reported when only a few lists bear on the target."""

import polars as pl
from logs import BEST, column, judged, says, uniform

import kinrank

# The shelf nearly always shows A. One list in 5,000 shows B instead, and is not clicked.
ONE_MATCH = pl.DataFrame(
    {
        "ranking_id": range(5000),
        "position": 1,
        "item": ["A"] * 4999 + ["B"],
        "clicked": [n % 20 == 0 for n in range(5000)],
        "propensity": [0.9998] * 4999 + [0.0002],
    }
)


def test_one_matching_list_gives_no_estimate_in_print_and_names_the_ways_forward():
    report = judged(ONE_MATCH, ["B"])
    assert round(column(report, "effective_size")[report.estimator]) == 1
    assert report.value == 0
    lines = str(report).splitlines()
    assert lines[2] == "Target:         This log cannot tell"
    assert " to " not in "".join(line for line in lines[2:] if "%" in line)
    assert all(says(report, way) for way in ("cannot tell", "explore", "candidates", "experiment"))
    assert not says(report, "takes about")


def test_a_comparison_neither_prints_nor_plots_such_an_estimate():
    comparison = judged(ONE_MATCH, {"rare": ["B"], "usual": ["A"]}, kinrank.compare)
    [line] = [line for line in str(comparison).splitlines() if line.startswith("rare ")]
    assert line.split(None, 1) == ["rare", "This log cannot tell"]
    assert comparison.summary()["verdict"][1] == "cannot tell"
    rates, _ = comparison.plot().axes
    assert [bar.get_segments()[0][0, 1] for bar in rates.collections] == [0, 2, 3]


def test_a_few_more_lists_give_an_estimate_and_the_length_of_log_that_is_needed():
    report = judged(uniform(40), BEST)
    assert says(report, "takes about")
    assert f"Target:         {report.value:.1%} (" in str(report)


def test_the_doubly_robust_estimate_is_a_share():
    # With a weight of 10, the one click alone would make the estimate over 300%.
    log = pl.DataFrame(
        {"ranking_id": [1, 2, 3], "position": 1, "item": list("BAA"), "clicked": [1, 0, 0]}
    ).with_columns(propensity=pl.Series([0.1, 0.9, 0.9]))
    row = judged(log, ["B"]).estimates.filter(estimator="doubly_robust")
    assert row.select("value", "high").row(0) == (1, 1)

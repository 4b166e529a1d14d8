"""A real log of single slots."""

import csv

import pytest
from logs import column, judged, says

import kinrank

TARGET = [11, 30, 0]


def read(data, logger):
    path = data / "obd" / logger / "men.csv"
    return path, kinrank.read_log(path, columns={"slot_propensity": "propensity_score"})


@pytest.mark.parametrize("logger", ["random", "bts"])
@pytest.mark.parametrize("target", [TARGET, [13, 23, 0]])
def test_ips_agrees_with_a_direct_calculation(data, logger, target):
    path, log = read(data, logger)
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    matches = [row for row in rows if int(row["item_id"]) == target[int(row["position"]) - 1]]
    weights = [1 / float(row["propensity_score"]) for row in matches]
    earned = sum(weight * int(row["click"]) for weight, row in zip(weights, matches, strict=True))
    assert earned > 0
    report = judged(log, target)
    values = column(report, "value")
    assert values["list_ips"] == pytest.approx(earned / len(rows), rel=1e-12)
    assert values["item_position_ips"] == pytest.approx(earned / len(rows), rel=1e-12)
    assert report.value == values["self_normalised_ips"]
    assert report.value == pytest.approx(earned / sum(weights), rel=1e-12)


def test_the_report_makes_plain_how_little_46_clicks_show(data):
    report = judged(read(data, "random")[1], TARGET)
    assert says(report, "Too little data: the log has 46 click(s)")
    assert "Clicks per slot, from 10,000 slots with 46 clicked" in str(report)
    assert report.high > 4 * report.low
    assert column(report, "status")["cascade"] == "unavailable"


def test_no_matching_click_does_not_mean_a_rate_of_zero(data):
    report = judged(read(data, "random")[1], [0, 1, 2])
    assert report.value == 0
    # 300 rows match, and this rate leaves them all unclicked one time in forty.
    assert report.high == pytest.approx(1 - 0.025 ** (1 / 300))
    assert "cannot tell" in str(report)

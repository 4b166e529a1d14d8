"""What the dashboard shows of a shelf."""

import re

import pytest
from pages import MARKUP, PHONE, run_experiment
from playwright.sync_api import expect


def test_with_nothing_to_show_it_says_what_to_do_at_each_step(board, shelf):
    board.page.route("**/v1/shelves", lambda route: route.fulfill(json=[]))
    board.open(key=None)
    expect(board("#empty")).to_contain_text("no shelf yet")
    board.page.unroute("**/v1/shelves")
    shelf("PUT")
    board.open(shelf)
    expect(board("#empty")).to_contain_text("has no items")
    shelf("PUT", "/items", items=["a", "b"])
    board.refresh()
    expect(board("#empty")).to_contain_text("no traffic yet")
    expect(board("#empty pre")).to_contain_text(f"{shelf.shelf}/rank")
    expect(board(".chart:visible")).to_have_count(0)
    assert board.serious_faults() == []
    board.show_list()
    expect(board("#empty")).to_be_hidden()
    expect(board("#timeline-note")).to_contain_text("has ended, 10 minutes after it was made")
    expect(board(".chart:visible")).to_have_count(0)


def test_open_lists_do_not_pull_the_timeline_down(board, shelf):
    shelf.stock(["a", "b"])
    shelf.feedback(shelf.rank(), [1])
    shelf.end_windows()
    for _ in range(5):
        shelf.rank()
    board.open(shelf)
    expect(board.total("Still open")).to_have_text("5")
    assert board.drawn("timeline") == [[1]]
    assert board.drawn("positions") == [[0, pytest.approx(1 / 6)]]


def test_the_items_with_the_most_exposure_and_clicks_are_listed(board, shelf):
    shelf.stock([{"id": id, "title": title} for id, title in enumerate(["Tea", MARKUP, "Jam"])])
    for items, slots in [([0, 1], [1]), ([0, 1], [1]), ([0], []), ([2, 0], [0]), ([0], [])]:
        shelf.feedback(shelf("POST", "/impressions", items=items) | {"items": items}, slots)
    shelf("DELETE", "/items/2")
    board.open(shelf)
    expect(board("#most-shown tbody th")).to_have_text(["Tea", MARKUP, "2 (removed)"])
    expect(board("#most-shown tbody tr").first.locator("td")).to_have_text(
        ["5", "62.5%", "0", "0.0%"]
    )
    expect(board("#most-clicked tbody th")).to_have_text([MARKUP, "2 (removed)"])


def test_an_experiment_has_its_verdicts_in_words_and_its_intervals_in_a_chart(board, shelf):
    shelf.stock(["a", "b"])
    rates = {"constructor": 0.5, "up 100%": 1.0, "down": 0.0, "same": 0.5}
    run_experiment(shelf, rates, users=0)
    board.open(shelf)
    expect(board("#verdicts p").first).to_contain_text("has ended, 10 minutes after it was made")
    expect(board("#lift")).to_be_hidden()
    run_experiment(shelf, rates, users=80)
    board.refresh()
    expect(board("#verdicts strong")).to_have_text(
        [
            "“up 100%” is better than “constructor” in click rate.",
            "“down” is worse than “constructor” in click rate.",
            re.compile("cannot tell yet whether “same” or “constructor”"),
        ]
    )
    row = shelf("GET", "/experiment")["lift"][0]
    figures = f"is +100.0%. With 95% confidence, the true lift is {row['low']:+.1%} to"
    expect(board("#verdicts p").first).to_contain_text(figures)
    lows, highs, _, lifts = board.drawn("lift")[:4]
    assert (lows[-1], highs[-1], lifts[-1]) == (row["low"], row["high"], 1)

    shares = {name: {"share": float(name == "up 100%")} for name in rates}
    shelf("PUT", "/experiment", variants=shares, control="constructor")
    board.refresh()
    expect(board("#period")).to_contain_text("are now: “constructor” 0.0%, “up 100%” 100.0%")
    shelf("DELETE", "/experiment")
    board.refresh()
    expect(board("#experiment")).to_be_hidden()


def test_an_experiments_warnings_are_shown(board, shelf):
    shelf.stock(["a"])
    run_experiment(shelf, {"old": 0, "new": 0}, users=0)
    for user in range(60):
        shelf("POST", "/impressions", user=user, items=["a"], variant="old")
    shelf.end_windows()
    board.open(shelf)
    expect(board("#warnings")).to_contain_text("departs from the shares")


def test_a_full_page_is_accessible_and_fits_a_phone(board, shelf):
    long = "W" * 60
    rows = [{"id": id, "title": 3 * long, "size": size} for size, id in enumerate("abc")]
    shelf.stock(rows, policy="FactorTS")
    shelf.rank(context={long: long})
    run_experiment(shelf, {"old": 0.2, long: 0.6}, users=10, earned=True)
    board.open(shelf)
    board.show_list()
    expect(board("#verdicts")).to_contain_text("revenue per list")
    expect(board("#contexts button")).to_have_count(1)
    board.drawn("positions")
    assert board.serious_faults() == []

    board.page.set_viewport_size(PHONE)
    expect(board("html")).to_have_js_property("scrollWidth", PHONE["width"])
    sizes = board(":is(button, input, select, header a):visible").evaluate_all(
        "all => all.map(each => Math.min(each.offsetWidth, each.offsetHeight))"
    )
    assert len(sizes) > 10
    assert min(sizes) >= 44
    assert board.serious_faults() == []


def test_the_demo_says_what_it_is_and_runs_an_experiment(board, server):
    board.open()
    expect(board("#demo")).to_contain_text("simulated")
    expect(board("#variants tbody th")).to_contain_text(["best sellers", "kinrank"])
    expect(board("#groups h3").first).to_have_text("All new users")
    board.show_list()
    expect(board("#about-list")).to_contain_text("in the variant “kinrank” (FactorTS)")
    board.next_list(lambda: board.press("best sellers"))
    expect(board("#about-list")).to_contain_text("in the variant “best sellers” (Popular)")
    assert not list(server._folder.glob("*.db"))

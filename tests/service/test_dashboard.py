import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from rigs import KEYS

HOSTILE = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"


@pytest.fixture
def page():
    """It fails the test on a script's error, or on a request to any other origin."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=300_000)
    with sync_playwright() as playwright:
        page, faults = playwright.chromium.launch(executable_path=chromium).new_page(), []

        def only_loopback(route):
            if route.request.url.startswith("http://127.0.0.1:"):
                return route.continue_()
            faults.append(route.request.url)
            return route.abort()

        page.set_default_timeout(300_000)
        page.route("**/*", only_loopback)
        page.on("pageerror", faults.append)
        yield page
        assert faults == []


def test_an_administrator_signs_in_and_clicks_through(serve, url, page):
    server = serve("--db", url, **KEYS)
    server.calls.http.headers["Authorization"] = f"Bearer {KEYS['KINRANK_ADMIN_KEY']}"
    rows = [{"id": f"id/{n}", "title": f"Item {n}", "size": n} for n in range(4)]
    server.calls.stock([*rows, {"id": "x", "title": HOSTILE, "size": 9}])
    page.goto(server.url)
    for key in KEYS.values():
        expect(page.locator("main")).to_be_hidden()
        page.get_by_label("Administration key").fill(key)
        page.get_by_role("button", name="Open").click()
    page.get_by_role("button", name="Show a list").click()
    for _ in range(15):
        expect(page.locator("#list button")).to_have_count(5)
        shown = page.locator("#list").get_attribute("data-ranking")
        page.get_by_role("button", name=HOSTILE).click()
        expect(page.locator("#list")).not_to_have_attribute("data-ranking", shown)
    expect(page.locator("#clusters li").first).to_have_text(HOSTILE)
    expect(page.locator("#totals div", has_text="Clicks").locator("dd")).to_have_text("15")
    expect(page.locator("#positions .point")).to_have_count(5)
    expect(page.locator("#timeline .point").first).to_be_visible()
    expect(page.locator("#demo")).to_be_hidden()
    assert page.evaluate("window.ran") is None


def test_a_list_is_explained_in_its_context(serve, page):
    server = serve()
    server.calls.stock(["tea", "cola"], policy="FactorTS")
    for device, liked in [(HOSTILE, "tea"), ("tv", "cola")] * 30:
        ranking = server.calls.rank(context={"device": device})
        server.calls.feedback(ranking, [ranking["items"].index(liked)])
    page.goto(server.url)
    expect(page.locator("#clusters div", has_text=HOSTILE).locator("li").first).to_have_text("tea")
    page.get_by_label("Context").fill("phone")
    page.get_by_role("button", name="Show a list").click()
    expect(page.locator("#mistake")).to_contain_text("device=phone")
    page.get_by_label("Context").fill(f"device = {HOSTILE}")
    page.get_by_role("button", name="Show a list").click()
    expect(page.locator("#list li", has_text="tea")).to_contain_text("▲ Suits this context")
    expect(page.locator("#list li", has_text="cola")).to_contain_text("▼ Weaker in this context")
    assert page.evaluate("window.ran") is None


def test_the_demo_says_what_it_is_and_the_api_has_docs(serve, page, tmp_path):
    server = serve("--demo")
    page.goto(server.url)
    expect(page.get_by_text("its visitors are simulated")).to_be_visible()
    expect(page.locator("#clusters h3").first).to_have_text("All new users")
    expect(page.locator("#clusters h3", has_text="device=phone")).to_be_visible()
    expect(page.locator("#totals")).not_to_contain_text("Clusters")
    page.get_by_role("link", name="API").click()
    expect(page.get_by_text("The items to show").or_(page.get_by_text("Put Items"))).to_be_visible()
    assert not list(tmp_path.glob("*.db"))

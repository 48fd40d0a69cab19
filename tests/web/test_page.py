"""The page in Chromium. Every test also fails on a console error or on a request to anywhere else."""

import hashlib
import subprocess
import sys
from contextlib import ExitStack
from urllib.parse import urlencode

import pytest

from otel_cpt.config import Config
from otel_cpt.server import running
from otel_cpt.web.page import CHART_LIBRARY, STATIC
from tests.support import cli
from tests.web.traffic import IN_PROD, MARKUP, SUPPORT, api, populate

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)

VIEWS = ("Overview", "Frontier", "Compare", "Spend", "Savings", "Attempts")
SIDES = {"view": "compare", **SUPPORT, "baseline": "v1", "candidate": "v2"}


@pytest.fixture
def visit(browser):
    faults = []

    def open_page(where, filters=(), **options):
        home = where if isinstance(where, str) else f"http://{where.http}/"
        page = stack.enter_context(browser.new_context(**options)).new_page()
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(home) or faults.append(request.url))
        page.goto(f"{home}#{urlencode(filters)}")
        return drawn(page)

    with ExitStack() as stack:
        yield open_page
    assert not faults


def drawn(page):
    page.wait_for_selector("main:not(:empty):not(:has([aria-busy]))")
    assert not page.get_by_role("alert").all_inner_texts()
    return page


def open_tab(page, name):
    tab = page.get_by_role("navigation").get_by_role("link", name=name)
    tab.click()
    expect(tab).to_have_attribute("aria-current", "page")
    return drawn(page)


def card(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title))


def figure(within, name):
    return within.locator("dt", has_text=name).locator("+ dd")


def plotted(within):
    """The values of each line or set of bars in the first chart."""
    script = "canvas => Chart.getChart(canvas).data.datasets.map(set => set.data.map(at => at?.y ?? at))"
    return within.locator("canvas").first.evaluate(script)


def money(amount):
    return f"${amount:.4f}"


def saved(site, tmp_path, *arguments):
    result = cli("report", "--data", site.store.directory, "--format", "html", *arguments)
    assert result.code == 0, result.err
    (tmp_path / "report.html").write_text(result.out, "ascii")
    return (tmp_path / "report.html").as_uri()


@pytest.mark.parametrize("form", ["served", "file"])
def test_from_the_overview_to_a_comparison_to_one_attempt(site, visit, tmp_path, form):
    page = visit(site if form == "served" else saved(site, tmp_path, *IN_PROD))
    for group in api(site, "summary", **SUPPORT)["groups"]:
        headline = page.locator(".config", has_text=group["config"])
        expect(headline.locator(".hero")).to_have_text(money(group["cpt"]))
        expect(headline).to_contain_text(" to ".join(map(money, group["cpt_ci"])))
        expect(figure(headline, "Success rate")).to_contain_text(f"{group['success_rate']:.1%}")
        expect(figure(headline, "Judge spend")).to_contain_text(money(group["judge_cost"]))
    points = api(site, "series", **SUPPORT, config="v1")["points"]
    lines = [[*point["cpt_ci"], point["cpt"], point["cpt_p90"]] for point in points]
    assert plotted(card(page, "Cost per solved task, by day"))[:4] == [
        list(line) for line in zip(*lines, strict=True)
    ]
    expect(page.locator(".banner")).to_have_text("v3: Cost per solved task rose by half.Prompts grew.")

    open_tab(page, "Frontier")
    page.get_by_role("row", name="v3 beaten by").get_by_role("link").click()
    expect(card(page, "The difference")).to_contain_text("v3 has a higher cost per solved task")

    (saving, *_) = api(site, "savings", **SUPPORT, config="v3")["groups"][0]["savings"]
    expect(card(open_tab(page, "Savings"), "The largest savings")).to_contain_text(
        money(saving["per_solved_task"])
    )

    open_tab(page, "Compare")
    (compared,) = api(site, "compare", **SUPPORT, baseline="v2", candidate="v3")["groups"]
    expect(figure(card(page, "The difference"), "CPT in dollars")).to_contain_text(
        money(compared["cpt_difference"])
    )
    task = compared["movers"][0]["task_id"]
    page.get_by_role("link", name=task, exact=True).click()
    card(page, f"Attempts at {task}").get_by_role("link").first.click()

    dearest = api(site, "attempts", **SUPPORT, task=task)["attempts"][0]
    inputs = [call["processed_input"] for call in api(site, "attempt", id=dearest["id"])["calls"][:3]]
    expect(figure(card(page, task), "Cost")).to_have_text(money(dearest["cost"]))
    assert plotted(card(page, "How the context grew"))[-1] == inputs
    expect(card(page, "Call by call")).to_contain_text("+2,000 after search")
    expect(card(page, "Call by call")).to_contain_text("100 visible output × $10 = $0.001000")
    page.go_back()
    expect(card(page, f"Attempts at {task}")).to_be_visible()


def test_the_slider_gives_the_figures_of_compare_and_survives_a_reload(site, visit):
    page = visit(site, SIDES)
    expect(card(page, "wrong pass")).to_contain_text("Type both leak rates")
    page.get_by_label("Leak rate of v1").fill("1")
    page.get_by_label("Leak rate of v2").fill("8.5")
    page.get_by_role("slider").focus()
    page.keyboard.press("End")
    cost = page.get_by_role("slider").input_value()
    sides = ("--baseline", "config=v1", "--candidate", "config=v2", "--data", site.store.directory)
    risk = ("--leak-rate", "v1=1%", "--leak-rate", "v2=8.5%", "--cleanup-cost", cost)
    (printed,) = cli("compare", *sides, *IN_PROD, *risk, "--format", "json").json()["groups"]
    assert 0 < printed["break_even"] < float(cost)
    for _ in range(2):
        expect(figure(page, "Break-even")).to_have_text(money(printed["break_even"]))
        for config, side in (("v1", "baseline"), ("v2", "candidate")):
            expect(figure(page, f"CPT of {config}")).to_contain_text(
                money(printed[side]["risk_adjusted_cpt"])
            )
        expect(card(page, "wrong pass")).to_contain_text("v1 is the cheaper choice; below that, v2 is")
        page.reload()

    page.get_by_label("Leak rate of v2").fill("0.5")
    expect(card(page, "wrong pass")).to_contain_text("v2 costs no more and leaks less")
    page.get_by_label("Leak rate of v2").fill("1")
    expect(card(page, "wrong pass")).to_contain_text("leak alike, so v2 is always cheaper")


def test_the_keyboard_reaches_one_attempt_and_filters_live_in_the_url(site, visit):
    page = visit(site)

    def tab_to(target):
        for _ in range(30):
            if target.evaluate("element => element === document.activeElement"):
                return
            page.keyboard.press("Tab")
        pytest.fail(f"Tab does not reach {target}")

    tab_to(page.get_by_role("link", name="Attempts"))
    page.keyboard.press("Enter")
    tab_to(page.locator("#config"))
    page.keyboard.press("ArrowDown")
    expect(figure(page, "Attempts")).to_have_text("36")
    expect(page.locator("#config")).to_be_focused()
    tab_to(page.locator("#outcome"))
    page.keyboard.press("f")
    failed = api(site, "attempts", **SUPPORT, config="v1", outcome="fail")["attempts"]
    tasks = card(page, "The dearest attempts").get_by_role("link")
    expect(tasks).to_have_text([each["task_id"] for each in failed])
    expect(page.locator("#outcome")).to_be_focused()
    assert page.url.endswith("#view=attempts&config=v1&outcome=fail")
    tab_to(tasks.first)
    page.keyboard.press("Enter")
    expect(card(page, "Call by call")).to_be_visible()


def test_a_bar_of_the_distribution_lists_its_attempts(site, visit):
    page = visit(site, {"view": "attempts"})
    chosen = api(site, "distribution", **SUPPORT)["bins"][4]
    canvas = page.locator("canvas")
    x = canvas.evaluate("canvas => Chart.getChart(canvas).scales.x.getPixelForValue(4.5)")
    canvas.click(position={"x": x, "y": 150})
    expect(card(page, "The dearest attempts").get_by_role("link")).to_have_count(
        chosen["passed"] + chosen["failed"]
    )
    assert page.url.endswith(f"min_cost={chosen['min_cost']}&max_cost={chosen['max_cost']}")


def test_a_period_narrows_the_figures(site, visit):
    page = visit(site)
    page.get_by_label("Period").select_option("Between dates")
    page.get_by_label("Before").fill("2026-12-11")
    page.keyboard.press("Enter")
    expect(figure(page.locator(".config").first, "Agent spend")).to_contain_text("12 attempts")
    expect(page.locator(".banner")).to_have_count(0)


@pytest.mark.parametrize("form", ["served", "file"])
def test_names_stay_text_on_a_dark_narrow_screen(site, visit, tmp_path, form):
    where = site if form == "served" else saved(site, tmp_path, "--task-type", MARKUP)
    page = visit(where, {"task_type": MARKUP}, color_scheme="dark", viewport={"width": 340, "height": 640})

    def check():
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 23)")
    for name in (*["Report"] * (form == "file"), *VIEWS):
        open_tab(page, name)
        check()
    page.get_by_role("link", name=MARKUP + "\\u202e").first.click()
    expect(card(page, "Whose output was read again")).to_contain_text(MARKUP)
    check()


@pytest.mark.parametrize("form", ["served", "file"])
def test_unknown_is_not_shown_as_zero(site, visit, tmp_path, form):
    where = site if form == "served" else saved(site, tmp_path, "--task-type", "unsolved")
    page = visit(where, {"task_type": "unsolved"})
    expect(page.locator(".hero")).to_have_text("–")
    expect(page.locator(".config")).to_contain_text("1 of 1 attempt uncosted")
    expect(card(page, "Alerts")).to_contain_text("have not run")
    expect(card(page, "What doctor found")).to_contain_text("has no price")
    expect(page.locator(".config")).not_to_contain_text("$0")
    for name in VIEWS[1:]:
        expect(open_tab(page, name).locator("main")).not_to_contain_text("$0")


def test_spend_that_is_partly_unknown_is_shown_as_a_floor(site, visit):
    page = visit(site)
    page.get_by_label("Task type").select_option("support")
    expect(page.locator(".config")).to_have_count(1)
    expect(figure(page, "Agent spend")).to_contain_text("≥ $0.1200")


def test_an_address_that_matches_nothing_shows_no_other_figures(site, visit):
    page = visit(site)
    page.goto(f"{page.url}task_type=suport")
    expect(page.get_by_role("alert")).to_contain_text("no attempts of the task type")
    expect(page.locator(".hero")).to_have_count(0)


def test_the_lines_on_an_empty_page_send_the_first_attempt(empty, visit):
    page = visit(empty)
    lines = page.locator("pre").inner_text()
    assert len(lines.splitlines()) == 3
    subprocess.run([sys.executable, "-c", lines], check=True)
    expect(figure(page, "Success rate")).to_contain_text("100.0%")


def test_the_read_token_opens_the_page_as_a_password(visit, tmp_path):
    with running(tmp_path / "store", Config(server={"read_token": "open sesame"}), jobs=False) as server:
        populate(server.store)
        page = visit(server, http_credentials={"username": "", "password": "open sesame"})
        expect(page.locator(".hero")).to_have_count(3)
        page.close()


def test_a_file_follows_the_options_of_report(site, visit, tmp_path, monkeypatch):
    monkeypatch.setattr("otel_cpt.web.standalone.MAX_ATTEMPTS", 1)
    period = ("--until", "2026-12-12", "--by", "week", "--resamples", 0)
    risk = ("--leak-rate", "v2=20%", "--leak-rate", "v1=0", "--leak-rate", "1%", "--cleanup-cost", "25")
    page = visit(saved(site, tmp_path, *IN_PROD, *period, *risk))
    expect(figure(page.locator(".config").first, "Agent spend")).to_contain_text("24 attempts")
    expect(card(page, "Cost per solved task, by week")).to_be_visible()
    expect(figure(open_tab(page, "Compare"), "CPT of v2")).to_contain_text("$5.0")
    expect(card(open_tab(page, "Report"), "Disclosure")).to_contain_text("cleanup cost K: $25.00")
    expect(card(open_tab(page, "Attempts"), "The dearest attempts").get_by_role("link")).to_have_count(1)


def test_a_file_at_other_prices_has_them_down_to_each_call(site, visit, tmp_path):
    (tmp_path / "half.toml").write_text("[[discount]]\npercent = 50\n")
    page = visit(saved(site, tmp_path, "--task-type", MARKUP, "--prices", tmp_path / "half.toml"))
    expect(page.locator(".config", has_text="__proto__").locator(".hero")).to_have_text("$0.0219")
    open_tab(page, "Attempts").get_by_role("row", name="__proto__").get_by_role("link").click()
    expect(figure(page, "Cost")).to_have_text("$0.0219")
    expect(card(page, "Call by call")).to_contain_text("20,000 fresh input × $1 = $0.0200")


def test_a_file_with_no_attempts_shows_how_to_send_some(empty, visit, tmp_path):
    expect(visit(saved(empty, tmp_path)).locator("pre")).to_contain_text("otel_cpt.setup()")


def test_the_chart_library_is_the_published_file():
    recorded = (STATIC / "vendor" / "README.md").read_text()
    assert hashlib.sha256(CHART_LIBRARY.read_bytes()).hexdigest() in recorded

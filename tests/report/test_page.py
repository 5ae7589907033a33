"""The report's page, in a real browser."""

import itertools
import re
import shutil

import pytest
from nights import HOSTILE, result, write_night
from playwright.sync_api import expect, sync_playwright

from conformance.config.known_issues import built_in_findings
from conformance.report.publish import publish

UPSTREAM = f"https://example.org/issues/{'a' * 120}"
ISSUE = f"the workspace is overrun ({UPSTREAM})"
KERNELS = [[3, 3], [3, 2]]
# Groups of 2 are grouped, and of 4 depthwise.
GEOMETRIES = [
    {"in_channels": 4, "groups": groups, "stride": stride, "kernel": kernel}
    for groups, stride, kernel in itertools.product([1, 2, 4], [1, 2, 3], KERNELS)
]


def matrix(broken):
    """On `mine`, the last backend, strided cases with groups > 1 may be broken."""
    backends = ["jax", *(f"backend-{number}" for number in range(5)), "mine"]
    found = []
    for backend, (number, keys) in itertools.product(backends, enumerate(GEOMETRIES)):
        wrong = broken and backend == "mine" and keys["groups"] > 1 and keys["stride"] > 1
        found.append(result(f"case-{number}", "wrong" if wrong else "right", backend, **keys))
    found += [result(f"half-{n}", dtype=d) for n, d in enumerate(["float16", "bfloat16"])]
    found += [result("excused", "wrong", issue=ISSUE), result("skipped", "refusing", batch=3)]
    found.append(result("twice", checks=["output", "second_order"]))
    found.append(result(HOSTILE, batch=5).model_copy(update={"description": HOSTILE}))
    return found


def report(folder, tonight, before=None, **about):
    baseline = before and write_night(folder / "before", "2026-03-01", before)
    publish([write_night(folder / "now", "2026-03-02", tonight, **about)], folder, baseline, None)
    return (folder / "index.html").as_uri()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    report(folder, matrix(broken=True), matrix(broken=False))
    return folder


@pytest.fixture(scope="module")
def browser():
    programs = map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])
    if not (found := next(filter(None, programs), None)):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found)


@pytest.fixture
def page(browser, folder):
    """No test may cause a script error or a request."""
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page, trouble = context.new_page(), []
        page.set_default_timeout(10_000)
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda sent: sent.url.startswith("file:") or trouble.append(sent))
        page.goto((folder / "index.html").as_uri())
        expect(rows(page)).to_have_count(100)
        yield page
    assert trouble == []


def rows(page):
    return page.locator("#rows > details")


def opened(page):
    return page.locator("#rows > details[open]")


def found_by(page, text):
    page.fill("[name=q]", text)
    return rows(page)


def test_the_summary_gives_the_shortest_condition_each_check_and_the_date(page, folder, capsys):
    condition = "strided and groups > 1: 8 of the 8 that fail, 0 of the"
    publish([folder / "now"], folder / "again", folder / "before", None)
    summary = (folder / "summary.md").read_text(encoding="utf-8").replace("\\", "")
    for text in page.inner_text("body"), summary.replace("&gt;", ">"), capsys.readouterr().out:
        for part in condition, "grad_input, grad_kernel fail in 8 cases", "2026-03-01":
            assert part in text


def test_an_opened_case_is_in_the_address(page):
    rows(page).nth(3).locator("summary").click()
    text, address = opened(page).inner_text(), page.url
    page.goto("about:blank")
    page.goto(address)
    assert opened(page).inner_text() == text


def test_back_steps_through_the_views_of_the_form(page):
    page.select_option("[name=backend]", "mine")
    page.select_option("[name=verdict]", "fail")
    page.locator("[name=q]").press_sequentially("stride 3")
    expect(rows(page)).to_have_count(4)
    for count in 8, 24, 100:
        page.evaluate("history.back()")
        expect(rows(page)).to_have_count(count)
    expect(page.locator("[name=backend]")).to_have_value("")


def test_a_link_works_again(page):
    link = page.locator("#regressions").get_by_role("link", name="8 cases")
    for _ in range(2):
        link.click()
        expect(rows(page).first).to_be_in_viewport()
        page.evaluate("scrollTo(0, 0)")


def test_a_filter_inside_a_group_keeps_the_group(page):
    page.locator("#regressions").get_by_role("link", name="8 cases").click()
    page.select_option("[name=feature]", "depthwise")
    expect(rows(page)).to_have_count(4)
    page.get_by_role("link", name="Leave the group").click()
    expect(rows(page)).to_have_count(42)


def test_by_keyboard_a_link_leads_to_its_first_case_and_that_to_its_command(page):
    page.locator("#regressions").get_by_role("link", name="8 cases").press("Enter")
    expect(rows(page).first.locator("summary")).to_be_focused()
    for key in "Enter", "Tab":
        page.keyboard.press(key)
    command = opened(page).locator(".detail > :first-child .command")
    expect(command).to_be_focused()
    for key in "Tab", "Enter":
        page.keyboard.press(key)
    expect(opened(page).get_by_role("button")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == command.inner_text()
    assert command.inner_text().endswith("--conv-backend mine")


def test_a_failure_opens_to_its_picture_and_its_case(page):
    rows(page).first.locator("summary").click()
    expect(opened(page).locator("caption")).to_have_text(["expected", "actual", "difference"] * 2)
    expect(opened(page)).to_contain_text("in_channels: 4")


def test_a_known_issue_links_to_its_cases_and_its_report(page):
    known = page.locator("#known")
    expect(known.get_by_role("link", name="upstream report")).to_have_attribute("href", UPSTREAM)
    known.get_by_role("link", name="1 result").click()
    expect(rows(page)).to_have_text([re.compile("excused.*known issue: the-known-one")])


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("jax", 18),
        ("float16", 1),
        ("3x3", 63),
        ("3×3", 63),
        ("stride 3", 42),
        ("jax stride 3 3x2", 3),
        ("workspace", 1),
        ("mine fail", 8),
        ("mine known", 1),
        ("'a.conv.yaml::half-0'", 1),
        ("mine strided groups > 1", 8),
        ("jax strided and groups > 1: 8 of the 8 that fail, 0 of the 15 that pass", 8),
        ("jax not strided and groups ≤ 1", 2),
        ("jax stride = 2", 6),
        ("jax stride>=2 groups<4", 8),
        ("jax stride=2,groups=2", 2),
        ("dtype=bfloat16", 1),
        ("conv 3, 3→4, 7×6, kernel 3×2, valid", 1),
    ],
)
def test_search_finds_what_the_words_mean(page, text, count):
    expect(found_by(page, text)).to_have_count(count)


def test_an_empty_list_says_why(page):
    expect(found_by(page, "jax winograd")).to_have_count(0)
    expect(page.locator("#cases")).to_contain_text("No result has the text “winograd”")
    expect(found_by(page, "jax float16")).to_have_count(0)
    page.get_by_role("link", name="Without the text “jax”: 1").click()
    expect(rows(page)).to_have_count(1)


@pytest.mark.parametrize(("name", "verdict"), [("half-0", "pass"), ("skipped", "unsupported")])
def test_a_case_that_did_not_fail_shows_its_checks_and_its_command(page, name, verdict):
    found_by(page, name).locator("summary").click()
    expect(opened(page)).to_contain_text(re.compile(rf"grad_kernel +{verdict}"))
    expect(opened(page)).to_contain_text(f"pytest 'a.conv.yaml::{name}'")


def test_a_heat_cell_counts_what_its_list_holds(page, tmp_path):
    lacking = result("lacking", checks=["output", "second_order"], batch=3)
    lacking.checks.pop("second_order", None)
    page.goto(report(tmp_path, [result("a", "wrong", stride=2), result("b"), lacking]))
    for cell in page.locator("#heat td a").all():
        cases = int(re.findall(r"\d+", cell.inner_text())[-1])
        cell.click()
        expect(rows(page)).to_have_count(cases)
    page.locator("#heat tr", has_text="second").get_by_role("link").click()
    expect(rows(page)).to_contain_text(["unsupported"])


def test_unsupported_never_looks_like_passed(page, tmp_path):
    page.goto(report(tmp_path, [result("a", "refusing")]))
    assert {text[0] for text in page.locator("#heat td a").all_inner_texts()} == {"∅"}


def test_on_a_phone_the_headline_and_the_regressed_backend_come_first(page):
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.inner_text("body").startswith("✗ 8 regressions")
    column = page.locator("#heat thead th", has_text="mine").bounding_box()
    assert column["x"] + column["width"] <= 390
    found_by(page, "excused").locator("summary").click()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


CONTRASTS = """() => {
  const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const linear = (v) => (v <= 10 ? v / 3294 : ((v / 255 + 0.055) / 1.055) ** 2.4);
  const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
  const behind = (element) => {
    const colour = channels(getComputedStyle(element).backgroundColor);
    return colour[3] === 0 ? behind(element.parentElement) : colour;
  };
  return [...document.querySelectorAll("body *")].filter((e) => e.innerText?.trim()).map((e) => {
    const pair = [light(channels(getComputedStyle(e).color)), light(behind(e))];
    return Math.max(...pair) / Math.min(...pair);
  });
}"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_enough_contrast(page, scheme):
    page.emulate_media(color_scheme=scheme)
    assert min(page.evaluate(CONTRASTS)) >= 4.5


def test_users_text_stays_text(page):
    found_by(page, "onerror").locator("summary").click()
    expect(opened(page).locator(".detail")).to_contain_text(HOSTILE)
    assert (page.locator("img").count(), "pwned" in page.title()) == (0, False)


def test_fixed_new_and_missing_cases_versions_and_stale_records(page, tmp_path):
    before = [result("mended", "wrong"), result("dropped", batch=3)]
    tonight = [result("mended", issue=ISSUE), result("added", "wrong", batch=4)]
    page.goto(report(tmp_path, tonight, before, version="2.0"))
    expect(page.locator("h1")).to_contain_text("No regressions, 1 new failing case")
    expect(page.locator("#changes")).to_contain_text("mine: kernels 1.0 → 2.0")
    expect(page.locator("#changes details")).to_contain_text("mine: dropped")
    expect(page.locator("#stale")).to_contain_text("the workspace is overrun")
    for link, name in ("1 fixed", "mended"), ("1 new", "added"):
        page.get_by_role("link", name=link).click()
        expect(rows(page)).to_have_text([re.compile(name)])


@pytest.mark.parametrize(
    ("gap", "text"),
    [
        ({"shard": "1/2"}, "missing shard of mine: 2/2"),
        ({"unstarted": ["other"]}, "other did not start: no module named absent"),
    ],
)
def test_a_gap_is_never_green(page, tmp_path, gap, text):
    page.goto(report(tmp_path, [result("a")], **gap))
    expect(page.locator("h1")).to_have_text(re.compile("✗ .* but the results are incomplete"))
    expect(page.locator("header")).to_contain_text(text)


def test_flaky_cases_stand_apart_and_each_backend_has_a_trend(page, tmp_path):
    for day, kernel in enumerate(["right", "wrong"] * 2, start=1):
        night = write_night(tmp_path / str(day), f"2026-03-0{day}", [result("a", kernel)])
        publish([night], tmp_path / "out", None, None, history=tmp_path / "history")
    page.goto((tmp_path / "out/index.html").as_uri())
    expect(page.get_by_role("img", name="in the last 4 nights: 0, 1, 0, 1")).to_be_visible()
    page.locator("#flaky li").get_by_role("link").click()
    rows(page).locator("summary").click()
    expect(opened(page)).to_contain_text(re.compile("no regression: .* in the last 4 nights"))
    expect(opened(page)).not_to_contain_text("failing since")


def test_an_address_names_its_group_and_says_when_that_has_gone(page, tmp_path):
    page.locator("#regressions").get_by_role("link", name="8 cases").click()
    rows(page).nth(2).locator("summary").click()
    address, name = page.url.partition("#")[2], opened(page).locator("summary").inner_text()
    larger = [result(f"other-{n}", "wrong", "jax", batch=n + 7) for n in range(12)]
    later = report(tmp_path / "later", larger + matrix(broken=True), matrix(broken=False))
    page.goto(f"{later}#{address}")
    expect(rows(page)).to_have_count(8)
    assert opened(page).locator("summary").inner_text() == name
    page.goto(f"{report(tmp_path / 'mended', matrix(broken=False))}#{address}")
    expect(page.locator("#lost")).to_contain_text("The group in this address is not in this report")
    expect(rows(page)).to_have_text([re.compile("✓ pass")] * 8)
    expect(rows(page).first).to_have_attribute("open", "")
    page.goto(f"{later}#case=0123&on=mine")
    expect(page.locator("#lost")).to_contain_text("The case in this address is not in this report")


def test_a_case_far_down_is_in_view_after_back_and_when_shared(page):
    page.click("#more")
    rows(page).nth(120).locator("summary").click()
    page.select_option("[name=backend]", "jax")
    for arrive in page.go_back, page.reload:
        arrive()
        expect(rows(page).nth(120)).to_have_attribute("open", "")
        expect(opened(page).locator(".command")).to_be_in_viewport()


def test_the_search_is_one_key_away_and_its_suggestion_finds_something(page):
    for key in "Tab", "Enter":
        page.keyboard.press(key)
    expect(page.locator("[name=q]")).to_be_focused()
    suggestion = page.get_attribute("[name=q]", "placeholder").removeprefix("such as: ")
    expect(found_by(page, suggestion).first).to_be_visible()


@pytest.mark.parametrize("section", ["known", "regressions"])
def test_a_section_has_an_address(page, section):
    page.goto(f"{page.url}#{section}")
    expect(page.locator(f"#{section} h2")).to_be_in_viewport()


def test_a_named_padding_is_searched_as_one_term(page, tmp_path):
    paddings = ["same", "same_lower", "valid"]
    page.goto(report(tmp_path, [result(f"same-{n}", padding=p) for n, p in enumerate(paddings)]))
    expect(found_by(page, "padding same")).to_have_count(1)


def test_each_check_of_a_group_has_its_own_count(page, tmp_path):
    failures = [result("a", "wrong"), result("b", "wrong", batch=3)]
    failures[1].checks["grad_kernel"].verdict = "pass"
    page.goto(report(tmp_path, failures))
    expect(page.locator(".groups")).to_contain_text(
        "grad_input (2), grad_kernel (1) fail in 2 cases"
    )


@pytest.mark.parametrize("text", ["strides > 1", "stride >", "jax or mine", "not winograd"])
def test_a_search_that_is_not_understood_says_so(page, text):
    expect(found_by(page, text)).to_have_count(0)
    expect(page.locator("#empty")).to_contain_text("We do not understand the text")


def test_back_returns_to_an_earlier_search(page):
    field = page.locator("[name=q]")
    field.press_sequentially("float16")
    field.select_text()
    field.press_sequentially("jax")
    expect(rows(page)).to_have_count(18)
    page.evaluate("history.back()")
    expect(field).to_have_value("float16")


def test_a_tolerated_difference_is_shown_and_marked(page, tmp_path):
    failure = result("a", "wrong")
    cells = {"expected": [["2063", "1"]], "actual": [["2048", "2"]], "difference": [["0", "1"]]}
    picture = failure.checks["grad_input"].picture
    failure.checks["grad_input"].picture = picture.model_copy(update=cells)
    page.goto(report(tmp_path, [failure]))
    rows(page).locator("summary").click()
    expect(opened(page).locator(".tolerated")).to_have_text(["(-15)"])


def test_fixed_cases_are_grouped_and_a_forward_crash_blames_no_gradient(page, tmp_path):
    crashed = result("crashed", batch=9)
    record = crashed.checks["output"].model_copy(update={"verdict": "crash", "detail": "it died"})
    crashed = crashed.model_copy(update={"verdict": "crash", "checks": {"output": record}})
    before = [*matrix(broken=True), result("crashed", batch=9)]
    page.goto(report(tmp_path, [*matrix(broken=False), crashed], before))
    summary = (tmp_path / "summary.md").read_text(encoding="utf-8").replace("\\", "")
    for text in page.inner_text("body"), summary:
        assert "grad_input, grad_kernel in 8 cases" in text and "strided and groups" in text
        assert ": output crash in 1 case" in text


def test_a_finding_is_described(page, tmp_path):
    finding = built_in_findings()[0]
    page.goto(report(tmp_path, [result("a", "wrong", issue=finding.text)]))
    rows(page).locator("summary").click()
    for part in page.locator("#known"), opened(page):
        expect(part).to_contain_text(finding.description)

import base64
import os
import shutil
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from sklearn.linear_model import Ridge

from sklshap import ImportanceReport, NoiseProbedEstimator

SCRIPT = "<script>alert(1)</script>"
LONG = "balance_of_all_accounts_over_thirty_days_divided_by_the_regional_mean"
NAMES = [SCRIPT, "$a_b$", "年齢と収入", "$a_b_c$", LONG, '"><img src=x>', "{{ 7*7 }}", "a\x0bb"]
TITLE = "</title><b>Q&A"
CHROMIUM = shutil.which("chromium")


@pytest.fixture(scope="module")
def report():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 25))
    X[:, 4] = X[:, 0] + 0.1 * X[:, 4]
    y = X[:, :5] @ [3, 3, 2, 1, 2] + rng.normal(size=400)
    X = pd.DataFrame(X, columns=NAMES + [f"x{j}" for j in range(len(NAMES), 25)])
    return ImportanceReport(NoiseProbedEstimator(Ridge(), cv=2), X, y, n_seeds=2)


@pytest.fixture(scope="module")
def path(report, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    with warnings.catch_warnings(), pytest.MonkeyPatch.context() as patch:
        warnings.simplefilter("error", UserWarning)
        # As on a machine without a Japanese font, with a style that would hide the text.
        patch.setattr("sklshap._drawing.text._EAST_ASIAN_FONTS", ())
        with plt.style.context("dark_background"):
            report.write_html(path, title=TITLE)
    return path


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("needs chromium on PATH")
    arguments = ["--disable-background-networking", *["--no-sandbox"] * (os.geteuid() == 0)]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=arguments, chromium_sandbox=os.geteuid() != 0
        )
        yield browser
        browser.close()


@pytest.fixture
def page(browser, path):
    page = browser.new_page(offline=True)
    page.events = []
    for event in ("request", "dialog", "console", "pageerror"):
        page.on(event, lambda detail: page.events.append(getattr(detail, "url", detail)))
    page.goto(path.as_uri())
    yield page
    page.close()


def test_page_is_one_file_that_runs_nothing(page, path):
    assert [event for event in page.events if not str(event).startswith("data:")] == [path.as_uri()]
    assert page.locator("script, link, b").count() == 0
    is_drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
    assert is_drawn == [True] * 12  # Two of the features, four effects and six checks.


def test_page_says_what_the_report_says(page, report):
    assert page.title() == page.locator("h1").text_content() == TITLE
    assert page.locator(".conclusions p").all_text_contents() == report.conclusions
    assert page.locator(".decisions tbody th").all_text_contents() == list(report.features.index)
    assert page.locator(".effect").all_text_contents() == list(report.features["effect"].dropna())
    assert page.locator(".settings dd").all_text_contents() == list(report.settings)
    assert page.locator(".decisions .badge").all_text_contents() == list(report.features["report"])
    for name, check in report.checks.items():
        section = page.locator(f"[data-check={name}]")
        assert check.status in section.locator("h2 .badge").text_content()
        assert section.locator(".answer").text_content() == check.message
        assert section.locator("tbody tr").count() == len(check.table)


def test_a_table_opens_with_a_click(page, report):
    section = page.locator("[data-check=performance]")
    assert not section.locator("table").is_visible()
    section.locator("summary").click()
    score = report.checks["performance"].table.iloc[0, 0]
    assert section.get_by_role("cell", name=f"{score:.3f}").first.is_visible()


@pytest.mark.parametrize("width", [320, 1280])
def test_nothing_sticks_out_sideways(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    spilling = "cells => cells.filter(cell => cell.scrollWidth > cell.clientWidth + 1).length"
    assert page.locator(".scroll th, .scroll td").evaluate_all(spilling) == 0
    assert (
        min(page.evaluate("[...document.images].map(image => image.width)")) > min(width, 470) - 40
    )


def test_pictures_hold_names_as_whole_visible_text(page):
    sources = page.evaluate("[...document.images].map(image => image.src)")
    texts = set()
    for source in sources:
        svg = base64.b64decode(source.partition(",")[2]).decode()
        page.goto("about:blank")
        page.set_content(svg[svg.index("<svg") :])
        found = page.evaluate(
            """() => {
                const frame = document.querySelector('svg').getBoundingClientRect();
                return [...document.querySelectorAll('text')].map(text => {
                    const box = text.getBoundingClientRect();
                    const isCut = box.left < frame.left - 1 || box.right > frame.right + 1
                        || box.top < frame.top - 1 || box.bottom > frame.bottom + 1;
                    return [text.textContent, isCut, getComputedStyle(text).fill];
                });
            }"""
        )
        assert [text for text, is_cut, _ in found if is_cut] == []
        assert {colour for _, _, colour in found} == {"rgb(0, 0, 0)"}
        texts |= {text for text, _, _ in found}
    assert set(NAMES[:4]) <= texts


def test_in_a_notebook_it_leaves_the_document_alone(browser, report):
    page = browser.new_page(offline=True)
    probe = "<h1 id='own'>Notebook</h1><table><tr><td class='note pass' id='cell'>1</table>"
    styles = """['own', 'cell'].map(id => getComputedStyle(document.getElementById(id)))
        .map(style => [style.font, style.color, style.background, style.padding, style.margin])"""
    page.set_content(f"<!doctype html>{probe}")
    before = page.evaluate(styles)
    page.set_content(f"<!doctype html>{probe}{report._repr_html_()}")
    assert page.evaluate(styles) == before
    assert page.locator(".mathjax_ignore .conclusions").is_visible()
    assert page.locator("script").count() == 0


def test_names_are_escaped_in_the_file(path):
    html = path.read_text(encoding="utf-8")
    assert "<script" not in html and "&lt;script&gt;alert(1)" in html and "年齢と収入" in html
    assert not plt.get_fignums()


def test_a_picture_can_be_drawn_alone(report):
    _, ax = plt.subplots()
    assert report.plot("background", ax=ax) is ax
    np.testing.assert_array_equal(
        ax.lines[0].get_ydata(), report.checks["background"].table["distance"]
    )
    plt.close("all")
    with pytest.raises(ValueError, match="must be one of"):
        report.plot("speed")


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
def test_page_of_a_model_that_learned_nothing():
    report = ImportanceReport(Ridge(), np.arange(40.0)[:, None], np.ones(40), n_seeds=2)
    assert "No feature can be reported" in report.to_html()

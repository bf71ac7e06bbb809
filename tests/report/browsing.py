"""What a person does with a page."""

import re
import shutil

import pandas as pd
import pytest

HOSTILE = "</script><img src=x onerror=alert(1)>"
A4_POINTS = (595, 842)
in_both = pytest.mark.parametrize("page", ["chromium", "firefox"], indirect=True)


def visit(page, path):
    page.goto(path.as_uri())
    return page


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def listed(page):
    """The main table, with the columns that only paper shows."""
    script = "box => [...box.querySelectorAll('tr')].map(row => [...row.cells].map(cell => cell.textContent))"
    titles, *rows = page.locator("#table").evaluate(script)
    return pd.DataFrame(rows, columns=titles)


def statuses(page):
    return {
        row["Id"]: row["Review"]
        for _, row in listed(page).iterrows()
        if row["Review"] not in ("", "doubtful")
    }


def selected(page):
    return page.locator("#name").text_content().split()[-1]


def choose(page, asset):
    page.locator("#table").get_by_role("cell", name=asset).first.click()


def decide(page, asset, keys):
    choose(page, asset)
    press(page, keys)


def downloaded(page, path, act):
    """Firefox tells Playwright of no download, so the folder is watched."""
    before = set(page.downloads.iterdir())
    act()
    for _ in range(300):
        new = [
            one
            for one in set(page.downloads.iterdir()) - before
            if one.suffix not in (".part", ".crdownload")
        ]
        if new and new[0].stat().st_size:
            return shutil.move(new[0], path)
        page.wait_for_timeout(30)
    raise AssertionError("nothing was downloaded")


def save(page, path):
    return downloaded(page, path, lambda: press(page, "s"))


def plan_view(page):
    """Its scale in pixels a metre, and the x and y of its centre."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    scale, centre = (page.locator("#plan").get_attribute(f"data-{name}") for name in ("scale", "centre"))
    return float(scale), *map(float, centre.split(","))


def points_shown(page):
    page.wait_for_function("() => document.getElementById('views').dataset.points")
    return [int(count) for count in page.locator("#views").get_attribute("data-points").split(",")]


def sheets_of_paper(page):
    pdf = page.pdf(prefer_css_page_size=True)
    sizes = re.findall(rb"/MediaBox \[0 0 ([\d.]+) ([\d.]+)\]", pdf)
    assert all(tuple(map(float, size)) == pytest.approx(A4_POINTS, abs=1) for size in sizes)
    return len(sizes)


def printed(page):
    """The main table's cells that take up room under the style sheet's rules for paper."""
    return page.evaluate(
        """() => {
            const rules = [...document.styleSheets].flatMap((sheet) => [sheet, ...sheet.cssRules]).filter((one) => one.media?.length);
            const swap = () => { for (const { media } of rules) media.mediaText = { print: "screen", screen: "print" }[media.mediaText] ?? media.mediaText; };
            swap();
            const shows = (cell) => cell.checkVisibility({ contentVisibilityAuto: true }) && cell.getBoundingClientRect().bottom <= document.getElementById("table").getBoundingClientRect().bottom + 1;
            const rows = [...document.querySelectorAll("#table tbody tr")].map((row) => [...row.cells].filter(shows).map((cell) => cell.textContent));
            swap();
            return rows;
        }"""
    )

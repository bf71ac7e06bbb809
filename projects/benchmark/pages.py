"""Time how long pages take to open, and to answer a person, in each browser that is installed."""

import argparse
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from playwright.sync_api import Page, sync_playwright

from rail_det.report.text import markdown

BROWSERS: dict[str, dict[str, Any]] = {
    "chromium": {"args": ["--disable-background-networking"]},
    "firefox-esr": {"channel": "moz-firefox"},
}
_PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def milliseconds(page: Page, act: Callable[[], object], repeats: int = 7) -> float:
    """The median time from an act to the frame that shows it, with the test driver's own delay."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        act()
        page.evaluate(_PAINTED)
        times.append(1000 * (time.perf_counter() - began))
    return float(np.median(times))


def timings(page: Page, path: Path) -> dict[str, float]:
    found = {
        "MB": path.stat().st_size / 1e6,
        "open": milliseconds(page, lambda: page.goto(path.resolve().as_uri()), 1),
    }
    page.select_option("#filter", "")
    found["rows"] = page.locator("#table tbody tr").count()
    page.focus("#table")
    found["next"] = milliseconds(page, lambda: page.keyboard.press("j"))
    found["decide"] = (
        milliseconds(page, lambda: page.keyboard.press("a")) if page.locator("#accept").count() else np.nan
    )
    page.hover("#plan")
    found["zoom"] = milliseconds(page, lambda: page.mouse.wheel(0, 100))
    page.locator("#table th button").nth(1).focus()
    found["sort"] = milliseconds(page, lambda: page.keyboard.press("Enter"))
    page.focus("#search")
    found["search"] = milliseconds(page, lambda: page.keyboard.press("1"), 5)
    return found


def main(args: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", type=Path, nargs="+", help="a report.html or a changes.html")
    paths, rows = parser.parse_args(args).pages, []
    with sync_playwright() as playwright:
        for name, options in BROWSERS.items():
            if program := shutil.which(name):
                browser = getattr(playwright, name.removesuffix("-esr")).launch(
                    executable_path=program, **options
                )
                for path in paths:
                    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
                        rows.append({"browser": name, "page": path.name} | timings(context.new_page(), path))
                browser.close()
    print(f"Times are milliseconds.\n\n{markdown(pd.DataFrame(rows), 0)}")


if __name__ == "__main__":
    main()

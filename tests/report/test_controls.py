"""The pages' tables, keys, gestures and layout."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rail_det.formats.pictures import unpack_points
from rail_det.formats.register import read_register
from rail_det.report.register_page import register_page
from tests.report.browsing import (
    HOSTILE,
    choose,
    decide,
    downloaded,
    in_both,
    listed,
    plan_view,
    press,
    printed,
    selected,
    sheets_of_paper,
    statuses,
    visit,
)
from tests.support import ids_of


@pytest.fixture(scope="module")
def long_line(detected, tmp_path_factory):
    """The page of 600 assets, one each 10 m."""
    register, path = read_register(detected), tmp_path_factory.mktemp("long") / "report.html"
    many = register.assets.sample(600, replace=True, random_state=0)
    previews = {f"A-{n:03X}": register.pictures.points[name][:400] for n, name in enumerate(many["id"])}
    owned = ["=1+1", 'a "b", c', *(f"{n + 70000}" for n in range(598))]
    large = replace(
        register,
        assets=many.assign(id=list(previews), chainage=10.0 * np.arange(600), owner_id=owned),
        doubtful=register.doubtful[:0],
        pictures=replace(register.pictures, points=previews),
        record=register.record | {"scans": [{"name": HOSTILE}]},
    )
    path.write_text(register_page(large), encoding="utf-8")
    return path


@in_both
def test_the_printed_downloaded_and_copied_rows_are_the_filtered_ones(page, long_line, tmp_path):
    visit(page, long_line).select_option("#filter", "mast")
    assert HOSTILE in page.locator("header").text_content()
    for _ in range(2):
        page.get_by_role("button", name="Chainage").click()
    rows = listed(page)
    assert 200 < len(rows) < 600 and set(rows["Class"]) == {"Mast"}
    assert rows["Chainage (m)"].astype(float).is_monotonic_decreasing
    assert page.locator("#count").text_content() == f"{len(rows)} of 600 rows"
    assert printed(page) == rows.to_numpy().tolist()
    file = downloaded(page, tmp_path / "a.csv", page.locator("#download").click)
    assert pd.read_csv(file, dtype=str, keep_default_na=False).equals(rows.replace({"=1+1": "'=1+1"}))
    page.evaluate("getSelection().selectAllChildren(document.getElementById('table'))")
    plan_view(page)
    copied = page.evaluate("getSelection().toString()")
    assert all(asset in copied for asset in rows["Id"])


def test_every_row_reaches_paper_and_the_browsers_find(page, long_line):
    visit(page, long_line)
    assert page.evaluate("find('70597')") and sheets_of_paper(page) > 600 / 60


def test_search_by_id_and_chainage_and_filter_by_decision(page, long_line):
    visit(page, long_line)
    for text, count, best in (
        ("a-01f", 1, "A-01F"),
        ("70123", 1, "A-07D"),
        *((text, 10, "A-07D") for text in ("1252", "1+252", "km 1,252")),
        ("100 - 200", 11, None),
        ("nothing", 0, "selected"),
    ):
        page.fill("#search", text)
        assert len(listed(page)) == count and best in (None, selected(page))
    page.fill("#search", "0-30")
    for asset, keys in (("A-000", "a"), ("A-001", "r"), ("A-002", "n x Enter")):
        decide(page, asset, keys)
    for wanted, ids in {
        "accepted": [0],
        "rejected": [1],
        "noted": [2],
        "open": [2, 3],
        "decided": [0, 1],
    }.items():
        page.select_option("#decided", wanted)
        assert sorted(listed(page)["Id"]) == [f"A-00{n}" for n in ids]


def test_typing_holding_and_double_clicking_decide_no_more_than_was_meant(page, detected):
    visit(page, detected / "report.html")
    for control in ("#filter", "#decided", "#reviewer", "#search"):
        page.focus(control)
        page.keyboard.type("ar2")
    page.reload()
    page.keyboard.type("124")
    assert page.input_value("#search") == "124" and len(listed(page))
    page.reload()
    assert not statuses(page)
    for _ in range(5):
        page.keyboard.down("a")
    page.keyboard.up("a")
    page.dblclick("#reject")
    for _ in range(5):  # the button has the focus now
        page.keyboard.down("Enter")
    assert sorted(statuses(page).values()) == ["accepted", "rejected", "rejected"]


def test_a_heading_sorts_by_keyboard_keeps_the_selection_and_traps_nothing(page, long_line):
    choose(visit(page, long_line), listed(page)["Id"][3])
    chosen, view = selected(page), plan_view(page)
    page.get_by_role("button", name="Chainage").focus()
    page.evaluate(
        "window.swallowed = []; addEventListener('keydown', (event) => event.defaultPrevented && swallowed.push(event.key))"
    )
    press(page, "Enter Control+f Control+r F3 Tab")
    assert page.evaluate("[swallowed, document.activeElement.textContent]") == [[], "Offset (m)"]
    assert listed(page)["Id"][0] == "A-000" and (selected(page), plan_view(page)) == (chosen, view)
    row, box = (page.locator(one).bounding_box() for one in ("#table tr[aria-selected=true]", "#table"))
    assert box["y"] < row["y"] < box["y"] + box["height"] - row["height"]


@in_both
def test_all_that_a_review_needs_is_on_a_small_screen(page, long_line):
    visit(page, long_line)
    needed = ".one-screen :is(button, select, input:not([hidden]), canvas, th:not(.paper))"
    boxes = "all => all.map(one => one.getBoundingClientRect()).map(box => [box.left, box.top, box.right, box.bottom])"
    for size in ((1366, 657), (1024, 768), (768, 1024)):
        page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
        corners = np.array(page.locator(needed).evaluate_all(boxes))
        assert len(corners) > 30 and (corners[:, :2] >= 0).all() and (corners[:, 2:] <= size).all()
        assert all(page.locator(one).bounding_box()["height"] > 110 for one in ("#plan", "#orbit", "#table"))


def test_the_plan_zooms_as_far_as_the_wheel_turns_and_about_a_pinch(page, detected):
    box = visit(page, detected / "report.html").locator("#plan").bounding_box()
    x, y, (scale, *_) = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, plan_view(page)
    page.mouse.move(x, y)
    for _ in range(20):
        page.mouse.wheel(0, -2)
    before = plan_view(page)
    assert 1.05 < before[0] / scale < 1.2
    touch = page.context.new_cdp_session(page)
    for kind, apart in (("touchStart", 40), ("touchMove", 60), ("touchMove", 80), ("touchEnd", 0)):
        fingers = [{"x": x + side * apart, "y": y, "id": side + 1} for side in (-1, 1) if apart]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert plan_view(page) == pytest.approx((2 * before[0], *before[1:]), abs=0.3)


def test_the_points_turn_and_zoom(page, detected):
    choose(visit(page, detected / "report.html"), ids_of(detected)[0])

    def picture():
        plan_view(page)
        return page.locator("#orbit").evaluate("canvas => canvas.toDataURL()")

    pictures = [picture()]
    page.drag_and_drop(
        "#orbit", "#orbit", source_position={"x": 20, "y": 60}, target_position={"x": 90, "y": 80}
    )
    pictures.append(picture())
    page.mouse.wheel(0, -100)
    assert len({*pictures, picture()}) == 3
    page.dblclick("#orbit")
    assert picture() == pictures[0]


def test_a_rods_picture_has_its_anchor_block_even_in_its_first_points(register):
    for rod in register.assets.query("`class` == 'tension_rod'")["id"]:
        x, y, z = unpack_points(register.pictures.points[rod])[:200].T
        assert ((np.hypot(x, y) < 0.7) & (z > 0.1) & (z < 1)).sum() >= 12

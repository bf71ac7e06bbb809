"""From the page's decisions to the reviewed register."""

import json
import shutil

import numpy as np
import pytest

from rail_det.cli import main
from rail_det.formats.register import read_register
from rail_det.report.register_page import register_page
from tests.report.browsing import (
    HOSTILE,
    choose,
    decide,
    in_both,
    listed,
    plan_view,
    points_shown,
    press,
    save,
    selected,
    statuses,
    visit,
)
from tests.support import RELEASED, ids_of, review, table_in


@pytest.fixture
def line(detected, tmp_path):
    return shutil.copytree(detected, tmp_path / "line")


def apply(page, line, *options):
    file = save(page, line.parent / "review.json")
    assert main(["review", str(line), "--decisions", str(file), *options]) == 0
    return table_in(line / "reviewed")


@in_both
def test_a_review_by_keyboard_alone_survives_a_reload(page, line):
    before, (rejected, changed, moved) = table_in(line), ids_of(line)[2:5]
    visit(page, line / "report.html")
    assert page.locator("[data-total=mast]").text_content() == str((before["class"] == "mast").sum())
    for asset, keys in ((rejected, "a u r"), (changed, "3"), (moved, "a")):
        press(page, "/")
        page.keyboard.type(asset.lower())
        press(page, f"Enter {keys}")
    press(page, "f Shift+ArrowUp Shift+ArrowUp ArrowLeft PageDown Enter n")
    page.keyboard.type("a rusty 1st mast")
    press(page, "Shift+Tab")
    page.keyboard.type("Ann Rae")
    press(page, "Enter m 4 Shift+ArrowRight Enter")
    page.reload()

    rows = apply(page, line)
    assert table_in(line).equals(before) and rejected not in rows.index
    assert (rows.loc[changed, "class"], rows.loc[moved, "review"]) == ("signal", "accepted")
    shift = (
        rows.loc[moved].loc[["chainage", "offset", "z"]] - before.loc[moved, ["chainage", "offset", "z"]]
    ).tolist()
    assert shift == pytest.approx([-0.01, 0.2, -0.01], abs=0.004)
    ((_, added),) = rows[rows["review"] == "added"].iterrows()
    assert added["class"] == "relay_cabinet" and added["z"] == pytest.approx(rows.loc[moved, "z"], abs=1.5)
    assert added["chainage"] == pytest.approx(rows.loc[moved, "chainage"] + 12.5, abs=2)
    assert float(listed(page).set_index("Id")["Chainage (m)"][added.name]) == pytest.approx(
        added["chainage"], abs=0.1
    )
    decisions = read_register(line / "reviewed").reviewed.decisions
    assert [(one.asset, one.note) for one in decisions if one.note] == [(moved, "a rusty 1st mast")]
    assert decisions[-1].reviewer == "Ann Rae"


@in_both
def test_a_second_round_adds_to_the_first_and_can_clear_it(page, line):
    masts, found = ids_of(line), table_in(line)
    visit(page, line / "report.html")
    for mast, keys in zip(masts, ("r", "r", "3 j", "f Shift+ArrowUp Enter"), strict=False):
        decide(page, mast, keys)
    press(page, "m Shift+ArrowRight Enter m Shift+ArrowRight Enter")
    kept, dropped = sorted(
        set(apply(page, line, "--reviewer", HOSTILE).index)
        - set(found.index)
        - set(read_register(line).doubtful["id"])
    )

    page.evaluate(
        "localStorage.clear(); sessionStorage.clear()"
    )  # as on a colleague's computer, whose clock is behind
    page.add_init_script("Date.now = () => Date.parse('2020-01-01')")
    visit(page, line / "reviewed/report.html")
    choose(page, masts[0])
    assert HOSTILE in page.locator("#facts").text_content()
    for asset, keys in (
        (masts[0], "c u"),
        (masts[1], "a"),
        (masts[2], "c"),
        (masts[3], "c"),
        (masts[4], "r"),
        (kept, "3 j"),
        (dropped, "c"),
    ):
        decide(page, asset, keys)
    shown = statuses(page)
    assert shown == {masts[0]: "rejected", masts[1]: "accepted", masts[4]: "rejected", kept: "added"}
    assert listed(page).set_index("Id").loc[masts[3], "x"] == f"{found.loc[masts[3], 'x']:.3f}"
    rows = apply(page, line)
    assert ids_of(line / "reviewed") == [*masts[1:4], *masts[5:]] and rows.loc[kept, "class"] == "signal"
    assert rows.loc[masts[2:4]].drop(columns="span").compare(found.loc[masts[2:4]].drop(columns="span")).empty
    assert statuses(visit(page, line / "reviewed/report.html")) == shown


@in_both
def test_two_tabs_share_decisions_and_undo_only_their_own(page, detected):
    masts, other = ids_of(detected), page.context.new_page()
    for tab, mast in ((page, masts[0]), (other, masts[1])):
        tab.bring_to_front()
        decide(visit(tab, detected / "report.html"), mast, "r")
    page.bring_to_front()
    page.locator("#progress", has_text="2 of").wait_for()
    page.reload()
    press(page, "u u")
    other.bring_to_front()
    other.locator("#progress", has_text="1 of").wait_for()
    assert statuses(page) == statuses(other) == {masts[1]: "rejected"}


def test_a_foot_is_moved_by_pointing(page, line):
    mast, before = ids_of(line)[1], table_in(line)
    decide(visit(page, line / "report.html"), mast, "f")
    box = page.locator("#above").bounding_box()
    page.mouse.click(
        box["x"] + 0.75 * box["width"], box["y"] + box["height"] / 2
    )  # half its 0.8 m, along the track
    page.click("#move")
    after = apply(page, line).loc[mast]
    assert after["chainage"] - before.loc[mast, "chainage"] == pytest.approx(0.4, abs=0.02)
    assert (after["method"], after["z"]) == ("reviewer", before.loc[mast, "z"])


def test_an_added_asset_shows_the_points_that_stand_there(page, line, tmp_path):
    register, (signal,) = read_register(line), ids_of(line, "signal")[:1]
    row = register.rows[signal]
    blind = register.with_rows([one for one in register.rows.values() if one["id"] != signal])
    (tmp_path / "a.html").write_text(register_page(blind), encoding="utf-8")
    bare = register.routes[0][np.abs(register.routes[0][:, 2] - row["chainage"] - 15).argmin(), :2] + [9, 0]
    additions = [
        ("add", name, {"class": "signal", "place": list(at)})
        for name, at in (("S-THERE", (row["x"], row["y"])), ("S-BARE", bare))
    ]
    visit(page, tmp_path / "a.html").set_input_files("#file", review(line, *additions))
    counts = []
    for name in ("S-THERE", "S-BARE"):
        choose(page, name)
        counts += points_shown(page)
    assert counts[0] > counts[1] + 60 and counts[1] > 5


def test_nothing_is_added_on_another_asset_or_outside_the_corridor_and_no_filter_hides_an_addition(
    page, line
):
    mast = ids_of(line)[2]
    visit(page, line / "report.html").select_option("#filter", "mast")
    decide(page, mast, "m Enter")
    assert f"{mast} stands there" in page.locator("#notice").text_content()
    press(page, "m" + " Shift+ArrowUp" * 4 + " Enter")
    assert "outside the covered corridor" in page.locator("#notice").text_content() and not statuses(page)
    press(page, "4" + " Shift+ArrowDown" * 4 + " Shift+ArrowRight Enter")
    assert statuses(page) == {selected(page): "added"}
    view = plan_view(page)
    press(page, "u")
    assert plan_view(page) == view and not statuses(page) and selected(page) in set(listed(page)["Id"])


def test_the_page_says_why_a_file_is_not_loaded_and_loads_a_released_review_once(page, tmp_path):
    register = read_register(RELEASED / "register")
    (tmp_path / "report.html").write_text(register_page(register), encoding="utf-8")
    visit(page, tmp_path / "report.html")

    def load(text):
        (tmp_path / "a.json").write_text(text)
        page.set_input_files("#file", tmp_path / "a.json")
        page.wait_for_function("() => !document.getElementById('file').value")
        return page.locator("#notice").text_content()

    def own(*decisions, **more):
        stamp = {"format": "rail-det review", "version": 2, "register": register.identity.id}
        return json.dumps(stamp | {"decisions": decisions} | more)

    released = (RELEASED / "review.json").read_text()
    for cause, texts in {
        "not a review file": ("a,b", "null", "[]", '{"format": "rail-det review", "version": 1}'),
        "another register": (own(register="x"),),
        "cannot be read": (
            released.replace('"reject"', '"rejected"'),
            own(None),
            own({"action": "edit", "asset": "a", "foot": ["x", 1]}),
            own({"action": "accept", "asset": "a", "time": "soon"}),
        ),
    }.items():
        assert all(cause in load(text) for text in texts) and not statuses(page)
    assert load(released) == load(released) == ""
    assert sorted(statuses(page).values()) == ["accepted", "added", "class changed", "rejected"]


def test_a_review_never_replaces_what_it_is_not_of(line, tmp_path, refused, survey):
    file = review(line, ("reject", ids_of(line)[0]), options=["--out", tmp_path / "copy"])
    assert "reviewed register" in refused("detect", survey.scan, "--out", tmp_path / "copy")
    assert "would be lost" in refused("review", line, "--decisions", file, "--out", line)
    file.write_text(
        '{"format": "rail-det review", "version": 1, "decisions": {"M-0": {"verdict": "reject", "class": "mast"}}, "added": []}'
    )
    assert "another register" in refused("review", line, "--decisions", file)


@in_both
def test_a_reviewer_makes_a_class_and_gives_it_to_assets(page, line):
    signal = ids_of(line, "signal")[0]
    visit(page, line / "report.html")
    for text in (HOSTILE, " Lamp post"):
        page.fill("#new-class", text)
        press(page, "Enter")
    assert page.locator("[data-class]").count() == 5
    choose(page, signal)
    page.get_by_role("button", name="Lamp post").click()
    press(page, "m 5 Shift+ArrowRight Enter")
    page.reload()
    assert page.locator("[data-total=lamp_post]").text_content() == "2"
    assert sorted(asset[:2] for asset in apply(page, line).query("`class` == 'lamp_post'").index) == [
        "LP",
        "S-",
    ]
    assert visit(page, line / "reviewed/report.html").locator("[data-class]").count() == 5

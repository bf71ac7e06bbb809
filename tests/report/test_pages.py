import json
import shutil
from dataclasses import replace

import pandas as pd
import pytest

from rail_det.formats.register import read_register
from rail_det.report.comparison import compare
from rail_det.report.register_page import register_page
from tests.support import RELEASED, UTM, command, ids_of, table_in

HOSTILE = "</script><img src=x onerror=alert(1)>"


def column(page, n):
    return page.locator(f"tr.row td:nth-child({n})").all_text_contents()


def test_a_review_by_keyboard_survives_a_reload_and_makes_a_second_register(
    page, detected, register, tmp_path, refused, survey
):
    page.goto((detected / "report.html").as_uri())
    assert page.locator("[data-total=mast]").text_content() == str((register.assets["class"] == "mast").sum())
    sure = [float(score) for score in column(page, 6)][len(register.doubtful) :]
    assert sure == sorted(sure)
    page.select_option("#filter", "mast")
    page.get_by_role("columnheader", name="Chainage").click()
    rejected, changed, accepted = column(page, 1)[2:5]
    page.get_by_role("cell", name=rejected).click()
    for key in ("a", "u", "r", "3", "a", "k", "m", "4", "Shift+ArrowRight", "Enter"):
        page.keyboard.press(key)
    page.reload()
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(tmp_path / "review.json")

    original = (detected / "assets.gpkg").read_bytes()
    command(
        "rail-det",
        "review",
        detected,
        "--decisions",
        tmp_path / "review.json",
        "--out",
        tmp_path / "reviewed",
    )
    reviewed = read_register(tmp_path / "reviewed")
    rows = reviewed.assets.set_index("id")
    assert (detected / "assets.gpkg").read_bytes() == original
    assert rejected not in rows.index and rejected in set(reviewed.doubtful["id"])
    assert (rows.loc[changed, "class"], rows.loc[accepted, "review"]) == ("signal", "accepted")
    ((_, added),) = rows[rows["review"] == "added"].iterrows()
    assert added["class"] == "relay_cabinet"
    assert added["z"] == pytest.approx(rows.loc[accepted, "z"], abs=1.5)
    assert added["chainage"] == pytest.approx(rows.loc[accepted, "chainage"] + 12.5, abs=2)
    assert "reviewed register" in refused("detect", survey.scan, "--out", tmp_path / "reviewed")
    assert "would be lost" in refused(
        "review", detected, "--decisions", tmp_path / "review.json", "--out", detected
    )

    page.evaluate("localStorage.clear()")
    page.reload()
    page.set_input_files("#file", tmp_path / "review.json")
    page.get_by_text("3 of").wait_for()


def decide(page, asset, key):
    page.get_by_role("cell", name=asset).click()
    page.keyboard.press(key)


def save(page, path):
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(path)
    return path


def status(page, asset):
    return dict(zip(column(page, 1), column(page, 7), strict=True))[asset]


def test_a_second_round_in_the_reviewed_page_adds_to_the_first(page, detected, tmp_path):
    line, file = shutil.copytree(detected, tmp_path / "line"), tmp_path / "review.json"
    masts = ids_of(line)
    page.goto((line / "report.html").as_uri())
    for mast in masts[:2]:
        decide(page, mast, "r")
    for key in ("m", "Shift+ArrowRight", "Enter"):
        page.keyboard.press(key)
    command("rail-det", "review", line, "--decisions", save(page, file), "--reviewer", HOSTILE)
    (added,) = set(ids_of(line / "reviewed")) - set(masts)

    page.evaluate("localStorage.clear()")  # as on a colleague's computer, whose clock is behind
    page.clock.set_fixed_time("2020-01-01")
    page.goto((line / "reviewed/report.html").as_uri())
    page.get_by_role("cell", name=masts[0]).click()
    assert HOSTILE in page.locator("#facts").text_content()
    for asset, key in ((masts[1], "a"), (masts[2], "r"), (added, "3")):
        decide(page, asset, key)
    command("rail-det", "review", line, "--decisions", save(page, file))
    assert ids_of(line / "reviewed") == [masts[1], *masts[3:]]
    assert table_in(line / "reviewed").loc[added, ["class", "review"]].tolist() == ["signal", "added"]


def test_undo_takes_back_only_this_tabs_decision_also_after_a_reload(page, detected):
    masts, other = ids_of(detected), page.context.new_page()
    for tab, mast in ((page, masts[0]), (other, masts[1])):
        tab.goto((detected / "report.html").as_uri())
        decide(tab, mast, "r")
    page.get_by_text("2 of").wait_for()
    page.reload()
    for _ in range(2):
        page.keyboard.press("u")
    other.get_by_text("1 of").wait_for()
    assert [status(tab, mast) for tab in (page, other) for mast in masts[:2]] == ["", "rejected"] * 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b", "not a review file"),
        ('{"format": "rail-det review", "version": 1}', "not a review file"),
        ('{"format": "rail-det review", "version": 2, "register": "x", "decisions": []}', "another register"),
        ((RELEASED / "review.json").read_text().replace('"reject"', '"rejected"'), "cannot be read"),
    ],
)
def test_the_page_says_why_a_file_is_not_loaded(page, tmp_path, text, cause):
    (tmp_path / "report.html").write_text(
        register_page(read_register(RELEASED / "register")), encoding="utf-8"
    )
    (tmp_path / "a.json").write_text(text)
    page.goto((tmp_path / "report.html").as_uri())
    page.set_input_files("#file", tmp_path / "a.json")
    page.get_by_text(cause).wait_for()
    assert page.locator("#progress").text_content() == "0 of 14 reviewed"


def test_the_page_loads_a_released_review_once(page, tmp_path):
    (tmp_path / "report.html").write_text(
        register_page(read_register(RELEASED / "register")), encoding="utf-8"
    )
    page.goto((tmp_path / "report.html").as_uri())
    for _ in range(2):
        page.set_input_files("#file", RELEASED / "review.json")
        page.wait_for_function("() => !document.getElementById('file').value")
    assert sorted(filter(None, column(page, 7))) == [
        "accepted",
        "added",
        "class changed",
        "doubtful",
        "rejected",
    ]


def test_the_review_of_another_register_is_refused(detected, tmp_path, refused):
    review = {
        "format": "rail-det review",
        "version": 1,
        "decisions": {"M-0": {"verdict": "reject", "class": "mast"}},
        "added": [],
    }
    (tmp_path / "review.json").write_text(json.dumps(review))
    assert "another register" in refused(
        "review", detected, "--decisions", tmp_path / "review.json", "--out", tmp_path
    )


def test_five_thousand_assets_build_a_few_rows_and_sort(page, register, tmp_path):
    many = register.assets.sample(5000, replace=True, random_state=0)
    previews = {f"A{n}": register.pictures.points[name] for n, name in enumerate(many["id"])}
    record = register.record | {"scans": [{"name": HOSTILE}]}
    large = replace(
        register,
        assets=many.assign(id=list(previews), chainage=range(5000)),
        pictures=replace(register.pictures, points=previews),
        record=record,
    )
    (tmp_path / "report.html").write_text(register_page(large), encoding="utf-8")
    page.goto((tmp_path / "report.html").as_uri())
    assert HOSTILE in page.locator("header").text_content()
    for _ in range(2):
        page.get_by_role("columnheader", name="Chainage").click()
    assert column(page, 3)[0] == "4999.0" and len(column(page, 3)) < 60


def test_a_reference_id_stays_text(page, detected, assets, tmp_path):
    assets[:2].assign(id=[HOSTILE, "=1+1"]).to_csv(tmp_path / "reference.csv", index=False)
    compare(detected, tmp_path / "reference.csv", tmp_path, UTM)
    page.goto((tmp_path / "changes.html").as_uri())
    page.select_option("#filter", "matched")
    assert column(page, 4) == [HOSTILE, "=1+1"]
    assert pd.read_csv(tmp_path / "changes.csv")["reference_id"].dropna().tolist() == [HOSTILE, "'=1+1"]

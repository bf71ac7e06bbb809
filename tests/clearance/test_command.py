import json
import shutil

import geopandas
import numpy as np
import pandas as pd
import pytest

from rail_det.errors import RailDetError
from rail_det.evaluation import intrusions
from rail_det.formats.profiles import read_profile
from tests.processes import rail_det
from tests.support import RELEASED, command

CORNERS = [[-1.7, 0.1], [1.7, 0.1], [1.7, 4.5], [0, 4.7], [-1.7, 4.5]]


def test_the_demos_intrusions_and_train_are_found_and_dask_finds_the_same(demo, tmp_path):
    out, survey = demo / "clearance", demo / "survey"
    tables = out / "intrusions.csv", out / "unchecked.csv", demo / "tracks.csv"
    truths = survey / "true_intrusions.csv", survey / "true_tracks.csv"
    figures = intrusions.figures(intrusions.outcomes(*map(pd.read_csv, (*tables, *truths))))
    assert (
        figures["intrusions"] >= 3
        and figures["just outside"] >= 3
        and figures["shown"] == figures["vehicles"] > 0
    )
    assert figures["missed"] == figures["false"] == figures["over 4 cm"] == 0
    table, layer = pd.read_csv(tables[0]), geopandas.read_file(out / "clearance.gpkg", layer="intrusions")
    assert list(table)[:8] == ["line", "track", "chainage", "x", "y", "z", "depth", "length"]
    assert layer.crs.to_epsg() == 32631 and layer.geometry.z.tolist() == table["z"].tolist()
    assert json.loads((out / "clearance.json").read_text())["intrusions"] == len(table)

    said = command(
        "rail-det", "clearance", demo, "--profile", survey / "profile.csv", "--out", tmp_path, "--workers", 2
    )
    assert f"{len(table)} intrusions" in said and "unchecked: train" in said
    assert all((tmp_path / path.name).read_bytes() == path.read_bytes() for path in tables[:2])


def test_a_moved_scan_is_asked_for_and_an_edited_list_is_kept(detected, survey, tmp_path, refused):
    line, out = shutil.copytree(detected, tmp_path / "line"), tmp_path / "out"
    (line / "run.json").unlink()
    (tmp_path / "narrow.csv").write_text("offset,height\n-1,0.5\n1,0.5\n0,4")
    check = "clearance", line, "--profile", tmp_path / "narrow.csv", "--out", out
    assert "--scan" in refused(*check) and "another number of points" in refused(
        *check, "--scan", RELEASED / "scan.laz"
    )
    rail_det(*check, "--scan", survey.scan)
    assert (
        pd.read_csv(out / "intrusions.csv").empty
        and "Nothing was found" in (out / "clearance.html").read_text()
    )
    (out / "intrusions.csv").write_text("mine")
    assert "would be overwritten" in refused(*check, "--scan", survey.scan)
    assert "detect again" in refused("clearance", RELEASED / "register", *check[2:])


@pytest.mark.parametrize(
    "text, encoding",
    [
        ("offset,height\n" + "".join(f"{x},{y}\n" for x, y in CORNERS), "utf-8"),
        (
            "Profil\r\nHeight (m);Offset (m)\r\n"
            + "".join(f"{y};{x}\r\n".replace(".", ",") for x, y in CORNERS),
            "utf-16",
        ),
        ("point\toffset\theight\n\tm\tm\n" + "".join(f"P\t{x}\t{y}\n\n" for x, y in CORNERS), "utf-8-sig"),
    ],
)
def test_a_profile_is_read_as_people_save_it(tmp_path, text, encoding):
    (tmp_path / "profile.csv").write_bytes(text.encode(encoding))
    assert read_profile(tmp_path / "profile.csv").corners == pytest.approx(np.array(CORNERS))


@pytest.mark.parametrize(
    "rows, message",
    [
        (np.multiply(CORNERS, 1000), "in metres"),
        ([[0, 0], [1.7, 0], [1.7, 4], [0, 4]], "both halves"),
        ([[-1.7, 0], [1.7, 4], [1.7, 0], [-1.7, 4]], "crosses itself"),
        (CORNERS[:2], "2 corners"),
        ([*CORNERS, [-1.7, "2.o"]], "line 7"),
        ([*CORNERS, [-1.7, ""]], "line 7"),
    ],
)
def test_a_faulty_profile_is_refused_with_its_cause(tmp_path, rows, message):
    pd.DataFrame(rows, columns=["offset", "height"]).to_csv(tmp_path / "profile.csv", index=False)
    with pytest.raises(RailDetError, match=message):
        read_profile(tmp_path / "profile.csv")

"""The same survey, brought in other forms, gives the same register."""

import json

import numpy as np
import pandas as pd
import pdal
import pytest
from pyproj import CRS, Transformer

from tests.support import UTM, assert_same_assets, detect_into, write_las

FEET = CRS("+proj=utm +zone=31 +datum=WGS84 +units=us-ft")


def test_shuffled_old_las_without_time(survey, cloud, assets, tmp_path):
    path = write_las(
        tmp_path / "relevé été.las", np.random.default_rng(0).permutation(cloud.xyz), UTM, "1.2", 0
    )
    pd.testing.assert_frame_equal(
        detect_into(tmp_path / "résultat 1", path, "--trajectory", survey.trajectory), assets
    )


def test_a_folder_of_overlapping_tiles(survey, cloud, assets, tmp_path):
    mast = assets.query("`class` == 'mast'").iloc[3]
    for n, keep in enumerate(
        [
            cloud.y < mast["y"] + 0.05,
            (cloud.y > mast["y"] - 20) & (cloud.x < mast["x"]),
            cloud.y > mast["y"] - 5,
        ]
    ):
        write_las(tmp_path / "tiles" / f"{n}.laz", cloud.xyz[keep], "EPSG:32631+5709" if n else UTM)
    # Points that come twice make the rail finder split its work otherwise, which moves the track by a millimetre.
    found = detect_into(tmp_path, tmp_path / "tiles", "--trajectory", survey.trajectory)
    assert_same_assets(found, assets, 0.01)
    columns = ["x", "y", "z", "radius_95"]
    assert np.abs(np.sort(found[columns], axis=0) - np.sort(assets[columns], axis=0)).max() < 0.02


@pytest.mark.parametrize(
    "writer",
    [
        {"type": "writers.copc", "filename": "a.copc.laz", "forward": "all"},
        {
            "type": "writers.ply",
            "filename": "a.ply",
            "storage_mode": "little endian",
            "dims": "X=double,Y=double,Z=double",
        },
        {"type": "writers.e57", "filename": "a.e57", "double_precision": True},
    ],
    ids=lambda writer: writer["filename"],
)
def test_other_formats(survey, assets, tmp_path, writer):
    path = tmp_path / writer["filename"]
    pdal.Pipeline(json.dumps([str(survey.scan), writer | {"filename": str(path)}])).execute()
    assert_same_assets(
        detect_into(tmp_path, path, "--trajectory", survey.trajectory, "--crs", UTM), assets, 0.001
    )


@pytest.mark.parametrize(
    ("crs", "scale", "height_unit"),
    [(FEET, 0.001, 1200 / 3937), (CRS("EPSG:4326"), 1e-9, 1)],
    ids=["feet", "degrees"],
)
def test_other_units(survey, cloud, assets, tmp_path, crs, scale, height_unit):
    there = Transformer.from_crs(UTM, crs, always_xy=True)
    write_las(
        tmp_path / "a.laz",
        np.column_stack([*there.transform(*cloud.xyz[:, :2].T), cloud.z / height_unit]),
        crs,
        scale=scale,
    )
    found = detect_into(tmp_path, tmp_path / "a.laz", "--trajectory", survey.trajectory)
    x, y = there.transform(found["x"], found["y"], direction="INVERSE")
    assert_same_assets(found.assign(x=x, y=y, z=found["z"] * height_unit), assets, 0.015)
    assert found["chainage"].to_numpy() == pytest.approx(assets["chainage"], abs=0.3)


def test_low_and_high_noise(survey, cloud, assets, tmp_path):
    rng = np.random.default_rng(0)
    noise = cloud.xyz[::500] + rng.choice([-1, 1], (len(cloud.xyz[::500]), 1)) * rng.uniform(
        12, 300, (len(cloud.xyz[::500]), 1)
    ) * [0, 0, 1]
    write_las(
        tmp_path / "a.laz", np.vstack([cloud.xyz, noise, cloud.xyz[:1] + np.array([90_000, 0, 20_000])])
    )
    assert_same_assets(
        detect_into(tmp_path, tmp_path / "a.laz", "--trajectory", survey.trajectory), assets, 0.015
    )


def test_no_log_at_all(survey, assets, tmp_path):
    found = detect_into(tmp_path, survey.scan)
    ends = assets.iloc[[0, -1]][["x", "y"]].to_numpy()
    along = (found[["x", "y"]].to_numpy() - ends[0]) @ (ends[1] - ends[0]) / ((ends[1] - ends[0]) ** 2).sum()
    found = found[(along > -0.01) & (along < 1.01)]  # the points reach a little further than the log
    assert_same_assets(found, assets, 0.015)
    assert found["chainage"].diff().dropna().to_numpy() == pytest.approx(
        assets["chainage"].diff().dropna(), abs=1
    )

"""``rail-det pipelines``: each piece's pre-processing as files that stock PDAL runs."""

import json
from pathlib import Path

import numpy as np
import pdal
import shapely

from rail_det.errors import RailDetError
from rail_det.formats.crs import SITE_GRID, MetricFrame, compass_from
from rail_det.formats.files import read_json, write_json
from rail_det.formats.outputs import OutputSet
from rail_det.formats.scans import NOISE_CLASSES
from rail_det.formats.versions import Format
from rail_det.prepare.cutters import Piece
from rail_det.prepare.partition import INDEX, PARTITION, PIPELINE
from rail_det.prepare.preprocess import GROUND, level_plane, xyz_of
from rail_det.prepare.recipes import preparation_named

FOLDER = "pipelines"  # apart from the pieces, which `prepare` takes as a folder
_RECORD, _FORMAT = ".pipelines.json", Format("pipelines", 1)


def write_piece_pipelines(folder: Path, recipe: str = "paper") -> list[Path]:
    """Write ``piece_N.ground.json`` and ``piece_N.level.json`` for stock PDAL, for each piece that was cut and has ground.

    Levelling needs the ground, so the first is run here to fill in the second.
    """
    folder, templates, pipelines = Path(folder), preparation_named(recipe).pipelines, {}
    index = PARTITION.open(read_json(folder / INDEX), folder / INDEX)
    frame = MetricFrame(**index["frame"])
    metres = [{"type": "filters.reprojection", "out_srs": frame.projection}] if frame.projection else []
    matrix = np.diag([1, 1, frame.height_unit, 1.0])
    matrix[:2, :2] = compass_from(frame.axes).T * (1 if metres else frame.plan_unit)
    if (matrix != np.eye(4)).any():
        metres.append({"type": "filters.transformation", "matrix": " ".join(map(str, matrix.ravel()))})
    noise = " && ".join(f"Classification != {number}" for number in NOISE_CLASSES)
    # The results are in the piece's own frame, so they must not keep the map's CRS.
    local = {"type": "writers.las", "minor_version": 4, "extra_dims": "all", "a_srs": SITE_GRID} | {
        f"scale_{axis}": 0.001 for axis in "xyz"
    }
    for row in index["pieces"]:
        path = folder / row["file"]
        if not path.exists():
            raise RailDetError(f"{path} does not exist. Run `pdal pipeline {PIPELINE}` in {folder} first.")
        piece = Piece(
            0,
            row["start"],
            row["end"],
            np.zeros((0, 2)),
            np.array(row["map_from_aligned"]),
            shapely.from_wkt(row["cutter"]),
            tuple(row["window"]),
        )
        # The cloth simulation refuses a return number that exceeds the number of returns.
        stages = [
            {"type": "filters.expression", "expression": f"Withheld == 0 && {noise}"},
            *metres,
            {
                "type": "filters.assign",
                "value": ["ReturnNumber = 1", "NumberOfReturns = 1", "Classification = 1"],
            },
            *templates.ground(piece),
        ]
        pipeline = pdal.Pipeline(json.dumps([str(path), *stages]))
        points = pipeline.arrays[0] if pipeline.execute() else None
        if points is None or (points["Classification"] == GROUND).sum() < 3:
            continue
        matrix = level_plane(xyz_of(points[points["Classification"] == GROUND]))
        ground, level = f"{path.stem}.ground", f"{path.stem}.level"
        for name, source, steps in (
            (ground, f"../{path.stem}", stages),
            (level, ground, templates.level(matrix)),
        ):
            pipelines[f"{name}.json"] = [f"{source}.laz", *steps, local | {"filename": f"{name}.laz"}]
    with OutputSet(folder / FOLDER, _RECORD, _FORMAT, tuple(pipelines)).writing() as drafts:
        for name, whole in pipelines.items():
            write_json(drafts / name, {"pipeline": whole})
    return [folder / FOLDER / name for name in pipelines]

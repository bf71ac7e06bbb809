"""The scan, classified, and with each asset's points labelled as CloudCompare shows them and ``prepare`` reads them."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import laspy
import numpy as np
from laspy.vlrs.vlrlist import VLRList

from rail_det.cloud.store import Store
from rail_det.exports.asset_points import AssetPoints
from rail_det.exports.handover import Handover
from rail_det.exports.railway_points import GROUND, RAIL, WIRE, RailwayPoints
from rail_det.formats import las
from rail_det.formats.assets import owners, rows_of
from rail_det.formats.crs import horizontal
from rail_det.formats.las_output import header_for, records
from rail_det.formats.register import Register
from rail_det.formats.scans import NOISE_CLASSES, Survey
from rail_det.jobs.executors import progress_bar, start_workers
from rail_det.jobs.work import Work

_OWN = (laspy.ExtraBytesParams("label", "u1"), laspy.ExtraBytesParams("uid", "u4"))
_UNCLASSIFIED = 1  # and 0, which is "never classified"
_STEP_M, _STEP_DEGREES = 0.001, 5e-9


def _header(handover: Handover, survey: Survey) -> laspy.LasHeader:
    """Coordinates that need no conversion keep their very numbers, if all files count them alike."""
    way = handover.reprojection
    header = header_for(survey.scans, way.target, _OWN)
    sources = [las.read_header(scan.path) for scan in survey.scans if scan.is_las]
    grids = {(*one.scales, *one.offsets) for one in sources}
    if way.source == way.target and len(sources) == len(survey.scans) and len(grids) == 1:
        header.scales, header.offsets = sources[0].scales, sources[0].offsets
        return header
    step, route = (
        _STEP_DEGREES if horizontal(way.target).is_geographic else _STEP_M,
        handover.register.routes[0],
    )
    middle = handover.convert(route[[len(route) // 2], :3] * [1, 1, 0])[0]
    header.scales, header.offsets = np.array([step, step, _STEP_M]), np.array([*middle[:2].round(), 0])
    return header


def _legend(register: Register) -> laspy.VLR:
    """What the classes stand for, and each ``uid``'s asset with the owner's id and attributes."""
    classes = {GROUND: "ground", RAIL: "rail", WIRE: "wire"} | {
        entry.las_class: entry.name for entry in register.catalogue
    }
    assets = [
        {"uid": n} | {name: row[name] for name in ("id", "class", *owners(row)) if row[name]}
        for n, row in enumerate(rows_of(register.assets), 1)
    ]
    content = json.dumps({"classes": classes, "assets": assets}, ensure_ascii=False)
    return laspy.VLR("rail-det", 1, "Classes and assets, as JSON", content.encode())


def write_laz(handover: Handover, path: Path, survey: Survey, progress: bool = False) -> None:
    register, header = handover.register, _header(handover, survey)
    with TemporaryDirectory(dir=path.parent) as scratch, start_workers(progress=progress) as pool:
        railway = RailwayPoints(register, Store.fill(survey, Work(Path(scratch)), pool), pool)
    assets, shards = AssetPoints(register), survey.shards()
    with las.writing(path, header) as writer, progress_bar(progress) as bar:
        row = bar.add_task("Writing", total=len(shards))
        for shard in shards:
            for xyz, points in records(shard, header, _OWN):
                points.x, points.y, points.z = handover.reprojection(xyz).T
                metric, given = register.frame.to_metres(xyz), np.asarray(points.classification)
                real = ~np.isin(given, NOISE_CLASSES) & (np.asarray(points.withheld) == 0)
                found = railway.classes(metric)
                uids = assets.uids(metric) * (real & (found != WIRE) & (found != RAIL))
                found = np.where(uids, assets.las_classes.take(uids), found)
                points.classification = np.where(real & (given <= _UNCLASSIFIED) & (found > 0), found, given)
                points.uid, points.label = uids, assets.labels.take(uids)
                writer.write_points(points)
            bar.update(row, advance=1, refresh=True)
        writer.write_evlrs(VLRList([_legend(register)]))

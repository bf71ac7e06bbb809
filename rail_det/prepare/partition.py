"""``rail-det partition``: a pipeline with which stock PDAL cuts a survey into pieces."""

import re
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pyproj import CRS

from rail_det.cloud.store import Store
from rail_det.cloud.tiles import tiles_touching
from rail_det.errors import RailDetError
from rail_det.formats import las
from rail_det.formats.crs import horizontal
from rail_det.formats.files import write_json
from rail_det.formats.las_output import header_for, las_wkt, records
from rail_det.formats.outputs import OutputSet
from rail_det.formats.scans import Scan, Survey
from rail_det.formats.vectors import write_layer
from rail_det.formats.versions import Format
from rail_det.jobs.executors import start_workers
from rail_det.jobs.work import working_in
from rail_det.prepare.blocks import Block, Records, plan_blocks, read_batches
from rail_det.prepare.cutters import PIECE_LENGTH_M, Piece
from rail_det.prepare.inputs import Inputs, Source
from rail_det.prepare.plan import plan_abutting

PIPELINE, CUTTERS, INDEX = "partition.json", "cutters.gpkg", "pieces.json"
LENGTHS_M = (10.0, 5000.0)
MOST_PIECES = 900  # PDAL keeps 5 MB for each piece's compressor until it ends
PARTITION = Format("partition", 1)
_WKT_FLAG = 16  # in a header's global encoding, whose lowest bit says standard GPS time
_MARK = "RailDetPiece"
_NEIGHBOUR_M = 0.01


def _pdal_name(name: str) -> str:
    """PDAL's spelling of an extra dimension."""
    return re.sub(rb"[^A-Za-z0-9_/ ]", b"_", name.encode()).decode()


def _writer_options(survey: Survey) -> dict[str, Any]:
    """Keep the precision, point format, attributes and CRS; by default ``writers.las`` would keep none of them."""
    headers = [las.read_header(scan.path) for scan in survey.scans if scan.is_las]
    crs = CRS(survey.frame.crs)
    step = 1e-8 if horizontal(crs).is_geographic else 0.001
    scales = (
        np.min([header.scales for header in headers], axis=0) if headers else np.array([step, step, 0.001])
    )
    offsets = headers[0].offsets if headers else [*survey.near[:2].round(), 0]
    names = {name for header in headers for name in header.point_format.standard_dimension_names}
    extras = {
        _pdal_name(one.name): "double" if one.is_scaled else one.dtype.name
        for header in headers
        for one in header.point_format.extra_dimensions
        if one.num_elements == 1
    }
    extras |= {
        name: "double"
        for scan in survey.scans
        if not scan.is_las
        for name in scan.fields
        if name.startswith("scalar") or name in ("label", "uid", "run")
    }
    options: dict[str, Any] = {
        "minor_version": 4,
        "dataformat_id": 8 if "nir" in names else 7 if "red" in names else 6,
        "global_encoding": _WKT_FLAG | all(scan.is_las and scan.standard_time for scan in survey.scans),
    }
    if las_wkt(crs) == crs.to_wkt() and crs.is_projected:  # a projection that only WKT 2 can say
        options["enhanced_srs_vlrs"] = True
    options["a_srs"] = crs.to_wkt()
    options |= {
        f"{what}_{axis}": float(value)
        for what, values in (("scale", scales), ("offset", offsets))
        for axis, value in zip("xyz", values, strict=True)
    }
    kinds = {"float32": "float", "float64": "double"}
    return options | (
        {"extra_dims": ",".join(f"{name}={kinds.get(kind, kind)}" for name, kind in extras.items())}
        if extras
        else {}
    )


def _reader(records: Records, copies: dict[Path, str]) -> dict[str, Any]:
    path = records.scan.path
    if not records.scan.is_las:
        return {"type": f"readers{path.suffix.lower()}", "filename": str(path.resolve())}
    return {
        "type": "readers.las",
        "filename": copies.get(path, str(path.resolve())),
        "start": records.start,
        "count": records.count,
        "use_eb_vlr": True,
        "nosrs": True,
    }


def _branch(
    block: Block, neighbours: list[int], copies: dict[Path, str], options: dict[str, Any]
) -> list[dict[str, Any]]:
    """Read a block's records, mark each point with its piece, and let each writer take its own.

    A point on an edge goes to one piece, as the blocks on both sides see both cutters. ``filters.crop`` would put
    it in two.
    """
    name = f"block{block.pieces.start}"
    readers = [_reader(one, copies) | {"tag": f"{name}_read{n}"} for n, one in enumerate(block.records)]
    steps: list[dict[str, Any]] = [
        {"type": "filters.merge"},
        {"type": "filters.ferry", "dimensions": f"=>{_MARK}"},
        {
            "type": "filters.overlay",
            "dimension": _MARK,
            "datasource": CUTTERS,
            "query": f"SELECT * FROM pieces WHERE piece IN ({', '.join(map(str, neighbours))}) ORDER BY piece",
            "column": "piece",
        },
        *(
            {"type": "writers.las", "filename": piece_file(n), "where": f"{_MARK} == {n}", **options}
            for n in block.pieces
        ),
    ]
    inputs = [reader["tag"] for reader in readers]
    for n, step in enumerate(steps):
        step |= {"tag": f"{name}_step{n}", "inputs": inputs}
        inputs = [step["tag"]]
    return readers + steps


def _pipeline(
    survey: Survey, pieces: list[Piece], blocks: list[Block], copies: dict[Path, str]
) -> list[dict[str, Any]]:
    """PDAL streams the branches that lead to the last stage one after the other, and closes each when it is done."""
    cutters, options, branches = (
        shapely.STRtree([piece.cutter for piece in pieces]),
        _writer_options(survey),
        [],
    )
    for block in blocks:
        near = cutters.query(cutters.geometries[np.array(block.pieces) - 1], "dwithin", _NEIGHBOUR_M)[1]
        branches.append(_branch(block, (np.unique(near) + 1).tolist(), copies, options))
    return [
        *chain(*branches),
        {"type": "filters.merge", "inputs": [branch[-1]["tag"] for branch in branches]},
    ]


def _needs_a_copy(scan: Scan) -> bool:
    """PDAL refuses waveforms and a field that comes twice, and misses points that only a header's old field counts."""
    return scan.is_las and (
        las.read_header(scan.path).point_format.id in las.WAVEFORM_FORMATS
        or not las.is_as_declared(scan.path)
    )


def _write_copy(survey: Survey, scan: Scan, path: Path) -> None:
    header, own = header_for([scan], CRS(survey.frame.crs)), las.read_header(scan.path)
    header.scales, header.offsets = own.scales, own.offsets
    path.parent.mkdir(exist_ok=True)
    with las.writing(path, header) as writer:
        for shard in replace(survey, scans=[scan]).shards():
            for xyz, points in records(shard, header):
                points.x, points.y, points.z = xyz.T
                writer.write_points(points)


def piece_file(number: int) -> str:
    return f"piece_{number:04d}.laz"


def partition(source: Source, out: Path, length: float = PIECE_LENGTH_M) -> list[Piece]:
    """Write ``partition.json`` and its cutters to ``out``. PDAL, run there, cuts the pieces."""
    out = Path(out)
    if not LENGTHS_M[0] <= length <= LENGTHS_M[1]:
        raise RailDetError(f"--length must be from {LENGTHS_M[0]:g} to {LENGTHS_M[1]:g} m.")
    if cut := next(out.glob("piece_*.laz"), None):
        raise RailDetError(
            f"{cut} may have been labelled, and cutting again would overwrite it. Choose another --out."
        )
    inputs = Inputs.open(source)
    unreadable = [scan for scan in inputs.survey.scans if _needs_a_copy(scan)]
    copies = {scan.path: f"sources/{n}.laz" for n, scan in enumerate(unreadable, 1)}
    outputs = OutputSet(out, INDEX, PARTITION, (CUTTERS, PIPELINE, *copies.values()))
    outputs.check()
    # The points are read, as a header's bounds may be out of date.
    with working_in(out) as work, start_workers() as pool:
        batches = read_batches(inputs.survey, pool)
        keys = np.unique(np.concatenate([batch.tiles for own in batches for batch in own]))
        trips = inputs.trips_over(keys, partial(Store.fill, inputs.survey, work, pool), pool)
    plan = plan_abutting(trips, source.reach_m, length)
    scanned = set(keys.tolist())
    pieces = [piece for piece in plan.pieces if not scanned.isdisjoint(tiles_touching(piece.cutter).tolist())]
    if len(pieces) > MOST_PIECES:
        raise RailDetError(
            f"{len(pieces):,} pieces are more than the limit of {MOST_PIECES:,} in one pipeline. "
            "Raise --length, or cut a --region at a time."
        )
    blocks = plan_blocks(inputs.survey, batches, pieces)

    frame = inputs.survey.frame
    table = [
        {"piece": n, "file": piece_file(n), "start": piece.start, "end": piece.end}
        for n, piece in enumerate(pieces, 1)
    ]
    rows = [
        row
        | {
            "map_from_aligned": piece.map_from_aligned.tolist(),
            "cutter": piece.cutter.wkt,
            "window": piece.window,
        }
        for row, piece in zip(table, pieces, strict=True)
    ]
    cutters = frame.shapes_to_scan(np.array([piece.cutter for piece in pieces]))
    lines = frame.shapes_to_scan(np.array([shapely.LineString(trip.xy) for trip in plan.spines]))
    lengths = [{"trip": n, "length": trip.length} for n, trip in enumerate(plan.spines, 1)]
    with outputs.writing({"frame": vars(frame), "pieces": rows}) as drafts:
        write_layer(drafts / CUTTERS, "pieces", table, cutters, "Polygon", frame.crs)
        write_layer(drafts / CUTTERS, "trips", lengths, lines, "LineString", frame.crs)
        write_json(drafts / PIPELINE, {"pipeline": _pipeline(inputs.survey, pieces, blocks, copies)})
        for scan in unreadable:
            _write_copy(inputs.survey, scan, drafts / copies[scan.path])
    return pieces

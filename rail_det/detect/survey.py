"""``rail-det detect``: from a survey to a register."""

import platform
import time
from collections import Counter
from dataclasses import asdict
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import laspy
import numpy as np
import onnxruntime
import pdal
import pyproj

import rail_det
from rail_det.detect.merge import assemble
from rail_det.detect.models import checksum, load_model, model_file
from rail_det.detect.piece import Settings, detect_piece
from rail_det.errors import RailDetError
from rail_det.formats.register import Register
from rail_det.geometry.polyline import Polyline
from rail_det.jobs.executors import start_workers
from rail_det.jobs.work import remembered, working_in
from rail_det.prepare.alignment import read_alignment
from rail_det.prepare.inputs import Inputs, Source
from rail_det.prepare.recipes import recipe_named
from rail_det.prepare.routes import chainage_on
from rail_det.prepare.store import Store
from rail_det.report.outputs import check_destination, publish

POSE_ACCURACY = 0.015  # metres per axis: post-processed GNSS and inertial navigation under an open sky
_FARTHEST_ALIGNMENT = 200.0
_NOTHING: dict[str, Any] = {"assets": [], "covered": [], "seconds": {}}


def detect(
    source: Source,
    out: Path,
    model: Path | None = None,
    recipe: str = "default",
    alignment: Path | None = None,
    start_chainage: float = 0.0,
    pose_accuracy: float = POSE_ACCURACY,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Register:
    """Write ``assets.gpkg``, ``assets.csv``, ``report.html`` and ``run.json`` to ``out``, and return the register."""
    began, out = time.perf_counter(), Path(out)
    if not 0 <= pose_accuracy <= 10 or not np.isfinite(start_chainage):
        raise RailDetError("--pose-accuracy must be from 0 to 10 m, and --start-chainage a number.")
    inputs = Inputs.open(source)
    line = None if alignment is None else read_alignment(alignment, inputs.survey.frame)
    if line is not None and inputs.trips:
        _check_alignment(line, [trip.line for trip in inputs.trips], alignment)
    path = model_file(model)
    settings = Settings(path, checksum(path), recipe_named(recipe), pose_accuracy)
    detector = load_model(path, settings.model_sha256)
    if source.half_width > detector.reach:
        raise RailDetError(
            f"{path} sees {detector.reach:g} m from the track, less than --half-width {source.half_width:g}."
        )
    check_destination(out, reviewed=False)

    with working_in(out) as work:
        with start_workers(workers, scheduler, progress, fork=detector.forks) as pool:
            started = time.perf_counter()
            store = Store.fill(inputs.survey, work, pool)
            read = time.perf_counter()
            plan = inputs.plan(store, pool, settings.recipe)
            if line is not None:
                _check_alignment(line, plan.routes, alignment)
            folder = work.folder(
                "pieces", store.folder.name, [trip.xy for trip in plan.trips], plan.half_width, settings
            )
            parts = {
                n: part
                for n, piece in enumerate(plan.pieces)
                if (part := inputs.points_for(piece, store)).count
            }
            tasks = [
                (folder / f"{n}.json", detect_piece, part, plan.pieces[n], settings)
                for n, part in parts.items()
            ]
            done = dict(zip(parts, pool.run("Detecting", remembered, tasks), strict=True))
        results = [done.get(n, _NOTHING) for n in range(len(plan.pieces))]
        if not any(result["covered"] for result in results):
            raise RailDetError(
                f"{inputs.survey.name} has no ground along the trajectory, so nothing can be detected."
            )

        def chainage(xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            stations, offsets = chainage_on(plan.routes if line is None else [line], xy)
            return stations + start_chainage, offsets

        in_workers = sum((Counter(result["seconds"]) for result in results), Counter[str]())
        seconds = {"open": started - began, "read": read - started, "pieces": time.perf_counter() - read}
        record = _record(inputs, settings, detector.info.learned_from, alignment, start_chainage)
        record["seconds"] = {stage: round(value, 3) for stage, value in seconds.items()}
        record["worker_seconds"] = {stage: round(value, 3) for stage, value in in_workers.items()}
        register = assemble(results, plan, settings.recipe, chainage, record)
        publish(register, out, [scan.path for scan in inputs.survey.scans])
    return register


def _check_alignment(line: Polyline, routes: list[Polyline], path: Path | None) -> None:
    apart = min(line.locate(route.at(route.steps(50)))[2].min() for route in routes)
    if apart > _FARTHEST_ALIGNMENT:
        raise RailDetError(
            f"The alignment {path} passes {apart / 1000:,.1f} km from the survey. Check its CRS."
        )


def _record(
    inputs: Inputs, settings: Settings, learned_from: str, alignment: Path | None, start_chainage: float
) -> dict[str, Any]:
    """Files are named without their folders, as the register goes to other people."""
    source, survey = inputs.source, inputs.survey
    return {
        "made": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "scans": [
            {"name": scan.path.name, "bytes": scan.path.stat().st_size, "points": scan.count}
            for scan in survey.scans
        ],
        "simulated": survey.simulated,
        "trajectory": source.trajectory and Path(source.trajectory).name,
        "alignment": alignment and Path(alignment).name,
        "crs": pyproj.CRS(survey.frame.crs).name,
        "frame": asdict(survey.frame),
        "settings": {
            "recipe": settings.recipe.name,
            "half_width": source.half_width,
            "crs": source.crs,
            "trajectory_crs": source.trajectory_crs,
            "start_chainage": start_chainage,
            "pose_accuracy": settings.pose_accuracy,
        },
        "model": {"name": settings.model.name, "sha256": settings.model_sha256, "learned_from": learned_from},
        "versions": {
            "rail-det": rail_det.__version__,
            "python": platform.python_version(),
            "pdal": pdal.info.version,
            "laspy": laspy.__version__,
            "proj": pyproj.proj_version_str,
            "onnxruntime": onnxruntime.__version__,
        },
    }

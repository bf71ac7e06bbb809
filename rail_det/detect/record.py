"""The record of a run: its inputs, settings, model, versions and timings."""

import platform
from collections import Counter
from collections.abc import Mapping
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
from rail_det.detect.piece import Settings
from rail_det.detect.types import PieceResult
from rail_det.formats.crs import epoch_in
from rail_det.formats.gps_time import Period
from rail_det.prepare.inputs import Inputs
from rail_det.prepare.plan import Plan
from rail_det.track.counting import Counting


def run_record(
    inputs: Inputs,
    surveyed: Period | None,
    plan: Plan,
    settings: Settings,
    counting: Counting,
    epoch: float | None,
) -> dict[str, Any]:
    """Files are named without their folders, as the register goes to other people."""
    source, survey, info = inputs.source, inputs.survey, settings.model.info
    poses = settings.pose.around([piece.outline for piece in plan.pieces])
    sigmas = [pose.at(piece.map_from_aligned[:2, 3]) for pose, piece in zip(poses, plan.pieces, strict=True)]
    return {
        "made": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "surveyed": surveyed and surveyed.to_json(),
        "epoch": epoch or epoch_in(source.crs) or (surveyed and surveyed.epoch),
        "scans": [
            {"name": scan.path.name, "bytes": scan.path.stat().st_size, "points": scan.count}
            for scan in survey.scans
        ],
        "simulated": survey.simulated,
        "trajectory": source.trajectory and Path(source.trajectory).name,
        **counting.to_json(),
        "crs": pyproj.CRS(survey.frame.crs).name,
        "frame": asdict(survey.frame),
        "settings": {
            "recipe": settings.recipe.name,
            "half_width": plan.half_width,
            "crs": source.crs,
            "trajectory_crs": source.trajectory_crs,
            "start_chainage": counting.start or 0.0,
            "pose_accuracy": round(float(np.median(sigmas)), 4),
            "pose_accuracy_from": settings.pose.source,
        },
        "model": {
            "name": settings.model_path.name,
            "sha256": settings.model_sha256,
            "learned_from": info.learned_from,
            "classes": list(info.catalogue.names),
        },
        "versions": {
            "rail-det": rail_det.__version__,
            "python": platform.python_version(),
            "pdal": pdal.info.version,
            "laspy": laspy.__version__,
            "proj": pyproj.proj_version_str,
            "onnxruntime": onnxruntime.__version__,
        },
    }


def timings(seconds: Mapping[str, float], results: list[PieceResult]) -> dict[str, dict[str, float]]:
    in_workers = sum((Counter(result.seconds) for result in results), Counter[str]())
    return {
        name: {step: round(value, 3) for step, value in steps.items()}
        for name, steps in {"seconds": seconds, "worker_seconds": dict(in_workers)}.items()
    }

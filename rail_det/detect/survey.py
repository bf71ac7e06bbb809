"""``rail-det detect``: from a survey to a register."""

import logging
import math
from dataclasses import replace
from pathlib import Path

from rail_det.catalogue import CATALOGUE
from rail_det.cloud.agreement import Agreement, compare_runs, in_agreement
from rail_det.cloud.store import Store
from rail_det.detect.assembly import assemble
from rail_det.detect.merge import places
from rail_det.detect.piece import Settings, detect_pieces
from rail_det.detect.plausibility import check_inputs, warnings_about
from rail_det.detect.railway import find_railway, not_searched, searched_share
from rail_det.detect.recipes import recipe_named
from rail_det.detect.record import run_record, timings
from rail_det.errors import RailDetError
from rail_det.formats.crs import EPOCHS
from rail_det.formats.model import model_file
from rail_det.formats.outputs import checksum
from rail_det.formats.register import Register
from rail_det.formats.tracks import track_table
from rail_det.jobs.executors import start_workers
from rail_det.jobs.timing import Stopwatch
from rail_det.jobs.work import working_in
from rail_det.measure.feet import load_measurer
from rail_det.overhead.finding import measure_wires
from rail_det.prepare.inputs import Inputs, Source
from rail_det.register.history import home_of, read_history
from rail_det.report.publishing import check_destination, publish_detected
from rail_det.track.counting import Counting
from rail_det.track.pose import PoseAccuracy

_log = logging.getLogger(__name__)


def detect(
    source: Source,
    out: Path,
    model: Path | None = None,
    recipe: str = "default",
    alignment: Path | None = None,
    start_chainage: float | None = None,
    pose_accuracy: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    previous: Path | None = None,
    epoch: float | None = None,
    posts: Path | None = None,
) -> Register:
    """Write the register's GeoPackage, tables, report and record to ``out``, and return the register.

    Ids and decisions come from the register in ``out`` and the one in ``previous``. If there are any decisions,
    ``out/reviewed`` is brought up to date too.
    """
    out, timed = Path(out), Stopwatch(_log)
    with timed("open"):
        if epoch is not None and not EPOCHS[0] <= epoch <= EPOCHS[1]:
            raise RailDetError("--epoch must be a year such as 2026.5.")
        inputs = Inputs.open(source)
        counting = Counting.open(
            start_chainage, alignment, posts, inputs.survey.frame, [trip.line for trip in inputs.trips]
        )
        pose = PoseAccuracy.of(pose_accuracy, inputs.logs, inputs.survey.frame)
        settings = _settings(model, recipe, pose, source.reach_m)
        earlier = None if previous is None else read_history(home_of(Path(previous)))
        check_destination(out)

    load_measurer()  # once, before the workers fork
    stages, catalogue = settings.recipe, settings.model.info.catalogue.extended(CATALOGUE)
    with working_in(out) as work:
        with start_workers(workers, scheduler, progress, fork=settings.model.forks) as pool:
            with timed("read"):
                store = Store.fill(inputs.survey, work, pool, stages.columns)
            with timed("runs"):
                agreement = compare_runs(store, pool) if stages.moves_runs else Agreement()
                store = in_agreement(store, agreement, work, pool)
            with timed("tracks"):
                layout = find_railway(inputs, store, work, pool)
                reference = counting.reference(layout.reference)
                # A model that sees only so far from the line keeps to a trajectory's corridor.
                plan = stages.plan(
                    layout, source.half_width if math.isinf(settings.model.reach_m) else source.reach_m
                )
                left_out = not_searched(layout, plan, store, pool)
                tracks = track_table(layout.tracks, reference)
            with timed("wires"):
                wires = measure_wires(tracks, reference, store, pool)
            with timed("pieces"):
                results = detect_pieces(inputs, store, plan, settings, work, pool)
        check_inputs(inputs, store, plan, results, bool(layout.tracks))
        detections = [one for result in results for one in result.detections]
        for merge in stages.merging:
            detections = merge(detections, plan, catalogue)
        detections = [
            replace(one, radius_95=one.radius_95 + flat, z_95=one.z_95 and one.z_95 + up)
            for one, (flat, up) in zip(detections, agreement.spread(places(detections)).tolist(), strict=True)
        ]
        record = run_record(inputs, store.surveyed, plan, settings, counting, epoch)
        record["runs_apart"] = agreement.to_json()
        record |= {"searched_share": round(searched_share(store, plan), 3)} | timings(timed.seconds, results)
        register = assemble(detections, results, plan, tracks, wires, left_out, reference, catalogue, record)
        register.record["warnings"] = warnings_about(register)
        with timed("write"):
            return publish_detected(register, out, [scan.path for scan in inputs.survey.scans], earlier)


def _settings(model: Path | None, recipe: str, pose: PoseAccuracy, half_width: float) -> Settings:
    path = model_file(model)
    settings = Settings(path, checksum(path), recipe_named(recipe), pose)
    if (trained := settings.model.info.recipe) != recipe:
        raise RailDetError(
            f"{path} learned from pieces of the {trained} recipe, and cannot read those of the {recipe} recipe. "
            f"Give --recipe {trained}, or a --model that was trained with --recipe {recipe}."
        )
    if half_width > settings.model.reach_m:
        raise RailDetError(
            f"{path} sees {settings.model.reach_m:g} m from the track, less than --half-width {half_width:g}."
        )
    return settings

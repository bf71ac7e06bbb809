"""``rail-det simulate``: write a survey as the paper's was delivered, and the truth about it."""

from dataclasses import dataclass
from datetime import datetime, timezone
from itertools import chain
from pathlib import Path

import laspy
import numpy as np
import pandas as pd
from pyproj import CRS, Transformer
from scipy.spatial import cKDTree

from rail_det.catalogue import Catalogue
from rail_det.errors import RailDetError
from rail_det.formats.las import writing
from rail_det.formats.outputs import OutputSet
from rail_det.formats.scans import SIMULATOR
from rail_det.formats.tables import write_csv
from rail_det.formats.versions import Format
from rail_det.geometry.frames import turned
from rail_det.simulate.casting import LEAD, Cloud, Run, scan
from rail_det.simulate.compose import compose
from rail_det.simulate.degrade import Flaws, paste_at_random, read_clutter, thin
from rail_det.simulate.intrusions import EXAMPLE_PROFILE, IntrusionTruth, place_intrusions
from rail_det.simulate.next_year import NextYear
from rail_det.simulate.paperwork import control_points, owners_register
from rail_det.simulate.scanners import SCANNERS
from rail_det.simulate.scene import Asset, Scene
from rail_det.simulate.shapes import Rng, pick
from rail_det.simulate.wiring import true_wires
from rail_det.simulate.worlds import WORLDS

SCAN_CRS, LOG_CRS = "EPSG:32631", "EPSG:4258"
LENGTHS, MOST_RUNS = (50.0, 200_000.0), 32
_ORIGIN = np.array([712_000.0, 5_792_000.0, 50.0])
_START = datetime(2021, 6, 14, 9, tzinfo=timezone.utc).timestamp()
_SEEN_BEYOND_M = 70.0  # the scanners' greatest range
_STOP = 90.0  # seconds that the train stands between runs; the scan's clock skips a third of them
_SCAN, _LOG, _TRUTH = "scan.laz", "trajectory.csv", "truth.csv"
_TRACKS, _WIRES = "true_tracks.csv", "true_wires.csv"
_INTRUSIONS, _PROFILE = "true_intrusions.csv", "profile.csv"
_OWNER, _CONTROL = "owner.csv", "control.csv"
_YEAR_S = 365 * 86_400
_RECORD, _FORMAT = "simulation.json", Format("simulation", 1)


@dataclass(frozen=True)
class Simulated:
    scan: Path
    trajectory: Path
    truth: Path
    tracks: Path
    wires: Path
    intrusions: Path  # has rows only for a survey with intrusions
    profile: Path
    owner: Path  # the owner's register, which is never brought up to date
    control: Path


def _header() -> laspy.LasHeader:
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.add_extra_dims(
        [laspy.ExtraBytesParams(*field) for field in (("label", "u1"), ("uid", "u4"), ("run", "u1"))]
    )
    header.scales, header.offsets, header.generating_software = np.full(3, 0.001), _ORIGIN, SIMULATOR
    header.add_crs(CRS(SCAN_CRS))
    return header


class _Labeller:
    """Labels as a person draws them from above: the asset, and whatever shares its patch of ground."""

    def __init__(self, assets: list[Asset], catalogue: Catalogue) -> None:
        self.assets = assets
        self.tree = cKDTree([asset.foot[:2] for asset in assets])
        self.labels = np.array([0, *(catalogue[asset.kind].point_label for asset in assets)], np.uint8)

    def uids(self, cloud: Cloud) -> np.ndarray:
        uids, (x, y) = cloud.uid.copy(), np.ascontiguousarray(cloud.xyz[:, :2].T)
        for n in self.tree.query_ball_point(
            [(x.min() + x.max()) / 2, (y.min() + y.max()) / 2], np.hypot(np.ptp(x), np.ptp(y)) / 2 + 2
        ):
            asset = self.assets[n]
            near = np.flatnonzero(np.abs(x - asset.foot[0]) < 2)
            near = near[(np.abs(y[near] - asset.foot[1]) < 2) & (uids[near] == 0)]
            own = turned(cloud.xyz[near, :2] - asset.foot[:2], -asset.heading)
            below_crowns = cloud.xyz[near, 2] < asset.foot[2] + asset.patch_height
            uids[near[(np.abs(own) < np.array(asset.patch) / 2).all(axis=1) & below_crowns]] = asset.uid
        return uids


def _log(runs: list[Run], starts: np.ndarray, rng: Rng) -> pd.DataFrame:
    """Five positions a second, in local summer time, while the scan's clock is in UTC and skips."""
    to_log, tables, odometer = Transformer.from_crs(SCAN_CRS, LOG_CRS, always_xy=True), [], 0.0
    for number, (run, start) in enumerate(zip(runs, starts, strict=True)):
        seconds = np.linspace(0, run.duration, int(run.duration * 5) + 1)
        s = (seconds if run.number % 2 else run.duration - seconds) * run.speed - LEAD
        xyz = run.line.way.canted(s, 0, 0, run.scanner.height) + _ORIGIN + rng.normal(0, 0.01, (len(s), 3))
        longitude, latitude = to_log.transform(xyz[:, 0], xyz[:, 1])
        time = (
            pd.to_datetime(start + 7200 + number * _STOP / 3 + seconds, unit="s")
            .strftime("%Y-%m-%dT%H:%M:%S.%f")
            .str[:-3]
        )
        columns = {
            "latitude": latitude.round(9),
            "longitude": longitude.round(9),
            "height": xyz[:, 2].round(3),
        }
        tables.append(
            pd.DataFrame({"time": time, **columns, "odometer": (odometer + seconds * run.speed).round(2)})
        )
        odometer += run.duration * run.speed
    return pd.concat(tables)


def truth_table(scene: Scene, counts: np.ndarray, origin: np.ndarray) -> pd.DataFrame:
    """Every asset's true foot, with the number of points that hit it."""
    rows = [
        (
            a.uid,
            a.kind,
            *(a.foot + origin),
            a.shape,
            counts[a.uid],
            a.s + LEAD,
            a.t,
            0 <= a.s <= scene.line.length,
            a.size[2],
            *a.lean * 1000,
        )
        for a in scene.assets
    ]
    table = pd.DataFrame(
        rows,
        columns=[
            "id",
            "class",
            "x",
            "y",
            "z",
            "shape",
            "points",
            "chainage",
            "offset",
            "in_survey",
            "height",
            "lean_x",
            "lean_y",
        ],
    )
    return table.sort_values("chainage").round(4)


def _as_surveyed(table: pd.DataFrame, scene: Scene, origin: np.ndarray) -> pd.DataFrame:
    """On the map, and with chainages in place of the scene's ``s``."""
    shifts = dict(zip("xyz", origin, strict=True)) | dict.fromkeys({"s", "start", "end"} & set(table), LEAD)
    table = table.assign(in_survey=table["s"].between(0, scene.line.length))
    moved = {name: table[name] + shift for name, shift in shifts.items()}
    return table.assign(**moved).rename(columns={"s": "chainage"}).round(4)


def true_tracks(scene: Scene, origin: np.ndarray) -> pd.DataFrame:
    """Each metre of each track that the scanner may have reached."""
    table = scene.line.way.truth(-LEAD - _SEEN_BEYOND_M, scene.line.length + LEAD + _SEEN_BEYOND_M)
    return _as_surveyed(
        table[["track", "s", "offset", "x", "y", "z", "gauge", "cant", "plain"]], scene, origin
    )


def simulate(
    out: Path,
    length: float = 1000.0,
    runs: int = 1,
    seed: int = 0,
    world: str = "dutch",
    density: float = 1.0,
    spacing: float | None = None,
    pose_error: float = 0.015,
    clutter: Path | None = None,
    scanner: str | None = None,
    flaws: bool = False,
    intrusions: bool = False,
    next_year: bool = False,
) -> Simulated:
    """Write the scan, its log, a clearance profile, and the truth about all in it. A seed gives one survey.

    With ``next_year`` it gives another scan of the same line, on which a few things have changed.
    """
    if next_year and intrusions:
        raise RailDetError("Give --next-year or --intrusions, not both.")
    if world not in WORLDS:
        raise RailDetError(f"--world {world} is unknown; choose from {', '.join(WORLDS)}.")
    if scanner is not None and scanner not in SCANNERS:
        raise RailDetError(f"--scanner {scanner} is unknown; choose from {', '.join(SCANNERS)}.")
    limits = {
        "length": (length, *LENGTHS),
        "runs": (runs, 1, MOST_RUNS),
        "seed": (seed, 0, 2**32),
        "density": (density, 0.01, 100),
        "pose-error": (pose_error, 0, 1),
        "spacing": (0.02 if spacing is None else spacing, 0.001, 2),
    }
    for option, (value, low, high) in limits.items():
        if not low <= value <= high:
            raise RailDetError(f"--{option} must be from {low:g} to {high:g}.")
    out = Path(out)
    names = (_SCAN, _LOG, _TRUTH, _TRACKS, _WIRES, _INTRUSIONS, _PROFILE, _OWNER, _CONTROL)
    outputs = OutputSet(out, _RECORD, _FORMAT, names)
    outputs.check()

    rng = np.random.default_rng(seed)
    scene = compose(WORLDS[world], length, rng)
    if intrusions:
        place_intrusions(scene, rng.spawn(1)[0])
    in_profile = IntrusionTruth(scene)
    usual = pick(rng, WORLDS[world].scanners)
    instrument = (usual if scanner is None else SCANNERS[scanner])(rng).denser(density)
    pasted = (
        [paste_at_random(scene, read_clutter(Path(clutter)), rng) for _ in range(int(length / 80) + 1)]
        if clutter
        else []
    )
    passages = [
        Run(
            scene,
            instrument,
            number + 1,
            pose_error,
            np.random.default_rng([seed, number + MOST_RUNS * next_year]),
        )
        for number in range(runs)
    ]
    starts = (
        _START
        + _YEAR_S * next_year
        + np.cumsum([0, *(run.duration + 2 * _STOP / 3 for run in passages[:-1])])
    )
    later = NextYear(scene) if next_year else None
    flawed = Flaws.any(rng) if flaws else None
    labeller, counts = _Labeller(scene.assets, WORLDS[world].catalogue), np.zeros(len(scene.assets) + 1, int)
    settings = {
        "length": length,
        "runs": runs,
        "seed": seed,
        "world": world,
        "density": density,
        "spacing": spacing,
    }
    settings |= {"pose_error": pose_error, "scanner": instrument.name, "crs": SCAN_CRS}
    settings |= {"flaws": flaws, "intrusions": intrusions, "next_year": next_year}
    with outputs.writing(settings) as drafts:
        with writing(drafts / _SCAN, _header()) as writer:
            for cloud in chain(scan(scene, passages, in_profile if intrusions else None), pasted):
                cloud = cloud if later is None else later.scanned(cloud)
                if not len(cloud.xyz):
                    continue
                cloud = cloud if flawed is None else flawed.applied_to(cloud, rng)
                cloud = cloud if spacing is None else thin(cloud, spacing, rng)
                points = laspy.ScaleAwarePointRecord.zeros(len(cloud.xyz), header=writer.header)
                points.X, points.Y, points.Z = np.rint(cloud.xyz.T * 1000).astype(np.int32)
                points.uid = uids = labeller.uids(cloud)
                points.label, points.run, points.gps_time = (
                    labeller.labels[uids],
                    cloud.run,
                    starts[cloud.run - 1] + cloud.seconds,
                )
                points.intensity = rng.integers(5, 40, len(uids), np.uint16)
                points.array["bit_fields"] = 0x11  # the first of one return
                writer.write_points(points)
                counts += np.bincount(cloud.uid, minlength=len(counts))
        write_csv(drafts / _LOG, _log(passages, starts, rng))
        truths = {
            _TRUTH: truth_table(scene, counts, _ORIGIN),
            _TRACKS: true_tracks(scene, _ORIGIN),
            _WIRES: _as_surveyed(true_wires(scene), scene, _ORIGIN),
        }
        for name, table in truths.items():
            write_csv(drafts / name, table if later is None else later.true(table, _ORIGIN))
        for name, made_from in ((_OWNER, owners_register), (_CONTROL, control_points)):
            write_csv(drafts / name, made_from(truths[_TRUTH], np.random.default_rng([seed, 2 * MOST_RUNS])))
        write_csv(drafts / _INTRUSIONS, _as_surveyed(in_profile.table(), scene, _ORIGIN))
        write_csv(drafts / _PROFILE, pd.DataFrame(EXAMPLE_PROFILE.corners, columns=["offset", "height"]))
    return Simulated(*(out / name for name in names))

"""The net under all inputs: stop if the scan is plainly not what the settings say, and name the likely cause."""

import numpy as np

from rail_det.cloud.store import Store
from rail_det.cloud.tiles import TILE_M, tile_numbers
from rail_det.detect.types import PieceResult, PieceScan
from rail_det.errors import RailDetError
from rail_det.formats.register import Register
from rail_det.prepare.inputs import Inputs
from rail_det.prepare.plan import Plan

_FOOT_M = 0.3048
# Something runs along over the track if most steps along it have a point in one band of heights.
_OVER_TRACK_M, _STEP_M, _CONTINUOUS_SHARE = 2.0, 3.0, 0.6
_THIN_M = 1.2  # across the track, for the middle half of its points; a roof or a tree's crown is wider
_BANDS_M = 1.2 * 1.15 ** np.arange(25)  # a band is two of these steps high, as a wire sags
_WIRE_M = (3.8, 7.5)  # the heights of contact wires above the ballast, with room for those bands
_MOST_PIECES_SHARE = 0.5
_FEW_ASSETS_A_KM = 8.0  # an electrified line has over 14 masts
# A log that runs beside the scan has far fewer points near it than lie further out.
_BESIDE_M, _GRAZING_SHARE = 150.0, 0.1
_SAMPLE_TILES = 20_000
_SEARCHED_SHARE = 0.02  # of the points; with less, the log meets only a corner of the scan


def wire_heights(scan: PieceScan) -> list[float]:
    """The heights in metres at which something thin runs along over the track."""
    x, y, _, height = scan.levelled.points[scan.levelled.points[:, 3] > _BANDS_M[0]].T
    aside = y - np.interp(x, *scan.track.T)
    over = np.abs(aside) < _OVER_TRACK_M
    steps, aside, height = ((x[over] - scan.track[0, 0]) / _STEP_M).astype(int), aside[over], height[over]
    bands, heights = np.searchsorted(_BANDS_M, height), []
    for band in np.unique(bands):
        own = (bands == band) | (bands == band + 1)
        continuous = len(np.unique(steps[own])) * _STEP_M > _CONTINUOUS_SHARE * np.ptp(scan.track[:, 0])
        if continuous and np.ptp(np.percentile(aside[own], [25, 75])) < _THIN_M:
            heights.append(float(np.median(height[own])))
    return heights


def _check_heights(inputs: Inputs, results: list[PieceResult]) -> None:
    in_metres = inputs.survey.frame.height_unit == 1
    read_as, really, factor = ("metres", "feet", _FOOT_M) if in_metres else ("feet", "metres", 1 / _FOOT_M)

    def lowest_wires(scale: float) -> list[float]:
        fitting = (
            [one for one in result.wire_heights if _WIRE_M[0] < one * scale < _WIRE_M[1]]
            for result in results
        )
        return [own[0] for own in fitting if own]

    wrong, covered = lowest_wires(factor), sum(bool(result.covered) for result in results)
    if len(wrong) >= _MOST_PIECES_SHARE * covered and len(lowest_wires(1)) < len(wrong) / 2:
        raise RailDetError(
            f"In {inputs.survey.name} the wires hang {np.median(wrong):.1f} m above the ground, so its heights "
            f"are probably in {really}, and were read as {read_as}.\n"
            "Give a --crs with their unit, such as EPSG:2229+6360 for US feet or EPSG:2229+5703 for metres."
        )


def _check_log(inputs: Inputs, store: Store, plan: Plan) -> None:
    sample = slice(None, None, 1 + len(store.keys) // _SAMPLE_TILES)
    counts = store.counts[sample]
    apart = plan.distance((tile_numbers(store.keys[sample]) + 0.5) * TILE_M)
    bands = (apart[apart < _BESIDE_M] / TILE_M).astype(int)
    density = np.bincount(bands, counts[apart < _BESIDE_M], 1) / np.maximum(
        np.bincount(bands, minlength=1), 1
    )
    if (
        density[0] < _GRAZING_SHARE * density.max()
        or counts[apart < plan.half_width].sum() < _SEARCHED_SHARE * counts.sum()
    ):
        raise RailDetError(
            f"The trajectory {inputs.source.trajectory} only grazes the edge of the scan {inputs.survey.name}.\n"
            "It may be of another line, or one of them has a wrong CRS or datum. Check --crs and --trajectory-crs."
        )


def is_nearly_empty(register: Register) -> bool:
    return len(register.assets) <= _FEW_ASSETS_A_KM * register.record["covered_m"] / 1000


def check_inputs(
    inputs: Inputs, store: Store, plan: Plan, results: list[PieceResult], has_tracks: bool
) -> None:
    if inputs.trips and not has_tracks:
        _check_log(inputs, store, plan)
    if not any(result.covered for result in results):
        raise RailDetError(
            f"{inputs.survey.name} has no ground along the trajectory, so nothing can be detected.\n"
            "The ground may have been filtered out, z may not be up, or the CRS may be wrong."
        )
    _check_heights(inputs, results)


def warnings_about(register: Register) -> list[str]:
    """What a reader of the register must not overlook."""
    record, warnings = register.record, []
    if is_nearly_empty(register):
        warnings.append(
            f"The register is {'nearly ' * bool(len(register.assets))}empty. That is right only for a line without "
            "overhead wires. Otherwise check the scan's units and CRS, and that the trajectory follows the track."
        )
    if record["covered_m"] < record["route_m"] / 2:
        warnings.append("The scan has ground under less than half of the line.")
    if register.tracks.empty:
        warnings.append(
            "No rails show in the scan, so no track was measured, and chainage follows the scanner's path."
        )
    if any(np.isnan(route[:, 2]).any() for route in register.routes):
        beyond = int(register.assets["chainage"].isna().sum())
        warnings.append(
            f"The alignment covers only part of the survey. Beyond it, {beyond} assets have no chainage or offset."
        )
    return warnings

"""Measure the contact wire over every track. Workers take a stretch each."""

import numpy as np
import pandas as pd
from scipy import ndimage

from rail_det.cloud.store import Store
from rail_det.formats.wires import WIRE_COLUMNS, typed_wires
from rail_det.geometry.chainage import LinearReference
from rail_det.geometry.smoothing import smoothed
from rail_det.jobs.executors import Workers
from rail_det.overhead.contact import contact_wires, find_wires, touched
from rail_det.overhead.fitting import with_twin
from rail_det.overhead.strands import HALF_WIDTH_M, HIGHEST_M, LOWEST_M
from rail_det.track.stretches import Stretch, Sweep, cut_up, whole_tracks

OVERLAP_M = 50  # of two stretches, so that each sees enough of a wire to tell what it is
_UNDERSIDE_M = 0.003  # under the mean of a 12 mm wire's points, seen from below or from the next track
_LEAST_SIGMAS_M = np.array([[0.004], [0.005]])  # of height and stagger, from the shapes of wire and rails
_CANT_STIFFNESS, _RIPPLE_REACH_M, _RIPPLE_FACTOR = 5e4, 40, 1.5  # the ripple is what a mean over 30 m lacks
_CARRIED_ERRORS = np.array([[0.001], [0.003]])  # for each metre from where rails were seen
_SIGMAS_95 = 1.96


def _track_sigmas(stretch: Stretch, height: np.ndarray) -> np.ndarray:
    """Rows for height and stagger. Cant changes slowly, so its ripple shows how well it was measured."""
    roll = stretch.frame.roll
    ripple = roll - smoothed(roll, np.ones(len(roll)), _CANT_STIFFNESS)
    tilt = _RIPPLE_FACTOR * np.sqrt(ndimage.gaussian_filter1d(ripple**2, _RIPPLE_REACH_M)) * height
    carried = _CARRIED_ERRORS * stretch.carried
    return np.sqrt(_LEAST_SIGMAS_M**2 + carried**2 + np.array([0 * tilt, tilt]) ** 2)


def _wire_over(stretch: Stretch, store: Store) -> np.ndarray:
    """Rows of ``WIRE_COLUMNS``."""
    frame, count = stretch.frame, len(stretch.frame)
    points = Sweep(stretch, store).points(HALF_WIDTH_M, LOWEST_M, HIGHEST_M)
    wires = [with_twin(wire, points, frame) for wire in contact_wires(find_wires(points, frame), count)]
    stagger, height, sigma = touched(wires, count)
    height -= _UNDERSIDE_M
    bounds = _SIGMAS_95 * np.hypot(sigma, _track_sigmas(stretch, height))
    xyz = frame.to_map(np.column_stack([np.arange(count), stagger, height]))
    columns = stretch.line, np.full(count, stretch.track), stretch.chainage, xyz, height, stagger, *bounds
    return np.column_stack(columns)[stretch.own][np.isfinite(height[stretch.own])]


def measure_wires(
    tracks: pd.DataFrame, reference: LinearReference, store: Store, workers: Workers
) -> pd.DataFrame:
    """The register's table of wires, from its table of tracks."""
    stretches = [one for whole in whole_tracks(tracks, reference) for one in cut_up(whole, store, OVERLAP_M)]
    tasks = [(one, one.part_of(store, one.reach(HALF_WIDTH_M, HIGHEST_M))) for one in stretches]
    rows = np.vstack([np.zeros((0, len(WIRE_COLUMNS))), *workers.run("Finding wires", _wire_over, tasks)])
    return typed_wires(pd.DataFrame(rows.round(4), columns=list(WIRE_COLUMNS)))

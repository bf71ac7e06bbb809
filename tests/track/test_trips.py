import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rail_det.geometry.polyline import Polyline
from rail_det.track.trips import split_trips
from tests.support import arc

TRACK = Polyline(arc(3000, 2000))
DRIVE = np.arange(0, 3000.1, 6)


def assert_follows(trips, *lengths, within=1.0):
    assert [trip.line.length for trip in trips] == pytest.approx(lengths, abs=12)
    assert max(TRACK.locate(trip.line.xy)[2].max() for trip in trips) < within


@pytest.mark.parametrize("timed", [True, False])
@given(seed=st.integers(0, 1000))
def test_jumps_that_last_add_nothing_off_the_track(timed, seed):
    rng, xy = np.random.default_rng(seed), TRACK.at(DRIVE)
    for start in (40, 170, 330):
        xy[start : start + rng.integers(1, 60)] += rng.choice([-1, 1]) * np.array([-90, 190])
    assert_follows(split_trips(xy, np.arange(len(xy)) * 0.4 if timed else None), 3000, within=3)


def test_a_standstill_with_wander_is_no_trip_and_adds_no_length():
    standing = TRACK.at(1500) + np.random.default_rng(0).normal(0, 1.5, (600, 2))
    xy = np.vstack([TRACK.at(DRIVE[:250]), standing, TRACK.at(DRIVE[251:])])
    assert_follows(split_trips(xy, np.arange(len(xy)) * 0.4), 3000, within=3)


def test_a_reversal_starts_a_new_trip():
    xy = TRACK.at(np.concatenate([DRIVE, DRIVE[:250:-1]]))
    assert_follows(split_trips(xy, np.arange(len(xy)) * 1.0), 3000, 1494)


def test_a_gap_in_a_curve_is_bridged_along_the_curve():
    kept = (DRIVE < 1000) | (DRIVE > 1600)
    assert_follows(split_trips(TRACK.at(DRIVE[kept]), DRIVE[kept] / 15), 3000)


def test_coming_back_later_the_same_way_is_a_second_trip():
    time = np.concatenate([DRIVE / 15, 4000 + DRIVE / 15])
    assert_follows(split_trips(TRACK.at(np.tile(DRIVE, 2)), time), 3000, 3000)


@pytest.mark.parametrize("order", [np.arange(501)[::-1], np.random.default_rng(0).permutation(501)])
def test_rows_are_ordered_by_time(order):
    (trip,) = split_trips(TRACK.at(DRIVE[order]), DRIVE[order])
    assert trip.line.xy[0] == pytest.approx(TRACK.xy[0], abs=0.01)


def test_a_clock_in_whole_minutes_does_no_harm():
    assert_follows(split_trips(TRACK.at(DRIVE), DRIVE / 15 // 60 * 60), 3000)


@pytest.mark.parametrize(("scale", "length"), [(1.02, 3060), (0.001, 3000), (0, 3000)])
def test_the_odometer_measures_only_if_it_counts_metres(scale, length):
    (trip,) = split_trips(TRACK.at(DRIVE), DRIVE, 500 + DRIVE * scale)
    assert trip.by_odometer().length == pytest.approx(length, abs=0.5)


def test_the_sound_rows_after_a_long_drift_are_kept():
    along = np.arange(0, 4100.0, 5)
    drift = np.where(along < 3000, along**2 / 60_000, 0)
    trips = split_trips(np.column_stack([along, drift]), along / 10)
    sound = np.array([[3050.0, 0], [4050, 0]])
    assert np.min([trip.line.locate(sound)[2] for trip in trips], axis=0).max() < 0.5

"""Thin a tile on which a standing train has piled up points."""

from collections.abc import Iterable

import numpy as np

from rail_det.cloud.tiles import PLACE_SHIFT, Tiles, snapped

CROWDED_POINTS = 2_000_000  # in one tile; four runs of a survey-grade scanner give half of this
_KEPT_POINTS = 1_000_000
_FINEST_BITS = 2  # of a voxel's side in millimetres


def _one_per_voxel(tile: Tiles, bits: int) -> Tiles:
    records = snapped(tile.records, bits)
    order = np.argsort(records) if tile.columns else None
    records = np.sort(records) if order is None else records[order]
    first = np.diff(records >> PLACE_SHIFT, prepend=~np.uint64(0)) != 0
    columns = {name: values[order][first] for name, values in tile.columns.items()}
    return Tiles(tile.keys, np.array([first.sum()]), records[first], columns)


def thinned(parts: Iterable[Tiles]) -> Tiles:
    """One tile, given in parts, with a point at the centre of each voxel that had any.

    The voxels are the smallest that leave few enough. So what the train saw as it passed is kept, and what it saw
    over and over is kept once, whatever the order of the points.
    """
    kept, bits = None, _FINEST_BITS
    for part in parts:
        part = part if kept is None else Tiles.joined([kept, part])
        while len((kept := _one_per_voxel(part, bits)).records) > _KEPT_POINTS:
            part, bits = kept, bits + 1
    assert kept is not None
    return kept

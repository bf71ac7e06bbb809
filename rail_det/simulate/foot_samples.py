"""Cut the measurer's samples out of a scanned scene."""

from typing import cast

import numpy as np

from rail_det.catalogue import CATALOGUE, FootFit
from rail_det.cloud.tiles import Tiles
from rail_det.encoding.trackside import Trackside
from rail_det.measure.closeups import REACH_M, at_most
from rail_det.measure.samples import FootSample
from rail_det.simulate.casting import Cloud
from rail_det.simulate.scene import Asset, Scene
from rail_det.simulate.shapes import Rng

# How far from the foot a guess may lie, and how many points are kept. Guesses beside a cabinet look for its row.
_SINGLE, _IN_A_ROW = (0.6, 8000), (1.9, 13000)
_FEWEST_POINTS = 12
_HEIGHTS_M = (-6.0, 18.0)
_CLUTTER_SAMPLES, _CLUTTER_HEIGHT_M, _CLUTTER_CLEAR_M = 3, (0.6, 1.8), 4.0


def _body(asset: Asset, origin: np.ndarray, rotation: np.ndarray) -> list[float]:
    (length, width, height), flat = asset.size, rotation[:2, :2]
    x, y = flat @ [np.cos(asset.heading), np.sin(asset.heading)]
    return [*rotation @ (asset.foot - origin), height, *flat @ asset.lean, length, width, np.arctan2(y, x)]


def _sample(
    tiles: Tiles, trackside: Trackside, fit: FootFit, shape: str, origin: np.ndarray, assets: list[Asset]
) -> FootSample:
    (stray, most), site = (
        _IN_A_ROW if fit == "footprint" and assets else _SINGLE,
        trackside.sites(origin[None]),
    )
    points = (tiles.around(origin[:2], REACH_M + stray).xyz - origin) @ site.rotations[0].T
    x, y, z = points.T
    points = at_most(
        points[(np.hypot(x, y) < REACH_M + stray) & (z > _HEIGHTS_M[0]) & (z < _HEIGHTS_M[1])], most
    )
    bodies = np.reshape([_body(asset, origin, site.rotations[0]) for asset in assets], (-1, 9))
    return FootSample(fit, shape, np.rint(points * 1000).astype(np.int16), bodies, site.relations[0])


def _clutter(scene: Scene, tiles: Tiles, cabinets: list[Asset], rng: Rng) -> list[np.ndarray]:
    """Places on the ground where something stands that is as high as a cabinet, and is none."""
    s, side = rng.uniform(0, scene.line.length, 60), rng.choice([-1, 1], 60)
    t = [scene.line.beside(one, rng.uniform(2.5, 10)) for one in side]
    found = list[np.ndarray]()
    for place in scene.line.on_ground(s, np.array(t)):
        xyz = tiles.around(place[:2], 1.0).xyz
        xyz = xyz[
            (xyz[:, 2] > place[2] + _CLUTTER_HEIGHT_M[0]) & (xyz[:, 2] < place[2] + _CLUTTER_HEIGHT_M[1])
        ]
        if len(xyz) > 2 * _FEWEST_POINTS and all(
            np.hypot(*(one.foot - place)[:2]) > _CLUTTER_CLEAR_M for one in cabinets
        ):
            found.append(np.array([*rng.choice(xyz)[:2], place[2]]))
        if len(found) == _CLUTTER_SAMPLES:
            break
    return found


def foot_samples(
    scene: Scene, cloud: Cloud, tiles: Tiles, trackside: Trackside, rng: Rng
) -> list[FootSample]:
    counts, samples = np.bincount(cloud.uid, minlength=len(scene.assets) + 1), []
    cabinets = [asset for asset in scene.assets if CATALOGUE[asset.kind].foot_fit == "footprint"]
    for asset in scene.assets:
        if counts[asset.uid] >= _FEWEST_POINTS and 0 < asset.s < scene.line.length:
            fit = cast(FootFit, CATALOGUE[asset.kind].foot_fit)  # every built-in class has one
            row = [
                one
                for one in cabinets
                if fit == "footprint" and one is not asset and abs(one.s - asset.s) < 5
            ]
            samples.append(_sample(tiles, trackside, fit, asset.shape, asset.foot, [asset, *row]))
    places = _clutter(scene, tiles, cabinets, rng)
    samples += [_sample(tiles, trackside, "footprint", "clutter", place, []) for place in places]
    return [sample for sample in samples if len(sample.millimetres) >= _FEWEST_POINTS]

"""String the contact wires and their messengers from support to support, and keep the truth about them."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from rail_det.simulate.line import Line, wander
from rail_det.simulate.scene import WIRE, ContactWire, Scene
from rail_det.simulate.shapes import Rng, bars, join, path, sagging, sign
from rail_det.simulate.structures import overbridge
from rail_det.simulate.worlds import World

_RADIUS_M = 0.006  # of a real contact wire, however thick a beam makes it look
_ZIGZAG_M, _ON_A_CURVE_M = 0.25, 0.28  # the stagger at a support
_CURVED_VERSINES_M = (0.15, 0.35)  # of a 60 m span, between which the zigzag gives way to an outward pull
_MOST_VERSINE_M = 0.55  # spans are shortened on curves to keep to it
_PRESAG_M, _MESSENGER_SAG_SHARE = 0.03, 0.6
_BRIDGE_LEVEL_M, _BRIDGE_GRADIENT = 70.0, 1 / 300  # the wire stays low so far each way, and then climbs
_ANCHOR_ASIDE_M = 3.0
_PANTOGRAPH_M = 1.0  # half its width
_EQUALLY_LOW_M = 0.015  # of two wires this near in height, either may be the one that is touched


@dataclass(frozen=True)
class _End:
    """Where a span ends, in metres in a track's canted frame."""

    s: float
    left: float
    lift: float = 0.0  # above the usual height there


class Wiring:
    """A line without ``detailed_wires`` has one level wire that zigzags, whatever the curve."""

    def __init__(
        self, scene: Scene, world: World, rng: Rng, contact: float, messenger: float, thickness: float
    ) -> None:
        self.scene, self.line, self.rng, self.thickness = scene, scene.line, rng, thickness
        self.detailed, line = world.detailed_wires, scene.line
        variety = world.variety * self.detailed
        self.curvature = np.gradient(line.heading) * self.detailed
        twin = self.detailed and rng.random() < 1 - 0.7 * variety
        self.twin_apart = (0.04 + variety * rng.uniform(0, 0.06)) * twin
        self.low_bridges = line.sites(rng, 1.2 * variety)
        rise = variety * wander(rng, line.s, 150, [-0.1, 0, 0, 0.1])
        self.contact, self.messenger = contact + rise, messenger + rise
        for s in self.low_bridges:
            beyond = np.maximum(np.abs(line.s - s) - _BRIDGE_LEVEL_M, 0)
            self.contact = np.minimum(self.contact, rng.uniform(4.5, 5.0) + _BRIDGE_GRADIENT * beyond)
            self.messenger = np.minimum(self.messenger, self.contact + rng.uniform(0.4, 0.7) + beyond / 60)

    def heights(self, s: float) -> tuple[float, float]:
        """Of the contact wire and of the messenger, at a support."""
        contact, messenger = (float(np.interp(s, self.line.s, own)) for own in (self.contact, self.messenger))
        return contact, messenger

    def out_of_reach(self, s: float) -> float:
        """The least height of another wire that ends over the track near here."""
        return float(self.contact[np.abs(self.line.s - s) < 50].max()) + 0.5 if self.detailed else -np.inf

    def longest_span(self, s: float) -> float:
        sharpest = np.abs(self.curvature[(self.line.s > s) & (self.line.s < s + 70)]).max()
        return float(np.sqrt(8 * _MOST_VERSINE_M / max(sharpest, 1e-9)))

    def _end(self, s: float, number: int) -> _End:
        curvature = np.interp(s, self.line.s, self.curvature)
        pulled = np.interp(abs(curvature) * 60**2 / 8, _CURVED_VERSINES_M, (0, 1))
        zigzag = -_ZIGZAG_M * (-1) ** number
        return _End(s, float((1 - pulled) * zigzag - pulled * np.sign(curvature) * _ON_A_CURVE_M))

    def string(self, supports: list[float]) -> None:
        ends = [self._end(s, n) for n, s in enumerate(supports)]
        for track in self.line.tracks:
            runs = [self.line.way.runs_at(s, track) for s in supports]
            overlap = self.rng.integers(1, 8) if self.detailed else -1
            for n, (start, end) in enumerate(pairwise(ends)):
                if n == overlap and n + 2 < len(ends) and all(runs[n - 1 : n + 3]):
                    self._overlap(track, *ends[n - 1 : n + 3])
                elif runs[n] or runs[n + 1]:
                    self._span(track, start, end)
                overlap += self.rng.integers(6, 16) * (n == overlap)
        for s in self.low_bridges:
            if 0 < (n := int(np.searchsorted(supports, s))) < len(supports):
                contact, messenger = np.max([self.heights(one) for one in supports[n - 1 : n + 1]], axis=0)
                soffit = (contact + messenger) / 2 + 0.2
                overbridge(self.scene, self.rng, (supports[n - 1] + supports[n]) / 2, (soffit, soffit + 0.3))

    def _overlap(self, track: float, before: _End, start: _End, end: _End, after: _End) -> None:
        """One wire rises out of use and runs to its anchor, while the next comes down beside it."""
        side, apart, lift = (
            sign(self.rng),
            self.twin_apart + self.rng.uniform(0.18, 0.45),
            self.rng.uniform(0.15, 0.5),
        )
        leaving, coming = (
            _End(end.s, end.left + side * apart, lift),
            _End(start.s, start.left - side * apart, lift),
        )
        self._span(track, start, leaving)
        self._span(track, leaving, _End(after.s, side * _ANCHOR_ASIDE_M, lift + 0.5))
        self._span(track, _End(before.s, -side * _ANCHOR_ASIDE_M, lift + 0.5), coming)
        self._span(track, coming, end)

    def _span(self, track: float, start: _End, end: _End) -> None:
        heights = [self.heights(one.s) for one in (start, end)]
        a, b = (
            self.line.way.canted(one.s, track, one.left, contact)
            for one, (contact, _) in zip((start, end), heights, strict=True)
        )
        first, last = (np.array([0, 0, messenger - contact]) for contact, messenger in heights)
        contact = sagging(a, b, _PRESAG_M)
        messenger = sagging(a + first, b + last, min(first[2], last[2]) * _MESSENGER_SAG_SHARE)
        share: np.ndarray = np.linspace(0, 1, len(contact))
        if not start.lift * end.lift:  # a wire lifts off gently, so both of an overlap are level at mid-span
            share = np.clip((share if end.lift else 1 - share) * 1.6 - 0.6, 0, 1) ** 2
            share = share if end.lift else 1 - share
        for wire in (contact, messenger):
            wire[:, 2] += start.lift + (end.lift - start.lift) * share
        left = np.cross([0, 0, 1], b - a) / np.linalg.norm(b - a) * self.twin_apart / 2
        wires = [contact - left, contact + left] if self.twin_apart else [contact]
        parts = [path(wire, self.thickness, 3) for wire in (*wires, messenger)]
        parts.append(bars(contact[1:-1], messenger[1:-1], self.thickness * 0.5, 3))
        self.scene.add(join(parts), (start.s + end.s) / 2, kind=WIRE)
        underside = contact - [0, 0, _RADIUS_M]
        self.scene.contact_wires.append(ContactWire(start.s, end.s, underside, self.thickness))


def _crossings(line: Line, wire: ContactWire) -> pd.DataFrame:
    """Where a wire passes through the cross-section at each whole metre."""
    s = np.arange(np.ceil(wire.start), wire.end)
    origin, heading = line.point(s, 0, 0), line.heading_at(s)
    ahead = np.column_stack([np.cos(heading), np.sin(heading)])
    chord = wire.xyz[-1, :2] - wire.xyz[0, :2]
    share = ((origin[:, :2] - wire.xyz[0, :2]) * ahead).sum(axis=1) / (ahead @ chord)
    x, y, z = (np.interp(share, np.linspace(0, 1, len(column)), column) for column in wire.xyz.T)
    t = (y - origin[:, 1]) * ahead[:, 0] - (x - origin[:, 0]) * ahead[:, 1]
    columns = {"s": s, "x": x, "y": y, "z": z, "t": t, "h": z - origin[:, 2], "thickness": wire.thickness}
    return pd.DataFrame(columns)


def true_wires(scene: Scene) -> pd.DataFrame:
    """The lowest wire over each metre of each track. ``plain`` is over plain track, and clearly the lowest."""
    names = ["track", "s", "x", "y", "z", "height", "stagger", "thickness", "plain"]
    if not scene.contact_wires:
        return pd.DataFrame(columns=names)
    line = scene.line
    tracks = line.way.truth(line.s[0], line.s[-1])[["track", "s", "offset", "plain"]]
    rows = tracks.merge(pd.concat([_crossings(line, wire) for wire in scene.contact_wires]), on="s")
    roll, aside = line.way.roll(rows["s"]), rows["t"] - rows["offset"]
    rows["stagger"] = aside * np.cos(roll) + rows["h"] * np.sin(roll)
    rows["height"] = rows["h"] * np.cos(roll) - aside * np.sin(roll)
    rows = rows[rows["stagger"].abs() < _PANTOGRAPH_M].sort_values(["track", "s", "height"])
    next_lowest = rows.groupby(["track", "s"])["height"].shift(-1)
    rows["plain"] &= ~(next_lowest < rows["height"] + _EQUALLY_LOW_M)
    return rows.drop_duplicates(["track", "s"])[names]

"""A canted track with things over it, drawn point by point. It shares no code with the simulator."""

from types import SimpleNamespace

import numpy as np
import pandas as pd

from rail_det.catalogue import CATALOGUE
from rail_det.clearance.survey import sweep_tracks
from rail_det.cloud.store import Store
from rail_det.cloud.tiles import Tiles
from rail_det.formats.tracks import track_table
from rail_det.geometry.chainage import Guide, Line, LinearReference
from rail_det.geometry.polyline import Polyline
from rail_det.geometry.track import Track
from rail_det.overhead.finding import measure_wires

ORIGIN, SPACING, GRADE = np.array([712_000.0, 5_792_000.0, 40.0]), 1.507, 0.012
IN_PROCESS = SimpleNamespace(run=lambda title, task, arguments: [task(*given) for given in arguments])


class Drawn:
    """Places are metres along track 1, to the left in its canted plane, and up. ``beside`` is another track's offset."""

    def __init__(self, folder, length=200, radius=1e7, cant=0.0, noise=0.008, seed=0):
        self.folder, self.length, self.radius, self.cant, self.noise = folder, length, radius, cant, noise
        self.rng, self.parts, self.tracks, self.masts = np.random.default_rng(seed), [], [], []

    def on_map(self, along, left, up, beside=0.0):
        along, left, up = np.broadcast_arrays(along, left, up)
        roll, angle = np.arcsin(self.cant / SPACING), along / self.radius
        out = self.radius - beside - (left * np.cos(roll) - up * np.sin(roll))
        z = GRADE * along + left * np.sin(roll) + up * np.cos(roll)
        return np.stack([out * np.sin(angle), self.radius - out * np.cos(angle), z], axis=-1) + ORIGIN

    def in_frame(self, xyz):
        x, y, z = (xyz - ORIGIN).T
        along = self.radius * np.arctan(x / (self.radius - y))
        aside = self.radius - np.sign(self.radius) * np.hypot(x, self.radius - y)
        roll, z = np.arcsin(self.cant / SPACING), z - GRADE * along
        return along, aside * np.cos(roll) + z * np.sin(roll), z * np.cos(roll) - aside * np.sin(roll)

    def add(self, xyz):
        self.parts.append(xyz + self.rng.normal(0, self.noise, xyz.shape))
        return self

    def block(self, along, left, up, count, beside=0.0):
        """Points all through a box. One that has no thickness is a surface."""
        return self.add(
            self.on_map(
                *(self.rng.uniform(*np.broadcast_to(one, 2), count) for one in (along, left, up)), beside
            )
        )

    def track(self, span=None, beside=0.0, unseen=(0, 0), unmeasured=(0, 0)):
        start, end = span or (0, self.length)
        for first, last in ((start, max(start, unseen[0])), (max(start, unseen[1]), end)):
            self.block((first, last), (-1.8, 1.8), -0.19, 100 * (last - first), beside)
            for side in (-1, 1):
                self.block(
                    (first, last),
                    side * SPACING / 2 + np.array([-0.03, 0.03]),
                    0,
                    20 * (last - first),
                    beside,
                )
        along = np.arange(start, end + 1.0)
        same, points = np.ones(len(along)), 40.0 * ((along < unmeasured[0]) | (along >= unmeasured[1]))
        self.tracks.append(Track(self.on_map(along, 0, 0, beside), 1.435 * same, self.cant * same, points))
        return self

    def course(self, supports, shares, sag=0.0):
        """Straight in plan between supports, which are rows of along, left and up."""
        ends = self.on_map(*np.transpose(supports))
        place = shares * (len(ends) - 1)
        xyz = np.column_stack([np.interp(place, np.arange(len(ends)), column) for column in ends.T])
        return xyz - np.outer(4 * (place % 1) * (1 - place % 1) * sag, [0, 0, 1])

    def wire(self, supports, per_metre=10, sag=0.0, hidden=(0, 0)):
        xyz = self.course(supports, self.rng.random(int(per_metre * (supports[-1][0] - supports[0][0]))), sag)
        along = self.in_frame(xyz)[0]
        return self.add(xyz[(along < hidden[0]) | (along > hidden[1])])

    def catenary(self, supports, per_metre=10, system=1.4, **contact):
        """With its messenger, droppers and an arm at each support."""
        above = np.add(supports, [0, 0, system])
        self.wire(supports, per_metre, **contact).wire(above, per_metre, 0.6 * system)
        shares = np.repeat(np.arange(0.5, 8 * len(supports) - 8) / (8 * len(supports) - 8), per_metre)
        low, high = self.course(supports, shares), self.course(above, shares, 0.6 * system)
        self.add(low + (high - low) * self.rng.random((len(low), 1)))
        for along, left, up in supports:
            out = self.rng.random(8 * per_metre)
            self.add(self.on_map(along, left + 3 * out, up + 0.02 + 0.8 * out))
        return self

    def zigzag(self, height=5.5, span=50, stagger=0.25):
        return [(at, stagger * (-1) ** n, height) for n, at in enumerate(range(0, self.length + 1, span))]

    def _surveyed(self, backwards=False):
        store = Store(self.folder, np.zeros((0, 4), int), {"records": "u8"}, None)
        store = store.with_rows([store.write(Tiles.of(np.vstack(self.parts)), 0)])
        line = self.tracks[0].line
        guides = [Guide(one.line, 0, n) for n, one in enumerate(self.tracks, 1)]
        reference = LinearReference([Line(Polyline(line.xy[::-1]) if backwards else line)], guides)
        return store, track_table(self.tracks, reference), reference

    def wires(self, backwards=False):
        store, tracks, reference = self._surveyed(backwards)
        return measure_wires(tracks, reference, store, IN_PROCESS)

    def clearance(self, profile, backwards=False):
        store, tracks, reference = self._surveyed(backwards)
        masts = pd.DataFrame(self.on_map(np.array(self.masts), 3, 0), columns=list("xyz")).assign(
            **{"class": "mast"}
        )
        register = SimpleNamespace(
            tracks=tracks,
            linear_reference=reference,
            assets=masts,
            catalogue=CATALOGUE,
            routes=[self.on_map(np.arange(0, self.length + 1, 10), 0, 0)],
            gaps=pd.DataFrame(columns=["line", "reason"]),
        )
        return sweep_tracks(register, profile, store, IN_PROCESS)

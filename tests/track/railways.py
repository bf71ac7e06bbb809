"""Railways of any shape, drawn point by point. They share no code with the simulator."""

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from rail_det.detect.survey import detect
from rail_det.geometry.polyline import Polyline
from rail_det.prepare.inputs import Source
from tests.support import write_las

ORIGIN = np.array([712_000.0, 5_792_000.0])
RAIL_TOP_M = 10.0


def course(*parts, start=(0, 0), heading=0.0):
    """Each part is a length, or a length and a radius that is positive to the left."""
    turns = np.concatenate(
        [np.full(round(part[0]), 1 / part[1]) if np.ndim(part) else np.zeros(part) for part in parts]
    )
    angles = heading + np.cumsum(turns) - turns / 2
    steps = np.column_stack([np.cos(angles), np.sin(angles)])
    return Polyline(np.vstack([[0, 0], np.cumsum(steps, axis=0)]) + start + ORIGIN)


def place(line, stations, offsets=0.0):
    left = line.direction(stations, 1.0)[..., ::-1] * [-1, 1]
    return line.at(stations) + left * np.asarray(offsets)[..., None]


class Railway:
    def __init__(self, seed=0):
        self.rng, self.parts, self.tracks, self.masts = np.random.default_rng(seed), [], [], []

    def _strip(self, line, across, per_metre, height, span=None):
        start, end = span or (line.start, line.end)
        stations = self.rng.uniform(start, end, int(per_metre * (end - start)))
        offsets = self.rng.uniform(*across, len(stations))
        z = RAIL_TOP_M + height(offsets) + np.zeros(len(stations))
        self.parts.append(np.column_stack([place(line, stations, offsets), z]))

    def ground(self, line, across=(-9, 9), rise=0.0, per_m2=6):
        self._strip(line, across, per_m2 * np.ptp(across), lambda offsets: rise - 0.3)
        return self

    def rail(self, line, offset, rise=0.0, per_metre=25, span=None):
        self._strip(line, (offset - 0.033, offset + 0.033), per_metre, lambda offsets: rise, span)
        return self

    def track(self, line, gauge=1.435, cant=0.0, rise=0.0, density=1.0, rails=None):
        """``rails`` are the stretches on which they stand out."""
        half = np.sqrt((gauge + 0.072) ** 2 - cant**2) / 2

        def ballast(offsets):
            return rise + offsets * cant / 2 / half - 0.19 + self.rng.uniform(-0.02, 0.02, len(offsets))

        self._strip(line, (-1.9, 1.9), 330 * density, ballast)
        for span in [None] if rails is None else rails:
            for side in (-1, 1):
                self.rail(line, side * half, rise + side * cant / 2, 25 * density, span)
        self.tracks.append((line, rise))
        return self

    def mast(self, line, station, offset, rise=0.0):
        """A tube with a cantilever that reaches 3 m towards the line, and wires along it."""
        turn, up, reach = (
            self.rng.uniform(0, top, count) for top, count in ((7, 1500), (8.5, 1500), (3, 300))
        )
        foot, inward = place(line, station, offset), -np.sign(offset)
        arm = place(line, np.full(300, station), offset + inward * reach)
        heights = np.where(np.arange(300) % 2, 7.2, 5.5 + reach * 0.55)
        tube = np.column_stack([foot + 0.15 * np.column_stack([np.cos(turn), np.sin(turn)]), up - 0.3])
        self.parts += [part + [0, 0, RAIL_TOP_M + rise] for part in (tube, np.column_stack([arm, heights]))]
        for height in (5.5, 6.9):
            wire = (offset + inward * 3,) * 2
            self._strip(
                line, wire, 12, lambda offsets, height=height: rise + height, (station - 15, station + 15)
            )
        self.masts.append(foot)
        return self

    def xyz(self):
        xyz = np.vstack(self.parts)
        return xyz + self.rng.normal(0, 0.004, xyz.shape)

    def detect(self, folder, log=None, keep=None, **options):
        """``log`` is a table, or places in the order driven. ``keep`` chooses points by their metres from the origin."""
        xyz = self.xyz()
        scan = write_las(folder / "scan.las", xyz if keep is None else xyz[keep(*(xyz[:, :2] - ORIGIN).T)])
        if log is not None:
            table = log if isinstance(log, pd.DataFrame) else pd.DataFrame(log, columns=["x", "y"])
            table.to_csv(folder / "log.csv", index=False)
        source = Source(
            [scan], None if log is None else folder / "log.csv", half_width=options.pop("half_width", None)
        )
        return detect(source, folder / "register", **options)

    def truth(self):
        tables = [
            pd.DataFrame(line.xy, columns=["x", "y"]).assign(z=RAIL_TOP_M + rise, track=n)
            for n, (line, rise) in enumerate(self.tracks)
        ]
        return pd.concat(tables, ignore_index=True)

    def masts_in(self, register):
        """The register's row for each mast, in the order in which they were placed."""
        distance, rows = cKDTree(register.assets[["x", "y"]].to_numpy()).query(self.masts)
        assert distance.max() < 0.3
        return register.assets.iloc[rows].reset_index(drop=True)

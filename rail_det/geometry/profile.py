"""A clearance profile: a polygon in a track's canted frame."""

from dataclasses import dataclass

import numpy as np
import shapely


@dataclass(frozen=True)
class Profile:
    corners: (
        np.ndarray
    )  # (n, 2): metres to the left of the centre line, and above the plane of the rails' tops

    @property
    def polygon(self) -> shapely.Polygon:
        return shapely.Polygon(self.corners)

    @property
    def half_width(self) -> float:
        return float(np.abs(self.corners[:, 0]).max())

    @property
    def bottom(self) -> float:
        return float(self.corners[:, 1].min())

    @property
    def top(self) -> float:
        return float(self.corners[:, 1].max())

    def reaches(self, places: np.ndarray, margin: float = 0.0) -> np.ndarray:
        """Whether each of the places, shaped (n, 2), lies inside or within ``margin`` outside."""
        return shapely.contains_xy(self.polygon.buffer(margin, 2), *places.T)

    def depth(self, places: np.ndarray) -> np.ndarray:
        """How far each place lies inside the nearest edge. Outside it is negative."""
        apart = shapely.distance(self.polygon.exterior, shapely.points(places))
        return np.where(self.reaches(places), apart, -apart)

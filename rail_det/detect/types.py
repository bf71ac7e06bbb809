"""What the stages of detection take and give."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rail_det.catalogue import FootFit
from rail_det.cloud.tiles import Tiles
from rail_det.detect.models import Model
from rail_det.encoding.grid import Candidates
from rail_det.encoding.trackside import Trackside
from rail_det.formats.pictures import PiecePicture
from rail_det.geometry.frames import invert, transform
from rail_det.measure.feet import Body, load_measurer
from rail_det.prepare.cutters import Piece
from rail_det.prepare.preprocess import Levelled
from rail_det.track.pose import PoseAccuracy

Vector = tuple[float, ...]


@dataclass(frozen=True)
class PieceScan:
    """All that a stage can reach while it works on one piece."""

    piece: Piece
    tiles: Tiles  # its unthinned points; ``tiles.around`` gives them with their runs and the recipe's columns
    levelled: Levelled  # its thinned points, and its frame
    model: Model
    pose: PoseAccuracy

    @cached_property
    def trackside(self) -> Trackside:
        """On the map."""
        return Trackside.on_the_map(self.piece.centre_lines, self.piece.track)

    def verified(self, proposals: Candidates) -> Candidates:
        return self.model.verify(
            self.levelled.points, self.trackside.in_piece(self.levelled.map_from_piece), proposals
        )

    def measured(self, fit: FootFit, guess: np.ndarray) -> Body | None:
        """What stands at a place on the map."""
        return load_measurer().measure(fit, guess, self.tiles.around, self.trackside)

    @cached_property
    def track(self) -> np.ndarray:
        """The route in the piece's frame, shaped (n, 2), with x rising."""
        matrix = self.levelled.map_from_piece
        route = np.column_stack([self.piece.track, np.full(len(self.piece.track), matrix[2, 3])])
        return transform(invert(matrix), route)[:, :2]


@dataclass(frozen=True)
class Detection:
    """One candidate on the map, where no levelling has tilted it. All is in metres in the metric frame."""

    asset_class: str
    score: float
    foot: Vector  # x, y and z
    box: Vector  # x, y, bottom, length, width, height and yaw
    proposal: Vector  # the model's own foot, in the piece's frame
    track_heading: float  # beside it, in radians counterclockwise from x
    inset: float  # from the nearer end of the piece's window
    radius_95: float
    method: str
    z_95: float | None = None
    height_95: float | None = None
    lean: Vector | None = None  # x and y, for each metre up
    lean_95: float | None = None
    guessed: tuple[str, ...] = ()  # the box's columns that could not be measured, and stay empty
    runs: int = 1
    points: int = 0
    doubt: str = ""  # why it goes to review and not into the register
    preview: str = ""


@dataclass(frozen=True)
class Gap:
    """A stretch that was not covered."""

    xy: np.ndarray  # (n, 2), in the metric frame
    reason: str


@dataclass(frozen=True)
class PieceResult:
    """A piece without ground has none of these."""

    detections: list[Detection] = field(default_factory=list)
    covered: list[list[float]] = field(default_factory=list)  # from and to, as stations on its route
    observed: str | None = None  # the ground that was seen, as hexadecimal WKB
    picture: PiecePicture | None = None
    wire_heights: list[float] = field(default_factory=list)  # roughly, to check the scan's units by
    seconds: dict[str, float] = field(default_factory=dict)  # by step

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_json(content: dict[str, Any]) -> "PieceResult":
        detections = [Detection(**one) for one in content["detections"]]
        picture = content["picture"] and PiecePicture(**content["picture"])
        return PieceResult(
            detections,
            content["covered"],
            content["observed"],
            picture,
            content["wire_heights"],
            content["seconds"],
        )

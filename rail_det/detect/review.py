"""``rail-det review``: a register and a reviewer's decisions give a second register. The first stays as it is."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from rail_det.detect.merge import identify
from rail_det.errors import RailDetError
from rail_det.formats import previews
from rail_det.formats.register import BOX_OFFSETS, Register, read_register, register_file, scan_paths, typed
from rail_det.formats.review import ADDED_RADIUS, Review, read_review
from rail_det.geometry.frames import transform
from rail_det.report.outputs import check_destination, publish

REJECTED = "rejected in review"
_SIZES = {
    "mast": (0.5, 0.5, 8.5),
    "tension_rod": (1.0, 1.0, 1.0),
    "signal": (0.8, 0.8, 5.0),
    "relay_cabinet": (1.5, 0.8, 1.6),
}
_BEYOND = 5.0  # how far outside the corridor an asset may be added


def _ground_at(register: Register, xy: np.ndarray) -> float:
    piece = min(register.pieces, key=lambda piece: np.hypot(*(np.array(piece["map_from_piece"])[:2, 3] - xy)))
    local = np.column_stack(
        [previews.ground_places(piece["window"]), previews.unpack_heights(piece["ground"])]
    )
    ground = transform(np.array(piece["map_from_piece"]), local)
    return float(ground[np.hypot(*(ground[:, :2] - xy).T).argmin(), 2])


def _added(register: Register, review: Review, taken: frozenset[str], path: Path) -> pd.DataFrame:
    rows = pd.DataFrame(review.added, columns=["class", "x", "y"])
    xy = rows[["x", "y"]].to_numpy(float)
    outside = ~shapely.dwithin(shapely.multipolygons(register.corridor), shapely.points(xy), _BEYOND)
    if outside.any():
        raise RailDetError(
            f"{path} adds an asset outside the covered corridor (new {outside.argmax() + 1}). "
            "Reject it in the page, and save again."
        )
    chainage, offset = register.chainage(xy)
    rows[["length", "width", "height"]] = np.array([_SIZES[name] for name in rows["class"]]).reshape(-1, 3)
    rows[BOX_OFFSETS] = 0.0
    measured = {
        "z": [_ground_at(register, place) for place in xy],
        "chainage": chainage.round(3),
        "offset": offset.round(3),
    }
    given = {
        "score": 1.0,
        "radius_95": ADDED_RADIUS,
        "heading": 0.0,
        "points": 0,
        "runs": 0,
        "method": "reviewer",
        "review": "added",
    }
    return typed(rows.assign(id=identify(rows, taken), doubt="", **measured, **given), "doubt")


def apply_review(folder: Path, decisions: Path, out: Path | None = None) -> Register:
    """Write the reviewed register to ``out``, by default ``reviewed`` inside the original's folder."""
    register, review = read_register(folder), read_review(Path(decisions))
    home = register_file(folder).parent
    out = home / "reviewed" if out is None else Path(out)
    if out.resolve() == home.resolve():
        raise RailDetError(
            f"--out {out} is the register under review, which would be lost. Choose another folder."
        )
    check_destination(out, reviewed=True)
    rows = pd.concat([register.assets.assign(doubt=""), register.doubtful], ignore_index=True)
    if unknown := sorted({*review.accepted, *review.rejected} - set(rows["id"])):
        raise RailDetError(
            f"{decisions} is the review of another register: {home} has no asset {unknown[0]!r}."
        )

    classes = rows["id"].map(review.accepted)
    accepted, rejected = classes.notna(), rows["id"].isin(review.rejected)
    rows.loc[accepted, "review"] = np.where(
        classes[accepted] == rows.loc[accepted, "class"], "accepted", "class changed"
    )
    rows.loc[accepted, "class"], rows.loc[accepted, "doubt"] = classes[accepted], ""
    rows.loc[rejected, ["review", "doubt"]] = "rejected", REJECTED
    if review.added:
        rows = pd.concat([rows, _added(register, review, frozenset(rows["id"]), decisions)])
    rows = rows.sort_values(["chainage", "offset"])
    record = register.record | {"review": [*register.record.get("review", []), asdict(review)]}
    listed = rows["doubt"] == ""
    reviewed = replace(
        register, assets=typed(rows[listed]), doubtful=typed(rows[~listed], "doubt"), record=record
    )
    publish(reviewed, out, scan_paths(home))
    return reviewed

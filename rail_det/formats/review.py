"""A review file: the decisions that ``report.html`` saves."""

import math
from dataclasses import dataclass
from pathlib import Path

from rail_det.classes import CLASSES
from rail_det.errors import RailDetError
from rail_det.formats.files import check_stamp, read_json, stamp

ADDED_RADIUS = 0.5  # of a foot that was pointed at in a plan of 0.25 m pixels
_STAMP = stamp("review", 1)


@dataclass(frozen=True)
class Review:
    accepted: dict[str, str]  # each id's class
    rejected: list[str]
    added: list[tuple[str, float, float]]  # class, x and y in the register's metric frame


def read_review(path: Path) -> Review:
    content = read_json(path)
    check_stamp(content, _STAMP, path)
    try:
        decisions = content["decisions"].items()
        review = Review(
            {name: one["class"] for name, one in decisions if one["verdict"] == "accept"},
            [name for name, one in decisions if one["verdict"] == "reject"],
            [(one["class"], float(one["x"]), float(one["y"])) for one in content["added"]],
        )
        classes = {*review.accepted.values(), *(name for name, _, _ in review.added)}
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise RailDetError(f"{path} is a damaged review: {type(error).__name__} {error}.") from error
    if not classes <= set(CLASSES) or len(review.accepted) + len(review.rejected) < len(decisions):
        raise RailDetError(f"{path} names a class or a verdict that does not exist.")
    if not all(math.isfinite(x + y) for _, x, y in review.added):
        raise RailDetError(f"{path} adds an asset that has no position.")
    return review

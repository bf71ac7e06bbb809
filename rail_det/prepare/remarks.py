"""What a user should know about a survey's labels: values that mean nothing, and boxes that cannot be right."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from rail_det.formats.dataset import Dataset
from rail_det.geometry.frames import transform
from rail_det.prepare.labels import NO_UID, UNLABELLED, LabelFields
from rail_det.prepare.objects import is_plausible

_MOST_LISTED = 12


def values_in(counts: Counter[int]) -> str:
    """The commonest label values, in their order."""
    listed = ", ".join(
        f"{value} ({count:,} points)" for value, count in sorted(counts.most_common(_MOST_LISTED))
    )
    return listed + f" and {len(counts) - _MOST_LISTED:,} more" * (len(counts) > _MOST_LISTED)


def _about_values(labels: LabelFields, counts: Counter[int]) -> Iterator[str]:
    mapped = labels.by_value
    others = Counter(
        {value: count for value, count in counts.items() if value not in (*mapped, 0, UNLABELLED)}
    )
    if others:
        yield f"These values of {labels.label} are not in --labels, and count as background: {values_in(others)}."
    if labels.numbers is not None and (
        absent := [f"{name}={value}" for value, name in mapped.items() if not counts[value]]
    ):
        yield f"No point has the {labels.label} of {', '.join(absent)}."


def _about_boxes(dataset: Dataset) -> Iterator[str]:
    for label, entry in enumerate(dataset.catalogue):
        odd = [
            (one["box"], piece, one["ignored"])
            for piece in dataset.pieces
            for one in piece["instances"]
            if one["label"] == label
            and (one.get("implausible") or not (one["ignored"] or is_plausible(entry, np.array(one["box"]))))
        ]
        if odd and dataset.frame:
            box, piece, ignored = max(odd, key=lambda row: row[0][3])
            x, y, _ = dataset.frame.to_scan(
                transform(np.array(piece["map_from_piece"]), np.array([box[:3]]))
            )[0]
            fate = (
                "They are left out of training. Objects that touch need ids, in --uid-field."
                if ignored
                else f"If the ids do not tell objects apart, give --uid-field {NO_UID}."
            )
            yield (
                f"{len(odd)} of the boxes of {entry.name} are of implausible size, such as "
                f"{box[3]:.1f} × {box[4]:.1f} × {box[5]:.1f} m at {x:.10g}, {y:.10g}. {fate}"
            )


def remarks(dataset: Dataset, labels: LabelFields, counts: Counter[int]) -> list[str]:
    """``counts`` are the points of each label value."""
    return [*_about_values(labels, counts), *_about_boxes(dataset)]

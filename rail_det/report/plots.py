"""Pictures for researchers."""

from pathlib import Path

import numpy as np
import shapely
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Polygon, Rectangle

from rail_det.catalogue import CATALOGUE, Catalogue
from rail_det.formats.dataset import Objects
from rail_det.formats.files import replacing
from rail_det.geometry.boxes import footprints


def _save(figure: Figure, path: Path) -> None:
    with replacing(path) as draft:
        figure.savefig(draft, dpi=110)


def draw_piece(
    path: Path,
    raised: np.ndarray,
    truth: Objects,
    labels: np.ndarray,
    scores: np.ndarray,
    boxes: np.ndarray,
    catalogue: Catalogue,
) -> None:
    """A piece from above and from the side: labels are filled, predictions outlined. ``raised`` are its points."""
    figure = Figure(figsize=(13, 8.5), layout="constrained")
    plan, side = figure.subplots(2, 1, sharex=True, height_ratios=[2, 1])
    for axes, column, name in ((plan, 1, "y (m)"), (side, 2, "z (m)")):
        axes.scatter(raised[:, 0], raised[:, column], s=0.6, c="0.45", linewidths=0)
        axes.set(aspect="equal", ylabel=name, xlim=(-38, 38))
    side.set(xlabel="x (m)", ylim=(-3, 13))
    for group, kinds, filled in ((truth.boxes, truth.labels, True), (boxes, labels, False)):
        for box, label, outline in zip(group, kinds, footprints(group), strict=True):
            style = {"color": catalogue.classes[label].colour, "fill": filled, "alpha": 0.3 if filled else 1}
            left, _, right, _ = outline.bounds
            plan.add_patch(Polygon(shapely.get_coordinates(outline), **style))
            side.add_patch(Rectangle((left, box[2]), right - left, box[5], **style))
    for box, score in zip(boxes, scores, strict=True):
        plan.annotate(f"{score:.2f}", box[:2], xytext=(7, 7), textcoords="offset points", fontsize=8)
    handles = [Line2D([], [], color=entry.colour, label=entry.name) for entry in catalogue]
    figure.legend(
        handles=handles,
        loc="outside upper center",
        ncols=min(len(catalogue), 8),
        title="filled: labels; outlined: predictions",
    )
    _save(figure, path)


def draw_errors(path: Path, errors: dict[str, np.ndarray]) -> None:
    """Each detection's distance from its reference, against the ±5 cm that engineers need."""
    figure = Figure(figsize=(6.5, 6.5), layout="constrained")
    axes = figure.subplots()
    for name, vectors in errors.items():
        axes.scatter(
            *(100 * vectors.T),
            s=14,
            alpha=0.65,
            linewidths=0,
            color=CATALOGUE[name].colour,
            label=f"{name} ({len(vectors)})",
        )
    axes.add_patch(Circle((0, 0), 5, fill=False, linestyle="--", label="±5 cm"))
    reach = max([7, *(110 * np.abs(vectors).max(initial=0) for vectors in errors.values())])
    axes.set(
        xlim=(-reach, reach),
        ylim=(-reach, reach),
        aspect="equal",
        xlabel="error in x (cm)",
        ylabel="error in y (cm)",
    )
    axes.set_title("Detection minus reference")
    axes.grid(alpha=0.3)
    axes.legend()
    _save(figure, path)

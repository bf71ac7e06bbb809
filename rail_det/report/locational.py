"""The locational error of result files against a reference, as a table, JSON and a plot."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyproj import CRS

from rail_det.errors import RailDetError, about
from rail_det.evaluation import locational
from rail_det.formats.crs import SITE_GRID, MetricFrame, parse_crs
from rail_det.formats.files import write_json
from rail_det.formats.references import Fields, Reference, read_reference
from rail_det.formats.reprojection import stated_crs, use_grids
from rail_det.report.comparison import bounds_around, bring


def locational_error(
    detections: Sequence[Path],
    reference: str | Path,
    crs: str | None = None,
    source_crs: str | None = None,
    fields: Fields | None = None,
    grids: Path | None = None,
    json: Path | None = None,
    plot: Path | None = None,
) -> dict[str, dict[str, Any]]:
    """Each detections file is one repeat. Files of which none has a CRS are taken to share a grid in metres."""
    use_grids(grids)
    given = None if crs is None else parse_crs(crs)
    repeats = [read_reference(path, crs=given) for path in detections]
    first = next((repeat for repeat in repeats if len(repeat.table)), None)
    if first is None:
        raise RailDetError(f"{detections[0]} holds no detections.")
    near = first.table[["x", "y"]].to_numpy(float)
    true = read_reference(reference, fields, given, bounds_around(near, first.crs))
    if first.crs is None and (
        true.crs is not None or ((np.abs(near) <= 180).all() and 0 < np.ptp(near, axis=0).max() < 0.1)
    ):
        raise RailDetError(f"{first.name} has no CRS. Name it with --crs.")
    tagged = first.crs or CRS(SITE_GRID)
    with about(first.name):
        frame = MetricFrame.of(tagged, near[0])

    def in_metres(one: Reference, to: CRS) -> pd.DataFrame:
        x, y = frame.to_metres(bring(one, to, near, 0)[0]).T
        return one.table.assign(x=x, y=y)

    errors = locational.errors(
        [in_metres(repeat, tagged) for repeat in repeats], in_metres(true, stated_crs(tagged, source_crs))
    )
    if errors.empty:
        raise RailDetError(
            f"No detection is within 3 m of an asset of its class in {true.name}. Check the CRSs."
        )
    figures = locational.summaries(errors)
    if json is not None:
        write_json(Path(json), figures)
    if plot is not None:
        from rail_det.report.plots import draw_errors

        draw_errors(
            Path(plot),
            {
                name: rows[["dx", "dy"]].to_numpy()
                for name, rows in errors.groupby("class")
                if name in locational.OVERALL
            },
        )
    return figures


def locational_table(figures: dict[str, dict[str, Any]]) -> pd.DataFrame:
    titles = {
        "trueness": "trueness cm",
        "precision": "precision cm",
        "rmse": "RMSE cm",
        "rmse_of_means": "RMSE of means cm",
        "within_5cm": "within 5 cm %",
    }
    return pd.DataFrame(
        {"class": name, "objects": row["objects"], "detections": row["detections"]}
        | {title: None if row[key] is None else 100 * row[key] for key, title in titles.items()}
        for name, row in figures.items()
    )

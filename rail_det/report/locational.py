"""The locational error of result files against a reference, as a table, JSON and a plot."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rail_det.evaluation import locational
from rail_det.formats.files import write_json
from rail_det.formats.outputs import writing_file
from rail_det.formats.references import Fields
from rail_det.formats.reprojection import use_grids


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
    errors = locational.errors_in_files(detections, reference, crs, source_crs, fields)
    figures = locational.summaries(errors)
    if json is not None:
        with writing_file(Path(json)) as draft:
            write_json(draft, figures)
    if plot is not None:
        from rail_det.report.plots import draw_errors

        pooled = errors[errors["class"].isin(locational.OVERALL)].groupby("class")
        with writing_file(Path(plot)) as draft:
            draw_errors(draft, {name: rows[["dx", "dy"]].to_numpy() for name, rows in pooled})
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

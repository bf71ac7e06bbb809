"""The permutation study: train, validate and test on every order of four runs.

Prints tables 1 to 5 and the locational error.
"""

import sys
from pathlib import Path

import numpy as np
from mmengine import Config

from rail_det.errors import RailDetError
from rail_det.evaluation import paper_tables
from rail_det.formats.dataset import Dataset, read_dataset
from rail_det.formats.vectors import write_points
from rail_det.plugin.experiments import LOADERS, claim, configure, run_experiment, study_parser
from rail_det.report.locational import locational_error, locational_table
from rail_det.report.text import publish_tables

CONFIGS = Path(__file__).resolve().parents[2] / "configs" / "rail"


def labelled_feet(dataset: Dataset, path: Path) -> Path:
    """The first run's objects, as the reference where none was surveyed."""
    objects, frame = paper_tables.labelled_objects(dataset), dataset.frame
    if frame is None:
        raise RailDetError("The dataset is on no map, so it needs --reference.")
    first = objects[objects["run"] == objects["run"].min()]
    write_points(
        path,
        frame.to_scan(np.column_stack([first["x"], first["y"], np.zeros(len(first))])),
        {"class": first["class"].to_numpy()},
        frame.crs,
    )
    return path


def main(args: list[str] | None = None) -> None:
    parser = study_parser(__doc__, "work_dirs/permutations")
    parser.add_argument(
        "--permutations", type=int, nargs="+", choices=range(24), default=range(24), metavar="N"
    )
    parser.add_argument(
        "--reference",
        help="true positions: a file or service with a class field; by default the labels' own feet",
    )
    parser.add_argument("--crs", help="of a reference that has none")
    parser.add_argument("--source-crs", help="what the survey's frame really is")
    options = parser.parse_args(args)
    out = options.out or Path("work_dirs/permutations") / options.model
    claim(out, [options.data], model=options.model, epochs=options.epochs)

    results, folders = [], [out / f"perm{number:02d}" for number in options.permutations]
    for number, folder in zip(options.permutations, folders, strict=True):
        config, split = (
            configure(CONFIGS, options.model, options.data, options.epochs),
            Config.fromfile(CONFIGS / f"pp_perm{number:02d}.py"),
        )
        config.randomness = split.randomness
        for loader in LOADERS:
            config[loader].dataset.runs = split[loader].dataset.runs
        results.append(run_experiment(config, folder))

    dataset = read_dataset(options.data)
    tables = {
        "Table 1: the runs": paper_tables.runs_table(dataset),
        "Table 2: objects, and their points as mean (deviation)": paper_tables.occurrence_table(dataset),
        "Table 3: mean boxes of the first run, in m": paper_tables.anchor_table(dataset),
        f"Table 4: {options.model}, mean (deviation) over {len(results)} permutations": paper_tables.precision_table(
            results, dataset.catalogue
        ),
        "Table 5: AUReC of masts by point count": paper_tables.recall_table(results),
    }
    reference = options.reference or labelled_feet(dataset, out / "labelled_feet.gpkg")
    try:
        detections = [folder / "detections.gpkg" for folder in folders]
        figures = locational_error(
            detections,
            reference,
            options.crs,
            options.source_crs,
            json=out / "locational.json",
            plot=out / "locational.png",
        )
        tables[f"Locational error against {Path(reference).name}"] = locational_table(figures)
    except RailDetError as error:  # the other tables stand without it
        print(f"No locational error: {error}", file=sys.stderr)
    publish_tables(out / "tables.md", tables, dataset.simulated)


if __name__ == "__main__":
    try:
        main()
    except RailDetError as error:
        sys.exit(f"Error: {error}")

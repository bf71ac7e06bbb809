"""The transfer study: how much of a new line must be labelled, with and without a base model. Prints table 6."""

import sys
from itertools import combinations, permutations
from pathlib import Path

import numpy as np
import pandas as pd
from mmengine import Config

from rail_det.errors import RailDetError
from rail_det.evaluation import paper_tables
from rail_det.formats.dataset import Objects, read_dataset, with_classes
from rail_det.formats.model import best_checkpoint
from rail_det.plugin.experiments import LOADERS, claim, configure, run_experiment, study_parser
from rail_det.report.text import publish_tables

CONFIGS = Path(__file__).resolve().parents[2] / "configs" / "rail"
STUDIED, LEFT_OUT = (
    ["mast", "tension_rod", "signal"],
    ("relay_cabinet",),
)  # the paper's new line has too few cabinets
# The subsets that train. Halves come in both orders, as the paper counts twelve; the twins differ by seed.
TRAINING: dict[int, list[tuple[int, ...]]] = {
    0: [()],
    25: list(combinations(range(4), 1)),
    50: list(permutations(range(4), 2)),
    75: list(combinations(range(4), 3)),
}


def without_cabinets(config: Config) -> Config:
    for loader in LOADERS:
        config[loader].dataset.without = LEFT_OUT
    return config


def on_new_line(config: Config, subsets: list[list[int]], chosen: tuple[int, ...]) -> Config:
    """Train on the chosen subsets at a tenth of the rate, and test the last weights on the others."""
    for loader, trains in (("train_dataloader", True), ("test_dataloader", False)):
        config[loader].dataset.update(
            runs=None,
            pieces=[piece for n, subset in enumerate(subsets) if (n in chosen) == trains for piece in subset],
        )
    config.val_dataloader = config.val_cfg = config.val_evaluator = (
        config.default_hooks.checkpoint.save_best
    ) = None
    config.optim_wrapper.optimizer.lr /= 10
    config.param_scheduler = [
        dict(one, eta_max=one.eta_max / 10) for one in config.param_scheduler if "eta_max" in one
    ] or None
    return config


def main(args: list[str] | None = None) -> None:
    parser = study_parser(__doc__, "work_dirs/transfer")
    parser.add_argument("--new-data", type=Path, default=Path("data/new_line"), help="the prepared new line")
    parser.add_argument("--tune-epochs", type=int, default=600, help="on the new line")
    parser.add_argument("--most", type=int, help="experiments for each share; by default all: 1, 4, 12 and 4")
    options = parser.parse_args(args)
    out = options.out or Path("work_dirs/transfer") / options.model
    claim(
        out,
        [options.data, options.new_data],
        model=options.model,
        epochs=options.epochs,
        tune_epochs=options.tune_epochs,
    )
    new_line = read_dataset(options.new_data)
    if new_line.recipe != "paper" or len(new_line.run_points) > 1 or len(new_line.pieces) < 4:
        raise RailDetError(
            f"{options.new_data} must be four or more pieces of one run, prepared with --recipe paper."
            " Then no two share an object."
        )
    labelled = [
        Objects.of(piece["instances"])
        for piece in with_classes(new_line, new_line.catalogue.select(STUDIED)).pieces
    ]
    counts = np.array(
        [np.bincount(objects.labels[~objects.ignored], minlength=len(STUDIED)) for objects in labelled]
    )
    subsets = paper_tables.balanced_subsets(counts)

    run_experiment(
        without_cabinets(configure(CONFIGS, options.model, options.data, options.epochs)), out / "base"
    )
    results: dict[tuple[bool, int], list[dict[str, float]]] = {}
    for transfer, share in (
        (transfer, share) for transfer in (False, True) for share in TRAINING if share or transfer
    ):
        for seed, chosen in enumerate(TRAINING[share][: options.most]):
            config = on_new_line(
                without_cabinets(configure(CONFIGS, options.model, options.new_data, options.tune_epochs)),
                subsets,
                chosen,
            )
            config.randomness.seed, config.load_from = (
                seed,
                str(best_checkpoint(out / "base")) if transfer else None,
            )
            folder = out / f"{'transfer' if transfer else 'scratch'}_{share}_{seed:02d}"
            results.setdefault((transfer, share), []).append(run_experiment(config, folder, trains=share > 0))

    split = pd.DataFrame(
        [(n + 1, len(subset), *counts[subset].sum(axis=0)) for n, subset in enumerate(subsets)],
        columns=["subset", "pieces", *STUDIED],
    )
    tables = {
        "Table 1: the new line": paper_tables.runs_table(new_line),
        "Table 2: its objects, and their points as mean (deviation)": paper_tables.occurrence_table(new_line),
        "Its four subsets": split,
        f"Table 6: AP@0.5 of {options.model} with and without transfer learning (TL)": paper_tables.transfer_table(
            results, STUDIED
        ),
    }
    publish_tables(out / "tables.md", tables, new_line.simulated)


if __name__ == "__main__":
    try:
        main()
    except RailDetError as error:
        sys.exit(f"Error: {error}")

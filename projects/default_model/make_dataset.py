"""Simulate the dataset that the shipped model learns from: run 1 trains and run 2 validates."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from rich.progress import track

from rail_det.catalogue import CATALOGUE
from rail_det.formats.dataset import Dataset, write_dataset
from rail_det.simulate.training_set import write_scene


def main(args: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("data/world"))
    parser.add_argument("--scenes", type=int, default=1800, help="to train on; a twentieth more validate")
    parser.add_argument(
        "--clutter", type=Path, help="a folder of real clouds without railway assets, to paste in"
    )
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args(args)
    seeds = range(options.first_seed, options.first_seed + options.scenes)
    jobs = [(seed, 2) for seed in seeds[: max(1, len(seeds) // 20)]] + [(seed, 1) for seed in seeds]
    with ProcessPoolExecutor() as pool:
        scenes = pool.map(
            partial(write_scene, folder=options.out, clutter=options.clutter), *zip(*jobs, strict=True)
        )
        pieces = [piece for scene in track(scenes, "Simulating", len(jobs)) for piece in scene]
    clutter = sorted(path.name for path in options.clutter.glob("*.la[sz]")) if options.clutter else []
    write_dataset(options.out, Dataset(CATALOGUE, "default", pieces, simulated=True, clutter=clutter))
    print(f"{len(pieces)} pieces in {options.out}")


if __name__ == "__main__":
    main()

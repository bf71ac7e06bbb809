"""Simulate the dataset that the shipped networks learn from.

Run 1 trains and run 2 validates. Run 3 has the held-out families, and only calibrates the measurer's radii.
Run 4 has more masts for the measurer, and run 5 more rows of cabinets for the detector.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from rich.progress import track

from rail_det.catalogue import CATALOGUE
from rail_det.formats.dataset import INFOS, Dataset, read_dataset, write_dataset
from rail_det.simulate.training_set import write_feet, write_scene
from rail_det.simulate.worlds import CALIBRATION, MASTS, ROWS, TRAINING

# Each run's world, and its scenes for each one of --scenes.
RUNS = {1: (TRAINING, 1.0), 2: (TRAINING, 0.05), 3: (CALIBRATION, 0.05), 4: (MASTS, 0.3), 5: (ROWS, 0.6)}


def main(args: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("data/world"))
    parser.add_argument("--scenes", type=int, default=2000, help="of run 1; the others have a share of that")
    parser.add_argument(
        "--clutter", type=Path, help="a folder of real clouds without railway assets, to paste in"
    )
    parser.add_argument(
        "--runs", type=int, nargs="+", choices=RUNS, default=list(RUNS), help="the others in --out stay"
    )
    options = parser.parse_args(args)
    earlier = read_dataset(options.out).pieces if (options.out / INFOS).exists() else []
    pieces = [piece for piece in earlier if piece["run"] not in options.runs]
    with ProcessPoolExecutor() as pool:
        scenes = [
            pool.submit(write_feet, seed, run, options.out, world)
            if world is MASTS
            else pool.submit(write_scene, seed, run, options.out, options.clutter, world, world is not ROWS)
            for run in options.runs
            for world, share in [RUNS[run]]
            for seed in range(max(1, round(share * options.scenes)))
        ]
        pieces += [piece for scene in track(scenes, "Simulating") for piece in scene.result() or []]
    clutter = sorted(path.name for path in options.clutter.glob("*.la[sz]")) if options.clutter else []
    write_dataset(options.out, Dataset(CATALOGUE, "default", pieces, simulated=True, clutter=clutter))
    print(f"{len(pieces)} pieces in {options.out}")


if __name__ == "__main__":
    main()

"""Simulate the dataset that the shipped networks learn from.

Run 1 trains and run 2 validates. Run 3 has the held-out families, and only calibrates the measurer's radii.
Run 4 has more masts for the measurer.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from rich.progress import track

from rail_det.catalogue import CATALOGUE
from rail_det.formats.dataset import Dataset, write_dataset
from rail_det.simulate.training_set import write_feet, write_scene
from rail_det.simulate.worlds import CALIBRATION, MASTS, TRAINING


def main(args: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("data/world"))
    parser.add_argument(
        "--scenes", type=int, default=2000, help="to train on; a twentieth more for each other run"
    )
    parser.add_argument(
        "--clutter", type=Path, help="a folder of real clouds without railway assets, to paste in"
    )
    parser.add_argument("--mast-scenes", type=int, default=600)
    options = parser.parse_args(args)
    fewer = range(max(1, options.scenes // 20))
    jobs = [(seed, run, world) for run, world in ((2, TRAINING), (3, CALIBRATION)) for seed in fewer]
    jobs += [(seed, 1, TRAINING) for seed in range(options.scenes)]
    with ProcessPoolExecutor() as pool:
        scenes = [
            pool.submit(write_scene, seed, run, options.out, options.clutter, world, feet=True)
            for seed, run, world in jobs
        ]
        pieces = [piece for scene in track(scenes, "Simulating") for piece in scene.result()]
        masts = [pool.submit(write_feet, seed, 4, options.out, MASTS) for seed in range(options.mast_scenes)]
        for scene_of_masts in track(masts, "Simulating masts"):
            scene_of_masts.result()
    clutter = sorted(path.name for path in options.clutter.glob("*.la[sz]")) if options.clutter else []
    write_dataset(options.out, Dataset(CATALOGUE, "default", pieces, simulated=True, clutter=clutter))
    print(f"{len(pieces)} pieces in {options.out}")


if __name__ == "__main__":
    main()

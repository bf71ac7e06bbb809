"""Score the tracks on simulated surveys that nothing was tuned on, without their logs, for each kind of scanner."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from rail_det.detect.survey import detect
from rail_det.evaluation import tracks, truth
from rail_det.prepare.inputs import Source
from rail_det.report.text import publish_tables
from rail_det.simulate.survey import simulate

LENGTHS_M = {"vlp16": 600, "multibeam": 600, "profiler": 600, "survey-grade": 300}


def scored(folder: Path, scanner: str, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """The tracks' outcomes, and the error in each true mast's ``track_distance``."""
    if not (folder / "scan.laz").exists():
        simulate(folder, LENGTHS_M[scanner], seed=seed, world="varied", scanner=scanner)
    register = detect(Source([folder / "scan.laz"]), folder / "register")
    true_tracks = pd.read_csv(folder / "true_tracks.csv")
    assets = truth.outcomes(register.assets, pd.read_csv(folder / "truth.csv"))
    masts = assets[(assets["outcome"] == "hit") & (assets["class"] == "mast")]
    errors = masts["track_distance"] - tracks.distances(
        masts[["true_x", "true_y"]].set_axis(["x", "y"], axis=1), true_tracks
    )
    return tracks.outcomes(register.tracks, true_tracks), errors.to_numpy(float)


def main(args: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/tracks"))
    parser.add_argument("--surveys", type=int, default=8, help="for each scanner")
    parser.add_argument("--seed", type=int, default=31000)
    options = parser.parse_args(args)
    rows = []
    for n, scanner in enumerate(LENGTHS_M):
        seeds = options.seed + 100 * n + np.arange(options.surveys)
        outcomes, errors = zip(
            *(scored(options.out / f"{scanner}-{seed}", scanner, int(seed)) for seed in seeds), strict=True
        )
        error = np.concatenate(errors)
        masts = {
            "masts": len(error),
            "track_distance cm": 100 * np.sqrt(np.nanmean(error**2)),
            "within 5 cm %": 100 * (np.abs(error) < 0.05).mean(),
        }
        rows.append({"scanner": scanner} | tracks.figures(pd.concat(outcomes)) | masts)
    publish_tables(options.out / "tables.md", {"Tracks": pd.DataFrame(rows)}, simulated=True)


if __name__ == "__main__":
    main()

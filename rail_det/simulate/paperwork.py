"""What others know of a simulated line: its owner's register, and a surveyor's control points."""

import numpy as np
import pandas as pd

from rail_det.simulate.shapes import Rng

_OWNER_SIGMA_M, _CONTROL_SIGMA_M = 0.06, 0.003  # for each axis
_CONTROLLED_SHARE = 0.7  # of the masts
_BUILT = (1965, 2020)


def owners_register(truth: pd.DataFrame, rng: Rng) -> pd.DataFrame:
    own = truth[truth["in_survey"]]
    x, y = (own[["x", "y"]].to_numpy() + rng.normal(0, _OWNER_SIGMA_M, (len(own), 2))).round(2).T
    ids = [f"{name[:3].upper()}/{uid:04d}" for name, uid in zip(own["class"], own["id"], strict=True)]
    return own[["id", "class"]].assign(
        id=ids, x=x, y=y, type=own["shape"], built=rng.integers(*_BUILT, len(own))
    )


def control_points(truth: pd.DataFrame, rng: Rng) -> pd.DataFrame:
    masts = truth[truth["in_survey"] & (truth["class"] == "mast")]
    own = masts.iloc[np.sort(rng.permutation(len(masts))[: round(_CONTROLLED_SHARE * len(masts))])]
    x, y, z = (own[["x", "y", "z"]].to_numpy() + rng.normal(0, _CONTROL_SIGMA_M, (len(own), 3))).round(3).T
    return own[["id", "class"]].assign(id=[f"CP{n + 1}" for n in range(len(own))], x=x, y=y, z=z)

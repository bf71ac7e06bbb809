"""The dataset that ``rail-det prepare`` writes."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from mmdet3d.registry import DATASETS
from mmengine.dataset import BaseDataset
from scipy.spatial import cKDTree

from rail_det.catalogue import CATALOGUE, Catalogue
from rail_det.errors import RailDetError
from rail_det.formats.dataset import INFOS, PieceEntry, read_dataset, with_classes
from rail_det.prepare.cutters import PIECE_LENGTH_M

_SLACK_M = 1.0  # abutting pieces on a curve are a little nearer to each other than their length


def in_stretch(pieces: list[PieceEntry], start: float, end: float) -> list[PieceEntry]:
    """The pieces, of any run, between two shares of the line. Those that overlap the next stretch are left out,
    unless that leaves none.
    """
    runs = np.array([piece["run"] for piece in pieces])
    middles = np.array([piece["map_from_piece"] for piece in pieces])[:, :2, 3]
    line = middles[runs == np.bincount(runs).argmax()]
    shares = (cKDTree(line).query(middles)[1] + 0.5) / len(line)
    apart = cKDTree(middles[shares >= end]).query(middles)[0]
    own = (shares >= start) & (shares < end)
    clear = own & (apart > PIECE_LENGTH_M - _SLACK_M)
    return [pieces[n] for n in np.flatnonzero(clear if clear.any() else own)]


@DATASETS.register_module()
class RailDataset(BaseDataset):
    """Pieces of some runs, those without an asset included.

    ``pieces`` narrows them to these places in the infos, and ``stretch`` to a part of the line, such as
    ``(0, 0.6)``. ``without`` turns classes into background, and
    ``passes`` repeats the whole, each time with another seed for the order of the points.
    ``metainfo=dict(classes=[...])`` names the classes that the model learns, in its order; by default the dataset's.
    """

    def __init__(
        self,
        data_root: str,
        runs: list[int] | None = None,
        pieces: list[int] | None = None,
        stretch: tuple[float, float] | None = None,
        without: tuple[str, ...] = (),
        passes: int = 1,
        **options: Any,
    ) -> None:
        self.runs, self.pieces, self.without, self.passes = runs, pieces, without, passes
        self.stretch = stretch
        try:
            super().__init__(ann_file=INFOS, data_root=data_root, **options)
        except RailDetError as error:
            raise SystemExit(str(error)) from None

    def load_data_list(self) -> list[dict[str, Any]]:
        folder = Path(self.data_root)
        dataset = read_dataset(folder)
        known = Catalogue.from_json(self._metainfo.get("catalogue", ())).extended(dataset.catalogue)
        catalogue = known.extended(CATALOGUE).select(self._metainfo.get("classes") or dataset.catalogue.names)
        pieces = with_classes(dataset, catalogue).pieces
        present = sorted({piece["run"] for piece in pieces})
        if absent := sorted(set(self.runs or ()) - set(present)):
            raise RailDetError(f"The config asks for runs {absent}, but {folder} holds runs {present}.")
        # A checkpoint keeps this, and so records its classes and its recipe.
        self._metainfo.update(
            classes=catalogue.names,
            catalogue=catalogue.to_json(),
            recipe=dataset.recipe,
            frame=dataset.frame and asdict(dataset.frame),
            passes=self.passes,
        )
        chosen = pieces if self.pieces is None else [pieces[n] for n in self.pieces]
        if self.stretch and not (chosen := in_stretch(chosen, *self.stretch)):
            raise RailDetError(f"{folder} is too short to have a piece in the stretch {tuple(self.stretch)}.")
        return [
            {
                "path": str(folder / piece["points"]),
                "map_from_piece": piece["map_from_piece"],
                "tracks": piece["tracks"],
                "instances": [
                    one for one in piece["instances"] if catalogue.names[one["label"]] not in self.without
                ],
                "repeat": repeat,
            }
            for repeat in range(self.passes)
            for piece in chosen
            if self.runs is None or piece["run"] in self.runs
        ]

"""The two recipes, each as the list of its stages."""

from collections.abc import Callable
from dataclasses import dataclass

from rail_det.catalogue import Catalogue
from rail_det.cloud.columns import ColumnSource
from rail_det.detect import candidates, measuring, merge
from rail_det.detect.types import Detection, PieceScan
from rail_det.encoding.grid import Candidates
from rail_det.prepare import recipes as preparations
from rail_det.prepare.plan import Plan, plan_along_trips, plan_around_tracks
from rail_det.track.lines import Layout


@dataclass(frozen=True)
class Recipe:
    preparation: preparations.Preparation  # the pieces' pre-processing
    plan: Callable[[Layout, float | None], Plan]  # the pieces, from the railway and any half-width
    finding: tuple[Callable[[PieceScan, Candidates], Candidates], ...]  # on the model's proposals in a piece
    measuring: tuple[Callable[[PieceScan, Detection], Detection], ...]  # on each, from its box's centre
    merging: tuple[
        Callable[[list[Detection], Plan, Catalogue], list[Detection]], ...
    ]  # on all pieces together
    # What the stages read beside place and run. ``cloud.columns.INTENSITY`` adds a fifth to the decoding time.
    columns: tuple[ColumnSource, ...] = ()
    moves_runs: bool = True  # whether runs that disagree are brought together first

    @property
    def name(self) -> str:
        return self.preparation.name


DEFAULT = Recipe(
    preparations.DEFAULT,
    plan_around_tracks,
    finding=(
        candidates.verify,
        candidates.suppress_duplicates,
        candidates.drop_weak,
        candidates.complete_rows,
        candidates.drop_weak,
        candidates.keep_own_stretch,
    ),
    measuring=(measuring.fit_foot, measuring.doubt_low_score, measuring.apply_rules, measuring.add_preview),
    merging=(
        merge.one_per_asset,
        merge.one_class_per_place,
        merge.tie_stays,
        merge.doubt_beyond_ends,
        merge.doubt_far_from_tracks,
        merge.keep_in_corridor,
    ),
)
PAPER = Recipe(
    preparations.PAPER,
    plan_along_trips,
    finding=(candidates.suppress_duplicates, candidates.drop_weak),
    measuring=(measuring.doubt_low_score, measuring.add_preview),
    merging=(merge.keep_in_corridor,),
    moves_runs=False,
)
RECIPES = {recipe.name: recipe for recipe in (DEFAULT, PAPER)}


def recipe_named(name: str) -> Recipe:
    return RECIPES[preparations.preparation_named(name).name]

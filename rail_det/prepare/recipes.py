"""A recipe is a pair of PDAL pipelines and the settings that go with them."""

import json
from dataclasses import dataclass
from functools import cache
from importlib import resources
from string import Template

from rail_det.errors import RailDetError

PIECE_LENGTH = 73.6


@dataclass(frozen=True)
class Recipe:
    name: str
    overlap: float  # how far a piece's window reaches beyond the stretch that it answers for
    sifts: bool  # whether PDAL sees a sample of the ground or every point
    second_look: bool  # whether candidates are verified and their feet measured

    def pipeline(self, step: str, **values: str) -> list[dict]:
        """The stages of ``ground.json`` or ``level.json``, filled in for one piece."""
        return json.loads(_template(self.name, step).substitute(values))


RECIPES = {
    "default": Recipe("default", overlap=6.4, sifts=True, second_look=True),
    "paper": Recipe("paper", overlap=0.0, sifts=False, second_look=False),
}


def recipe_named(name: str) -> Recipe:
    if name not in RECIPES:
        raise RailDetError(f"--recipe {name} is unknown; choose from {', '.join(RECIPES)}.")
    return RECIPES[name]


@cache
def _template(recipe: str, step: str) -> Template:
    return Template((resources.files("rail_det.prepare") / "pipelines" / recipe / f"{step}.json").read_text())

"""The classes of asset, as data: the built-in ones in ``CATALOGUE``, and those that users name.

A model, a dataset and a register each store their own catalogue. An array of ``labels`` holds positions in the
catalogue that it came with, and means nothing without it. Files and people name classes by ``name``.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Literal

from rail_det.errors import RailDetError

FootFit = Literal["shaft", "post", "footprint", "anchor block"]

MOST_CLASSES = 64
# A name becomes a layer of a drawing and a key of the metric, so it holds nothing that those refuse.
_NAME = re.compile(r"[^\W\d_]\w{0,39}")
_OWN_COLOURS = ("#c98a00", "#3f9fd6", "#6f42c1", "#8c564b", "#7f7f00", "#d6336c", "#0b7285", "#555555")
_OWN_SIZE_M = (0.6, 0.6, 3.0)  # until examples say better


@dataclass(frozen=True)
class AssetClass:
    """All that is particular to one class. The defaults suit something on a post, such as a sign."""

    name: str
    id_prefix: str
    point_label: int  # in labelled scans and the LAZ export, where 0 is background
    colour: str
    typical_size_m: tuple[float, float, float]  # length, width and height; never reported as a measurement

    # Detection
    duplicate_distance_m: float = 0.8  # two feet of the class that are nearer than this are one asset
    checks: tuple[str, ...] = ("enough points", "above the ground")  # names in measure/rules.py
    usual_reach_m: float = 25.0  # from the nearest track; a candidate further out goes to review
    like_half_a_mast: bool = False  # whether a mast at a scan's end, whose top was missed, can pass for one
    tied_to: str | None = None  # the class on which a stay ends; its box runs from its foot to there

    # Measuring the foot
    foot_fit: FootFit | None = (
        "post"  # None if the measurer knows no such shape, and the detector's foot stands
    )

    # Training and scoring
    peak_sigma_cells: float = 0.9  # of the foot's peak in the heat map
    positive_within_m: float = 0.6  # a proposal this near the foot is the asset
    negative_beyond_m: float = 1.2  # one this far from it is background
    hit_within_m: float = 1.0  # a detection this near the true foot counts as found
    joined_within_m: float = 0.5  # parts labelled in two files that come this near are one object
    agreed_origin: bool = False  # whether owners' registers place it at its foot, as rail-det does

    # Pictures
    preview_reach_m: tuple[float, float, float] = (2.5, 2.5, 9.0)  # along the track, across it, and up
    preview_core_m: float = 1.5  # points this near the foot are sampled most densely
    view_radius_m: float = 0.8  # of the page's view from above

    # Exports
    ifc_entity: str = "IfcBuildingElementProxy"
    ifc_type: str = "USERDEFINED"
    dxf_outline_m: tuple[tuple[float, float], ...] = ()  # of its symbol; none gives a circle

    @property
    def title(self) -> str:
        return self.name.replace("_", " ").capitalize()

    @property
    def las_class(self) -> int:
        """LAS has a class for what carries a power line, and leaves those from 64 to its users."""
        return 15 if self.foot_fit == "shaft" else 63 + self.point_label


def class_name(text: str) -> str:
    """A user's words as the name of a class: "Lamp post" is ``lamp_post``."""
    name = re.sub(r"[\s-]+", "_", text.strip().lower())
    if not _NAME.fullmatch(name):
        raise RailDetError(
            f"{text!r} cannot name a class. Start with a letter, and use up to 40 letters, digits and blanks."
        )
    return name


def _prefix_of(name: str) -> str:
    """Two letters, so that its ids differ from a built-in class's at a glance."""
    words = re.findall("[a-z]+", name)
    return ("".join(word[0] for word in words) if len(words) > 1 else "".join(words))[:2].upper() or "X"


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value


def _next_marks(classes: Iterable[AssetClass]) -> dict[str, Any]:
    """A label and a colour for one more class."""
    label = 1 + max(entry.point_label for entry in (*classes, *CATALOGUE))
    return {"point_label": label, "colour": _OWN_COLOURS[(label - len(CATALOGUE) - 1) % len(_OWN_COLOURS)]}


def _post(name: str, classes: Iterable[AssetClass]) -> AssetClass:
    return AssetClass(name, _prefix_of(name), typical_size_m=_OWN_SIZE_M, **_next_marks(classes))


@dataclass(frozen=True)
class Catalogue:
    classes: tuple[AssetClass, ...]

    def __iter__(self) -> Iterator[AssetClass]:
        return iter(self.classes)

    def __len__(self) -> int:
        return len(self.classes)

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __getitem__(self, name: str) -> AssetClass:
        if name not in self:
            raise RailDetError(f"{name!r} is not a class; choose from {', '.join(self.names)}.")
        return self.classes[self.label_of(name)]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(entry.name for entry in self.classes)

    def label_of(self, name: str) -> int:
        return self.names.index(name)

    def of_labels(self, labels: Iterable[int]) -> list[AssetClass]:
        return [self.classes[label] for label in labels]

    def select(self, names: Iterable[str]) -> "Catalogue":
        return Catalogue(tuple(self[name] for name in names))

    def extended(self, other: "Catalogue") -> "Catalogue":
        """These classes, and after them the other's that are not among them."""
        classes = list(self.classes)
        for entry in other:
            if entry.name not in self:
                clashes = any(entry.point_label == known.point_label for known in classes)
                classes.append(replace(entry, **_next_marks(classes)) if clashes else entry)
        return Catalogue(tuple(classes))

    def with_names(self, names: Iterable[str]) -> "Catalogue":
        """These classes, and one for each name that is new. It is the built-in one or, failing that, a post."""
        catalogue = self
        for name in names:
            if name in catalogue:
                continue
            if len(catalogue) >= MOST_CLASSES:
                raise RailDetError(f"With {name!r} there are more classes than the limit of {MOST_CLASSES}.")
            entry = CATALOGUE[name] if name in CATALOGUE else _post(name, catalogue)
            catalogue = catalogue.extended(Catalogue((entry,)))
        return catalogue

    def upcoming(self) -> list[AssetClass]:
        """As the next new classes will be, but for their names: one for each colour."""
        classes = list(self.classes)
        for _ in _OWN_COLOURS:
            classes.append(_post("new", classes))
        return classes[len(self) :]

    def with_entry(self, entry: AssetClass) -> "Catalogue":
        """With this in place of the class of its name."""
        return Catalogue(tuple(entry if known.name == entry.name else known for known in self))

    def to_json(self) -> list[dict[str, Any]]:
        return [asdict(entry) for entry in self.classes]

    @staticmethod
    def from_json(entries: Iterable[Mapping[str, Any]]) -> "Catalogue":
        """A field that was added after the catalogue was stored takes its default; one that was dropped is ignored."""
        known = {field.name for field in fields(AssetClass)}
        return Catalogue(
            tuple(
                AssetClass(**{key: _as_tuples(entry[key]) for key in known & set(entry)}) for entry in entries
            )
        )


# The colours stay apart for colour-blind readers.
CATALOGUE = Catalogue(
    (
        AssetClass(
            name="mast",
            id_prefix="M",
            point_label=1,
            colour="#d55e00",
            typical_size_m=(0.5, 0.5, 8.5),
            checks=("enough points", "tall", "carries something"),
            foot_fit="shaft",
            positive_within_m=0.55,
            negative_beyond_m=1.0,
            agreed_origin=True,
            preview_reach_m=(2.5, 4.5, 13.0),
            preview_core_m=0.8,
            ifc_entity="IfcMember",
            ifc_type="POST",
        ),
        AssetClass(
            name="tension_rod",
            id_prefix="R",
            point_label=2,
            colour="#0072b2",
            typical_size_m=(1.0, 1.0, 1.0),  # of its anchor block, as nothing says which way the rod runs
            duplicate_distance_m=1.6,
            checks=(),
            tied_to="mast",
            foot_fit="anchor block",
            peak_sigma_cells=1.3,
            positive_within_m=0.9,
            negative_beyond_m=2.0,
            hit_within_m=1.5,
            preview_reach_m=(12.0, 1.2, 10.0),
            view_radius_m=1.3,
            ifc_entity="IfcMember",
            ifc_type="STAY_CABLE",
            dxf_outline_m=((-0.4, 0), (0, 0.25), (0.4, 0), (0, -0.25)),
        ),
        AssetClass(
            name="signal",
            id_prefix="S",
            point_label=3,
            like_half_a_mast=True,
            usual_reach_m=15.0,
            colour="#b5529b",
            typical_size_m=(0.8, 0.8, 5.0),
            duplicate_distance_m=1.6,
            ifc_entity="IfcSignal",
            ifc_type="VISUAL",
            dxf_outline_m=((-0.3, -0.25), (0.3, -0.25), (0, 0.4)),
        ),
        AssetClass(
            name="relay_cabinet",
            id_prefix="C",
            point_label=4,
            usual_reach_m=15.0,
            colour="#009e73",
            typical_size_m=(1.5, 0.8, 1.6),
            duplicate_distance_m=0.55,
            foot_fit="footprint",
            positive_within_m=0.55,
            negative_beyond_m=1.0,
            joined_within_m=0.06,
            agreed_origin=True,
            preview_reach_m=(2.5, 2.5, 3.5),
            view_radius_m=1.7,
            ifc_entity="IfcFurniture",
            ifc_type="TECHNICALCABINET",
            dxf_outline_m=((-0.6, -0.3), (0.6, -0.3), (0.6, 0.3), (-0.6, 0.3)),
        ),
    )
)

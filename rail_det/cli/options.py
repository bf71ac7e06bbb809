"""The options that commands share, and the settings that groups of them stand for."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from rail_det.errors import RailDetError

if TYPE_CHECKING:
    from rail_det.formats.references import Fields
    from rail_det.prepare.labels import LabelFields


def _be_verbose(wanted: bool) -> bool:
    if wanted:
        logging.getLogger("rail_det").setLevel(logging.INFO)
    return wanted


Verbose = Annotated[bool, Option("--verbose", "-v", callback=_be_verbose, help="Log each step.")]
Scans = Annotated[
    list[Path], Argument(metavar="SCAN...", help="LAS, LAZ, COPC, E57 or PLY files, or folders of them.")
]
Trajectory = Annotated[
    Path | None,
    Option(
        metavar="LOG",
        help="CSV, SBET, POSPac text or a vector line. Without it the track is traced in the points.",
    ),
]
Out = Annotated[Path, Option(metavar="DIR", help="The folder to write to.")]
ReviewedOut = Annotated[
    Path | None, Option(metavar="DIR2", help="By default DIR/reviewed. With it, nothing in DIR changes.")
]
Folder = Annotated[Path, Argument(metavar="DIR", help="The folder that detect or review wrote.")]
Crs = Annotated[
    str | None,
    Option(
        "--crs", metavar="CRS", help="The CRS of an input that has none; 'local' is a site grid in metres."
    ),
]
TrajectoryCrs = Annotated[
    str | None,
    Option(metavar="CRS", help="By default WGS 84 for latitude and longitude, and the scan's for x and y."),
]
SourceCrs = Annotated[
    str | None,
    Option(
        metavar="CRS",
        help="What the register's frame really is. Without a height system, its heights are ellipsoidal.",
    ),
]
Grids = Annotated[Path | None, Option(metavar="DIR", help="A folder of PROJ grids.")]
HalfWidth = Annotated[
    float, Option(metavar="M", help="How far the corridor reaches each side of the trajectory.")
]
LogColumns = Annotated[
    str | None,
    Option(
        metavar="OURS=THEIRS,...", help="The log's own names for x, y, latitude, longitude, time or odometer."
    ),
]
Region = Annotated[Path | None, Option(metavar="FILE", help="A polygon; each visit to it is a trip.")]
Recipe = Annotated[str, Option(metavar="NAME", help="'default', or 'paper' for exactly what the paper does.")]
Workers = Annotated[int | None, Option(metavar="N", help="Run on a local Dask cluster of N workers.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster, whose workers share the files.")
]
Model = Annotated[
    Path | None, Option(metavar="PATH", help="An ONNX model, a checkpoint, or the folder of either.")
]
LabelField = Annotated[str, Option(metavar="NAME", help="The attribute that holds each point's class.")]
UidField = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The attribute that tells objects apart; by default 'uid'. Without one, or with 'none', they are clustered.",
    ),
]
RunField = Annotated[
    str | None,
    Option(metavar="NAME", help="The attribute that tells runs apart; by default 'run', if there is one."),
]
Labels = Annotated[
    str | None,
    Option(
        metavar="CLASS=N,...",
        help="The classes and their labels, such as mast=65,lamp_post=69+70. Any name may be a class.",
    ),
]
Reference = Annotated[
    str, Option(metavar="FILE_OR_URL", help="A register, CSV, vector file, WFS or ArcGIS feature service.")
]
IdField = Annotated[str | None, Option(metavar="NAME", help="The reference's id field.")]
ClassField = Annotated[str, Option(metavar="NAME", help="The reference's class field.")]
Classes = Annotated[
    str | None,
    Option(metavar="THEIRS=OURS,...", help="The reference's names for our classes; only these are compared."),
]
OnlyClass = Annotated[
    str | None, Option("--class", metavar="CLASS", help="The class of every feature in the reference.")
]
Layer = Annotated[str | None, Option(metavar="NAME", help="The reference's layer.")]


def _pairs(text: str | None, option: str) -> list[tuple[str, str]]:
    pairs = [item.rpartition("=") for item in text.split(",")] if text else []
    if not all(key.strip() and value.strip() for key, _, value in pairs):
        raise RailDetError(f"{option} takes pairs such as a=b,c=d.")
    return [(key.strip(), value.strip()) for key, _, value in pairs]


def pairs_in(text: str | None, option: str) -> dict[str, str]:
    return dict(_pairs(text, option))


def label_fields(label: str, uid: str | None, run: str | None, labels: str | None) -> "LabelFields":
    from rail_det.prepare.labels import LabelFields

    numbers: dict[str, list[int]] = {}
    for name, values in _pairs(labels, "--labels"):
        if not all(value.strip().isdecimal() for value in values.split("+")):
            raise RailDetError(
                "--labels gives each class one or more whole numbers, such as mast=65,sign=70+71."
            )
        numbers.setdefault(name, []).extend(map(int, values.split("+")))
    return LabelFields(label, uid, run, numbers or None)


def reference_fields(
    id_field: str | None, class_field: str, classes: str | None, only_class: str | None, layer: str | None
) -> "Fields":
    from rail_det.formats.references import Fields

    return Fields(id_field, class_field, pairs_in(classes, "--classes"), only_class, layer)

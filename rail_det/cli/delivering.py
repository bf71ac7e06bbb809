"""The commands that make a delivery from a register."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Option

from rail_det.cli import options as opt
from rail_det.cli.summary import counted, some_of

_Accuracy = Annotated[
    float | None, Option(metavar="M", help="By default 0.2, or an earlier register's own radius_95.")
]


def link(
    folder: opt.Folder,
    reference: opt.Reference,
    out: opt.ReviewedOut = None,
    crs: opt.Crs = None,
    source_crs: opt.SourceCrs = None,
    id_field: opt.IdField = None,
    class_field: opt.ClassField = "class",
    classes: opt.Classes = None,
    only_class: opt.OnlyClass = None,
    layer: opt.Layer = None,
    reference_accuracy: _Accuracy = None,
    grids: opt.Grids = None,
    verbose: opt.Verbose = False,
) -> None:
    """Give each asset that the owner's register has its id and attributes, in the reviewed register."""
    fields = opt.reference_fields(id_field, class_field, classes, only_class, layer)
    from rail_det.report.linking import link
    from rail_det.report.publishing import review_destination
    from rail_det.report.text import shift_sentence

    made = link(folder, reference, out, crs, source_crs, fields, reference_accuracy, grids)
    print(
        f"Linked {counted(made.linked, 'asset')}, with {counted(len(made.decisions), 'new decision')}. "
        f"Left without an owner's id: {made.unlinked}."
    )
    if shift := shift_sentence(made.shift.tolist()):
        print(shift)
    if made.in_doubt:
        print(f"Linked, though they have moved or their class differs: {some_of(made.in_doubt)}.")
    print(f"Export from {review_destination(folder, out)[1]}")


def control(
    folder: opt.Folder,
    points: Annotated[str, Option(metavar="FILE", help="Surveyed feet: id, class, x, y and perhaps z.")],
    out: opt.Out,
    crs: opt.Crs = None,
    source_crs: opt.SourceCrs = None,
    id_field: opt.IdField = None,
    class_field: opt.ClassField = "class",
    classes: opt.Classes = None,
    only_class: opt.OnlyClass = None,
    layer: opt.Layer = None,
    reference_accuracy: Annotated[
        float | None, Option(metavar="M", help="The points' own 95 % bound; by default they count as exact.")
    ] = None,
    grids: opt.Grids = None,
    verbose: opt.Verbose = False,
) -> None:
    """Check a register against surveyed points, and write a quality statement."""
    fields = opt.reference_fields(id_field, class_field, classes, only_class, layer)
    from rail_det.report.control import PAGE, control
    from rail_det.report.text import held_sentence, shift_sentence

    found = control(folder, points, out, crs, source_crs, fields, reference_accuracy, grids)
    height = "" if found["rmse_z"] is None else f" and {100 * found['rmse_z']:.1f} cm in height"
    print(
        f"{counted(found['points'], 'control point')}: RMSE {100 * found['rmse_xy']:.1f} cm in plan{height}."
    )
    said = (
        shift_sentence(found["shift"], "the control points"),
        *(held_sentence(name, found) for name in ("radius_95", "z_95")),
    )
    print(*filter(None, said), sep="\n")
    if found["not_found"]:
        print(f"No asset was found at {some_of([one['id'] for one in found['not_found']])}.")
    print(f"Open {out / PAGE}")


def compare(
    folder: opt.Folder,
    reference: opt.Reference,
    out: opt.Out,
    crs: opt.Crs = None,
    source_crs: opt.SourceCrs = None,
    id_field: opt.IdField = None,
    class_field: opt.ClassField = "class",
    classes: opt.Classes = None,
    only_class: opt.OnlyClass = None,
    layer: opt.Layer = None,
    reference_accuracy: _Accuracy = None,
    grids: opt.Grids = None,
    verbose: opt.Verbose = False,
) -> None:
    """List what differs between a register and a reference or an earlier survey."""
    fields = opt.reference_fields(id_field, class_field, classes, only_class, layer)
    from rail_det.formats.files import read_json
    from rail_det.register.changes import STATUSES
    from rail_det.report.comparison import PAGE, RECORD, compare
    from rail_det.report.text import movement_sentence, shift_sentence

    counts = Counter(
        compare(folder, reference, out, crs, source_crs, fields, reference_accuracy, grids)["status"]
    )
    record = read_json(out / RECORD)
    print(", ".join(f"{counts[status]} {status.replace('_', ' ')}" for status in STATUSES) + ".")
    said = (
        shift_sentence(record["shift"]),
        movement_sentence(record),
        f"To visit: {counted(record['visits'], 'place')}.",
    )
    print(*filter(None, said), sep="\n")
    print(f"Open {out / PAGE}")


def export(
    folder: opt.Folder,
    to: Annotated[
        Path, Option(metavar="FILE", help=".gpkg, .geojson, .csv, .dxf, .ifc, .xml (LandXML) or .laz")
    ],
    crs: Annotated[
        str | None, Option("--crs", metavar="CRS", help="The CRS to write; by default the register's.")
    ] = None,
    source_crs: opt.SourceCrs = None,
    grids: opt.Grids = None,
    scan: Annotated[
        list[Path] | None, Option(metavar="PATH", help="For .laz: where the scan is now, if it has moved.")
    ] = None,
    verbose: opt.Verbose = False,
) -> None:
    """Write a register for GIS, CAD, BIM or CloudCompare."""
    from rail_det.exports.export import export

    record = export(folder, to, crs, source_crs, grids, scan or (), progress=True)
    print(f"{record['assets']} assets in {to}, in {record['crs']}. Heights: {record['heights']}.")
    at = f" at epoch {record['epoch']:g}" if record["epoch"] else ""
    print(f"Operation: {record['operation']}{at} (good to {record['accuracy_m']:g} m).")

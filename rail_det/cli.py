"""The command line. Each command imports its work when it runs, so that ``--help`` stays quick."""

import errno
import os
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import rail_det
from rail_det.classes import CLASSES
from rail_det.errors import RailDetError, needs_training_stack

app = typer.Typer(
    help="Turn a laser scan from a train into a register of railway assets.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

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
Model = Annotated[
    Path | None, Option(metavar="PATH", help="An ONNX model, a checkpoint, or the folder of either.")
]
LabelField = Annotated[str, Option(metavar="NAME", help="The attribute that holds each point's class.")]
UidField = Annotated[str, Option(metavar="NAME", help="The attribute that tells objects apart.")]
RunField = Annotated[
    str | None,
    Option(metavar="NAME", help="The attribute that tells runs apart; by default 'run', if there is one."),
]
Labels = Annotated[
    str | None, Option(metavar="CLASS=N,...", help="The label numbers, if they are not 1 to 4.")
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


def _pairs(text: str | None, option: str) -> dict[str, str]:
    pairs = [item.rpartition("=") for item in text.split(",")] if text else []
    if not all(key.strip() and value.strip() for key, _, value in pairs):
        raise RailDetError(f"{option} takes pairs such as a=b,c=d.")
    return {key.strip(): value.strip() for key, _, value in pairs}


def _source(options: dict[str, Any]) -> Any:
    """The survey that a command's options describe."""
    from rail_det.prepare.inputs import Source

    given = {
        name: options[name]
        for name in ("scans", "trajectory", "crs", "trajectory_crs", "half_width", "region")
        if name in options
    }
    return Source(**given, log_columns=_pairs(options["log_columns"], "--log-columns"))


def _label_fields(options: dict[str, Any]) -> Any:
    from rail_det.prepare.labels import LabelFields

    numbers = _pairs(options["labels"], "--labels") or {name: str(n) for n, name in enumerate(CLASSES, 1)}
    if (
        not set(numbers) <= set(CLASSES)
        or not all(value.isdecimal() for value in numbers.values())
        or len(set(numbers.values())) < len(numbers)
    ):
        raise RailDetError(f"--labels gives each of {', '.join(CLASSES)} a whole number of its own.")
    return LabelFields(
        options["label_field"],
        options["uid_field"],
        options["run_field"],
        tuple(int(numbers.get(name, -2)) for name in CLASSES),
    )


def _reference_fields(options: dict[str, Any]) -> Any:
    from rail_det.formats.references import Fields

    return Fields(
        options["id_field"],
        options["class_field"],
        _pairs(options["classes"], "--classes"),
        options["only_class"],
        options["layer"],
    )


def _summarise(register: Any, out: Path) -> None:
    counts, record = Counter(register.assets["class"]), register.record
    print(
        ", ".join(f"{counts[name]} {name.replace('_', ' ')}{'s' * (counts[name] != 1)}" for name in CLASSES),
        end="",
    )
    print(
        f" along {record['covered_m'] / 1000:.2f} km; {(register.doubtful['review'] == '').sum()} more to review."
    )
    if len(register.gaps):
        print(f"{register.gaps['length'].sum():.0f} m of the trajectory was not covered.")
    print(f"Open {out / 'report.html'}")


def _version(wanted: bool) -> None:
    if wanted:
        print(f"rail-det {rail_det.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(out: Out = Path("out/demo")) -> None:
    """Simulate a short survey, and make its register."""
    with needs_training_stack("demo"):
        from rail_det.demo import demo
    register, scores = demo(out, progress=True)
    print(f"Against the truth of this simulated survey:\n\n{scores}\n")
    _summarise(register, out)


@app.command()
def detect(
    scans: Scans,
    out: Out,
    trajectory: Trajectory = None,
    crs: Crs = None,
    trajectory_crs: TrajectoryCrs = None,
    log_columns: LogColumns = None,
    half_width: HalfWidth = 15.0,
    model: Model = None,
    alignment: Annotated[
        Path | None, Option(metavar="FILE", help="The line along which chainage is counted.")
    ] = None,
    start_chainage: Annotated[
        float, Option(metavar="M", help="The chainage at the start of the alignment or the first trip.")
    ] = 0.0,
    pose_accuracy: Annotated[
        float, Option(metavar="M", help="The survey's standard error per axis, which radius_95 includes.")
    ] = 0.015,
    recipe: Recipe = "default",
    workers: Workers = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster, whose workers share the files.")
    ] = None,
) -> None:
    """Make a register of the assets in a survey."""
    source = _source(locals())
    from rail_det.detect.survey import detect

    _summarise(
        detect(
            source,
            out,
            model,
            recipe,
            alignment,
            start_chainage,
            pose_accuracy,
            workers,
            scheduler,
            progress=True,
        ),
        out,
    )


@app.command()
def review(
    folder: Folder,
    decisions: Annotated[Path, Option(metavar="FILE", help="The review.json that report.html saved.")],
    out: Annotated[Path | None, Option(metavar="DIR2", help="By default DIR/reviewed.")] = None,
) -> None:
    """Apply a review to a register, giving a second register."""
    from rail_det.detect.review import apply_review

    _summarise(
        apply_review(folder, decisions, out),
        out or (folder if folder.is_dir() else folder.parent) / "reviewed",
    )


@app.command()
def export(
    folder: Folder,
    to: Annotated[Path, Option(metavar="FILE", help=".gpkg, .geojson, .csv, .dxf, .ifc or .laz")],
    crs: Annotated[
        str | None, Option("--crs", metavar="CRS", help="The CRS to write; by default the register's.")
    ] = None,
    source_crs: SourceCrs = None,
    grids: Grids = None,
    scan: Annotated[
        list[Path] | None, Option(metavar="PATH", help="For .laz: where the scan is now, if it has moved.")
    ] = None,
) -> None:
    """Write a register for GIS, CAD, BIM or CloudCompare."""
    from rail_det.exports.export import export

    record = export(folder, to, crs, source_crs, grids, scan or ())
    print(f"{record['assets']} assets in {to}, in {record['crs']}. Heights: {record['heights']}.")
    print(f"Operation: {record['operation']} (good to {record['accuracy_m']:g} m).")


@app.command()
def compare(
    folder: Folder,
    reference: Reference,
    out: Out,
    crs: Crs = None,
    source_crs: SourceCrs = None,
    id_field: IdField = None,
    class_field: ClassField = "class",
    classes: Classes = None,
    only_class: OnlyClass = None,
    layer: Layer = None,
    reference_accuracy: Annotated[
        float | None, Option(metavar="M", help="By default 0.2, or an earlier register's own radius_95.")
    ] = None,
    grids: Grids = None,
) -> None:
    """List what differs between a register and a reference."""
    fields = _reference_fields(locals())
    from rail_det.report.comparison import compare

    counts = Counter(
        compare(folder, reference, out, crs, source_crs, fields, reference_accuracy, grids)["status"]
    )
    print(
        ", ".join(
            f"{counts[status]} {status.replace('_', ' ')}"
            for status in ("matched", "moved", "new", "missing", "not_observed")
        )
        + "."
    )
    print(f"Open {out / 'changes.html'}")


@app.command()
def simulate(
    out: Out,
    length: Annotated[float, Option(metavar="M", help="Of the line.")] = 1000.0,
    runs: Annotated[int, Option(metavar="N", help="Passages of the train.")] = 1,
    seed: Annotated[int, Option(metavar="N")] = 0,
    world: Annotated[
        str, Option(metavar="NAME", help="dutch, varied, training, held-out or foreign.")
    ] = "dutch",
    density: Annotated[float, Option(metavar="FACTOR", help="Times the scanner's own rate.")] = 1.0,
    spacing: Annotated[float | None, Option(metavar="M", help="Thin the cloud to this spacing.")] = None,
    pose_error: Annotated[float, Option(metavar="M", help="Each run's standard error per axis.")] = 0.015,
    clutter: Annotated[
        Path | None, Option(metavar="DIR", help="Real clouds to paste beside the track.")
    ] = None,
) -> None:
    """Simulate a labelled survey, its log and its true feet."""
    with needs_training_stack("simulate"):
        from rail_det.simulate.survey import simulate
    print(
        "Wrote",
        ", ".join(
            map(
                str,
                vars(
                    simulate(out, length, runs, seed, world, density, spacing, pose_error, clutter)
                ).values(),
            )
        ),
    )


@app.command()
def partition(
    scans: Scans,
    out: Out,
    trajectory: Trajectory = None,
    length: Annotated[float, Option(metavar="M", help="Of a piece; 250 suits labelling.")] = 73.6,
    crs: Crs = None,
    trajectory_crs: TrajectoryCrs = None,
    log_columns: LogColumns = None,
    half_width: HalfWidth = 15.0,
    region: Region = None,
) -> None:
    """Write a PDAL pipeline that cuts a survey into pieces."""
    source = _source(locals())
    from rail_det.prepare.partition import partition

    print(
        f"To cut the {len(partition(source, out, length))} pieces, run this in {out}:\n  pdal pipeline partition.json"
    )


@app.command()
def pipelines(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder of pieces that PDAL cut.")],
    recipe: Recipe = "paper",
) -> None:
    """Write each piece's later PDAL pipelines, for stock PDAL to run."""
    from rail_det.prepare.piece_pipelines import write_piece_pipelines

    print(
        f"{len(write_piece_pipelines(folder, recipe))} pipelines in {folder}. Run each .ground.json there, then its .level.json."
    )


@app.command()
def prepare(
    scans: Scans,
    out: Out = Path("data/rail"),
    trajectory: Trajectory = None,
    recipe: Recipe = "default",
    crs: Crs = None,
    trajectory_crs: TrajectoryCrs = None,
    log_columns: LogColumns = None,
    half_width: HalfWidth = 15.0,
    region: Region = None,
    label_field: LabelField = "label",
    uid_field: UidField = "uid",
    run_field: RunField = None,
    labels: Labels = None,
    workers: Workers = None,
) -> None:
    """Turn a labelled survey into a dataset to train on."""
    source, fields = _source(locals()), _label_fields(locals())
    from rail_det.prepare.dataset import prepare

    pieces = prepare(source, out, recipe, fields, workers, progress=True)
    boxes = sum(not one["ignored"] for piece in pieces for one in piece["instances"])
    print(
        f"{len(pieces)} pieces of runs {sorted({piece['run'] for piece in pieces})}, with {boxes} boxes, in {out}"
    )


@app.command()
def finetune(
    scans: Annotated[
        list[Path], Argument(metavar="DIR | SCAN...", help="A reviewed register's folder, or labelled scans.")
    ],
    out: Out,
    scan: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Where the register's scan is now, if it has moved.")
    ] = None,
    reviewed: Annotated[
        str | None,
        Option(
            metavar="FROM:TO",
            help="The chainages that were reviewed; by default from the first decision to the last.",
        ),
    ] = None,
    minutes: Annotated[float, Option(metavar="N", help="How long to train.")] = 5.0,
    model: Annotated[
        Path | None, Option(metavar="PATH", help="The ONNX model to start from; by default the shipped one.")
    ] = None,
    trajectory: Trajectory = None,
    crs: Crs = None,
    trajectory_crs: TrajectoryCrs = None,
    log_columns: LogColumns = None,
    label_field: LabelField = "label",
    uid_field: UidField = "uid",
    run_field: RunField = None,
    labels: Labels = None,
) -> None:
    """Adapt the model to a line, from a review or from labelled points."""
    source, fields = _source(locals()), _label_fields(locals())
    with needs_training_stack("finetune"):
        from rail_det.finetune.tune import finetune_on_labels, finetune_on_review
    if len(scans) == 1 and (scans[0].suffix == ".gpkg" or (scans[0] / "assets.gpkg").exists()):
        try:
            start, end = map(float, reviewed.split(":")) if reviewed else (None, None)
        except ValueError:
            raise RailDetError("--reviewed takes two chainages in metres, such as 0:1000.") from None
        result = finetune_on_review(scans[0], out, scan or (), start, end, minutes, model, progress=True)
    else:
        result = finetune_on_labels(source, out, fields, minutes, model, progress=True)
    print(f"{result.summary}\n\nUse it with: rail-det detect --model {result.model}")


scoring = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@scoring.command()
def locational_error(
    detections: Annotated[
        list[Path] | None,
        Argument(metavar="DETECTIONS...", help="Registers, CSV or vector files; each is one repeat."),
    ] = None,
    reference: Annotated[str | None, Option(metavar="FILE_OR_URL", help="The true positions.")] = None,
    crs: Crs = None,
    source_crs: SourceCrs = None,
    json: Annotated[
        Path | None, Option(metavar="OUT", help="Also write the figures here, in metres.")
    ] = None,
    plot: Annotated[
        Path | None,
        Option(
            metavar="OUT", help="The scatter plot; by default beside the JSON, or out/locational_error.png."
        ),
    ] = None,
    id_field: IdField = None,
    class_field: ClassField = "class",
    classes: Classes = None,
    only_class: OnlyClass = None,
    layer: Layer = None,
    grids: Grids = None,
) -> None:
    """Trueness, precision and RMSE by the paper's equations 2 to 5. Without arguments, of the demo's register."""
    fields = _reference_fields(locals())
    if not detections and reference is None:
        detections, reference, crs = [Path("out/demo")], "out/demo/survey/truth.csv", "EPSG:32631"
        if not Path(reference).exists():
            raise RailDetError("There is no demo in out/demo to score. Make it with: ./run rail-det demo")
        print("The demo's register against the truth of its simulated survey:\n")
    if not detections or reference is None:
        raise RailDetError("Give one or more detections files and --reference, or neither.")
    from rail_det.report.locational import locational_error, locational_table
    from rail_det.report.text import markdown

    plot = plot or (json.with_suffix(".png") if json else Path("out/locational_error.png"))
    print(
        markdown(
            locational_table(
                locational_error(detections, reference, crs, source_crs, fields, grids, json, plot)
            )
        )
    )
    print(f"\nOverall pools masts and cabinets. The errors are drawn in {plot}")


def main(args: list[str] | None = None, program: typer.Typer = app) -> int:
    """Run a command, and return its exit status."""
    # The workers fill the cores; a second layer of threads under NumPy only gets in their way.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        program(args)
    except SystemExit as stop:
        if stop.code == 130:
            print("Stopped. The same command goes on from here.", file=sys.stderr)
        return int(stop.code or 0)
    except RailDetError as error:
        message = str(error)
    except MemoryError:
        message = "Out of memory. The same command goes on from here; try it with --workers 1."
    except OSError as error:
        cause = (
            "the disk is full"
            if error.errno in (errno.ENOSPC, errno.EDQUOT)
            else error.strerror or str(error)
        )
        message = f"{error.filename}: {cause}." if error.filename else f"{cause}."
    print(f"Error: {message}", file=sys.stderr)
    return 1

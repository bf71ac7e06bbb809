"""A researcher's commands: surveys to learn from, and scores."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rail_det.cli import options as opt
from rail_det.errors import RailDetError, needs_training_stack


def simulate(
    out: opt.Out,
    length: Annotated[float, Option(metavar="M", help="Of the line.")] = 1000.0,
    runs: Annotated[int, Option(metavar="N", help="Passages of the train.")] = 1,
    seed: Annotated[int, Option(metavar="N")] = 0,
    world: Annotated[
        str, Option(metavar="NAME", help="dutch, varied, training, held-out, foreign or furnished.")
    ] = "dutch",
    density: Annotated[float, Option(metavar="FACTOR", help="Times the scanner's own rate.")] = 1.0,
    spacing: Annotated[float | None, Option(metavar="M", help="Thin the cloud to this spacing.")] = None,
    pose_error: Annotated[float, Option(metavar="M", help="Each run's standard error per axis.")] = 0.015,
    clutter: Annotated[
        Path | None, Option(metavar="DIR", help="Real clouds to paste beside the track.")
    ] = None,
    scanner: Annotated[
        str | None,
        Option(
            metavar="NAME", help="Such as vlp16, profiler or survey-grade; by default one of the world's."
        ),
    ] = None,
    flaws: Annotated[bool, Option("--flaws", help="Add some of blur, ghosting, dust and holes.")] = False,
    intrusions: Annotated[
        bool, Option("--intrusions", help="Add things in and near the profile, and list all that is in it.")
    ] = False,
    next_year: Annotated[
        bool, Option("--next-year", help="Scan the seed's line again, after a few things on it have changed.")
    ] = False,
    verbose: opt.Verbose = False,
) -> None:
    """Simulate a labelled survey, its log, and its true assets, tracks and wires."""
    with needs_training_stack("simulate"):
        from rail_det.simulate.survey import simulate
    files = simulate(
        out,
        length,
        runs,
        seed,
        world,
        density,
        spacing,
        pose_error,
        clutter,
        scanner,
        flaws,
        intrusions,
        next_year,
    )
    print("Wrote", ", ".join(map(str, vars(files).values())))


def partition(
    scans: opt.Scans,
    out: opt.Out,
    trajectory: opt.Trajectory = None,
    length: Annotated[float, Option(metavar="M", help="Of a piece; 250 suits labelling.")] = 73.6,
    crs: opt.Crs = None,
    trajectory_crs: opt.TrajectoryCrs = None,
    log_columns: opt.LogColumns = None,
    half_width: opt.HalfWidth = 15.0,
    region: opt.Region = None,
    verbose: opt.Verbose = False,
) -> None:
    """Write a PDAL pipeline that cuts a survey into pieces."""
    from rail_det.prepare.inputs import Source
    from rail_det.prepare.partition import partition

    source = Source(
        scans, trajectory, crs, trajectory_crs, half_width, opt.pairs_in(log_columns, "--log-columns"), region
    )
    print(
        f"To cut the {len(partition(source, out, length))} pieces, run this in {out}:\n  pdal pipeline partition.json"
    )


def pipelines(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder of pieces that PDAL cut.")],
    recipe: opt.Recipe = "paper",
    verbose: opt.Verbose = False,
) -> None:
    """Write each piece's later PDAL pipelines, for stock PDAL to run."""
    from rail_det.prepare.piece_pipelines import FOLDER, write_piece_pipelines

    print(
        f"{len(write_piece_pipelines(folder, recipe))} pipelines in {folder / FOLDER}. "
        "Run each .ground.json there, then its .level.json."
    )


def prepare(
    scans: opt.Scans,
    out: opt.Out = Path("data/rail"),
    trajectory: opt.Trajectory = None,
    recipe: opt.Recipe = "default",
    crs: opt.Crs = None,
    trajectory_crs: opt.TrajectoryCrs = None,
    log_columns: opt.LogColumns = None,
    half_width: opt.HalfWidth = 15.0,
    region: opt.Region = None,
    label_field: opt.LabelField = "label",
    uid_field: opt.UidField = None,
    run_field: opt.RunField = None,
    labels: opt.Labels = None,
    workers: opt.Workers = None,
    verbose: opt.Verbose = False,
) -> None:
    """Turn a labelled survey into a dataset to train on."""
    from rail_det.evaluation.paper_tables import boxes_table
    from rail_det.formats.dataset import read_dataset
    from rail_det.prepare.dataset import prepare
    from rail_det.prepare.inputs import Source
    from rail_det.report.text import markdown

    source = Source(
        scans, trajectory, crs, trajectory_crs, half_width, opt.pairs_in(log_columns, "--log-columns"), region
    )
    fields = opt.label_fields(label_field, uid_field, run_field, labels)
    pieces = prepare(source, out, recipe, fields, workers, progress=True)
    runs = sorted({piece["run"] for piece in pieces})
    print(f"{len(pieces)} pieces of runs {runs} in {out}. The objects, with median sizes in metres:\n")
    print(markdown(boxes_table(read_dataset(out))))


def convert(
    checkpoint: Annotated[Path, Argument(metavar="CHECKPOINT", help="From mim train, or its work folder.")],
    out: Annotated[Path, Option(metavar="FILE.onnx", help="The model file, or a folder for model.onnx.")],
    data: Annotated[
        Path | None,
        Option(metavar="DIR", help="A dataset to fit and check 8 bits on; by default the config's."),
    ] = None,
    exact: Annotated[bool, Option("--exact", help="Keep 32 bits: slower, and it needs no dataset.")] = False,
    verbose: opt.Verbose = False,
) -> None:
    """Turn a checkpoint into an ONNX model, which detect runs faster and without torch."""
    from rail_det.report.text import markdown

    with needs_training_stack("convert"):
        from rail_det.plugin.converting import convert
    done = convert(checkpoint, out, data, exact, progress=True)
    if len(done.figures):
        print(f"On the validation pieces:\n\n{markdown(done.figures, 2)}\n")
    print(
        f"Wrote it in {done.kind}. Use it with: rail-det detect --model {done.model} --recipe {done.recipe}"
    )


def locational_error(
    detections: Annotated[
        list[Path] | None,
        Argument(metavar="DETECTIONS...", help="Registers, CSV or vector files; each is one repeat."),
    ] = None,
    reference: Annotated[str | None, Option(metavar="FILE_OR_URL", help="The true positions.")] = None,
    crs: opt.Crs = None,
    source_crs: opt.SourceCrs = None,
    json: Annotated[
        Path | None, Option(metavar="OUT", help="Also write the figures here, in metres.")
    ] = None,
    plot: Annotated[
        Path | None,
        Option(
            metavar="OUT", help="The scatter plot; by default beside the JSON, or out/locational_error.png."
        ),
    ] = None,
    id_field: opt.IdField = None,
    class_field: opt.ClassField = "class",
    classes: opt.Classes = None,
    only_class: opt.OnlyClass = None,
    layer: opt.Layer = None,
    grids: opt.Grids = None,
    verbose: opt.Verbose = False,
) -> None:
    """Trueness, precision and RMSE by the paper's equations 2 to 5. Without arguments, of the demo's register."""
    fields = opt.reference_fields(id_field, class_field, classes, only_class, layer)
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

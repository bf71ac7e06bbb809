"""A surveyor's commands: from a survey to a reviewed register, and to a better model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rail_det.cli import options as opt
from rail_det.cli.summary import summarise
from rail_det.errors import RailDetError, needs_training_stack


def demo(out: opt.Out = Path("out/demo"), verbose: opt.Verbose = False) -> None:
    """Simulate a short survey, make its register, and check its limits and clearance."""
    with needs_training_stack("demo"):
        from rail_det.demo import demo
    register, scores = demo(out, progress=True)
    print(f"Against the truth of this simulated survey:\n\n{scores}\n")
    summarise(register, out)
    print(f"Open {out / 'clearance' / 'clearance.html'}")


def detect(
    scans: opt.Scans,
    out: opt.Out,
    trajectory: opt.Trajectory = None,
    crs: opt.Crs = None,
    trajectory_crs: opt.TrajectoryCrs = None,
    log_columns: opt.LogColumns = None,
    half_width: Annotated[
        float | None,
        Option(
            metavar="M",
            help="Search only this far each side of the driven track; by default 21 m around every track.",
        ),
    ] = None,
    model: opt.Model = None,
    alignment: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="The line along which chainage is counted: LandXML, IFC or a drawn line."
        ),
    ] = None,
    posts: Annotated[
        Path | None,
        Option(metavar="FILE", help="Kilometre posts to tie the chainage to: chainage (in metres), x, y."),
    ] = None,
    start_chainage: Annotated[
        float | None,
        Option(metavar="M", help="The chainage at the start of the alignment or the first trip."),
    ] = None,
    pose_accuracy: Annotated[
        float | None,
        Option(
            metavar="M", help="The survey's standard error per axis; by default the log's own, or else 0.015."
        ),
    ] = None,
    epoch: Annotated[
        float | None,
        Option(metavar="YEAR", help="Of a survey in a dynamic frame, if its GPS times do not give one."),
    ] = None,
    previous: Annotated[
        Path | None,
        Option(metavar="DIR", help="An earlier survey's register, whose ids and decisions go on."),
    ] = None,
    recipe: opt.Recipe = "default",
    workers: opt.Workers = None,
    scheduler: opt.Scheduler = None,
    verbose: opt.Verbose = False,
) -> None:
    """Make a register of the tracks, contact wires and assets in a survey."""
    from rail_det.detect.survey import detect
    from rail_det.prepare.inputs import Source

    source = Source(
        scans, trajectory, crs, trajectory_crs, half_width, opt.pairs_in(log_columns, "--log-columns")
    )
    register = detect(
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
        previous=previous,
        epoch=epoch,
        posts=posts,
    )
    summarise(register, out)


def review(
    folder: opt.Folder,
    decisions: Annotated[Path, Option(metavar="FILE", help="The review.json that report.html saved.")],
    out: opt.ReviewedOut = None,
    reviewer: Annotated[str, Option(metavar="NAME", help="Who made these decisions.")] = "",
    note: Annotated[str, Option(metavar="TEXT", help="A note to keep with them.")] = "",
    verbose: opt.Verbose = False,
) -> None:
    """Add a review's decisions to those made so far, and bring the reviewed register up to date."""
    from rail_det.detect.review import apply_review
    from rail_det.report.publishing import review_destination

    summarise(apply_review(folder, decisions, out, reviewer, note), review_destination(folder, out)[1])


def finetune(
    scans: Annotated[
        list[Path], Argument(metavar="DIR | SCAN...", help="A reviewed register's folder, or labelled scans.")
    ],
    out: opt.Out,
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
    trajectory: opt.Trajectory = None,
    crs: opt.Crs = None,
    trajectory_crs: opt.TrajectoryCrs = None,
    log_columns: opt.LogColumns = None,
    label_field: opt.LabelField = "label",
    uid_field: opt.UidField = None,
    run_field: opt.RunField = None,
    labels: opt.Labels = None,
    verbose: opt.Verbose = False,
) -> None:
    """Adapt the model to a line, from a review or from labelled points."""
    from rail_det.prepare.inputs import Source

    source = Source(
        scans, trajectory, crs, trajectory_crs, log_columns=opt.pairs_in(log_columns, "--log-columns")
    )
    fields = opt.label_fields(label_field, uid_field, run_field, labels)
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

"""The commands that check a register against what its owner allows."""

from pathlib import Path
from typing import Annotated

from typer import Option

from rail_det.cli import options as opt
from rail_det.cli.summary import counted, print_limits
from rail_det.errors import RailDetError


def _heights(text: str | None) -> list[float | None]:
    try:
        least, most = (float(one) if one.strip() else None for one in (text or ":").split(":"))
    except ValueError:
        raise RailDetError(
            "--wire-height takes the least and the greatest in metres, such as 5.0:5.8 or 5.0:."
        ) from None
    return [least, most]


def limits(
    folder: opt.Folder,
    wire_height: Annotated[
        str | None,
        Option(metavar="LEAST:MOST", help="Of the contact wire, in metres. Either may be left out."),
    ] = None,
    stagger: Annotated[float | None, Option(metavar="M", help="The most to either side.")] = None,
    gradient: Annotated[
        float | None, Option(metavar="MM/M", help="The most that the wire rises or falls against the track.")
    ] = None,
    lean: Annotated[float | None, Option(metavar="MM/M", help="The most that a mast leans.")] = None,
    clear: Annotated[bool, Option("--clear", help="Drop the limits that were set before.")] = False,
    verbose: opt.Verbose = False,
) -> None:
    """Set limits on a register's overhead line, and list what passes them. Later runs keep them."""
    from rail_det.formats.register import REPORT, REVIEWED
    from rail_det.overhead.limits import Limits
    from rail_det.register.history import home_of
    from rail_det.report.publishing import set_limits

    least, most = _heights(wire_height)
    register = set_limits(folder, Limits(least, most, stagger, gradient, lean), clear)
    out = home_of(folder).parent / (REVIEWED if register.reviewed else "")
    print_limits(register, out)
    print(f"Open {out / REPORT}")


def clearance(
    folder: opt.Folder,
    profile: Annotated[
        Path, Option(metavar="FILE", help="A CSV of offset and height: a polygon about the track, in metres.")
    ],
    out: opt.Out,
    scan: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Where the register's scan is now, if it has moved.")
    ] = None,
    workers: opt.Workers = None,
    scheduler: opt.Scheduler = None,
    verbose: opt.Verbose = False,
) -> None:
    """Sweep a clearance profile along every track, and list what stands in it."""
    from rail_det.report.clearance import PAGE, clearance

    found = clearance(folder, profile, out, scan or (), workers, scheduler, progress=True)
    depths = found.intrusions["depth"]
    deepest = f", up to {100 * depths.max():.0f} cm deep" if len(depths) else ""
    print(
        f"{counted(len(depths), 'intrusion')}{deepest}; {found.tracks['checked'].sum() / 1000:.2f} km of track was checked."
    )
    for reason, metres in found.unchecked.groupby("reason")["length"].sum().items():
        print(f"{metres:.0f} m is unchecked: {reason}.")
    print(f"Open {out / PAGE}")

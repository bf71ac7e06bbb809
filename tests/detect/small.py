"""The small survey that the tests of inputs write in other forms."""

import json

import laspy
import pandas as pd

from rail_det.formats.register import read_register
from tests.processes import rail_det
from tests.support import RELEASED, SMALL, table_in

XYZ, LOG = laspy.read(SMALL[0]).xyz, SMALL[1:]
ROUTE = read_register(RELEASED / "register").routes[0][:, :2]
US_FOOT = 1200 / 3937


def found_in(folder, scan, *options):
    rail_det("detect", scan, *options, "--out", folder / "out")
    return table_in(folder / "out")


def record_in(folder):
    return json.loads((folder / "out/run.json").read_text())


def plain_log(folder, xy, **more):
    pd.DataFrame({"x": xy[:, 0], "y": xy[:, 1], **more}).to_csv(folder / "log.csv", index=False)
    return "--trajectory", folder / "log.csv"

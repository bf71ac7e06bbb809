"""DXF: a layer for each class, and a block at each foot."""

from pathlib import Path

import ezdxf
from ezdxf import colors, zoom
from ezdxf.units import InsertUnits

from rail_det.classes import CLASSES
from rail_det.exports.handover import Handover
from rail_det.formats.crs import units
from rail_det.report.colours import COLOURS

_SYMBOLS = {
    "tension_rod": [(-0.4, 0), (0, 0.25), (0.4, 0), (0, -0.25)],
    "signal": [(-0.3, -0.25), (0.3, -0.25), (0, 0.4)],
    "relay_cabinet": [(-0.6, -0.3), (0.6, -0.3), (0.6, 0.3), (-0.6, 0.3)],
}
_UNITS = {1.0: InsertUnits.Meters, 0.3048: InsertUnits.Feet, 0.3048006: InsertUnits.USSurveyFeet}


def write_dxf(handover: Handover, path: Path) -> None:
    handover.require_a_grid("DXF")
    unit, height_unit = units(handover.reprojection.target)
    document = ezdxf.new("R2018", units=_UNITS.get(round(unit, 7), InsertUnits.Unitless))
    for key in ("crs", "operation", "accuracy_m", "heights"):
        document.header.custom_vars.append(f"rail-det {key}", str(handover.record[key])[:250])
    for name in CLASSES:
        document.layers.add(name, true_color=colors.rgb2int(colors.RGB.from_hex(COLOURS[name])))
        block = document.blocks.new(name)
        block.add_point((0, 0))
        if name in _SYMBOLS:
            block.add_lwpolyline([(x / unit, y / unit) for x, y in _SYMBOLS[name]], close=True)
        else:
            block.add_circle((0, 0), 0.3 / unit)
        block.add_attdef("ID", (0.7 / unit, 0), height=0.4 / unit)
    space, assets = document.modelspace(), handover.assets()
    for asset in assets.to_dict("records"):
        x, y, z = asset["x"], asset["y"], asset["z"] * height_unit / unit  # a drawing has one unit
        layer = {"layer": asset["class"]}
        insert = space.add_blockref(
            asset["class"], (x, y, z), layer | {"rotation": (90 - asset["heading"]) % 360}
        )
        insert.add_attrib("ID", asset["id"], (x + 0.7 / unit, y, z), layer | {"height": 0.4 / unit})
    if len(assets):
        zoom.window(space, assets[["x", "y"]].min().to_numpy() - 20, assets[["x", "y"]].max().to_numpy() + 20)
    document.saveas(path)

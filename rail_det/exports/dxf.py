"""DXF: a layer for each class, and a block at each foot."""

from pathlib import Path

import ezdxf
import numpy as np
from ezdxf import colors, zoom
from ezdxf.units import InsertUnits

from rail_det.exports.handover import Handover
from rail_det.formats.crs import units

_CIRCLE_RADIUS_M, _TEXT_HEIGHT_M, _TEXT_ASIDE_M, _VIEW_MARGIN = 0.3, 0.4, 0.7, 20
_UNITS = {1.0: InsertUnits.Meters, 0.3048: InsertUnits.Feet, 0.3048006: InsertUnits.USSurveyFeet}


def write_dxf(handover: Handover, path: Path) -> None:
    handover.require_a_grid("DXF")
    unit, height_unit = units(handover.reprojection.target)
    document = ezdxf.new("R2018", units=_UNITS.get(round(unit, 7), InsertUnits.Unitless))
    for key in ("crs", "operation", "accuracy_m", "heights"):
        document.header.custom_vars.append(f"rail-det {key}", str(handover.record[key])[:250])
    for entry in handover.register.catalogue:
        document.layers.add(entry.name, true_color=colors.rgb2int(colors.RGB.from_hex(entry.colour)))
        block = document.blocks.new(entry.name)
        block.add_point((0, 0))
        if entry.dxf_outline_m:
            block.add_lwpolyline([(x / unit, y / unit) for x, y in entry.dxf_outline_m], close=True)
        else:
            block.add_circle((0, 0), _CIRCLE_RADIUS_M / unit)
        block.add_attdef("ID", (_TEXT_ASIDE_M / unit, 0), height=_TEXT_HEIGHT_M / unit)
    space, assets = document.modelspace(), handover.assets()
    for asset, yaw in zip(assets.to_dict("records"), np.degrees(handover.yaws()).round(1), strict=True):
        x, y, z = asset["x"], asset["y"], asset["z"] * height_unit / unit  # a drawing has one unit
        layer = {"layer": asset["class"]}
        insert = space.add_blockref(asset["class"], (x, y, z), layer | {"rotation": yaw % 360})
        insert.add_attrib(
            "ID", asset["id"], (x + _TEXT_ASIDE_M / unit, y, z), layer | {"height": _TEXT_HEIGHT_M / unit}
        )
    if len(assets):
        zoom.window(
            space,
            assets[["x", "y"]].min().to_numpy() - _VIEW_MARGIN,
            assets[["x", "y"]].max().to_numpy() + _VIEW_MARGIN,
        )
    document.saveas(path)

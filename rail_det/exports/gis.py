"""GeoPackage, GeoJSON and CSV."""

import json
from pathlib import Path

import numpy as np
import shapely

from rail_det.exports.handover import Handover
from rail_det.exports.linework import kilometre_marks
from rail_det.formats import tables
from rail_det.formats.assets import feet, with_feet
from rail_det.formats.register import in_scan_crs
from rail_det.formats.register_writer import measured_footprints
from rail_det.formats.styles import style_file
from rail_det.formats.tracks import centre_lines
from rail_det.formats.vectors import write_layer


def write_geopackage(handover: Handover, path: Path) -> None:
    register, assets, crs = handover.register, handover.assets(), handover.reprojection.target
    about = {key: str(value) for key, value in handover.record.items()}
    write_layer(path, "assets", assets, shapely.points(feet(assets)), "Point Z", crs, dataset_metadata=about)
    marks = kilometre_marks(register)[["chainage", "label", "x", "y", "z"]]
    for name, table in (("tracks", register.tracks), ("wires", register.wires), ("kilometre_marks", marks)):
        table = with_feet(table, handover.convert(feet(table)), crs)
        write_layer(path, name, table, shapely.points(feet(table)), "Point Z", crs)
    height = float(np.mean([piece.map_from_piece[2][3] for piece in register.pictures.pieces]))
    for name, table, shapes, kind in (
        ("footprints", *measured_footprints(register.assets), "Polygon"),
        ("centre_lines", *centre_lines(register.tracks), "LineString Z"),
        ("corridor", {}, register.corridor, "Polygon"),
        ("not_covered", register.gaps.drop(columns="line"), register.gaps["line"].to_numpy(), "LineString"),
    ):
        write_layer(path, name, table, handover.shapes(shapes, height), kind, crs)
    style_file(path, register.catalogue)


def write_geojson(handover: Handover, path: Path) -> None:
    """RFC 7946. Its third coordinate would have to be ellipsoidal, so the height is a property, as the scan had it."""
    assets, own = handover.assets(), in_scan_crs(handover.register.assets, handover.register.frame)
    properties = assets.drop(columns=["x", "y", "z"]).assign(
        source_x=own["x"], source_y=own["y"], source_z=own["z"]
    )
    features = [
        {
            "type": "Feature",
            "id": row["id"],
            "geometry": {"type": "Point", "coordinates": place},
            "properties": row,
        }
        for row, place in zip(
            json.loads(properties.to_json(orient="records")),
            assets[["x", "y"]].to_numpy().tolist(),
            strict=True,
        )
    ]
    about = {key: value for key, value in handover.record.items() if key != "crs_wkt"}
    path.write_text(
        json.dumps({"type": "FeatureCollection", "rail_det": about, "features": features}), encoding="utf-8"
    )


def write_csv(handover: Handover, path: Path) -> None:
    tables.write_csv(
        path, handover.assets().assign(crs=handover.record["crs"], heights=handover.record["heights"])
    )

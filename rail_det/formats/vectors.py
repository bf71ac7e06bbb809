"""Vector files, through GDAL."""

import errno
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from rail_det.errors import RailDetError, one_line
from rail_det.formats.files import replacing


@contextmanager
def gdal_errors(source: object) -> Iterator[None]:
    try:
        yield
    except (DataSourceError, DataLayerError, shapely.errors.GEOSException, UnicodeDecodeError) as error:
        raise RailDetError(
            f"{source} cannot be read ({one_line(error).split('; It might help')[0]})."
        ) from error


def read_layers(
    path: Path, names: list[str] | None = None, **options: Any
) -> dict[str, geopandas.GeoDataFrame]:
    """The named layers of a file, or all that have shapes."""
    with gdal_errors(path), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about measures and attribute types, of which none is used
        present = [name for name, kind in pyogrio.list_layers(path) if kind is not None or names]
        if absent := set(names or ()) - set(present):
            raise RailDetError(f"{path} has no layer {min(absent)!r}; it has {', '.join(present)}.")
        return {name: pyogrio.read_dataframe(path, layer=name, **options) for name in names or present}


def write_layer(
    path: Path, name: str, table: Any, shapes: np.ndarray | None, kind: str | None, crs: Any, **options: Any
) -> None:
    """Add a layer to a GeoPackage, in the version that older GIS programs open without complaint."""
    layer = (
        table
        if shapes is None
        else geopandas.GeoDataFrame(table, geometry=np.asarray(shapes, object), crs=crs)
    )
    # The file is a draft until it is renamed, so there is no need to wait for the disk after every layer.
    pyogrio.set_gdal_config_options({"OGR_SQLITE_SYNCHRONOUS": "OFF", "OGR_SQLITE_JOURNAL": "MEMORY"})
    try:
        pyogrio.write_dataframe(
            layer,
            path,
            layer=name,
            driver="GPKG",
            geometry_type=kind,
            dataset_options={"VERSION": "1.2"},
            **options,
        )
    except (DataSourceError, DataLayerError) as error:
        cause = f"it could not be written; the disk may be full ({one_line(error)[:40]}…)"
        raise OSError(errno.EIO, cause, str(path)) from error


def copy_layer(source: Path, name: str, target: Path, as_name: str) -> None:
    """Copy a layer of a GeoPackage into another."""
    layer = read_layers(source, [name])[name]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about a layer without a CRS
        write_layer(target, as_name, layer, None, None, None)


def write_points(path: Path, xyz: np.ndarray, columns: Mapping[str, Any], crs: Any) -> None:
    with replacing(path) as draft:
        write_layer(draft, path.stem, dict(columns), shapely.points(xyz), "Point Z", crs)

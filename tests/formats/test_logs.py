import os

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from rail_det.errors import RailDetError
from rail_det.formats import tables
from rail_det.formats.logs import read_logs
from rail_det.formats.tables import numbers, write_csv

LON, LAT = 6.1 + np.arange(30) * 1.234e-4, 52.2 + np.arange(30) * 0.567e-4
TIMES = pd.date_range("2021-06-30 23:59:50", periods=30, freq="s")
CLOCKS = [
    "%Y-%m-%dT%H:%M:%S",
    "%Y-%m-%d %H:%M:%S.%f",
    "%d-%m-%Y %H:%M:%S",
    "%m/%d/%Y %I:%M:%S %p",
    "%d.%m.%Y %H:%M:%S",
    "%H:%M:%S",
    "%Y-%m-%dT%H:%M:%S+02:00",
    "%s",
]
HEADERS = [
    ("time", "latitude", "longitude"),
    ("Timestamp", "Lat", "Lon"),
    ("GPS Time", "Latitude (deg)", "Longitude [deg]"),
    ("UTC", "GPS_LAT", "gpsLng"),
]


def read(path, **options):
    (log,) = read_logs(path, None, False, **options)
    return log


def assert_is_the_log(log, timed=True):
    assert log.xy == pytest.approx(np.column_stack([LON, LAT]), abs=1e-8)
    assert log.crs.is_geographic
    assert not timed or np.diff(log.time) == pytest.approx(1)


@given(
    separator=st.sampled_from([",", ";", "\t", "|"]),
    decimal=st.sampled_from(".,"),
    header=st.sampled_from(HEADERS),
    clock=st.sampled_from(CLOCKS),
    title=st.sampled_from(
        ["", "Rit 12, Deventer–Twello\n\n", "# latitude and longitude follow\n", "sep=;\n"]
    ),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "cp1252"]),
    units=st.booleans(),
)
def test_a_csv_log_however_it_was_saved(
    tmp_path_factory, separator, decimal, header, clock, title, newline, encoding, units
):
    table = pd.DataFrame(dict(zip(header, (TIMES.strftime(clock), LAT, LON), strict=True))).assign(
        lat_sd=0.02, note="café"
    )
    first, rest = table.to_csv(sep=separator, decimal=decimal, index=False, lineterminator="\n").split(
        "\n", 1
    )
    text = f"{title}{first}\n{separator.join(['s', '°', '°', 'm', '']) * units}\n{rest}{separator * 4}\n"
    path = tmp_path_factory.mktemp("log") / "log.csv"
    path.write_bytes(text.replace("\n", newline).encode(encoding))
    assert_is_the_log(read(path))


def test_pospac_text(tmp_path):
    preamble = (
        "Output from POSPac\nMapping frame: UTM North 31, central meridian, latitude of origin = 0\n"
        + "\n" * 20
    )
    header = "TIME, DISTANCE, EASTING, NORTHING, ELLIPSOID HEIGHT, LATITUDE, LONGITUDE, ELLIPSOID HEIGHT, EAST SD\n\n(time in Sec, distance in Meters, lat, long in Degrees)\n\n"
    rows = [
        f"  {400 + n:.3f}  {10.0 * n:9.2f}  1000.0 2000.0   48.1  {LAT[n]:.9f}   {LON[n]:.9f}  48.1  0.01\n"
        for n in range(30)
    ]
    (tmp_path / "export.txt").write_text(preamble + header + "".join(rows))
    log = read(tmp_path / "export.txt")
    assert_is_the_log(log)
    assert log.odometer[-1] == 290


def test_sbet_is_in_radians_and_a_cut_one_is_refused(tmp_path):
    records = np.zeros((30, 17))
    records[:, :3] = np.column_stack([(604790 + np.arange(30)) % 604800, np.radians(LAT), np.radians(LON)])
    (tmp_path / "a.sbet").write_bytes(records.tobytes())
    assert_is_the_log(read(tmp_path / "a.sbet"))
    (tmp_path / "a.sbet").write_bytes(records.tobytes()[:-9])
    with pytest.raises(RailDetError, match="truncated"):
        read(tmp_path / "a.sbet")


@pytest.mark.parametrize("name", ["line.gpkg", "line.geojson", "line.shp", "line.kml"])
def test_a_centre_line_in_parts(tmp_path, name):
    xy = np.column_stack([LON, LAT])
    parts = [shapely.LineString(xy[10:]), shapely.LineString(xy[:11][::-1])]
    geopandas.GeoDataFrame(geometry=parts, crs="EPSG:4326").to_file(tmp_path / name)
    assert_is_the_log(read(tmp_path / name), timed=False)


def test_columns_can_be_named_and_rows_without_a_fix_are_dropped(tmp_path):
    pd.DataFrame({"phi": [0, np.nan, *LAT], "lambda": [0, np.nan, *LON]}).to_csv(
        tmp_path / "a.csv", index=False
    )
    with pytest.raises(RailDetError, match="--log-columns"):
        read(tmp_path / "a.csv")
    assert_is_the_log(
        read(tmp_path / "a.csv", columns={"latitude": "phi", "longitude": "lambda"}), timed=False
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("x,y\n", "empty"),
        ("x,y\n1,2\n", "fewer than two"),
        ("x,y\n1,2\n3,4\n5a,6\n", "line 4"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "more values"),
    ],
)
def test_a_bad_log_names_its_fault(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(RailDetError, match=rf"a\.csv.*{cause}"):
        read(tmp_path / "a.csv")


@given(st.binary(max_size=300))
def test_any_bytes_give_a_log_or_a_plain_error(tmp_path_factory, noise):
    path = tmp_path_factory.mktemp("log") / "a.csv"
    path.write_bytes(b"time,x,y\n1,2,3\n" + noise)
    try:
        assert np.isfinite(read(path).xy).all()
    except RailDetError as error:
        assert "a.csv" in str(error)


@pytest.mark.parametrize(
    "text",
    [
        "5792000.25",
        "5792000,25",
        "5,792,000.25",
        "5.792.000,25",
        "5 792 000,25",
        "5'792'000.25",
        "5.79200025E+06",
    ],
)
def test_numbers(text):
    assert numbers(pd.Series([text]))[0] == 5792000.25


def test_text_is_no_formula_and_numbers_stay_numbers(tmp_path):
    write_csv(tmp_path / "a.csv", pd.DataFrame({"id": ["=1+1", "@x", "plain"], "offset": [-1.5, 2, 3]}))
    assert (tmp_path / "a.csv").read_text().split() == ["id,offset", "'=1+1,-1.5", "'@x,2.0", "plain,3.0"]


def test_a_very_long_log_is_thinned_evenly_and_one_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_ROWS_THINNED", 100)
    pd.DataFrame({"x": np.arange(1000, 3000), "y": 0}).to_csv(tmp_path / "a.csv", index=False)
    x = read(tmp_path / "a.csv").xy[:, 0]
    assert 90 < len(x) < 110 and x[0] == 1000 and x[-1] > 2970 and len(set(np.diff(x))) == 1
    os.truncate(tmp_path / "a.csv", 9 << 30)
    with pytest.raises(RailDetError, match="limit"):
        read(tmp_path / "a.csv")

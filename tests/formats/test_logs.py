import os
from functools import reduce
from operator import xor

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from rail_det.errors import RailDetError
from rail_det.formats import tables
from rail_det.formats.cells import degrees, numbers
from rail_det.formats.logs import read_logs
from rail_det.formats.tables import write_csv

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


def dms(degrees, marks=(" ", " ", "")):
    return (
        f"{int(degrees)}{marks[0]}{int(degrees * 60 % 60):02d}{marks[1]}{degrees * 3600 % 60:08.5f}{marks[2]}"
    )


def sentence(body):
    return f"${body}*{reduce(xor, body.encode()):02X}"


def nmea(n):
    clock, place = (
        TIMES[n].strftime("%H%M%S.00"),
        f"52{LAT[n] * 60 % 60:010.7f},N,006{LON[n] * 60 % 60:010.7f},E",
    )
    bodies = [
        f"GNGGA,{clock},{place},4,12,0.8,10.0,M,43.0,M,,",
        "GPGSV,1,1,01,05,40,083,46",
        f"GNRMC,{clock},A,{place},40,90,300621,,",
    ]
    return "\n".join(
        [
            *map(sentence, [*bodies, f"GNGST,{clock},0.1,0.02,0.02,0,0.02,0.02,0.05"]),
            f"$GNGGA,{clock},1111.1,N,00111.1,E,1,4,1,1,M,1,M,,*00",
        ]
    )


PREAMBLE = "Master 1: Name BASE\n  Lat, Lon, El Hgt 52 14 43.32227, 6 05 25.57915, 40.000 m\n  x=-0.512, y=-0.284, z=0.187 m\n\n"
RTKLIB = "% program : RTKPOST\n% (lat/lon/height=WGS84/ellipsoidal,Q=1:fix,2:float)\n%  GPST   latitude({0}) longitude({0})  height(m)   Q  ns   sdn(m)   sde(m)  sdne(m)\n"
MARKS = ("°", "'", "″")
FORMS = {
    "degrees, minutes and seconds": (
        PREAMBLE + "GPSTime Latitude Longitude H-Ell\n(sec) (+/-D M S) (+/-D M S) (m)\n",
        lambda n: f"{n}.000  {dms(LAT[n])}  {dms(LON[n])}  52.000",
    ),
    "with marks": (
        "time;lat;lon\n",
        lambda n: f"{n};{dms(LAT[n], MARKS)}N;E {dms(LON[n], MARKS)}".replace(".", ","),
    ),
    "a preamble, and deviations": (
        PREAMBLE + "Week GPSTime Latitude Longitude SDEast SDNorth\nweek (sec) (deg) (deg) (cm) (cm)\n",
        lambda n: f"2162 {n}.000 {LAT[n]:.9f} {LON[n]:.9f} 2.0 2.0",
    ),
    "RTKLIB weeks, and deviations": (
        RTKLIB.format("deg"),
        lambda n: (
            f"{2162 + (n > 9)} {(604790 + n) % 604800:10.3f} {LAT[n]:.9f} {LON[n]:.9f} 52.1 1 12 0.0200 0.0200 -0.001"
        ),
    ),
    "RTKLIB dates, and deviations": (
        RTKLIB.format("d'\""),
        lambda n: (
            f"{TIMES[n]:%Y/%m/%d %H:%M:%S}.000 {dms(LAT[n])} {dms(LON[n])} 52.1 1 12 0.0200 0.0200 0.001"
        ),
    ),
    "NMEA, and deviations": (sentence("GNGGA,235940.00,,,,,0,00,,,M,,M,,") + "\n", nmea),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("form", FORMS)
def test_logs_as_instruments_write_them(tmp_path, form, encoding):
    head, row = FORMS[form]
    (tmp_path / "a.txt").write_text(head + "\n".join(map(row, range(30))), encoding=encoding)
    assert_is_the_log(log := read(tmp_path / "a.txt"))
    assert log.sigma == pytest.approx(0.02) if "deviations" in form else log.sigma is None


def test_west_and_south_are_negative_also_under_one_degree():
    cells = pd.Series(["-0 30 00.0", "0°30'W", "S 0 30.0", "0.5 S", "-0.5"])
    assert degrees(cells).tolist() == [-0.5] * 5


@pytest.mark.parametrize(
    ("separator", "decimal"), [(",", "."), (";", ","), (" ", "."), (" ", ","), ("\t", ".")]
)
def test_a_table_without_a_header_is_read_by_column_numbers(tmp_path, separator, decimal):
    pd.DataFrame({"t": np.arange(30.0), "a": LAT, "b": LON}).to_csv(
        tmp_path / "a.txt", sep=separator, decimal=decimal, header=False, index=False
    )
    assert_is_the_log(read(tmp_path / "a.txt", columns={"time": "1", "latitude": "2", "longitude": "3"}))
    with pytest.raises(RailDetError, match="latitude=2"):
        read(tmp_path / "a.txt")
    with pytest.raises(RailDetError, match="does not have the columns"):
        read(tmp_path / "a.txt", columns={"latitude": "2", "longitude": "9"})


@pytest.mark.parametrize("label", ["Total", "Summe:", "", "Σ"])
def test_a_row_of_totals_is_no_position(tmp_path, label):
    table = pd.DataFrame(
        {"time": [*TIMES.astype(str), label], "lat": [*LAT, LAT.sum()], "lon": [*LON, LON.sum()]}
    )
    table.to_csv(tmp_path / "a.csv", index=False)
    assert_is_the_log(read(tmp_path / "a.csv"))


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
    monkeypatch.setattr(tables, "ROWS_THINNED", 100)
    pd.DataFrame({"x": np.arange(1000, 3000), "y": 0}).to_csv(tmp_path / "a.csv", index=False)
    x = read(tmp_path / "a.csv").xy[:, 0]
    assert 90 < len(x) < 110 and x[0] == 1000 and x[-1] > 2970 and len(set(np.diff(x))) == 1
    os.truncate(tmp_path / "a.csv", 9 << 30)
    with pytest.raises(RailDetError, match="limit"):
        read(tmp_path / "a.csv")

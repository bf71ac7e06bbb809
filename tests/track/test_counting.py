"""Chainage along an owner's alignment, and by kilometre posts."""

import numpy as np
import pandas as pd
import pytest
from pyproj import CRS, Transformer
from scipy.special import fresnel

from rail_det.errors import RailDetError
from rail_det.formats.crs import MetricFrame
from rail_det.formats.register import read_register
from rail_det.geometry.chainage import LinearReference
from rail_det.geometry.polyline import Polyline
from rail_det.track.counting import Counting
from tests.support import UTM, command
from tests.track.railways import ORIGIN, Railway, course, place

FRAME = MetricFrame.of(CRS(UTM), ORIGIN)
# 100 m straight to the east, a clothoid of 60 m, and 80 m of an arc of 300 m to the left, as x + iy from the origin
SCALE, TURN = np.sqrt(np.pi * 300 * 60), 60 / 2 / 300
SPIRAL_END = 100 + SCALE * complex(*fresnel(60 / SCALE)[::-1])
CENTRE = SPIRAL_END + 300j * np.exp(1j * TURN)


def on_arc(metres):
    return CENTRE - 300j * np.exp(1j * (TURN + metres / 300))


PLACES = [50, 100 + SCALE * complex(*fresnel(40 / SCALE)[::-1]), on_arc(30), on_arc(70)]
XY, ALONG = np.column_stack([np.real(PLACES), np.imag(PLACES)]) + ORIGIN, np.array([50, 140, 190, 230])
MEASURED = LinearReference.along([Polyline(XY)])


def landxml(path, equation="", unit=("Metric", "meter", 1.0), before="", system=""):
    def at(place):
        return f"{(ORIGIN[1] + place.imag) / unit[2]} {(ORIGIN[0] + place.real) / unit[2]}"

    path.write_text(f"""<?xml version="1.0"?><LandXML xmlns="http://www.landxml.org/schema/LandXML-1.2">
    <Units><{unit[0]} linearUnit="{unit[1]}"/></Units>{system}<Alignments>{before}
    <Alignment name="Up" staStart="{-20 / unit[2]}"><CoordGeom>
      <Line><Start>{at(0j)}</Start><End>{at(100 + 0j)}</End></Line>
      <Spiral spiType="clothoid" rot="ccw" length="{60 / unit[2]}" radiusStart="INF" radiusEnd="{300 / unit[2]}">
        <Start>{at(100 + 0j)}</Start><End>{at(SPIRAL_END)}</End></Spiral>
      <Curve rot="ccw"><Start>{at(SPIRAL_END)}</Start><Center>{at(CENTRE)}</Center><End>{at(on_arc(80))}</End></Curve>
    </CoordGeom>{equation}</Alignment></Alignments></LandXML>""")
    return path


def ifc(path, schema="IFC4X3_ADD2", referents=((0, -20, None),), milli=False):
    """In a local system, whose x points north, with a conversion to the map."""
    size, rows = 1000.0 if milli else 1.0, []
    segments = [
        (0j, 0, 0, 0, 100, "LINE"),
        (100 + 0j, 0, 0, 300, 60, "CLOTHOID"),
        (SPIRAL_END, TURN, 300, 300, 80, "CIRCULARARC"),
    ]
    for n, (start, heading, first, last, length, kind) in enumerate(segments, 1):
        rows += [
            f"#{n}01=IFCCARTESIANPOINT(({start.imag * size:f},{-start.real * size:f}))",
            f"#{n}02=IFCALIGNMENTHORIZONTALSEGMENT($,$,#{n}01,{heading - np.pi / 2},{first * size},{last * size},"
            f"{length * size},$,.{kind}.)",
            f"#{n}03=IFCALIGNMENTSEGMENT('{n:022}',$,$,$,$,$,$,#{n}02)",
        ]
    for n, (along, station, incoming) in enumerate(referents, 4):
        values = [("Station", station)] + [("IncomingStation", incoming)] * (incoming is not None)
        rows += [
            f"#{n}01=IFCPOINTBYDISTANCEEXPRESSION(IFCLENGTHMEASURE({along * size}),$,$,$,$)",
            f"#{n}02=IFCAXIS2PLACEMENTLINEAR(#{n}01,$,$)",
            f"#{n}03=IFCLINEARPLACEMENT($,#{n}02,$)",
            f"#{n}04=IFCREFERENT('{n:022}',$,$,$,$,#{n}03,$,.STATION.)",
            *(
                f"#{n}1{k}=IFCPROPERTYSINGLEVALUE('{name}',$,IFCLENGTHMEASURE({value * size}),$)"
                for k, (name, value) in enumerate(values)
            ),
            f"#{n}05=IFCPROPERTYSET('{n:021}a',$,'Pset_Stationing',$,({','.join(f'#{n}1{k}' for k in range(len(values)))}))",
            f"#{n}06=IFCRELDEFINESBYPROPERTIES('{n:021}b',$,$,$,(#{n}04),#{n}05)",
            f"#{n}07=IFCRELNESTS('{n:021}c',$,$,$,#10,(#{n}04))",
        ]
    rows += [
        f"#1=IFCSIUNIT(*,.LENGTHUNIT.,{'.MILLI.' if milli else '$'},.METRE.)",
        "#2=IFCUNITASSIGNMENT((#1))",
        "#3=IFCCARTESIANPOINT((0.,0.,0.))",
        "#4=IFCAXIS2PLACEMENT3D(#3,$,$)",
        "#5=IFCGEOMETRICREPRESENTATIONCONTEXT($,'Model',3,$,#4,$)",
        f"#6=IFCPROJECT('{0:022}',$,'Line',$,$,$,$,(#5),#2)",
        f"#7=IFCPROJECTEDCRS('{UTM}',$,$,$,$,$,$)",
        f"#8=IFCMAPCONVERSION(#5,#7,{ORIGIN[0]},{ORIGIN[1]},0.,0.,1.,{1 / size})",
        f"#10=IFCALIGNMENT('{0:021}a',$,'Up',$,$,$,$,$)",
        f"#11=IFCALIGNMENTHORIZONTAL('{0:021}b',$,$,$,$,$,$)",
        f"#12=IFCRELNESTS('{0:021}c',$,$,$,#10,(#11))",
        f"#13=IFCRELNESTS('{0:021}d',$,$,$,#11,(#103,#203,#303))",
    ]
    header = (
        f"FILE_DESCRIPTION((''),'2;1');\nFILE_NAME('','',(''),(''),'','','');\nFILE_SCHEMA(('{schema}'));"
    )
    data = ";\n".join(rows)
    path.write_text(
        f"ISO-10303-21;\nHEADER;\n{header}\nENDSEC;\nDATA;\n{data};\nENDSEC;\nEND-ISO-10303-21;\n"
    )
    return path


def counted(alignment=None, posts=None, start=None, measured=MEASURED):
    return Counting.open(start, alignment, posts, FRAME, []).reference(measured)


def assert_chainage(reference, expected):
    found = reference.locate(XY)
    assert np.allclose(found.chainage, expected, atol=0.002) and np.allclose(found.offset, 0, atol=0.002)


@pytest.mark.parametrize("unit", [("Metric", "meter", 1.0), ("Imperial", "USSurveyFoot", 1200 / 3937)])
def test_landxml_counts_from_its_start_station(tmp_path, unit):
    assert_chainage(counted(landxml(tmp_path / "up.xml", unit=unit)), ALONG - 20)


@pytest.mark.parametrize("ahead", [5000, 100])
def test_landxml_applies_an_equation_forwards_or_backwards(tmp_path, ahead):
    path = landxml(tmp_path / "up.xml", f'<StaEquation staInternal="150" staAhead="{ahead}"/>')
    reference = LinearReference.from_json(counted(path).to_json())
    assert_chainage(reference, [30, 120, ahead + 20, ahead + 60])


def test_start_chainage_replaces_the_start_station(tmp_path):
    assert_chainage(counted(landxml(tmp_path / "up.xml"), start=1000), ALONG + 1000)


def test_of_several_alignments_the_one_that_the_line_follows_counts(tmp_path):
    x, y = ORIGIN
    line = f"<Line><Start>{y - 4} {x}</Start><End>{y - 4} {x + 300}</End></Line>"
    siding = f'<Alignment name="Siding" staStart="900"><CoordGeom>{line}</CoordGeom></Alignment>'
    assert_chainage(counted(landxml(tmp_path / "up.xml", before=siding)), ALONG - 20)


def test_landxml_in_another_crs_is_reprojected(tmp_path):
    path = landxml(tmp_path / "up.xml", system='<CoordinateSystem epsgCode="32631"/>')
    xy = np.column_stack(Transformer.from_crs(UTM, "EPSG:32632", always_xy=True).transform(*XY.T))
    counting = Counting.open(None, path, None, MetricFrame.of(CRS("EPSG:32632"), xy[0]), [])
    assert np.allclose(
        counting.reference(LinearReference.along([Polyline(xy)])).locate(xy).chainage, ALONG - 20, atol=0.01
    )


@pytest.mark.parametrize(
    ("schema", "milli"), [("IFC4X3_ADD2", False), ("IFC4X3", False), ("IFC4X3_ADD1", True)]
)
def test_ifc_counts_from_its_start_station(tmp_path, schema, milli):
    assert_chainage(counted(ifc(tmp_path / "up.ifc", schema, milli=milli)), ALONG - 20)


def test_ifc_applies_an_equation_and_not_a_rounded_station(tmp_path):
    path = ifc(tmp_path / "up.ifc", referents=[(0, -20, None), (100.3, 80, None), (170, 5000, 150)])
    assert_chainage(counted(path), [30, 120, 5020, 5060])


@pytest.mark.parametrize(
    ("write", "old", "new", "cause"),
    [
        (landxml, "</LandXML>", "", "not LandXML"),
        (landxml, "Center", "Middle", "Center"),
        (landxml, 'length="60.0"', 'length="1e12"', "long"),
        (
            landxml,
            "<Line><Start>5792000.0 712000.0</Start><End>5792000.0 712100.0",
            "<Line><Start>5792000.0 712000.0</Start><End>5792000.0 712050.0",
            "gap of 50",
        ),
        (landxml, "CoordGeom", "Profile", "no alignment"),
        (ifc, "IFC4X3_ADD2", "IFC2X3", "IFC 4.3"),
        (ifc, "END-ISO-10303-21;", "", "whole"),
    ],
)
def test_a_broken_alignment_is_refused_with_its_cause(tmp_path, write, old, new, cause):
    path = write(tmp_path / ("up.ifc" if write is ifc else "up.xml"))
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(RailDetError, match=cause):
        counted(path)


def test_a_branch_keeps_its_own_line_beside_an_alignment(tmp_path):
    branch = course((200, -200), start=(30, 0))
    reference = counted(landxml(tmp_path / "up.xml"), measured=LinearReference.along([Polyline(XY), branch]))
    found = reference.locate(place(branch, np.array([150.0]), 3))
    assert (found.line[0], round(found.chainage[0]), round(found.offset[0])) == (1, 160, 3)


STRAIGHT = course(1000)


def by_posts(folder, *posts, stations=(50.0, 350.0, 900.0)):
    """Each post is a station and its chainage. Returns the chainage and offset of places 3 m left of the line."""
    along, chainage = np.array(posts, float).T
    x, y = place(STRAIGHT, along, -4).T
    pd.DataFrame({"chainage": chainage, "x": x, "y": y}).to_csv(folder / "posts.csv", index=False)
    reference = counted(posts=folder / "posts.csv", measured=LinearReference.along([STRAIGHT]))
    found = reference.locate(place(STRAIGHT, np.array(stations), 3))
    return found.chainage.round(2).tolist(), found.offset[0].round(2)


def test_chainage_is_linear_between_posts_and_true_length_beyond(tmp_path):
    assert by_posts(tmp_path, (600, 12_510), (100, 12_000), (9000, 21_000)) == ([11_950, 12_255, 12_810], 3)


def test_posts_that_fall_turn_the_line_round(tmp_path):
    assert by_posts(tmp_path, (100, 12_500), (600, 12_000)) == ([12_550, 12_250, 11_700], -3)


def test_with_one_post_in_the_survey_the_next_tells_the_direction(tmp_path):
    assert by_posts(tmp_path, (400, 7000), (1400, 6000)) == ([7350, 7050, 6500], -3)


@pytest.mark.parametrize(
    ("posts", "cause"),
    [
        ([(100, 12.0), (600, 12.5)], "in metres"),
        ([(100, 0), (300, 400), (500, 200)], "one way"),
        ([(100, 0), (300, 0)], "two places"),
        ([(9000, 0), (9500, 500)], "8.00 km"),
        ([(100, np.nan)], "not a number"),
    ],
)
def test_posts_that_cannot_be_right_are_refused(tmp_path, posts, cause):
    with pytest.raises(RailDetError, match=cause):
        by_posts(tmp_path, *posts)


def test_posts_reach_assets_tracks_and_cant_through_the_command(tmp_path, refused):
    line = course((200, 600))
    Railway().ground(line).track(line, cant=-0.1).mast(line, 60, -3).detect(tmp_path)
    (x0, y0), (x1, y1) = place(line, np.array([10.0, 190.0]), 4)
    (tmp_path / "posts.csv").write_text(
        f"Chainage (m);Easting;Northing\n5180;{x0};{y0}\n5000;{x1};{y1}\n".replace(".", ",")
    )
    given = tmp_path / "scan.las", "--posts", tmp_path / "posts.csv", "--out", tmp_path / "out"
    command("rail-det", "detect", *given)
    register = read_register(tmp_path / "out")
    assert np.allclose(register.assets[["chainage", "offset"]], [5130, 3], atol=0.05)
    assert register.tracks["chainage"].is_monotonic_increasing and np.allclose(
        register.tracks["cant"], 0.1, atol=0.006
    )
    assert "only one" in refused("detect", *given, "--start-chainage", 5)

"""Zones in the formats and coordinate systems that map programs save."""

import json
import math
import zipfile

import numpy as np
import pyogrio.raw
import pytest
import shapely

from streamuncertain.errors import InputError
from streamuncertain.models import geojson
from streamuncertain.models.zones.geojson import read_region

RING = [(5.30, 52.60), (5.31, 52.60), (5.31, 52.61), (5.30, 52.60)]
RADIUS_M = 6_378_137
MERCATOR = [
    (RADIUS_M * math.radians(lon), RADIUS_M * math.asinh(math.tan(math.radians(lat))))
    for lon, lat in RING
]
PLACEMARK = (
    "<Placemark><name>Quay</name><Polygon><outerBoundaryIs><LinearRing><coordinates>"
    + " ".join(f"{lon},{lat},0" for lon, lat in RING)
    + "</coordinates></LinearRing></outerBoundaryIs></Polygon></Placemark>"
)
KML = f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{PLACEMARK}</Document></kml>'


def save(path):
    if path.suffix == ".kml":
        path.write_text(KML)
    elif path.suffix == ".kmz":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("doc.kml", KML)
    else:
        shapes, names = shapely.to_wkb([shapely.Polygon(MERCATOR)]), [np.array(["Quay"], object)]
        pyogrio.raw.write(path, shapes, names, ["Name"], geometry_type="Polygon", crs="EPSG:3857")
    return path


@pytest.mark.parametrize("suffix", [".kml", ".kmz", ".shp", ".gpkg", ".geojson"])
def test_each_format_gives_the_same_named_place_in_degrees(tmp_path, suffix):
    path = save(tmp_path / f"site{suffix}")
    [feature] = geojson.features(geojson.read(path, 10**6))
    [(kind, [ring])] = feature.shapes
    assert (kind, feature.properties["Name"]) == ("polygon", "Quay")
    np.testing.assert_allclose(sorted(ring), sorted(RING), atol=1e-8, rtol=0)
    assert read_region(path)


def test_a_picture_over_a_kml_map_is_no_place(tmp_path):
    box = "<north>53</north><south>52</south><east>6</east><west>5</west>"
    picture = f"<Icon><href>chart.png</href></Icon><LatLonBox>{box}</LatLonBox>"
    both = f"{PLACEMARK}<GroundOverlay>{picture}</GroundOverlay>"
    (path := tmp_path / "site.kml").write_text(KML.replace(PLACEMARK, both))
    assert len(geojson.read(path, 10_000)) == 1


def test_a_shapefile_is_found_in_a_folder_of_a_zip(tmp_path):
    save(tmp_path / "site.shp")
    parts = list(tmp_path.glob("site.*"))
    with zipfile.ZipFile(path := tmp_path / "export.zip", "w") as archive:
        for part in parts:
            archive.write(part, f"export/{part.name}")
    assert geojson.read(path, 10_000) == geojson.read(tmp_path / "site.shp", 10_000)


def test_every_folder_of_a_kml_file_counts(tmp_path):
    folders = "".join(f"<Folder><name>Places</name>{PLACEMARK * n}</Folder>" for n in (1, 2))
    (path := tmp_path / "sites.kml").write_text(KML.replace(PLACEMARK, folders))
    assert len(geojson.read(path, 10**6)) == 3


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("site.kml", KML[:-40], "cannot be read"),
        ("site.shp", "?", "cannot be read"),
        ("site.json", json.dumps({"crs": {"properties": {"name": "Mars"}}}), "no known coord"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_region(tmp_path / name)


@pytest.mark.parametrize("corners", [MERCATOR, [(0, 0), (40, 0), (40, 25), (0, 0)]])
def test_a_shapefile_that_lost_its_projection_is_not_taken_for_degrees(tmp_path, corners):
    path, shapes = tmp_path / "site.shp", shapely.to_wkb([shapely.Polygon(corners)])
    pyogrio.raw.write(path, shapes, [], [], geometry_type="Polygon", crs="EPSG:3857")
    path.with_suffix(".prj").unlink()
    with pytest.raises(InputError, match=r"no coordinate system(.|\n)*\.prj"):
        read_region(path)

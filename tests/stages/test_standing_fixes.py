"""A ping repeats a fix. It says that the device is alive, and is no new evidence."""

import json

import numpy as np
import pytest

from streamuncertain.core import normal
from streamuncertain.pipeline.batch import Batch
from streamuncertain.pipeline.position_source import FIX_STATUS
from streamuncertain.pipeline.values import NEW, STANDING, Measurement
from streamuncertain.stages.priors.lasting import LastingException
from streamuncertain.stages.priors.roads import Roads
from streamuncertain_drivers.nmea import Nmea
from tests import fixes
from tests.records import records_at

TIME_S = np.arange(0.0, 120, 2)
IS_NEW = TIME_S % 10 == 0


def drive(rows, error_model="calibrated"):
    """These rows of a drive east, with a fix every 10 s and pings between."""
    records, status = records_at(TIME_S[rows]), np.where(IS_NEW, NEW, STANDING)[rows]
    columns = fixes.lat_lon(np.where(IS_NEW, 12 * TIME_S, np.nan)[rows]) | {FIX_STATUS: status}
    values = Nmea(error_model=error_model).estimator("gps")(records, columns)
    return Batch(records, values, measurements={"position": Measurement(columns["lat"], status)})


@pytest.mark.parametrize("error_model", ["calibrated", "paper"])
def test_the_position_and_speed_stand_through_pings(error_model):
    pinged, plain = (drive(rows, error_model).values for rows in (slice(None), IS_NEW))
    assert np.array_equal(pinged["position"].lon, plain["position"].lon.repeat(5))
    assert pinged["speed"][10:].quantile(0.5, seed=0, samples=500) == pytest.approx(12, abs=1)


def test_pings_do_not_move_a_vehicle_along_its_road(tmp_path):
    ends = fixes.lat_lon([-500 + 8j, 3000 + 8j])
    line = {"type": "LineString", "coordinates": np.c_[ends["lon"], ends["lat"]].tolist()}
    features = [{"properties": {"id": "main"}, "geometry": line}]
    path = tmp_path / "town.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    plain = Roads(map=path).start("car", {})(drive(IS_NEW))["position"].lon
    refine, pinged = Roads(map=path).start("car", {}), drive(slice(None))
    pieces = [refine(pinged[rows])["position"].lon for rows in np.split(np.arange(60), [7, 8, 31])]
    assert np.array_equal(np.concatenate(pieces), plain.repeat(5))


@pytest.mark.parametrize(
    ("reading", "is_new", "is_overruled"),
    [(9, TIME_S >= 0, True), (9, IS_NEW, True), (9, TIME_S == 0, False), (1.2, TIME_S >= 0, False)],
)
def test_only_new_readings_that_are_clearly_outside_overrule_a_belief(
    reading, is_new, is_overruled
):
    records = records_at(TIME_S)
    given = normal(reading + 0 * TIME_S, 1.0, key=records.key("speed"))
    found = LastingException(-1, 0).overrule(records, is_new, given, given * 0)
    assert found.sample(1, seed=0).any() == is_overruled

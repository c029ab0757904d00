import numpy as np
import pytest
from pydantic import ValidationError

from streamuncertain.pipeline.batch import Batch
from streamuncertain.pipeline.stage import Scope
from streamuncertain.settings import SettingError
from streamuncertain.stages.tracks import Tracks
from streamuncertain_drivers.ld2450 import Ld2450
from tests.radar import evening, frame
from tests.records import records_at

SCOPE = Scope({"radar": Ld2450().variables(), "freezer": {}}, {})
STAGE = Tracks(input="radar", areas={"sofa": {"x": ["0.5 m", "2.5 m"], "y": ["2.5 m", "4 m"]}})


def draws(capture, time_s=None, cuts=()):
    decoder = Ld2450().decoder()
    decoder.feed(capture, np.nan)
    readings = decoder.take()
    batch = Batch(records_at(readings.time_s if time_s is None else time_s), {}, readings.columns)
    step = STAGE.start("people", SCOPE)
    parts = [batch[rows] for rows in np.split(np.arange(len(batch)), cuts)]
    results = [step(part.records, {"radar": part}) for part in parts]
    return {
        name: np.vstack([values[name].sample(200, seed=1) for values in results])
        for name in ("count", "sofa")
    }


def test_an_evening_is_counted_through_drop_outs_and_ghosts():
    counts = draws(evening(seed=2))
    for first_s, last_s, people, seated in [
        (2, 7, 0, 0),
        (11, 19, 0, 0),
        (21, 23, 1, 0),
        (27, 109, 1, 1),
        (112, 129, 2, 1),
        (132, 149, 1, 1),
        (157, 169, 0, 0),
    ]:
        rows = slice(10 * first_s, 10 * last_s)
        assert (counts["count"][rows] == people).mean() > 0.95
        assert (counts["sofa"][rows] == seated).mean() > 0.95


def test_results_do_not_depend_on_the_batches():
    capture = evening(seed=3)[30 * 190 : 30 * 260]
    np.testing.assert_equal(draws(capture, cuts=[1, 20, 21, 50]), draws(capture))


def test_the_room_is_unknown_and_not_empty_at_the_start_and_after_a_gap():
    time_s = np.arange(60) / 10 + 600 * (np.arange(60) >= 30)
    counts = draws(frame((1, 3)) * 60, time_s)["count"].mean(axis=1)
    np.testing.assert_allclose(counts, ([np.nan] * 10 + [1] * 20) * 2, atol=0.02)


@pytest.mark.parametrize(
    "area",
    [
        {"x": ["0 m", "1 m"]},
        {"x": ["1 m", "1 m"], "y": ["0 m", "1 m"]},
        {"x": [0, 1], "y": [0, 1]},
        {"polygon": [["0 m", "0 m"], ["1 m", "1 m"], ["1 m", "0 m"], ["0 m", "1 m"]]},
    ],
)
def test_a_wrong_area_is_refused(area):
    with pytest.raises(ValidationError):
        Tracks(input="radar", areas={"desk": area})


def test_the_input_must_be_a_radar():
    with pytest.raises(SettingError, match="no detections"):
        Tracks(input="freezer").variables(SCOPE)

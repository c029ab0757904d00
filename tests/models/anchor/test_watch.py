"""The anchor model, on simulated boats and on real nights."""

import json

import numpy as np
import pytest

from streamuncertain.models.anchor.plane import Plane
from streamuncertain.models.anchor.tackle import Tackle
from streamuncertain.models.anchor.watch import AnchorWatch, News, Phase
from tests import boats, fixes
from tests.boats import LET_GO_S, boat_fixes, keep_watch

HOUR = 3600


def night(seed, seconds=HOUR, drag_mps=0.0, drag_s=900, **boat):
    """Noisy places of a boat that holds for `seconds` and then drags, and her headings."""
    rng = np.random.default_rng(seed)
    place_m, heading_deg = boats.swinging(rng, seconds + drag_s, **boat)
    downwind = place_m[seconds:].mean()
    place_m[seconds:] += drag_mps * np.arange(drag_s) * downwind / abs(downwind)
    return place_m + fixes.drifting_error(rng, len(place_m), 1.0), heading_deg


def rigged():
    return AnchorWatch(Tackle(40, 8))


def test_the_plane_agrees_with_the_geodesic_across_the_date_line():
    home = (-16.8, 179.9995)
    there = fixes.lat_lon(150 - 80j, home)
    assert Plane.about(*home).place_m(there["lat"], there["lon"]) == pytest.approx(150 - 80j, 1e-4)
    assert Plane.about(*home).lat_lon(150 - 80j) == pytest.approx((there["lat"], there["lon"]))


def test_the_reach_is_pythagoras_with_the_least_depth_sounded():
    watch, depth_m = rigged(), np.repeat([14.0, 12.0, 13.0], 100)
    keep_watch(watch, boat_fixes(np.zeros(300), depth_m=depth_m), let_go=0)
    assert watch.outlook.reach_m == pytest.approx(np.sqrt(40**2 - 12**2) + 8)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("let_go", "within_m"), [(LET_GO_S, 25), (None, 40)])
def test_it_is_quiet_through_a_swing_and_then_catches_a_drag(seed, let_go, within_m):
    place_m = night(seed, drag_mps=0.1)[0][0 if let_go else 600 :]
    watch = rigged()
    holding, _ = keep_watch(watch, boat_fixes(place_m[:-900]), let_go=let_go)
    assert np.nanmax(holding) < 0.5
    assert fixes.miss_m(watch.outlook, 0j) < min(1.5 * watch.outlook.r95_m, 8)
    dragging, _ = keep_watch(watch, boat_fixes(place_m[-900:]))
    assert (dragging[10 * within_m :] > 0.95).all()


def test_an_anchor_that_creeps_for_hours_is_not_followed():
    place_m, _ = night(0, drag_mps=0.004, drag_s=3 * HOUR, veer_deg=0)
    dragging, _ = keep_watch(rigged(), boat_fixes(place_m), let_go=LET_GO_S)
    assert dragging[-1] > 0.95
    assert 0 < 0.004 * (np.argmax(dragging > 0.95) - HOUR) < 35


@pytest.mark.parametrize("every_s", [10, 60])
def test_sparse_fixes_are_enough_and_one_wild_one_is_not(every_s):
    place_m = night(1, drag_mps=0.1)[0][::every_s]
    place_m[len(place_m) // 3] *= 3
    dragging, _ = keep_watch(rigged(), boat_fixes(place_m), every_s, let_go=LET_GO_S // every_s)
    assert np.nanmax(dragging[: HOUR // every_s]) < 0.5 < 0.95 < dragging[-1]


@pytest.mark.parametrize("doppler_mps", [0.0, 0.02])
def test_a_receiver_whose_speed_is_stuck_does_not_hide_a_drag(doppler_mps):
    rows = boat_fixes(night(0, 900, drag_mps=1.0, drag_s=120)[0], doppler_mps=doppler_mps)
    assert keep_watch(rigged(), rows, let_go=LET_GO_S)[0][-1] > 0.95


@pytest.mark.parametrize("outage_s", [60, 1])
def test_wild_fixes_after_an_outage_or_against_doppler_raise_no_alarm(outage_s):
    second = np.arange(1500)
    place_m = -46j * np.clip(second / 200, 0, 1)
    doppler_mps, step_s = abs(np.gradient(place_m)) + 0.05, np.where(second == 1000, outage_s, 1)
    shape = np.interp(second, [999, 1000, 1015, 1016], [0, 1, 1, 0])
    if outage_s == 1:
        shape = np.interp(second, [1000, 1060, 1120], [0, 1, 0])
    rows = boat_fixes(place_m - 40j * shape, 10 * shape + 2, doppler_mps=doppler_mps)
    assert np.nanmax(keep_watch(rigged(), rows, step_s, let_go=0)[0]) < 0.95


@pytest.mark.parametrize("out_m", [80, 150])
def test_a_large_stray_that_doppler_denies_raises_no_alarm_unless_it_lasts(out_m):
    second = np.arange(1500)
    place_m = -46j * np.clip(second / 200, 0, 1)
    doppler_mps = abs(np.gradient(place_m)) + np.random.default_rng(0).uniform(0, 0.1, 1500)
    for last, fires in [(0, False), (1, True)]:
        shape = np.interp(second, [1000, 1060, 1120], [0, 1, last])
        rows = boat_fixes(place_m - 1j * out_m * shape, doppler_mps=doppler_mps)
        assert (np.nanmax(keep_watch(rigged(), rows, let_go=0)[0][:1150]) > 0.95) == fires


@pytest.mark.parametrize("speed", ["none", "zero", "leaps too"])
@pytest.mark.parametrize(("out_m", "leap_s"), [(70, 1), (150, 10), (500, 1)])
def test_a_leap_too_fast_for_a_drag_raises_no_alarm_unless_it_lasts(out_m, leap_s, speed):
    second = np.arange(1500)
    for last, fires in [(0, False), (1, True)]:
        shape = np.interp(second, [1000, 1000 + leap_s, 1070, 1070 + leap_s], [0, 1, 1, last])
        place_m = -46j * np.clip(second / 200, 0, 1) - 1j * out_m * shape
        doppler_mps = {"none": np.nan, "zero": 0.0, "leaps too": abs(np.gradient(place_m))}[speed]
        rows = boat_fixes(place_m, doppler_mps=doppler_mps)
        assert (np.nanmax(keep_watch(rigged(), rows, let_go=0)[0][:1120]) > 0.95) == fires


@pytest.mark.parametrize("at_s", [20, 1000])
def test_an_alarm_does_not_end_while_she_stays_far_off(at_s):
    time_s = np.arange(at_s + 700.0)
    position = fixes.estimate(time_s, -185j * (time_s > at_s), speed_mps=0 * time_s)[1]["position"]
    place_m = np.array(list(map(Plane.about(*fixes.HOME).place_m, position.lat, position.lon)))
    rows = boat_fixes(place_m, position.r50_m, doppler_mps=0.0)
    dragging = keep_watch(rigged(), rows, let_go=10)[0]
    assert dragging[at_s + 150 :].min() > 0.95
    assert dragging[np.argmax(dragging > 0.95) :].min() > 0.5


@pytest.mark.parametrize("speed_mps", [1.5, 3, 10])
def test_a_boat_that_makes_off_is_not_taken_for_a_leap(speed_mps):
    second = np.arange(1060)
    place_m = -46j * np.clip(second / 200, 0, 1) - 1j * speed_mps * np.maximum(second - 1000, 0)
    assert keep_watch(rigged(), boat_fixes(place_m), let_go=0)[0][1040] > 0.95


def test_a_compass_shows_at_once_where_the_bow_was():
    watch = rigged()
    watch.let_go(boat_fixes(np.zeros(1), heading_deg=90.0)[0])
    assert fixes.miss_m(watch.outlook, 8 + 0j) < 1


def test_a_compass_finds_the_anchor_of_a_boat_that_does_not_swing():
    misses_m = []
    for heading_deg in (np.nan, 0.0):
        watch = rigged()
        keep_watch(watch, boat_fixes(np.full(1200, -45j), heading_deg=heading_deg, wind_mps=10.0))
        misses_m.append(fixes.miss_m(watch.outlook, 0j))
    assert misses_m[1] < 0.6 * misses_m[0]


def test_a_fix_too_poor_to_tell_is_not_taken_for_holding():
    dragging, _ = keep_watch(rigged(), boat_fixes(np.zeros(60), np.repeat([2, 200], 30)), let_go=0)
    assert dragging[20] < 0.01
    assert np.isnan(dragging[-1])


def test_it_finds_no_anchor_while_under_way_and_finds_it_once_she_lies_to_it():
    place_m = night(2, 1800, drag_s=1)[0]
    approach_m = place_m[0] + 2.0 * np.arange(-1500, 0)
    dragging, news = keep_watch(rigged(), boat_fixes(np.r_[approach_m, place_m]))
    [(found_s, heard)] = news.items()
    assert heard == News.FOUND
    assert 1500 + 500 < found_s < 1500 + 900
    assert np.nanmax(dragging) < 0.5


def test_after_weighing_it_reminds_once_at_each_stop():
    watch = rigged()
    watch.weigh()
    place_m = np.r_[np.zeros(HOUR), 2.0 * np.arange(600), np.full(HOUR, 1200.0)]
    dragging, news = keep_watch(watch, boat_fixes(place_m))
    assert list(news.values()) == [News.UNWATCHED] * 2
    assert watch.phase == Phase.WEIGHED
    assert np.isnan(dragging).all()


def test_veering_keeps_the_anchor_and_lengthens_the_reach():
    place_m, watch = night(3, veer_deg=0)[0], rigged()
    place_m[1800:] *= np.interp(np.arange(len(place_m) - 1800), [0, 90], [1, 66 / 46])
    keep_watch(watch, boat_fixes(place_m[:1800]), let_go=LET_GO_S)
    watch.veer(60)
    dragging, _ = keep_watch(watch, boat_fixes(place_m[1800:]))
    assert dragging.max() < 0.5
    assert fixes.miss_m(watch.outlook, 0j) < 6


@pytest.mark.parametrize("cut_s", [400, 2001])
def test_a_restored_watch_goes_on_exactly_as_it_would_have(cut_s):
    rows = boat_fixes(night(0, 2400, drag_mps=0.2, drag_s=300)[0][300:])
    first, second = rigged(), rigged()
    keep_watch(first, rows[:cut_s])
    second.restore(json.loads(json.dumps(first.saved(), default=np.ndarray.tolist)))
    np.testing.assert_array_equal(*(keep_watch(w, rows[cut_s:])[0] for w in (first, second)))
    assert second.outlook.dragging > 0.95


@pytest.mark.parametrize("name", ["laspalmas-1117", "nelson-arriving"])
def test_a_real_night_is_quiet_until_a_drag_is_added(data, name):
    log = boats.RealLog(data / "gps-wide" / "boats" / f"{name}.nmea.gz")
    assert 10 < log.dragged_m(boats.REAL_NIGHTS[name], 1j) < 100

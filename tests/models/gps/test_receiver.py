"""The default model on simulated receivers, as alerts and traces see it."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamuncertain.models.gps.fix import Fix
from streamuncertain.models.gps.receiver import Receivers
from streamuncertain.pipeline.driver import FIX_COLUMNS
from tests import fixes
from tests.pipelines import NOON_S, plan_of, sensor_log, story

GOOD_SKY = {"hdop": 1.0, "satellites": 10}
ANCHOR_WATCH = """
    sources: {gps: {driver: nmea, stale_after: 1 h}}
    zones: {swing: {circle: {lat: 48.1, lon: 11.5, radius: 30 m}}}
    alerts: {dragging: {when: "outside(gps.position, swing)"}}
"""


@pytest.fixture
def rng():
    return np.random.default_rng(3)


@pytest.fixture
def alarms(tmp_path):
    """When an anchor watch of 30 m fires, for fixes at these times and places."""

    def replay(time_s, place_m, speed_mps=None, course_deg=None):
        columns = fixes.lat_lon(place_m) | GOOD_SKY | {"speed": speed_mps, "course": course_deg}
        given = {
            name: column + 0 * time_s for name, column in columns.items() if column is not None
        }
        log = sensor_log(
            tmp_path, "gps", zip(time_s, *given.values(), strict=True), ",".join(given)
        )
        events = story(plan_of(tmp_path, ANCHOR_WATCH), log)
        return [time for time, *what in events if what == ["dragging", "firing"]]

    return replay


def test_a_fix_has_the_columns_of_a_position_source():
    assert Fix._fields == FIX_COLUMNS


@pytest.mark.parametrize(("drag_mps", "within_s"), [(0.2, 60), (0.05, 240)])
@pytest.mark.parametrize("receiver", ["honest", "no course", "zero speed", "no speed", "frozen"])
def test_a_dragging_boat_raises_the_alarm(alarms, rng, receiver, drag_mps, within_s):
    time_s = np.arange(1800.0)
    truth_m = np.maximum(time_s - 600, 0) * drag_mps + 0j
    place_m = truth_m + fixes.drifting_error(rng, len(time_s))
    reported = fixes.doppler(rng, np.gradient(truth_m))
    if receiver == "no course":
        del reported["course_deg"]
    elif receiver == "no speed":
        reported = {}
    elif receiver != "honest":
        reported = {"speed_mps": 0.0, "course_deg": 0.0}
    if receiver == "frozen":
        place_m = truth_m.real // 8 * 8
    late_s = alarms(time_s, place_m, **reported)[0] - (600 + 30 / drag_mps)
    assert -1 / drag_mps < late_s < within_s


@pytest.mark.parametrize(
    ("jump_m", "outage_s"), [*product([45, 300], [0, 60, 900]), (5000, 0), (5000, 60)]
)
def test_a_jump_is_an_exit_only_if_it_lasts(alarms, rng, jump_m, outage_s):
    count = np.arange(400)
    time_s, error_m = count + (count >= 300) * float(outage_s), fixes.drifting_error(rng, 400)
    still = fixes.doppler(rng, 0j * count)
    assert alarms(time_s, error_m + jump_m * (abs(count - 301) <= 1), **still) == []
    [fired_s] = alarms(time_s, error_m + jump_m * (count >= 300), **still)
    assert 3 <= fired_s - time_s[300] <= 20


@pytest.mark.parametrize("wild_m", [280, 5000])
def test_a_first_fix_is_an_exit_only_if_the_second_agrees(alarms, rng, wild_m):
    time_s, error_m = np.arange(30.0), fixes.drifting_error(rng, 30)
    assert alarms(time_s, error_m + wild_m * (time_s == 0)) == []
    assert alarms(time_s, error_m + wild_m) == [1]


def test_a_tracker_that_reports_seldom_is_believed_at_once(alarms):
    time_s = np.arange(10) * 900.0
    assert alarms(time_s, 2000 * (time_s >= 4500), speed_mps=0.0) == [4500]


def test_a_tracker_that_wakes_far_away_is_believed_at_once(alarms):
    time_s = np.r_[0:200:2.0, 920]
    assert alarms(time_s, 4000 * (time_s > 900), speed_mps=0.0) == [920]


@pytest.mark.parametrize(
    ("step_s", "jump_m", "false_fixes"),
    [(60, 130, 1), (30, 23_000, 2), (30, 23_000, 3), (120, 23_000, 2)],
)
def test_a_parked_tracker_must_repeat_a_jump_and_an_impossible_one_more_often(
    alarms, rng, step_s, jump_m, false_fixes
):
    count, error_m = np.arange(30), 2 * fixes.noise(rng, 30)
    away = (count >= 15) & (count < 15 + false_fixes)
    assert alarms(count * step_s * 1.0, error_m + jump_m * away) == []
    [fired_s] = alarms(count * step_s * 1.0, error_m + jump_m * (count >= 15))
    assert fired_s <= (16 + false_fixes) * step_s


@pytest.mark.parametrize("moved_m", [40, 80, 300])
@pytest.mark.parametrize("step_s", [60, 600, 3600])
def test_a_sparse_tracker_that_has_stood_still_is_followed_when_it_moves(rng, step_s, moved_m):
    count = np.arange(60)
    truth_m = moved_m * (count >= 50) + 0j
    _, values = fixes.estimate(count * step_s, truth_m + 2 * fixes.noise(rng, 60), accuracy_m=5)
    assert fixes.miss_m(values["position"], truth_m)[52:].max() < 10


@pytest.mark.parametrize("step_s", [30, 300, 3600])
def test_a_sparse_trackers_journeys_are_not_learnt_as_its_error(rng, step_s):
    truth_m = np.cumsum(500 * fixes.noise(rng, 200) * (rng.random(200) < 0.5))
    _, values = fixes.estimate(np.arange(200) * step_s, truth_m + 3 * fixes.noise(rng, 200))
    position = values["position"]
    assert np.median(position.r50_m) < 8
    assert np.mean(fixes.miss_m(position, truth_m) < position.r95_m) > 0.9


def test_an_outlier_does_not_widen_its_neighbours(rng):
    time_s, error_m = np.arange(400.0), fixes.drifting_error(rng, 400)
    clean, spiked = (
        fixes.estimate(time_s, error_m + spike_m * (time_s == 300), **GOOD_SKY)[1]["position"]
        for spike_m in (0, 200)
    )
    assert (spiked.r95_m[301:] < 1.5 * clean.r95_m[301:]).all()
    assert fixes.miss_m(spiked, 0 * time_s)[300] < 5
    east_m = spiked.east_m[[300]].sample(4000, seed=0)
    assert np.mean(east_m > 100) == pytest.approx(0.01, abs=0.01)
    assert np.mean(east_m > 100) > 0


def test_a_first_fix_from_five_satellites_is_too_vague_to_raise_an_alarm(rng):
    first = np.arange(60) == 0
    place_m = fixes.drifting_error(rng, 60) + 280 * first
    _, values = fixes.estimate(
        np.arange(60.0), place_m, satellites=9 - 4 * first, hdop=1 + 2 * first
    )
    assert values["position"].r95_m[0] > 280
    assert fixes.miss_m(values["position"], 0 * place_m)[1:].max() < 6


@pytest.mark.parametrize(("speed_mps", "least_m", "most_m"), [(1.0, 200, 400), (0.0, 0, 3)])
def test_a_position_that_has_frozen_under_way_grows_vague(speed_mps, least_m, most_m):
    _, values = fixes.estimate(np.arange(300.0), np.zeros(300), speed_mps=speed_mps, **GOOD_SKY)
    assert least_m < values["position"].r50_m[-1] < most_m


@pytest.mark.parametrize("reported", [[np.nan], [0], [36, 36, 0]])
@pytest.mark.parametrize("step_s", [10, 30, 60])
def test_sparse_fixes_show_a_speed_that_is_missing_or_written_as_zero(rng, reported, step_s):
    time_s = np.arange(21.0) * step_s
    place_m = 36 * time_s + 3 * fixes.noise(rng, 21)
    _, values = fixes.estimate(time_s, place_m, speed_mps=np.resize(reported, 21))
    assert (values["speed"][4:] > 100 / 3.6).pr(0.95, seed=0).accepted.all()


def test_a_zero_is_believed_of_a_tracker_that_has_pulled_up():
    time_s = np.arange(10.0) * 60
    speed_mps = 15.0 * (time_s < 500)
    _, values = fixes.estimate(time_s, 15 * np.minimum(time_s, 510), speed_mps=speed_mps)
    assert (values["speed"][[9]] < 1).pr(0.95, seed=0).accepted.all()


def test_two_vague_fixes_are_no_speed(rng):
    time_s = np.arange(30.0) * 10
    vague = (time_s == 200) | (time_s == 210)
    place_m = 4 * fixes.noise(rng, 30) + vague * (time_s - 190) * 70
    _, values = fixes.estimate(time_s, place_m, accuracy_m=np.where(vague, 1000, 10))
    assert not (values["speed"][1:] > 10).pr(0.5, seed=0).accepted.any()


def test_a_forgotten_devices_place_is_taken_afresh():
    columns = np.full((10, 3), np.nan)
    columns[:2] = [[48.1, 48.1, 10.0], [11.5, 11.5, 20.0]]
    found = Receivers().follow(np.zeros(3, np.int64), np.array([np.inf, 1, np.inf]), columns)
    assert (found["lat"][2], found["r95_m"][2]) == (10.0, found["r95_m"][0])


def test_a_vague_fix_is_no_exit_and_leaves_no_trace(rng):
    time_s = np.arange(200.0)
    vague = time_s == 100
    place_m = fixes.drifting_error(rng, 200) + 800 * vague
    _, values = fixes.estimate(time_s, place_m, accuracy_m=np.where(vague, 1500, 4))
    miss_m = fixes.miss_m(values["position"], 0 * time_s)
    assert miss_m[100] < values["position"].r50_m[100]
    assert miss_m[101:].max() < 6
    assert values["position"].r50_m[101:].max() < 6


MOVES = {
    "swinging boat": lambda t: 20 * np.exp(1j * np.sin(t * 2 * np.pi / 240)),
    "walker": lambda t: 60 * np.sin(t / 60) + 40j * np.sin(t / 40),
    "car": lambda t: 300 * np.sin(t / 15) + 400j * np.sin(t / 25),
    "aircraft": lambda t: 5000 * np.exp(1j * t / 25),
}


@pytest.mark.parametrize("has_doppler", [True, False])
@pytest.mark.parametrize("step_s", [0.05, 1, 10])
@pytest.mark.parametrize("move", MOVES)
def test_movement_is_followed_without_lag(rng, move, step_s, has_doppler):
    time_s = np.arange(0, 600, step_s)
    truth_m = MOVES[move](time_s)
    velocity = (MOVES[move](time_s + 1e-3) - truth_m) / 1e-3
    error_m = fixes.drifting_error(rng, len(time_s), step_s=step_s)
    reported = fixes.doppler(rng, velocity) if has_doppler else {}
    _, values = fixes.estimate(time_s, truth_m + error_m, **reported, **GOOD_SKY)
    position, settled = values["position"], time_s > 40
    miss_m = fixes.miss_m(position, truth_m)[settled]
    # Without Doppler, slow movement passes in part for wander.
    is_ambiguous = not has_doppler and move in ("swinging boat", "walker")
    assert miss_m.mean() < (1.5 if is_ambiguous else 1.3) * abs(error_m[settled]).mean()
    assert np.mean(miss_m < position.r95_m[settled]) > 0.95
    assert np.median(position.r50_m) < (13 if is_ambiguous else 7)


@pytest.mark.parametrize("home", [(0, 180), (-16.8, -179.9999), (84, 30), (-89.9, 0)])
def test_no_place_on_earth_is_special(rng, home):
    time_s = np.arange(200.0)
    place_m = (time_s - 100) * 0.5 + fixes.drifting_error(rng, 200)
    usual, there = (fixes.estimate(time_s, place_m, at)[1]["position"] for at in (fixes.HOME, home))
    assert fixes.miss_m(there, place_m, home) == pytest.approx(
        fixes.miss_m(usual, place_m), abs=0.1
    )
    assert abs(there.lon).max() <= 180


def test_the_region_widens_for_a_receiver_that_wanders_behind_a_good_hdop(rng):
    time_s = np.arange(3000.0)
    error_m = fixes.drifting_error(rng, 3000, sigma_m=10)
    _, values = fixes.estimate(time_s, error_m, **fixes.doppler(rng, 0j * time_s), **GOOD_SKY)
    position = values["position"]
    assert np.mean(fixes.miss_m(position, 0 * time_s) < position.r95_m) > 0.95
    assert np.mean(abs(error_m) < position.r95_m[0]) < 0.6


def test_repeated_fixes_do_not_average_a_constant_bias_away():
    time_s = np.arange(20_000.0)
    _, values = fixes.estimate(time_s, 0 * time_s, speed_mps=0, hdop=0.5, satellites=12)
    assert values["position"].r95_m.min() > 3.5


def test_what_the_receiver_says_of_a_fix_sets_its_width():
    def r95_m(**columns):
        return fixes.estimate([NOON_S], [0], **GOOD_SKY | columns)[1]["position"].r95_m[0]

    assert r95_m(quality=4) < 0.2 < r95_m(quality=5) < 2 < r95_m() < r95_m(quality=6)
    assert r95_m() < r95_m(satellites=6) < r95_m(satellites=6, hdop=4) < r95_m(satellites=4)
    assert r95_m(sigma_east_m=9, sigma_north_m=9) > r95_m() == r95_m(sigma_east_m=9)
    assert r95_m(accuracy_m=0) == r95_m()


def _or_missing(low, high):
    return st.floats(low, high) | st.just(np.nan)


ANY_RECORD = st.tuples(
    st.integers(0, 2),
    st.sampled_from([0, 1e-3, 0.05, 1, 1, 1, 5, 900, 1e8, np.inf]),
    st.sampled_from([np.nan, -90, 0, 48.1, 48.10001, 48.101, 90]),
    st.sampled_from([-180, 11.5, 11.5, 11.50001, 180]),
    *(_or_missing(0, most) for most in (1e4, 360, 9999, 99, 9, 1e7, 1e7, 1e7)),
)


@given(st.lists(ANY_RECORD, min_size=1, max_size=40))
def test_any_fix_has_an_estimate_whatever_its_batch_and_its_neighbours(rows):
    device, step_s, *columns = np.array(rows).T.copy()
    device, columns = device.astype(np.int64), np.array(columns)
    estimates = Receivers().follow(device, step_s, columns)
    together = estimates.view(float).reshape(len(device), -1).T
    assert (np.isfinite(together[:7]) == ~np.isnan(columns[0])).all()
    assert not np.isinf(together).any()

    alone = [Receivers() for _ in range(3)]
    for row, own in enumerate(device):
        found = alone[own].follow(np.zeros(1, np.int64), step_s[[row]], columns[:, [row]].copy())
        np.testing.assert_array_equal(found.view(float), together[:, row])


def test_a_record_without_a_fix_changes_nothing(rng):
    time_s = np.arange(100.0)
    place_m = time_s + fixes.drifting_error(rng, 100)
    holed_m = np.where(time_s % 2, np.nan, place_m)
    holed = fixes.estimate(time_s, holed_m)[1]["position"]
    sparse = fixes.estimate(time_s[::2], place_m[::2])[1]["position"]
    assert np.array_equal(holed.lon[::2], sparse.lon)
    assert np.isnan(holed.east_m.sample(2, seed=0)[1::2]).all()


@pytest.mark.parametrize("step_s", [1, 0.2, 0.1])
def test_a_jump_spread_over_several_fixes_is_no_exit_but_a_departure_is(alarms, rng, step_s):
    time_s = np.arange(0, 100, step_s)
    error_m = fixes.drifting_error(rng, len(time_s), step_s=step_s)
    still = fixes.doppler(rng, 0j * time_s)
    slide_m = np.interp(time_s, [60, 62, 63, 65], [0, 100, 100, 0])
    assert alarms(time_s, error_m + slide_m, **still) == []
    [fired_s] = alarms(time_s, error_m + 20 * np.maximum(time_s - 60, 0), **still)
    assert fired_s < 68


@pytest.mark.parametrize("stuck_mps", [0, 0.3, 5, 30])
def test_lasting_movement_overrules_a_speed_that_has_stuck(rng, stuck_mps):
    time_s = np.arange(200.0)
    place_m = 20 * time_s + fixes.drifting_error(rng, 200)
    _, values = fixes.estimate(time_s, place_m, speed_mps=stuck_mps, course_deg=90)
    assert (abs(values["speed"][30:] - 20) < 4).pr(0.95, seed=0).accepted.all()


@pytest.mark.parametrize(("noise_mps", "widest_mps"), [(0.05, 1.4), (0.5, 4)])
def test_the_speeds_band_follows_its_own_noise(rng, noise_mps, widest_mps):
    time_s = np.arange(1000.0)
    place_m = 4 * time_s + fixes.drifting_error(rng, 1000, sigma_m=1)
    heard_mps = rng.normal(4, noise_mps, 1000)
    _, values = fixes.estimate(time_s, place_m, speed_mps=heard_mps, course_deg=90, **GOOD_SKY)
    low, high = values["speed"][100:].quantile([0.025, 0.975], seed=0, samples=500)
    assert np.mean((low < 4) & (high > 4)) > 0.95
    assert np.median(high - low) < widest_mps


def test_without_doppler_a_rougher_receiver_is_trusted_less(rng):
    time_s = np.arange(1000.0)
    walk_m = np.cumsum(fixes.noise(rng, 1000))
    widths_m = [
        fixes.estimate(time_s, size * walk_m)[1]["position"].r95_m[-1] for size in (0.1, 0.5, 2, 4)
    ]
    assert widths_m == sorted(widths_m)


@pytest.mark.parametrize("has_doppler", [True, False])
def test_a_fast_receiver_may_be_logged_in_whole_seconds(rng, has_doppler):
    count = np.arange(500)
    truth_m = 4.0 * count + 0j
    reported = fixes.doppler(rng, 20 + 0j * count) if has_doppler else {}
    place_m = truth_m + fixes.drifting_error(rng, 500, step_s=0.2)
    _, values = fixes.estimate(count // 5 * 1.0, place_m, **reported, **GOOD_SKY)
    position = values["position"]
    assert np.mean(fixes.miss_m(position, truth_m) < position.r95_m) > 0.95
    assert np.median(position.r50_m) < 8
    assert values["speed"][50:].quantile(0.5, seed=0, samples=200) == pytest.approx(20, abs=1.5)


def test_a_track_with_one_time_throughout_is_followed_and_has_no_speed():
    place_m = 10.0 * np.arange(30)
    _, values = fixes.estimate([NOON_S] * 30, place_m)
    assert fixes.miss_m(values["position"], place_m).max() < 0.01
    assert np.isnan(values["speed"].sample(2, seed=0)).all()


@pytest.mark.parametrize(("before_mps", "has_doppler"), [(0, True), (11, True), (11, False)])
def test_a_car_that_speeds_up_in_a_tunnel_is_believed_at_its_end(rng, before_mps, has_doppler):
    time_s = np.r_[0:100.0, 145:160]
    velocity = np.where(time_s < 100, before_mps, 20) + 0j
    truth_m = velocity * (time_s - 99)
    reported = fixes.doppler(rng, velocity) if has_doppler else {}
    _, values = fixes.estimate(time_s, truth_m + fixes.drifting_error(rng, 115), **reported)
    assert fixes.miss_m(values["position"], truth_m)[100:].max() < 10


def test_without_doppler_fixes_that_slide_away_and_jump_back_are_trusted_less():
    time_s = np.arange(1200.0)
    truth_m = 10 * time_s + 0j
    _, values = fixes.estimate(time_s, truth_m + 1j * (time_s % 60), **GOOD_SKY)
    inside = fixes.miss_m(values["position"], truth_m) < values["position"].r95_m
    assert inside[600:].mean() > 0.85


@pytest.mark.parametrize(
    ("step_s", "silence_s", "moved_m", "stated"),
    [
        (300, 300, 11_000, {"accuracy_m": 8}),
        (120, 120, 3000, {"accuracy_m": 8}),
        (2, 720, 400, {"accuracy_m": 8}),
        (60, 180, 4000, {"speed_mps": 0}),
        (60, 180, 400, {"accuracy_m": 8}),
        (600, 40, 400, {"accuracy_m": 20}),
        (120, 90, 150, {"accuracy_m": 8, "speed_mps": 0}),
    ],
)
def test_one_fix_is_enough_after_a_journey_that_there_was_time_for(
    rng, step_s, silence_s, moved_m, stated
):
    time_s = np.r_[np.arange(20.0) * step_s, 19 * step_s + silence_s]
    _, values = fixes.estimate(time_s, np.r_[fixes.noise(rng, 20), moved_m], **stated)
    assert (values["position"].east_m[[20]] > -100).pr(0.97, seed=0).accepted.all()
    assert fixes.miss_m(values["position"], np.full(21, moved_m))[20] < 10


@pytest.mark.parametrize("step_s", [120, 300])
def test_a_tracker_that_says_it_is_parked_must_repeat_a_short_jump(alarms, rng, step_s):
    count, error_m = np.arange(30.0), 2 * fixes.noise(rng, 30)
    assert alarms(count * step_s, error_m + 200 * (count == 15), speed_mps=0.0) == []
    assert alarms(count * step_s, error_m + 200 * (count >= 15), speed_mps=0.0) == [16 * step_s]


@pytest.mark.parametrize(("silence_s", "jump_m"), [(60, 400), (10, 400), (40, 20_000)])
def test_a_phones_jump_is_doubted_on_schedule_or_at_an_unlikely_speed(rng, silence_s, jump_m):
    time_s = np.r_[np.arange(20.0) * 60, 19 * 60 + silence_s]
    _, values = fixes.estimate(time_s, np.r_[fixes.noise(rng, 20), jump_m], accuracy_m=8)
    assert fixes.miss_m(values["position"], np.zeros(21))[20] < 10


@pytest.mark.parametrize("wild_m", [280, 5000])
def test_a_wild_first_fix_does_not_outweigh_the_second(rng, wild_m):
    place_m = fixes.drifting_error(rng, 30) + wild_m * (np.arange(30) == 0)
    _, values = fixes.estimate(np.arange(30.0), place_m, **GOOD_SKY)
    assert fixes.miss_m(values["position"], 0 * place_m)[1:].max() < 6


def test_a_wild_fix_from_few_satellites_after_an_outage_is_vague(rng):
    count = np.arange(100)
    place_m = fixes.drifting_error(rng, 100) + 700 * (count == 50)
    _, values = fixes.estimate(
        count + 600.0 * (count >= 50), place_m, satellites=9 - 4 * (count == 50)
    )
    assert values["position"].r95_m[50] > 700
    assert fixes.miss_m(values["position"], 0 * place_m)[51:].max() < 6


def test_several_wild_first_fixes_from_five_satellites_are_all_vague(rng):
    first = np.arange(60) < 4
    place_m = fixes.drifting_error(rng, 60) + 700 * first
    _, values = fixes.estimate(np.arange(60.0), place_m, satellites=9 - 4 * first)
    assert values["position"].r95_m[first].min() > 700
    assert fixes.miss_m(values["position"], 0 * place_m)[~first].max() < 6


def test_a_sparse_position_that_has_frozen_under_way_grows_vague():
    _, values = fixes.estimate(np.arange(10.0) * 30, np.zeros(10), speed_mps=1, **GOOD_SKY)
    assert values["position"].r50_m[-1] > 200


@pytest.mark.parametrize("step_s", [1, 5])
def test_a_zero_among_dense_fixes_at_speed_is_no_stop(rng, step_s):
    time_s = np.arange(40.0) * step_s
    place_m = 36 * time_s + fixes.drifting_error(rng, 40)
    _, values = fixes.estimate(time_s, place_m, speed_mps=np.resize([36, 36, 0], 40))
    assert (values["speed"][4:] > 100 / 3.6).pr(0.95, seed=0).accepted.all()


def test_a_jump_in_doubt_may_share_a_batch_with_a_row_that_has_no_fix():
    place_m = np.r_[np.zeros(30), 200, np.nan, 0]
    position = fixes.estimate(np.arange(33.0), place_m, **GOOD_SKY)[1]["position"]
    assert np.isnan(position.east_m.sample(4, seed=0)).any(axis=1).nonzero()[0].tolist() == [31]
    assert position.reach_m[30] > position.reach_m[32] + 100


def test_a_jump_in_doubt_ends_with_a_far_better_fix_of_the_same_second():
    time_s, accuracy_m = np.r_[0:31.0, 30], np.r_[np.full(31, 12), 1]
    _, values = fixes.estimate(time_s, 900 * (np.arange(32) == 30), accuracy_m=accuracy_m)
    assert fixes.miss_m(values["position"], 0 * time_s)[31] < 5


def test_a_far_better_fix_of_the_same_second_is_taken():
    _, values = fixes.estimate([NOON_S, NOON_S], [800, 0], accuracy_m=np.array([1500, 4]))
    assert fixes.miss_m(values["position"], [0, 0])[1] < 5

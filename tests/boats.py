"""Simulated boats at anchor, and an anchor watch run on fixes. Places are east + north · i."""

import numpy as np
from scipy.signal import lfilter

from streamuncertain.models.anchor.plane import Plane
from streamuncertain.models.anchor.samples import BoatFix
from streamuncertain.models.anchor.tackle import Tackle
from streamuncertain.models.anchor.watch import AnchorWatch
from streamuncertain_drivers.nmea import Nmea
from tests import fixes
from tests.logs import read_whole

LET_GO_S = 60
REAL_NIGHTS = {
    "laspalmas-1117": 30,
    "laspalmas-1118": 40,
    "poros-night": 25,
    "nelson-arriving": 30,
    "havel-anchored": 15,
}
"""Logs of boats at anchor, each with a cable in metres that suits its swing."""


def swinging(rng, seconds, cable_m=40.0, bow_to_gps_m=8.0, veer_deg=90.0):
    """The antenna's place each second about the anchor, and the heading.

    The bow is pushed by a gusty wind and by her own sheering, against the water and a cable that
    stiffens as it straightens. The wind veers in the middle of the night.
    """
    gusts = lfilter([0.06], [1, -0.98], fixes.noise(rng, seconds))
    second, wind_from = np.arange(seconds), rng.uniform(0, 2 * np.pi)
    veered = np.radians(veer_deg) * np.clip((second - seconds / 2) / 600, 0, 1)
    downwind = -np.exp(1j * (wind_from - veered))
    sheer = 0.5j * np.sin(2 * np.pi * second / rng.uniform(90, 180))
    push = 0.04 * downwind * (1 + 0.7 * gusts + sheer) * (second > LET_GO_S)
    longest_m, bow, way, bows = 0.98 * cable_m, 0j, 0j, []
    for force in push.tolist():
        taut = min(abs(bow) / longest_m, 0.995)
        way += force - 0.1 * way - bow / longest_m * 0.004 * taut**4 / (1 - taut)
        bow += way
        bow *= min(1, longest_m / max(abs(bow), 1e-9))
        bows.append(bow)
    heading = -downwind * np.exp(-0.5 * sheer * (second > LET_GO_S))
    return np.array(bows) - bow_to_gps_m * heading, fixes.bearing_deg(heading)


def boat_fixes(place_m, r50_m=2.0, **instruments):
    return _rows({"r50_m": r50_m, **fixes.lat_lon(place_m), **instruments})


def _rows(columns):
    count = len(columns["lat"])
    lists = [np.broadcast_to(columns.get(name, np.nan), count).tolist() for name in BoatFix._fields]
    return [BoatFix(*row) for row in zip(*lists, strict=True)]


def keep_watch(watch, night, step_s=1.0, let_go=None):
    """The probability of dragging after each fix, and the news by row. `let_go` is a row."""
    dragging, news = [], {}
    steps_s = np.broadcast_to(step_s, len(night)).tolist()
    for place, fix in enumerate(night):
        if heard := watch.follow(steps_s[place], fix):
            news[place] = heard
        if place == let_go:
            watch.let_go(fix)
        dragging.append(watch.outlook.dragging)
    return np.array(dragging), news


class RealLog:
    """A receiver's log, about its own median, which can be made to follow a path."""

    def __init__(self, path):
        log = vars(read_whole(Nmea().read_log, path))
        valid = ~np.isnan(log["lat"])
        time_s, lat, lon = (np.array(log[name])[valid] for name in ("time_s", "lat", "lon"))
        names = ("speed_mps", "course_deg", "hdop", "satellites", "quality")
        self._columns = {name: np.array(log[name])[valid] for name in names if name in log}
        plane = Plane.about(np.median(lat), np.median(lon))
        self.place_m = np.array(list(map(plane.place_m, lat, lon)))
        self.time_s, self.step_s = time_s - time_s[0], np.diff(time_s, prepend=time_s[0]).clip(0)

    def fixes(self, path_m=0j, **instruments):
        """The GPS model's estimates, with the path added to both position and Doppler."""
        columns, path_m = dict(self._columns), path_m + 0 * self.place_m
        way_mps = np.diff(path_m, prepend=path_m[0]) / self.step_s.clip(0.01)
        if way_mps.any():
            course = np.radians(90 - np.nan_to_num(columns["course_deg"], nan=self.time_s * 137))
            way_mps += columns["speed_mps"] * np.exp(1j * course)
            columns["speed_mps"] = abs(way_mps)
            columns["course_deg"] = fixes.bearing_deg(way_mps) + 0 * columns["course_deg"]
        position = fixes.estimate(self.time_s, self.place_m + path_m, **columns)[1]["position"]
        instruments["doppler_mps"] = columns["speed_mps"]
        return _rows({name: getattr(position, name) for name in BoatFix._fields[:3]} | instruments)

    def dragged_m(self, cable_m, direction):
        """How far a drag at 0.2 m/s, in the last ten minutes, goes before an unmarked alarm."""
        gone_m = 0.2 * np.maximum(self.time_s - self.time_s[-1] + 600, 0)
        watch = AnchorWatch(Tackle(cable_m, 5))
        dragging, _ = keep_watch(watch, self.fixes(gone_m * direction), self.step_s)
        return gone_m[dragging > 0.95].min(initial=np.inf)

"""Logs with a truth, laid flat. Places are metres east + north · i."""

import csv
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import numpy as np

from streamuncertain.files import open_bytes
from streamuncertain.models.earth import Ground
from streamuncertain.models.gps.fix import Fix
from streamuncertain.models.gps.receiver import Receivers
from streamuncertain.pipeline.driver import Log
from streamuncertain_drivers.nmea import Nmea

KINDS = ("static", "moving", "sparse")
REPORTED = Fix._fields[2:]

# A log's source is its name up to the first hyphen. These public logs share a receiver or a site.
SAME_SOURCE = {
    "guaiba": "mtk3339",
    "ntu": "gsdc",
    "tomales": "redwood",
    "sipoo": "kirkkonummi",
    "cambridge": "poros",
    "google": "charleston",
}
EAST_M_PER_DEGREE, NORTH_M_PER_DEGREE = 111_319.49, 110_574.28  # At the equator.


@dataclass(frozen=True)
class Track:
    """A receiver's fixes beside the truth, which is NaN where the reference has a gap."""

    name: str
    kind: str
    time_s: np.ndarray
    fix_m: np.ndarray
    truth_m: np.ndarray
    true_speed_mps: np.ndarray
    reported: dict[str, np.ndarray]

    @property
    def source(self) -> str:
        first = self.name.split("-")[0]
        return SAME_SOURCE.get(first, first)

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, rows: Any) -> Self:
        arrays = (self.time_s, self.fix_m, self.truth_m, self.true_speed_mps)
        reported = {name: column[rows] for name, column in self.reported.items()}
        return type(self)(self.name, self.kind, *(array[rows] for array in arrays), reported)

    def reporting(self, **columns: np.ndarray) -> Self:
        return replace(self, reported=self.reported | columns)

    def without(self, *names: str) -> Self:
        return self.reporting(**dict.fromkeys(names, np.full(len(self), np.nan)))

    def thinned(self, interval_s: float) -> Self:
        return self[np.unique(self.time_s // interval_s, return_index=True)[1]]

    def follow(self, weights: dict[str, float]) -> tuple[np.recarray, np.ndarray]:
        """The model's estimates, and the place of each."""
        degrees = self.fix_m.imag / NORTH_M_PER_DEGREE, self.fix_m.real / EAST_M_PER_DEGREE
        fixes = np.array([*degrees, *(self.reported[name] for name in REPORTED)])
        step_s = np.diff(self.time_s, prepend=-np.inf)
        found = Receivers(weights=weights).follow(np.zeros(len(self), np.int64), step_s, fixes)
        place_m = found["lon"] * EAST_M_PER_DEGREE + 1j * found["lat"] * NORTH_M_PER_DEGREE
        return found.view(np.recarray), place_m


def read_tracks(folder: Path) -> list[Track]:
    """Each log that has a NAME.truth.csv beside it, in a folder named for its kind."""
    truths = sorted(path for path in folder.rglob("*.truth.csv") if path.parent.name in KINDS)
    return [
        _read_track(path, truth)
        for truth in truths
        for path in truth.parent.glob(f"{truth.name.split('.')[0]}.*")
        if path != truth
    ]


def _read_track(path: Path, truth_path: Path) -> Track:
    with open_bytes(path) as stream:
        parts = list(Nmea().read_log(Log(path, stream, Counter())))
    time_s = np.concatenate([part.time_s for part in parts])
    columns = {
        name: np.concatenate([part.columns.get(name, part.time_s * np.nan) for part in parts])
        for name in Fix._fields
    }
    lat, lon, speed_mps = _truth_at(time_s, truth_path)
    origin = Ground.at(*(np.nanmedian([columns[name]], axis=1) for name in ("lat", "lon")))

    def flat_m(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        east_m, north_m = origin.way_to(Ground.at(lat, lon).point_m)
        return east_m + 1j * north_m

    fix_m = flat_m(columns.pop("lat"), columns.pop("lon"))
    name, kind = path.name.split(".")[0], path.parent.name
    track = Track(name, kind, time_s - time_s[0], fix_m, flat_m(lat, lon), speed_mps, columns)
    return track[np.isfinite(fix_m)]


def _truth_at(time_s: np.ndarray, path: Path) -> list[np.ndarray]:
    """Latitude, longitude and speed. A file of one row is of a receiver that stood still."""
    rows = list(csv.DictReader(path.read_text().splitlines()))
    columns = [[float(row[name] or "nan") for row in rows] for name in ("lat", "lon", "speed_mps")]
    if len(rows) == 1:
        return [np.full(len(time_s), column[0]) for column in columns]
    known_s = np.array([datetime.fromisoformat(row["time"]).timestamp() for row in rows])
    after = known_s.searchsorted(time_s).clip(1, len(rows) - 1)
    is_near = np.minimum(abs(known_s[after] - time_s), abs(known_s[after - 1] - time_s)) < 0.6
    return [np.where(is_near, np.interp(time_s, known_s, column), np.nan) for column in columns]

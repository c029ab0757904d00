"""The cost of a fix in the GPS model and in a speed prior, beside a filterpy Kalman filter."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from filterpy.kalman import KalmanFilter

from benchmarks.timing import Result, best_s
from streamuncertain.core.arrays import Floats
from streamuncertain.pipeline.batch import Batch, Records
from streamuncertain.pipeline.stage import Scope
from streamuncertain.stages.priors.stage import Priors
from streamuncertain_drivers.nmea import Nmea
from tests import fixes
from tests.records import records_at

BATCH = 4000
Part = tuple[Records, dict[str, Floats]]


def run(seed: int) -> Iterator[Result]:
    rng = np.random.default_rng(seed)
    for count, batch in ((20_000, BATCH), (200_000, BATCH), (2000, 1)):
        time_s = np.arange(float(count))
        truth_m = 250 * np.sin(time_s / 150) + 150j * np.sin(time_s / 110)
        place_m = truth_m + fixes.drifting_error(rng, count)
        columns = fixes.lat_lon(place_m) | fixes.doppler(rng, np.gradient(truth_m))
        records = records_at(time_s)
        parts = [
            (records[rows], {name: column[rows] for name, column in columns.items()})
            for rows in np.arange(count).reshape(-1, batch)
        ]
        size = f"{count:,} fixes, {batch:,} at a time"
        peer_us = 1e6 * best_s(partial(_by_filterpy, place_m[:2000])) / 2000
        model_us = 1e6 * best_s(partial(_estimate, parts)) / count
        yield Result(f"GPS model, {size}", model_us, "µs/fix", "filterpy", peer_us)
        for case, decide in (("walking prior", False), ("walking prior and a decision", True)):
            span_s = best_s(partial(_sharpen, _estimate(parts), decide))
            yield Result(f"{case}, {size}", 1e6 * span_s / count, "µs/fix")


def _estimate(parts: list[Part]) -> list[Batch]:
    model = Nmea().estimator("gps")
    return [Batch(records, model(records, columns)) for records, columns in parts]


def _sharpen(batches: list[Batch], decide: bool) -> None:
    step = Priors(input="gps", priors=["walking_speed"]).start("walker", Scope({}, {}))
    for batch in batches:
        speed = step(batch.records, {"gps": batch})["speed"]
        if decide:
            (speed > 1.8).pr(0.95, seed=0)


def _by_filterpy(place_m: Floats) -> None:
    """One constant-velocity filter, which does less: no bias, no modes, no learning."""
    kalman = KalmanFilter(dim_x=4, dim_z=2)
    kalman.F[:2, 2:], kalman.H[:, :2] = np.eye(2), np.eye(2)
    for place in place_m:
        kalman.predict()
        kalman.update([place.real, place.imag])

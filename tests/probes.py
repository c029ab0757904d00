"""Feeding simulated thermometers to a stage without a pipeline."""

import numpy as np

from streamuncertain.pipeline.batch import Batch
from streamuncertain.pipeline.stage import Scope
from streamuncertain.pipeline.values import Measurement
from streamuncertain_drivers.sensor import Sensor
from tests.records import records_at


def probes(time_s, errors, devices=None, **columns):
    """The scope and the batch of a source `probe`, whose fields all have these errors."""
    sensor = Sensor(fields={name: {"unit": "degC", **errors} for name in columns})
    records = records_at(time_s, devices)
    columns = {name: np.asarray(column, float) for name, column in columns.items()}
    measurements = {name: Measurement.of(column) for name, column in columns.items()}
    batch = Batch(records, sensor.estimator("probe")(records, columns), columns, {}, measurements)
    return Scope({"probe": sensor.variables()}, {}), batch


def run(stage, scope, batch):
    stage.variables(scope)
    return stage.start("stage", scope)(batch.records, {"probe": batch})


def last(value, draws=20_000):
    return value[np.array([value.rows - 1])].sample(draws, seed=1)[0]


def assert_cuts_change_nothing(stage, scope, batch, cuts):
    whole, step = run(stage, scope, batch), stage.start("stage", scope)
    for rows in np.split(np.arange(len(batch)), cuts):
        for name, value in step(batch[rows].records, {"probe": batch[rows]}).items():
            np.testing.assert_equal(value.sample(4, seed=1), whole[name][rows].sample(4, seed=1))

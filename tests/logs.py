"""Reading a whole log in a test."""

from collections import Counter
from types import SimpleNamespace

import numpy as np

from streamuncertain.files import open_bytes
from streamuncertain.pipeline.driver import Log
from streamuncertain.pipeline.roles import VOID, roles_of
from streamuncertain.pipeline.rows import concatenate, select


def with_values(readings):
    """Without the rows that only tell the time."""
    return readings and select(readings, np.flatnonzero(roles_of(readings) != VOID))


def read_whole(reader, path):
    """Each column of the rows that have a value as a list, with the `rejected` counts."""
    with open_bytes(path) as stream:
        log = Log(path, stream, Counter())
        readings = with_values(concatenate(list(reader(log))))
    columns = {name: column.tolist() for name, column in readings.columns.items()}
    times = {"time_s": readings.time_s.tolist(), "arrival_s": readings.arrival_s.tolist()}
    return SimpleNamespace(**times, device=readings.device, rejected=log.rejected, **columns)

"""Reading a whole log in a test."""

from collections import Counter
from types import SimpleNamespace

from streamuncertain.files import open_bytes
from streamuncertain.pipeline.driver import Log
from streamuncertain.pipeline.rows import concatenate


def read_whole(reader, path):
    """Each column as a list, with `time_s` and the `rejected` counts."""
    with open_bytes(path) as stream:
        log = Log(path, stream, Counter())
        readings = concatenate(list(reader(log)))
    columns = {name: column.tolist() for name, column in readings.columns.items()}
    times = {"time_s": readings.time_s.tolist(), "arrival_s": readings.arrival_s.tolist()}
    return SimpleNamespace(**times, device=readings.device, rejected=log.rejected, **columns)

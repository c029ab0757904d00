"""Records for testing a stage or an error model without a pipeline."""

import numpy as np

from streamuncertain.pipeline.devices import records_of
from streamuncertain.pipeline.driver import Readings


def records_at(time_s, devices=None, source="source"):
    """Records at these times; `devices` names each one's device. Slice them to cut batches."""
    time_s = np.asarray(time_s, dtype=float)
    return records_of(source, Readings(time_s, time_s, {}, devices, in_order=True))

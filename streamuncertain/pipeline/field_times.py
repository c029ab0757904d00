"""When each field was last measured, so that a field's newest value is never taken for history."""

from collections.abc import Mapping, Sequence

import numpy as np

from streamuncertain.core.arrays import Bools, Floats
from streamuncertain.core.compiled import compiled
from streamuncertain.pipeline.batch import grown
from streamuncertain.pipeline.driver import Readings


class FieldTimes:
    """A time on the device's timeline, for each device and each of these columns.

    `lat` stands for a whole fix, and comes first.
    """

    def __init__(self, columns: Sequence[str] = ()) -> None:
        self.places = {name: place for place, name in enumerate(columns)}
        self.table: Floats = np.zeros((0, len(columns)))

    def carried_by(self, readings: Readings, devices: int) -> Bools:
        """Which fields each reading has. A log that was put in order has no late ones to judge."""
        if readings.in_order:
            return np.zeros((len(readings), 0), np.bool_)
        self.table = grown(self.table, devices, -np.inf)
        is_carried = np.zeros((len(readings), len(self.places)), np.bool_)
        for name in self.places.keys() & readings.columns.keys():
            is_carried[:, self.places[name]] = ~np.isnan(readings.columns[name])
        return is_carried

    def saved(self, device: int) -> dict[str, float]:
        times_s = self.table[device].tolist() if device < len(self.table) else ()
        return {name: at for name, at in zip(self.places, times_s, strict=False) if at > -np.inf}

    def restore(self, device: int, saved: Mapping[str, float]) -> None:
        self.table = grown(self.table, device + 1, -np.inf)
        self.table[device] = [saved.get(name, -np.inf) for name in self.places]

    def inherit(self, old: "FieldTimes") -> None:
        self.table = np.full((len(old.table), len(self.places)), -np.inf)
        for name in self.places.keys() & old.places.keys():
            self.table[:, self.places[name]] = old.table[:, old.places[name]]


@compiled
def take_news(
    times_s: Floats, device: int, fields: Bools, row: int, at_s: float, may_be_old: int
) -> bool:
    """Whether a record is the newest of any field that it carries.

    Its row of `fields` comes saying which it carries, and leaves saying which to ignore: those of
    the first `may_be_old` for which it is no news.
    """
    has_news = False
    for field in range(fields.shape[1]):
        is_news = fields[row, field] and at_s > times_s[device, field]
        if is_news:
            times_s[device, field], has_news = at_s, True
        fields[row, field] = field < may_be_old and not is_news
    return has_news

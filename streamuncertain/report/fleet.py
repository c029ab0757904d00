"""The devices of sources that have many: where each was last heard, and which are plotted."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from streamuncertain.core.arrays import Ints
from streamuncertain.models.position import Position
from streamuncertain.pipeline.batch import Batch, Records, grown
from streamuncertain.report.packing import packed, unpacked

FIRST_PLOTTED, MOST_PLOTTED = 1000, 2000
"""Devices that are plotted from their first record, and with those plotted from an alert on."""

_DEVICE = np.dtype([(name, "f8") for name in ("heard", "lat", "lon", "plottedSince", "source")])
_NEW = np.full((), np.nan, _DEVICE)


class Fleet:
    """Gives each device a slot, from 1, by which series know it. A lone device has slot 0."""

    def __init__(self) -> None:
        self.slots: dict[str, int] = {}
        self.plotted = 0
        self._table = np.array([_NEW])
        self._forgotten = set[str]()
        self._sources: list[str] = []
        """What the table's `source` indexes."""
        self._looked_up: tuple[Records, Ints] | None = None

    def hear(self, source: str, batch: Batch, heard: Records | None) -> None:
        """`heard` leaves out the rows that only recheck a silent device."""
        if heard:
            slots = self.slots_of(heard)
            self._table["heard"][slots] = heard.time_s
        slots = self.slots_of(batch.records)
        self._sources += {source}.difference(self._sources)
        self._table["source"][slots] = self._sources.index(source)
        self._forgotten -= {name for name in self._forgotten if self.slots[name] in slots}
        if isinstance(position := batch.values.get("position"), Position):
            known = np.isfinite(position.lat)
            self._table["lat"][slots[known]] = position.lat[known]
            self._table["lon"][slots[known]] = position.lon[known]

    def notice(self, device: str, time_s: float) -> int:
        """The slot of a device that has raised an alert, and so is worth plotting from now on."""
        slot = self._slot(device)
        self._plot(slot, time_s, MOST_PLOTTED)
        return slot

    def forget(self, device: str) -> None:
        self._forgotten |= {device} & self.slots.keys()

    def slots_of(self, records: Records) -> Ints:
        """A source's stages and rules share its records, so the last answer is kept."""
        if not (self._looked_up and self._looked_up[0] is records):
            present, which = np.unique(records.device, return_inverse=True)
            slots = np.array([self._slot(records.devices[each]) for each in present.tolist()])
            self._looked_up = records, slots[which]
        return self._looked_up[1]

    def plotted_rows(self, slots: Ints) -> Ints:
        return np.flatnonzero(~np.isnan(self._table["plottedSince"][slots]))

    def as_json(self) -> dict[str, Any]:
        table = self._table[1 : len(self.slots) + 1]
        columns = {name: packed(table[name], precise=True) for name in _DEVICE.names or ()}
        names = {"names": list(self.slots), "sources": list(self._sources)}
        return {**names, "forgotten": sorted(self._forgotten), **columns}

    def restore(self, saved: Mapping[str, Any]) -> None:
        self.slots = {name: slot for slot, name in enumerate(saved["names"], 1)}
        self._forgotten, self._sources = set(saved["forgotten"]), list(saved.get("sources", ()))
        self._table = np.full(len(self.slots) + 1, _NEW)
        for name in saved.keys() & set(_DEVICE.names or ()):
            self._table[name][1:] = unpacked(saved[name])
        self.plotted = int((~np.isnan(self._table["plottedSince"])).sum())

    def _slot(self, device: str) -> int:
        if device not in self.slots:
            self.slots[device] = slot = len(self.slots) + 1
            self._table = grown(self._table, slot + 1, _NEW)
            self._plot(slot, -np.inf, FIRST_PLOTTED)
        return self.slots[device]

    def _plot(self, slot: int, since_s: float, most: int) -> None:
        if self.plotted < most and np.isnan(self._table["plottedSince"][slot]):
            self._table["plottedSince"][slot] = since_s
            self.plotted += 1

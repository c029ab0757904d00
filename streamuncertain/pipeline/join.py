"""Lines up several streams, so that a stage or a rule sees one row of each at a time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from streamuncertain.core.arrays import Bools, Ints
from streamuncertain.errors import InputError
from streamuncertain.pipeline.batch import Batch, Records
from streamuncertain.pipeline.devices import name_identity
from streamuncertain.pipeline.values import Kinds


@dataclass(frozen=True)
class Stream:
    """A source or a stage. Streams with the same `pace` have the same rows."""

    kinds: Kinds
    sources: frozenset[str]
    """Those that it depends on."""
    pace: frozenset[str]
    """The sources at whose records it has a row."""
    many_devices: bool = False

    @property
    def device(self) -> str:
        """What its events name as their device, unless it has many."""
        return "+".join(sorted(self.pace))

    @classmethod
    def over(cls, inputs: Sequence["Stream"], kinds: Kinds) -> "Stream":
        fleets = {stream.pace for stream in inputs if stream.many_devices}
        if len(fleets) > 1:
            names = " and ".join(sorted(name for pace in fleets for name in pace))
            cause = f"{names} each have many devices, and there is no way to pair them."
            raise InputError(cause, "Use one such source at a time.")
        sources = frozenset().union(*(stream.sources for stream in inputs))
        pace = frozenset().union(*(fleets or [stream.pace for stream in inputs]))
        return cls(kinds, sources, pace, bool(fleets))


class Join:
    """A row for each record of any input, beside the latest fresh record of the others."""

    def __init__(self, streams: Mapping[str, Stream], names: Iterable[str]) -> None:
        """The sources behind the named streams are joined too, since they set the pace."""
        self._inputs = {name: streams[name] for name in names}
        self.stream = Stream.over(list(self._inputs.values()), {})
        self._inputs |= {name: streams[name] for name in sorted(self.stream.sources)}
        self._leaders = sorted(self.stream.pace)
        self._latest: dict[str, Batch] = {}
        self._clock_s = -np.inf

    def inherit(self, old: "Join") -> None:
        """Go on from before a reload, with the latest record of each unchanged input."""
        self._clock_s = old._clock_s
        same = (name for name, stream in self._inputs.items() if old._inputs.get(name) == stream)
        self._latest = {name: old._latest[name] for name in same if name in old._latest}

    def align(
        self, batches: Mapping[str, Batch], offset_s: float = 0.0
    ) -> tuple[Records, dict[str, Batch]] | None:
        """The rows that a frame's batches make, if any. `offset_s` leads to the wall clock."""
        aligned = None
        if leaders := [batches[name] for name in self._leaders if name in batches]:
            records = leaders[0].records
            if len(self._leaders) > 1:
                records = self._interleave(leaders, offset_s)
            inputs = {}
            for name, stream in self._inputs.items():
                if stream.pace == self.stream.pace and name in batches:
                    inputs[name] = batches[name]
                else:
                    matched = self._match(name, batches.get(name), records)
                    inputs[name] = replace(matched, marks=leaders[0].marks)
            aligned = records, inputs
        for name, stream in self._inputs.items():
            if stream.pace != self.stream.pace and name in batches:
                self._latest[name] = batches[name][np.array([len(batches[name]) - 1])]
        return aligned

    def _interleave(self, leaders: Sequence[Batch], offset_s: float) -> Records:
        """Devices' clocks may disagree, so these rows run on the pipeline's."""
        clock_s, fresh_until_s, identity = (
            np.concatenate([getattr(batch.records, column) for batch in leaders])
            for column in ("clock_s", "fresh_until_s", "identity")
        )
        order = np.argsort(clock_s, kind="stable")
        clock_s = clock_s[order]
        step_s = np.diff(clock_s, prepend=self._clock_s)
        self._clock_s = clock_s[-1]
        return Records(
            time_s=clock_s + offset_s,
            elapsed_s=clock_s,
            step_s=step_s,
            clock_s=clock_s,
            fresh_until_s=fresh_until_s[order],
            device=np.zeros(len(order), np.int64),
            devices=[self.stream.device],
            identity=identity[order],
            device_identity=np.full(len(order), name_identity(self.stream.device), np.uint64),
        )

    def _match(self, name: str, batch: Batch | None, records: Records) -> Batch:
        rows = np.full(len(records), -1) if batch is None else _latest_rows(batch.records, records)
        candidates = [
            (self._latest.get(name), np.zeros_like(rows), rows < 0),
            (batch, np.maximum(rows, 0), rows >= 0),
        ]
        kinds, matched = self._inputs[name].kinds, None
        for source, source_rows, wanted in candidates:
            if source is None:
                continue
            usable = wanted & (records.clock_s <= source.records.fresh_until_s[source_rows])
            if usable.all():
                return source[source_rows]
            if usable.any():
                rest = matched or _missing_batch(kinds, records)
                matched = _choose_batch(kinds, usable, source[source_rows], rest)
        return matched or _missing_batch(kinds, records)


def _latest_rows(candidates: Records, records: Records) -> Ints:
    """For each record, itself among the candidates, or else the last one by its time; or -1."""
    rows = np.searchsorted(candidates.clock_s, records.clock_s, side="right") - 1
    if (candidates.clock_s[1:] == candidates.clock_s[:-1]).any():
        _, own, theirs = np.intersect1d(records.identity, candidates.identity, return_indices=True)
        rows[own] = theirs
    return rows


def _missing_batch(kinds: Kinds, records: Records) -> Batch:
    blank = np.full(len(records), np.nan)
    device = np.zeros_like(records.device)
    nothing = replace(records, time_s=blank, fresh_until_s=blank, device=device)
    return Batch(nothing, {name: kind.missing(len(records)) for name, kind in kinds.items()})


def _choose_batch(kinds: Kinds, use: Bools, first: Batch, second: Batch) -> Batch:
    records = {
        name: np.where(use, column, getattr(second.records, name))
        for name, column in vars(first.records).items()
        if name != "devices"
    }
    return Batch(
        Records(devices=first.records.devices, **records),
        {n: kind.where(use, first.values[n], second.values[n]) for n, kind in kinds.items()},
        {
            name: np.where(use, first.columns.get(name, np.nan), second.columns.get(name, np.nan))
            for name in {*first.columns, *second.columns}
        },
        measurements={
            name: measurement.where(use, second.measurements.get(name))
            for name, measurement in first.measurements.items()
        },
    )

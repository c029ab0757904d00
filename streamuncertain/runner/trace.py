"""`--trace`: a CSV file for each source and stage, with a row for each record."""

import csv
import re
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import TextIO

from streamuncertain.config.plan import Plan
from streamuncertain.core.arrays import Floats
from streamuncertain.engine.messages import Judgement
from streamuncertain.errors import InputError
from streamuncertain.files import writing
from streamuncertain.pipeline.batch import Batch
from streamuncertain.pipeline.join import Stream
from streamuncertain.pipeline.values import Kind, Number, Value, shown
from streamuncertain.runner.cells import number_cells, text_cells, to_digits
from streamuncertain.times import iso_times

DRAWS = 400

_Written = dict[int, list[str]]
"""A frame's cells by the `id` of their value, since a stage passes on many of its input's."""

_DEGREE_DECIMALS = 8
_USUAL_DIGITS, _DIGITS = 7, {".r50": 5, ".r95": 5, ".p": 4}
# time,speed,speed.lo,speed.hi
_HEADER = re.compile(rb"time(?:,device)?(?:,\w+\.p)*\n|time,.*(?:\.lo,|\.r50,|\b(\w+),\1\.p\b)")


class Trace:
    def __init__(self, plan: Plan, folder: Path, logs: Sequence[Path], files: ExitStack) -> None:
        self._tables = {}
        for name, stream in plan.streams.items():
            path = folder / f"{name}.csv"
            with writing(folder, "Give --trace a folder that you can write to."):
                folder.mkdir(parents=True, exist_ok=True)
                _refuse_to_overwrite_a_log(path, logs)
                file = path.open("w+", newline="", encoding="utf-8")
            self._tables[name] = _Table(stream, files.enter_context(file))

    def __call__(self, judgement: Judgement) -> None:
        written: _Written = {}
        for name, batch in judgement.frame.batches.items():
            self._tables[name].add(batch, written)


def _refuse_to_overwrite_a_log(path: Path, logs: Sequence[Path]) -> None:
    """A log is often named after its source, as that source's trace is."""
    if path.is_file():
        with path.open("rb") as file:
            header = file.readline(1 << 20)
        if (header and not _HEADER.match(header)) or any(map(path.samefile, logs)):
            remedy = "Give --trace a folder of its own."
            raise InputError("looks like a log, and would be overwritten.", remedy, path)


class _Table:
    def __init__(self, stream: Stream, file: TextIO) -> None:
        self._stream, self._file = stream, file
        self._kinds = shown(stream.kinds)
        kinds = self._kinds.items()
        self._unheard = {v for v, kind in kinds if isinstance(kind, Number) and kind.is_optional}
        csv.writer(file, lineterminator="\n").writerow(self._header())

    def add(self, batch: Batch, written: _Written) -> None:
        if not len(records := batch.records):
            return
        if id(records.time_s) not in written:
            written[id(records.time_s)] = iso_times(records.time_s)
        columns = [written[id(records.time_s)]]
        if self._stream.many_devices:
            columns.append(text_cells([records.devices[each] for each in records.device.tolist()]))
        unheard = len(self._unheard)
        for variable, kind in self._kinds.items():
            if id(value := batch.values[variable]) not in written:
                written[id(value)] = _cells(kind, value)
            if variable not in self._unheard or any(row[0] != "," for row in written[id(value)]):
                self._unheard.discard(variable)
                columns.append(written[id(value)])
        if len(self._unheard) < unheard:
            self._widen()
        self._file.write("\n".join(map(",".join, zip(*columns, strict=True))) + "\n")

    def _header(self) -> list[str]:
        kinds = [(v, kind) for v, kind in self._kinds.items() if v not in self._unheard]
        columns = [v + end for v, kind in kinds for end in kind.summary_columns]
        return ["time", *["device"] * self._stream.many_devices, *columns]

    def _widen(self) -> None:
        """An instrument has first spoken, so the earlier rows get blanks for it."""
        with TemporaryFile("w+", newline="", encoding="utf-8") as earlier:
            self._file.seek(0)
            shutil.copyfileobj(self._file, earlier)
            self._file.seek(earlier.seek(0))
            wider = csv.DictWriter(self._file, self._header(), lineterminator="\n")
            wider.writeheader()
            wider.writerows(csv.DictReader(earlier))


def _cells(kind: Kind, value: Value) -> list[str]:
    """For each row, the variable's cells with commas between them."""
    columns = kind.summary(value, DRAWS)
    ends = zip(kind.summary_columns, columns, strict=True)
    cells = number_cells([_rounded(each, end) for end, each in ends if not isinstance(each, list)])
    if isinstance(labels := columns[0], list):
        return list(map(",".join, zip(text_cells(labels), cells, strict=True)))
    return cells


def _rounded(column: Floats, end: str) -> Floats:
    if end in (".lat", ".lon"):
        return column.round(_DEGREE_DECIMALS)
    return to_digits(column, _DIGITS.get(end, _USUAL_DIGITS))

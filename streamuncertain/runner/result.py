"""`su.replay`: a replay from Python, with its events and tables."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from streamuncertain.alerts.event import Event
from streamuncertain.config.load import Config, load_config
from streamuncertain.config.plan import Plan
from streamuncertain.engine.messages import Judgement
from streamuncertain.errors import InputError, did_you_mean, import_extra
from streamuncertain.pipeline.batch import Batch, Records
from streamuncertain.pipeline.values import Condition, Kind, Number, shown
from streamuncertain.rules.terms import Batches
from streamuncertain.runner.logs import Logs
from streamuncertain.runner.replay import replay as replay_runs
from streamuncertain.runner.trace import DRAWS

if TYPE_CHECKING:
    from pandas import DataFrame

Log = str | PathLike[str]


class Result:
    """What a replay gave: its `events`, and the estimates behind them."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.events: list[Event] = []
        self._batches = defaultdict[str, list[Batch]](list)
        self._tested = defaultdict[str, list[tuple[Records, Batches]]](list)

    def __repr__(self) -> str:
        names = ", ".join([*self._plan.streams, *self._plan.rules][:20])
        return f"<replay with {len(self.events):,} events; tables: {names}>"

    def table(self, name: str) -> "DataFrame":
        """A row for each record. A source or stage has the columns of `--trace`; a rule has its
        `probability`, which is NaN where it cannot tell."""
        pandas, plan = import_extra("pandas", "tables"), self._plan
        if name in plan.streams:
            stream, kinds = plan.streams[name], shown(plan.streams[name].kinds)
            parts = [(batch.records, batch.values) for batch in self._batches[name]]
        elif name in plan.rules:
            stream, kinds = plan.stream_of(plan.rules[name]), {"probability": Condition()}
            truth = plan.rules[name].condition.evaluate
            parts = [
                (records, {"probability": truth(seen)}) for records, seen in self._tested[name]
            ]
        else:
            remedy = did_you_mean(name, [*plan.streams, *plan.rules])
            raise InputError(f"there is no source, stage or alert named {name}.", remedy)

        times_ms = np.round(np.concatenate([[], *(records.time_s for records, _ in parts)]) * 1000)
        columns: dict[str, Any] = {"time": pandas.to_datetime(times_ms, unit="ms", utc=True)}
        if stream.many_devices:
            columns["device"] = [r.devices[each] for r, _ in parts for each in r.device.tolist()]
        for variable, kind in kinds.items():
            columns |= _summaries(variable, kind, [values[variable] for _, values in parts])
        table: DataFrame = pandas.DataFrame(columns)
        return (
            table
            if name in plan.streams
            else table.rename(columns={"probability.p": "probability"})
        )

    def observe(self, judgement: Judgement) -> None:
        self.events += judgement.outcome.events
        for name, batch in judgement.frame.batches.items():
            self._batches[name].append(batch)
        for name, assessment in judgement.assessments.items():
            self._tested[name].append((assessment.records, assessment.inputs))


def replay(config: Config, *logs: "Log | Sequence[Log] | DataFrame | Mapping[str, Any]") -> Result:
    """Run a config, given as a path or a dict, on logs. Nobody is notified.

    A log is a path or a DataFrame. Give one, several, or `{source: log}`.
    """
    plan = load_config(config, live=False)
    result = Result(plan)
    with tempfile.TemporaryDirectory() as folder:
        arguments = list(_arguments(logs, Path(folder)))
        if not arguments:
            raise InputError("a replay needs a log.", 'For example: replay(config, "night.nmea")')
        replay_runs(plan, Logs(plan, arguments), [result.observe])
    return result


def _arguments(logs: Any, folder: Path, source: str = "") -> Iterator[str]:
    """As on the command line. A DataFrame is read as its CSV would be, so by the same rules."""
    if hasattr(logs, "to_csv"):
        path = Path(tempfile.mkdtemp(dir=folder), "DataFrame.csv")
        has_times, is_named = logs.index.dtype.kind == "M", any(logs.index.names)
        label = "time" if has_times and not is_named else None
        logs.to_csv(path, index=has_times or is_named, index_label=label)
        logs = path
    if isinstance(logs, str | PathLike):
        yield f"{source}={Path(logs)}" if source else str(logs)
    elif isinstance(logs, Mapping):
        for name, each in logs.items():
            yield from _arguments(each, folder, name)
    else:
        for each in logs:
            yield from _arguments(each, folder, source)


def _summaries(variable: str, kind: Kind, values: Sequence[Any]) -> dict[str, Any]:
    parts = [kind.summary(value, DRAWS) for value in values]
    columns = {
        variable + end: np.concatenate([part[place] for part in parts] or [[]])
        for place, end in enumerate(kind.summary_columns)
    }
    is_unheard = isinstance(kind, Number) and kind.is_optional and np.isnan(columns[variable]).all()
    return {} if is_unheard else columns

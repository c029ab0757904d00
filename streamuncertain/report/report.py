"""`replay --report`: one HTML file that shows what happened, and why."""

import logging
import tempfile
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from streamuncertain.alerts.event import Event
from streamuncertain.config.plan import Plan
from streamuncertain.engine.messages import Judgement, Observer
from streamuncertain.errors import InputError
from streamuncertain.files import writing
from streamuncertain.report.background import open_background
from streamuncertain.report.history import History, event_as_json
from streamuncertain.report.page import Page
from streamuncertain.report.plots import Budget
from streamuncertain.report.scenery import scenery
from streamuncertain.runner.plain import PlainThresholds

_WRITE_ELSEWHERE = "Give --report a file that you can write to."
BUDGET = Budget(rows_in_all=110_000, rows_per_device=20_000, events=40_000)

log = logging.getLogger("streamuncertain")


@contextmanager
def open_report(
    path: Path,
    plan: Plan,
    logs: Sequence[str],
    rejected: Mapping[str, Counter[str]],
    tiles: str = "",
) -> Iterator[Observer]:
    """Writes the file on leaving, even if a log breaks off; checks on entering that it can."""
    page = Page("report", open_background(tiles))
    _check_writable(path)
    history = History(plan, BUDGET)
    plain = _PlainAlerts(history)

    def observe(judgement: Judgement) -> None:
        plain(judgement)
        history(judgement)

    def write(trouble: str) -> None:
        for name, quality in history.sources.items():
            quality.rejected |= rejected[name]
        places = history.plots.places()
        content = history.as_json() | {
            "logs": [Path(each).name for each in logs],
            "trouble": trouble,
            "plain": plain.as_json(),
            "scenery": scenery(plan, *places),
            "background": page.background.as_json(places),
        }
        with writing(path, _WRITE_ELSEWHERE):
            path.write_bytes(page.html(content))
        log.info("Wrote %s.", path)

    try:
        yield observe
    except InputError as error:
        if any(quality.records for quality in history.sources.values()):
            write(error.cause)
        raise
    write("")


class _PlainAlerts:
    """When plain thresholds would have fired and resolved."""

    def __init__(self, history: History) -> None:
        self._history, self._thresholds = history, PlainThresholds(history.plan)
        self._events = deque[Event](maxlen=BUDGET.events)
        self._fired = Counter[str]()
        self._count = 0

    def __call__(self, judgement: Judgement) -> None:
        self._thresholds(judgement)
        for event in self._thresholds.events:
            self._events.append(event)
            if event.state == "firing":
                self._history.keep_detail(event, is_ours=False)
            self._fired[event.alert] += event.state == "firing"
        self._count += len(self._thresholds.events)
        self._thresholds.events.clear()

    def as_json(self) -> dict[str, Any]:
        events = [event_as_json(event) for event in self._events]
        rules = self._history.plan.rules
        return {
            "events": events,
            "fired": self._fired,
            "eventCount": self._count,
            "onEstimates": [name for name in rules if not self._thresholds.rests_on_readings(name)],
        }


def _check_writable(path: Path) -> None:
    with writing(path, _WRITE_ELSEWHERE):
        # As in `replay config.yaml --report *.nmea`, which would overwrite the first log.
        if path.exists() and path.suffix.lower() not in (".html", ".htm"):
            remedy = "Give --report a name such as report.html."
            raise InputError("exists, and is not a page that a report may replace.", remedy, path)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") if path.exists() else tempfile.TemporaryFile(dir=path.parent):
            pass

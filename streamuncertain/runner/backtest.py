"""Replays an archive on Dask, each log on its own."""

import logging
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from streamuncertain.alerts.event import Event
from streamuncertain.config.load import load_config
from streamuncertain.config.plan import Plan
from streamuncertain.errors import InputError, import_extra
from streamuncertain.runner.replay import replay_events

_CONNECT_S = 10
_LOCAL_SETTINGS = {
    # Dask would hand each block of draws back to the system, and fault it in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "distributed.worker.profile.enabled": False,
}

_log = logging.getLogger("streamuncertain")


@dataclass(frozen=True)
class Replayed:
    """One log's events under each config, or else why it could not be replayed."""

    log: str
    events: Sequence[Sequence[Event]] = field(default_factory=list)
    error: str = ""

    def firings(self, config: int) -> Counter[str]:
        return Counter(event.alert for event in self.events[config] if event.state == "firing")

    def first_change(self) -> Event | None:
        """The earliest event that only one of the configs gives, whatever its wording."""
        before, after = (
            {(event.time_s, event.alert, event.state, event.subject): event for event in events}
            for events in (self.events[0], self.events[-1])
        )
        changes = before.keys() ^ after.keys()
        return (before | after)[min(changes)] if changes else None


def backtest(
    configs: Sequence[Path], logs: Sequence[str], scheduler: str | None, workers: int | None
) -> Iterator[Replayed]:
    """In the order of `logs`. Workers open the files themselves, so must see the same paths."""
    distributed = import_extra("distributed", "backtest")
    cores = import_extra("dask.system", "backtest").CPU_COUNT  # Within a container's limit.
    with ExitStack() as stack:
        stack.enter_context(import_extra("dask.config", "backtest").set(_LOCAL_SETTINGS))
        address = scheduler or stack.enter_context(
            distributed.LocalCluster(
                n_workers=min(workers or cores, len(logs)),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL,
            )
        )
        try:
            client = stack.enter_context(distributed.Client(address, timeout=_CONNECT_S))
        except (OSError, ValueError) as error:
            remedy = "Start one with `dask scheduler`, or leave --scheduler out to run here."
            raise InputError(f"no Dask scheduler answers at {scheduler}.", remedy) from error
        if not client.nthreads():
            _log.warning("Waiting for a worker. Start one with: dask worker %s", scheduler)
        job = {"configs": tuple(configs), "folder": Path.cwd(), "token": uuid.uuid4().hex}
        for log, future in zip(logs, client.map(_replay, logs, pure=False, **job), strict=True):
            try:
                yield future.result()
            except Exception as error:  # Whatever one log does to a worker, the rest go on.
                yield Replayed(log, error=f"{log}: the replay broke: {error!r}")


def _replay(log: str, configs: tuple[Path, ...], folder: Path, token: str) -> Replayed:
    try:
        plans = [_plan(folder / config, token) for config in configs]
        return Replayed(log, [replay_events(plan, [log], folder) for plan in plans])
    except InputError as error:
        return Replayed(log, error=str(error))


@lru_cache(maxsize=4)
def _plan(config: Path, token: str) -> Plan:
    """Loaded once by each worker, and anew for each backtest, since the file may have changed."""
    return load_config(config, live=False)

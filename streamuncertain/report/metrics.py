"""`/metrics`: how a live run is doing, for machines to read."""

from collections import Counter
from collections.abc import Iterable, Mapping

from prometheus_client import CollectorRegistry, Gauge, disable_created_metrics, generate_latest
from prometheus_client import Counter as Total

from streamuncertain.live.run import LiveRun
from streamuncertain.report.history import History

Sample = tuple[Mapping[str, str], float]


def metrics(run: LiveRun, history: History, fired: Counter[str]) -> bytes:
    """In Prometheus's text format. No label here names a device, so a fleet adds no series."""
    plan, now_s = history.plan, history.clock_s
    sources = [({"source": name}, quality) for name, quality in history.sources.items()]
    firing = Counter(alert.event.alert for alert in run.delivery.open_alerts())
    stale = (f"{name}.stale" for name in plan.sources)
    unknown = (f"{name}.unknown" for name in plan.rules)
    names = dict.fromkeys([*plan.rules, *stale, *unknown, *fired, *firing])
    families: dict[tuple[str, str], Iterable[Sample]] = {
        ("healthy", "1 while /healthz finds no problem."): [({}, not run.present.problems())],
        ("idle_seconds", "Time since the rules were last checked."): [({}, run.present.idle_s)],
        ("records_total", "Valid records."): [(source, q.records) for source, q in sources],
        ("rejected_total", "Input that was not used."): [
            (source | {"reason": reason}, count)
            for source, quality in sources
            for reason, count in quality.rejected.items()
        ],
        ("gaps_total", "Stale spells and unusual pauses."): [(s, q.gaps) for s, q in sources],
        ("source_fresh", "1 while the source has a record that is not stale."): [
            (source, q.records > 0 and now_s <= q.fresh_until_s) for source, q in sources
        ],
        ("source_silence_seconds", "Time since the last valid record."): [
            (source, now_s - q.heard_s) for source, q in sources if q.devices
        ],
        ("alerts_firing", "Devices for which the alert is firing."): [
            ({"alert": name}, firing[name]) for name in names
        ],
        ("alerts_fired_total", "Times that the alert has fired in this run."): [
            ({"alert": name}, fired[name]) for name in names
        ],
    }
    disable_created_metrics()  # type: ignore[no-untyped-call]
    registry = CollectorRegistry()
    for (name, meaning), samples in families.items():
        kind, samples = Total if name.endswith("_total") else Gauge, list(samples)
        if samples:
            metric = kind(name, meaning, list(samples[0][0]), "streamuncertain", registry=registry)
            for labels, value in samples:
                (metric.labels(**labels) if labels else metric).inc(value)
    return generate_latest(registry)

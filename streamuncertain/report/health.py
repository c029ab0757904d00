"""`/healthz` and `/metrics`: how a live run is doing, for machines to read."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from prometheus_client import CollectorRegistry, Gauge, disable_created_metrics, generate_latest
from prometheus_client import Counter as Total

from streamuncertain.alerts.event import PIPELINE
from streamuncertain.delivery.delivery import ALIVE_WITHIN_S
from streamuncertain.delivery.routing import OpenAlert
from streamuncertain.report.history import History

Sample = tuple[Mapping[str, str], float]


def problems(history: History, alerts: Sequence[OpenAlert], idle_s: float) -> list[str]:
    """Why an alarm might now be missed. A rule that fires is not one: that is the run working."""
    found = ["the pipeline has stalled"] if idle_s > ALIVE_WITHIN_S else []
    for name, quality in history.sources.items():
        if history.until_s > quality.fresh_until_s or not quality.records:
            found.append(f"{name} has {'gone silent' if quality.records else 'sent nothing yet'}")
    unplaced = {zone for rule in history.plan.rules.values() for zone in rule.unplaced_zones}
    found += [f"{zone} has not been marked" for zone in sorted(unplaced - history.marks.keys())]
    firing = {alert.event.alert for alert in alerts}
    for name, rule in history.plan.rules.items():
        if f"{name}.unknown" in firing and not history.plan.stream_of(rule).many_devices:
            found.append(f"{name} cannot tell")
    return found + [a.event.message for a in alerts if a.event.key.rule == PIPELINE]


def metrics(history: History, alerts: Sequence[OpenAlert], idle_s: float) -> bytes:
    """In Prometheus's text format. No label names a device, so a fleet adds no series."""
    plan, now_s = history.plan, history.until_s
    sources = [({"source": name}, quality) for name, quality in history.sources.items()]
    firing = Counter(alert.event.alert for alert in alerts)
    stale = (f"{name}.stale" for name in plan.sources)
    unknown = (f"{name}.unknown" for name in plan.rules)
    names = dict.fromkeys([*plan.rules, *stale, *unknown, *history.fired, *firing])
    families: dict[tuple[str, str], Iterable[Sample]] = {
        ("healthy", "1 while /healthz finds no problem."): [
            ({}, not problems(history, alerts, idle_s))
        ],
        ("idle_seconds", "Time since the rules were last checked."): [({}, idle_s)],
        ("records_total", "Valid records."): [(source, q.records) for source, q in sources],
        ("rejected_total", "Input that was not used."): [
            (source | {"reason": reason}, count)
            for source, quality in sources
            for reason, count in quality.rejected.items()
        ],
        ("gaps_total", "Silences long enough to go stale."): [(s, q.gaps) for s, q in sources],
        ("source_fresh", "1 while the source has a record that is not stale."): [
            (source, q.records > 0 and now_s <= q.fresh_until_s) for source, q in sources
        ],
        ("source_silence_seconds", "Time since the last valid record."): [
            (source, now_s - q.heard_s) for source, q in sources if q.records
        ],
        ("alerts_firing", "Devices for which the alert is firing."): [
            ({"alert": name}, firing[name]) for name in names
        ],
        ("alerts_fired_total", "Times that the alert has fired in this run."): [
            ({"alert": name}, history.fired[name]) for name in names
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

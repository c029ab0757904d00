"""The part of `/metrics` that has estimates, probabilities and the states of alerts."""

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from streamuncertain.delivery.published import Snapshot

_OF_A_VARIABLE = ("stream", "variable", "device", "unit")
_ESTIMATES = {
    "value": ("estimate", "The median of a variable, in `unit`."),
    "low": ("estimate_low", "The lower end of its 95% interval."),
    "high": ("estimate_high", "The upper end of its 95% interval."),
}


def estimate_metrics(snapshot: Snapshot) -> bytes:
    """In Prometheus's text format. What is not known has no sample."""
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, "streamuncertain", registry=registry)

    estimates = {part: gauge(*named, *_OF_A_VARIABLE) for part, named in _ESTIMATES.items()}
    chances = gauge("rule_probability", "That the alert's condition holds.", "alert", "device")
    states = gauge(
        "alert_state", "1 for the state that an alert is in.", "alert", "device", "state"
    )
    for item, state in snapshot.items():
        device = item.device.encode(errors="replace").decode()
        if item.form == "number" and state["value"] is not None:
            for part, metric in estimates.items():
                metric.labels(item.stream, item.name, device, item.unit).set(state[part])
        elif item.form == "alert":
            states.labels(item.name, device, state["state"]).set(1)
            if state.get("probability") is not None:
                chances.labels(item.name, device).set(state["probability"])
    return generate_latest(registry)

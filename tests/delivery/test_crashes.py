"""The crash trial, cut short."""

from benchmarks.crashes import trial


def test_nothing_is_lost_or_forgotten_when_killed(mosquitto):
    counts = trial(kills=3, seed=1, broker_port=mosquitto)
    assert counts["events"] >= 10
    for fault in ("lost", "sinks out of order", "duplicates that differ", "forgotten"):
        assert counts[fault] == 0, counts

"""Rule tests: the events that a config must raise on some logs, checked in CI."""

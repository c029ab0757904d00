"""What is published of a live run, to MQTT and to `/metrics` alike."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

Form = Literal["number", "position", "label", "condition", "alert"]


class Item(NamedTuple):
    """One variable of a source or stage, or one alert, for one device."""

    form: Form
    stream: str
    """Empty for an alert."""
    name: str
    device: str
    """Empty unless its source has many."""
    unit: str = ""
    is_level: bool = True
    """False for a difference of temperatures, which has no zero point to convert."""
    is_problem: bool = False
    """An alert that is more than `info`."""
    has_probability: bool = False
    has_places: bool = False


Snapshot = Mapping[Item, Mapping[str, Any]]
"""The present state of each item, as JSON. What is not known, or has gone stale, is None."""

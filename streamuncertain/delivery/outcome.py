"""What the pipeline hands over to be saved and delivered."""

from collections.abc import Sequence
from dataclasses import dataclass

from streamuncertain.alerts.event import Event
from streamuncertain.alerts.saved import Saved


@dataclass(frozen=True)
class Outcome:
    """What one frame changed. It is saved in one transaction, before any sink hears of it."""

    events: Sequence[Event] = ()
    saved: Sequence[Saved] = ()
    checkpoints: Sequence[Saved] = ()
    """State that changes with every record. It is written with anything else, and now and then."""

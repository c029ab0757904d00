"""The settings that a position source has for its GPX and CSV logs."""

from typing import Literal

from pydantic import Field

from streamuncertain_drivers.tables.options import Column, TableOptions

Role = Literal[
    "lat",
    "lon",
    "speed",
    "course",
    "hdop",
    "satellites",
    "accuracy",
    "altitude",
    "valid",
    "provider",
]


class TrackOptions(TableOptions):
    """How to read a GPX or CSV log. None is needed unless a message asks for it."""

    columns: dict[Role, Column | None] = Field(
        {},
        description="The heading, or number from 1, of a CSV log's columns: `{lat: 2, lon: 3}`. "
        "`null` leaves a part unread.",
    )
    speed_unit: Literal["m/s", "km/h", "mph", "kn"] | None = Field(
        None, description="The unit of a log's speeds, if it states none. By default m/s."
    )

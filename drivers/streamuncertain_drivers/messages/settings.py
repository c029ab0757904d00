"""How a source's messages are laid out."""

from typing import Self

from pydantic import Field, model_validator

from streamuncertain.pipeline.driver import FIX_COLUMNS
from streamuncertain.pipeline.values import POSITION_KINDS
from streamuncertain.settings import SettingError
from streamuncertain_drivers.sensor.fields import Fields
from streamuncertain_drivers.tracks.options import TrackOptions


class MessageFormat(TrackOptions):
    """Which keys of a message hold its readings, position, time and device."""

    fields: Fields = Field(
        {}, description="The readings in each message, by name. Without any, it gives positions."
    )
    position: bool = Field(
        False, description="Whether messages that have `fields` also hold `lat` and `lon`."
    )
    device_key: str | None = Field(
        None, description="The key that names the device, if the topic does not."
    )
    time_key: str | None = Field(
        None,
        description="The key of a reading's own time: Unix seconds or milliseconds, or ISO 8601. "
        "By default OwnTracks' `tst`, or else the time of arrival.",
    )

    @model_validator(mode="after")
    def _check_field_names(self) -> Self:
        for name in self.fields:
            if self.position and name in (*POSITION_KINDS, *FIX_COLUMNS):
                raise SettingError(
                    "is part of the position.", "Rename or remove it.", "fields", name
                )
        return self

    @property
    def has_position(self) -> bool:
        return self.position or not self.fields

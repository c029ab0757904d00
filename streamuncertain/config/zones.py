"""Zones as they are written in a config."""

from typing import Annotated, Any

from pydantic import (
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from streamuncertain.errors import InputError
from streamuncertain.models.zones import Circle, Zone
from streamuncertain.settings import ExistingFile, Length, SettingError, Settings

_EXAMPLE = "For example: {circle: {lat: 47.62, lon: -122.35, radius: 30 m}}"


def _decimal_degrees(given: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(given)
    except ValidationError:
        raise InputError(
            f"is {given}, but must be decimal degrees: up to ±90 for lat, and ±180 for lon.",
            "South and west are negative: for 5°01.08'W, write -5.018.",
        ) from None


Latitude = Annotated[float, Field(ge=-90, le=90), WrapValidator(_decimal_degrees)]
Longitude = Annotated[float, Field(ge=-180, le=180), WrapValidator(_decimal_degrees)]


class Corner(Settings):
    """A place, in decimal degrees."""

    lat: Latitude = Field(description="Degrees north; south is negative.")
    lon: Longitude = Field(description="Degrees east; west is negative.")


class CircleSettings(Settings):
    """Everything within `radius` of a centre. Leave the centre out to set it with `mark`."""

    lat: Latitude | None = Field(None, description="Degrees north; south is negative.")
    lon: Longitude | None = Field(None, description="Degrees east; west is negative.")
    radius: Length = Field(gt=0, description="For example 30 m.")

    @model_validator(mode="after")
    def _check_centre(self) -> "CircleSettings":
        if (self.lat is None) != (self.lon is None):
            remedy = "Give both, or leave both out and set the centre with `mark`."
            raise InputError("has only one of lat and lon.", remedy)
        return self


class ZoneSettings(Settings):
    """An area that rules can name: one of `circle`, `polygon`, `line` and `file`."""

    circle: CircleSettings | None = Field(None, description="A centre and a radius.")
    polygon: list[Corner] | None = Field(None, min_length=3, description="Its corners, in order.")
    line: list[Corner] | None = Field(None, min_length=2, description="The middle of a corridor.")
    file: ExistingFile | None = Field(
        None,
        description="GeoJSON, or with the `gis` extra KML, KMZ, Shapefile or GeoPackage. "
        "The zone is all of its polygons and corridors together.",
    )
    width: Length | None = Field(
        None, gt=0, description="The full width of the corridor along each line."
    )

    @model_validator(mode="before")
    @classmethod
    def _check_circle_is_named(cls, given: Any) -> Any:
        if isinstance(given, dict) and "radius" in given:
            raise InputError("has a radius outside any circle.", _EXAMPLE)
        return given

    @model_validator(mode="after")
    def _check_shape(self) -> "ZoneSettings":
        if sum(bool(shape) for shape in (self.circle, self.polygon, self.line, self.file)) != 1:
            raise InputError("needs exactly one of circle, polygon, line and file.", _EXAMPLE)
        if self.line and not self.width:
            raise SettingError("needs a width.", "Add, for example, width: 50 m", "line")
        if self.width and (self.circle or self.polygon):
            raise SettingError("applies only to lines.", "Remove it.", "width")
        return self

    def build(self, name: str) -> Zone:
        if circle := self.circle:
            return Circle(circle.lat, circle.lon, circle.radius, name=name)

        from streamuncertain.models.zones import geojson

        if self.file:
            return geojson.read_region(self.file, self.width, name)
        places = [[corner.lon, corner.lat] for corner in self.polygon or self.line or []]
        shape: dict[str, Any] = {"type": "LineString", "coordinates": places}
        if self.polygon:
            shape = {"type": "Polygon", "coordinates": [places]}
        return geojson.region_from(shape, self.width, name)

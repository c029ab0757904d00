"""Units of measure: SI inside (angles in degrees, temperature in °C), anything at the edges."""

import math
import re
from dataclasses import dataclass, field, fields

from streamuncertain.errors import InputError, did_you_mean


@dataclass(frozen=True)
class Dimension:
    """Powers of the base quantities."""

    length: float = 0
    time: float = 0
    mass: float = 0
    current: float = 0
    temperature: float = 0
    angle: float = 0
    # Saved alerts are matched to rules by a hash of their quantities' repr, which must not change.
    illuminance: float = field(default=0, repr=False)
    decibels: float = field(default=0, repr=False)
    decibel_milliwatts: float = field(default=0, repr=False)

    def __mul__(self, other: "Dimension") -> "Dimension":
        return Dimension(*(a + b for a, b in zip(self.powers(), other.powers(), strict=True)))

    def __truediv__(self, other: "Dimension") -> "Dimension":
        return self * other**-1

    def __pow__(self, exponent: float) -> "Dimension":
        return Dimension(*(power * exponent for power in self.powers()))

    def __str__(self) -> str:
        return _NAMES.get(self) or f"a quantity in {si_unit(self).symbol}"

    def powers(self) -> list[float]:
        return [getattr(self, base.name) for base in fields(self)]


NUMBER = Dimension()
LENGTH = Dimension(length=1)
TIME = Dimension(time=1)
MASS = Dimension(mass=1)
CURRENT = Dimension(current=1)
TEMPERATURE = Dimension(temperature=1)
ANGLE = Dimension(angle=1)
SPEED = LENGTH / TIME
POWER = MASS * SPEED**2 / TIME
PRESSURE = MASS / LENGTH / TIME**2
VOLTAGE = POWER / CURRENT
ENERGY = POWER * TIME
CHARGE = CURRENT * TIME
ILLUMINANCE = Dimension(illuminance=1)
# Logarithms convert to no other unit by a factor, so each is a quantity of its own.
DECIBELS = Dimension(decibels=1)
DECIBEL_MILLIWATTS = Dimension(decibel_milliwatts=1)

_NAMES = {
    NUMBER: "a plain number",
    LENGTH: "a length",
    TIME: "a duration",
    MASS: "a mass",
    CURRENT: "a current",
    TEMPERATURE: "a temperature",
    ANGLE: "an angle",
    SPEED: "a speed",
    POWER: "a power",
    PRESSURE: "a pressure",
    VOLTAGE: "a voltage",
    ENERGY: "an energy",
    CHARGE: "a charge",
    ILLUMINANCE: "an illuminance",
}


@dataclass(frozen=True)
class Unit:
    """A value of `x` in this unit is `x * scale + offset` inside."""

    symbol: str
    dimension: Dimension
    scale: float = 1.0
    offset: float = 0.0

    def to_si(self, value: float) -> float:
        return value * self.scale + self.offset

    def from_si(self, value: float) -> float:
        return (value - self.offset) / self.scale


# Spellings, the usual one first; a dimension's first unit is the one used inside.
_TABLE: list[tuple[str, Dimension, float]] = [
    ("% percent %RH RH%", NUMBER, 0.01),
    ("ppm", NUMBER, 1e-6),
    ("ppb", NUMBER, 1e-9),
    ("pH", NUMBER, 1),
    ("m metre metres meter meters", LENGTH, 1),
    ("mm", LENGTH, 1e-3),
    ("cm", LENGTH, 1e-2),
    ("km", LENGTH, 1e3),
    ("in inch inches", LENGTH, 0.0254),
    ("ft foot feet", LENGTH, 0.3048),
    ("yd yard yards", LENGTH, 0.9144),
    ("fathom fathoms", LENGTH, 1.8288),
    ("mi mile miles", LENGTH, 1609.344),
    ("nmi NM", LENGTH, 1852),
    ("s sec secs second seconds", TIME, 1),
    ("µs μs us", TIME, 1e-6),
    ("ms", TIME, 1e-3),
    ("min mins minute minutes", TIME, 60),
    ("h hr hour hours", TIME, 3600),
    ("d day days", TIME, 86400),
    ("Hz", TIME**-1, 1),
    ("rpm", TIME**-1, 1 / 60),
    ("m/s", SPEED, 1),
    ("km/h kmh kph kmph", SPEED, 1 / 3.6),
    ("mph", SPEED, 0.44704),
    ("kn kt kts knot knots", SPEED, 1852 / 3600),
    ("° deg degree degrees", ANGLE, 1),
    ("rad", ANGLE, 180 / math.pi),
    ("°C degC C celsius Cel", TEMPERATURE, 1),
    ("°F degF F fahrenheit", TEMPERATURE, 5 / 9),
    ("K kelvin", TEMPERATURE, 1),
    ("kg", MASS, 1),
    ("g", MASS, 1e-3),
    ("mg", MASS, 1e-6),
    ("µg μg ug", MASS, 1e-9),
    ("oz", MASS, 0.028349523125),
    ("lb lbs", MASS, 0.45359237),
    ("m^3", LENGTH**3, 1),
    ("L litre litres liter liters", LENGTH**3, 1e-3),
    ("mL", LENGTH**3, 1e-6),
    ("gal gallon gallons", LENGTH**3, 3.785411784e-3),  # The US gallon.
    ("Pa", PRESSURE, 1),
    ("hPa mbar", PRESSURE, 100),
    ("kPa", PRESSURE, 1e3),
    ("bar", PRESSURE, 1e5),
    ("psi", PRESSURE, 6894.757293),
    ("inHg", PRESSURE, 3386.389),
    ("mmHg Torr", PRESSURE, 133.3224),
    ("atm", PRESSURE, 101_325),
    ("A", CURRENT, 1),
    ("mA", CURRENT, 1e-3),
    ("V", VOLTAGE, 1),
    ("mV", VOLTAGE, 1e-3),
    ("W", POWER, 1),
    ("kW", POWER, 1e3),
    ("J", ENERGY, 1),
    ("Wh", ENERGY, 3600),
    ("kWh", ENERGY, 3.6e6),
    ("Ah", CHARGE, 3600),
    ("mAh", CHARGE, 3.6),
    ("lux lx", ILLUMINANCE, 1),
    ("dB dBA", DECIBELS, 1),
    ("dBm", DECIBEL_MILLIWATTS, 1),
]
_OFFSETS = {"°F": -160 / 9, "K": -273.15}
UNITS = {
    spelling: Unit(symbol, dimension, scale, _OFFSETS.get(symbol, 0.0))
    for spellings, dimension, scale in _TABLE
    for symbol in spellings.split()[:1]
    for spelling in spellings.split()
}
# One letter is told apart by its case: g and G, m and M.
_ANY_CASE = {spelling.lower(): unit for spelling, unit in UNITS.items() if len(spelling) > 1}
del _ANY_CASE["nm"]

NUMERAL = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_QUANTITY = re.compile(rf"\s*±?\s*([-+]?{NUMERAL})\s*(.*?)\s*")  # ±0.5 degC
_FACTOR = re.compile(r"(.+?)(?:\^?([23²³]))?")  # s^2


def find_unit(text: str) -> Unit | None:
    """The unit that `text` spells, such as `mph`, `degC/min` or `m/s^2`."""
    if unit := _simple_unit(text):
        return unit
    dimension, scale, symbols = NUMBER, 1.0, []
    for place, part in enumerate(text.split("/")):
        match = _FACTOR.fullmatch(part.strip())
        if not match or not (unit := _simple_unit(match[1])):
            return None
        power = {None: 1, "2": 2, "²": 2}.get(match[2], 3)
        symbols.append(unit.symbol + (f"^{power}" if power > 1 else ""))
        power *= -1 if place else 1
        dimension, scale = dimension * unit.dimension**power, scale * unit.scale**power
    return Unit("/".join(symbols), dimension, scale)


def parse_unit(text: str) -> Unit:
    if unit := find_unit(text):
        return unit
    raise InputError(f"{text!r} is not a known unit.", did_you_mean(text, UNITS))


def si_unit(dimension: Dimension) -> Unit:
    """The unit in which values of this dimension are held."""
    for unit in UNITS.values() if dimension != NUMBER else ():
        if (unit.dimension, unit.scale, unit.offset) == (dimension, 1, 0):
            return unit
    bases = ("m", "s", "kg", "A", "°C", "°", "lux", "dB", "dBm")
    powers = list(zip(bases, dimension.powers(), strict=True))
    above = [base + (f"^{power:g}" if power != 1 else "") for base, power in powers if power > 0]
    below = [base + (f"^{-power:g}" if power != -1 else "") for base, power in powers if power < 0]
    return Unit("/".join(["*".join(above) or "1" * bool(below), *below]), dimension)


@dataclass(frozen=True)
class Quantity:
    """A number with the unit in which it was written."""

    number: float
    unit: Unit

    @property
    def level(self) -> float:
        """In SI, as a point on the scale: 41 °F is 5 °C."""
        return self.unit.to_si(self.number)

    @property
    def difference(self) -> float:
        """In SI, as a distance along the scale: 9 °F is 5 °C."""
        return self.number * self.unit.scale

    def __str__(self) -> str:
        return f"{self.number:g} {self.unit.symbol}".rstrip()


def parse_quantity(text: object, dimension: Dimension | None = None) -> Quantity:
    """Read `30 m` or `-15 degC`, and check its dimension if one is given."""
    example = si_unit(dimension or NUMBER).symbol
    match = _QUANTITY.fullmatch(str(text))
    if match and dimension == TIME and any(map(str.isdigit, match[2])) and match[2][0] != ",":
        raise InputError(f"{text!r} has several parts.", "Write one number and one unit: 90 min")
    if not match or match[2].startswith(",") or not math.isfinite(float(match[1])):
        remedy = f"Write a number and a unit, with a point for decimals: 1.5 {example}"
        raise InputError(f"{text!r} is not a quantity.", remedy.rstrip())
    number, symbol = match.groups()
    unit = parse_unit(symbol) if symbol else si_unit(NUMBER)
    if dimension is None or unit.dimension == dimension:
        return Quantity(float(number), unit)
    if not symbol:
        raise InputError(f"{number} needs a unit.", f"For example: {number} {example}")
    meant = {("m", TIME): "min", ("ms", SPEED): "m/s"}.get((symbol, dimension), example)
    raise InputError(
        f"{text} is {unit.dimension}, but {dimension} is needed.",
        f"Did you mean {f'{number} {meant}'.rstrip()}?",
    )


def _simple_unit(text: str) -> Unit | None:
    return UNITS.get(text) or _ANY_CASE.get(text.lower())

import pytest
from scipy import constants

from streamuncertain import units
from streamuncertain.errors import InputError


@pytest.mark.parametrize(
    ("text", "si"),
    [
        ("7 mph", 7 * constants.mph),
        ("5 Knots", 5 * constants.knot),
        ("36km/h", 10),
        ("2 NM", 2 * constants.nautical_mile),
        ("3 ft/s^2", 3 * constants.foot),
        ("14 psi", 14 * constants.psi),
        ("1.5 h", 5400),
        ("5 °F", constants.convert_temperature(5, "F", "C")),
        ("300 K", constants.convert_temperature(300, "K", "C")),
        ("9 degF/min", 5 / 60),
        ("±40 %", 0.4),
    ],
)
def test_quantities_convert_to_si(text, si):
    assert units.parse_quantity(text).level == pytest.approx(si)


@pytest.mark.parametrize(
    ("text", "dimension", "said"),
    [
        ("5 m", units.TIME, "Did you mean 5 min?"),
        (30, units.LENGTH, "For example: 30 m"),
        ("1,5 m", units.LENGTH, "point for decimals"),
        ("3 nm", units.LENGTH, "not a known unit"),
        ("1e999 m", units.LENGTH, "not a quantity"),
    ],
)
def test_a_wrong_quantity_says_what_to_write(text, dimension, said):
    with pytest.raises(InputError, match=said):
        units.parse_quantity(text, dimension)


@pytest.mark.parametrize(
    ("one", "other"),
    [("1 kWh", "3.6e6 J"), ("2 Ah", "2000 mAh"), ("1 gal", "231 in^3"), ("1 Wh/min", "60 W")],
)
def test_the_units_of_homes_convert(one, other):
    first = units.parse_quantity(one)
    assert units.parse_quantity(other, first.unit.dimension).level == pytest.approx(first.level)


def test_levels_on_different_scales_do_not_mix_and_ph_is_a_plain_number():
    assert len({units.parse_unit(text).dimension for text in ("dB", "dBm", "lux", "%")}) == 4
    assert units.parse_quantity("7 pH", units.NUMBER).level == 7
    assert units.si_unit(units.NUMBER).symbol == ""

import contextlib
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from streamuncertain import units
from streamuncertain.core import certain, normal
from streamuncertain.errors import InputError
from streamuncertain.models.zones import Circle
from streamuncertain.pipeline.batch import Batch
from streamuncertain.pipeline.stage import Scope
from streamuncertain.pipeline.values import POSITION_KINDS, Category, Label, Number
from streamuncertain.rules import compile_expression
from tests.records import records_at

NAN = math.nan
KINDS = {
    **POSITION_KINDS,
    "x": Number(units.si_unit(units.NUMBER)),
    "y": Number(units.si_unit(units.NUMBER)),
    "t": Number(units.parse_unit("degC")),
    "u": Number(units.parse_unit("degC")),
    "limit": Number(units.parse_unit("m/s"), absent="no limit"),
    "door": Label(("open", "shut")),
}
SCOPE = Scope({"s": KINDS}, {"yard": Circle(0.0, 0.0, 30.0)})


def draws(text, count=1, **values):
    values = {
        name: certain(np.array([value], float)) if isinstance(value, int | float) else value
        for name, value in values.items()
    }
    value = compile_expression(text, SCOPE).evaluate({"s": Batch(records_at([0]), values)})
    return value.sample(count, seed=1)[0]


@pytest.mark.parametrize(
    "text",
    [
        "s.x + s.y * 2 - 1",
        "-s.x ** 2",
        "2 ** s.y ** 0.5",
        "s.x / s.y / 4",
        "s.x - (s.y - 1)",
        "max(s.x, s.y, 1) + abs(-s.x) * min(s.x, 2)",
        "1 < s.x < 2",
        "1 < s.x <= 3 < s.y",
        "not s.x > 5 and s.y > 9 or s.x == 3",
        "not (s.x > 1 or s.y != 4)",
    ],
)
def test_precedence_is_pythons(text):
    expected = float(eval(text.replace("s.", ""), {"x": 3, "y": 4}))
    assert draws(text, x=3, y=4)[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("s.speed > 7 mph", True),
        ("s.speed > 7 kn", False),
        ("s.speed * 1 min > 200 m AND s.speed > 0", True),
        ("s.speed > 200 m/1 min", True),
        ("s.t > -15 degC", True),
        ("s.t > 49 degF and s.t < 51 °F", True),
        ("s.t > 283 K and s.t < 11 degC", True),
        ("s.t - s.u > 8 degF", True),
        ("s.t - s.u > 10 degF", False),
        ("s.t > s.u + 8 degF", True),
        ("abs(s.t - 45 degF) > 4 degF", True),
        ("abs(s.t - 45 degF) > 6 degF", False),
        ("angle_between(s.course, 10 deg) < 21°", True),
    ],
)
def test_units_convert(text, holds):
    assert draws(text, speed=3.5, t=10, u=5, course=350)[0] == holds


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        ("s.x > 1", NAN),
        ("not s.x > 1", NAN),
        ("s.x > 1 or s.y > 1", 1),
        ("s.x > 1 or s.y < 1", NAN),
        ("s.x > 1 and s.y < 1", 0),
        ("s.x > 1 and s.y > 1", NAN),
        ("max(s.x, s.y) > 9", NAN),
    ],
)
def test_missing_data_is_unknown_and_never_false(text, truth):
    np.testing.assert_equal(draws(text, x=NAN, y=2)[0], truth)


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("s.speed > s.limit", False),
        ("not s.speed <= s.limit", False),
        ("s.limit > 100 km/h", False),
        ("s.speed > s.limit or s.speed > 130 km/h", True),
    ],
)
def test_no_speed_limit_never_reads_as_speeding(text, holds):
    assert draws(text, speed=40, limit=math.inf)[0] == holds


def test_a_variable_used_twice_is_drawn_once():
    x = normal(np.array([0.0]), 1.0)
    assert not draws("s.x > 0 and s.x < 0", 1000, x=x).any()
    assert draws("s.x + s.x > 2", 40_000, x=x).mean() == pytest.approx(stats.norm.sf(1), abs=0.008)


def test_a_category_is_compared_by_name():
    door = Category(certain(np.array([1.0])), ("open", "shut"))
    assert draws("s.door == 'shut' and \"open\" != s.door", door=door)[0] == 1


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("s.sped > 1 m/s", "Did you mean s.speed?"),
        ("speed > 1 m/s", "Did you mean s.speed?"),
        ("s.speed > 7", "needs a unit"),
        ("s.t > 0", "needs a unit"),
        ("s.speed > 7 m", "is a speed, but `7 m` is a length"),
        ("s.speed > 7 mhp", "Did you mean mph?"),
        ("s.speed == 7 mph", "Give a tolerance"),
        ("s.x = 1", "Write `==`"),
        ("s.x > 1 && s.y > 1", "Write `and`"),
        ("s.x > 1,5", "with a point"),
        ("(s.x > 1", "closing bracket"),
        ("outside(s.position, yrad)", "Did you mean yard?"),
        ("outsde(s.position, yard)", "Did you mean outside?"),
        ("outside(s.speed, yard)", "a position is needed"),
        ("s.position > 3 m", "outside\\(s.position, ZONE\\)"),
        ("s.door == 'opn'", "Did you mean open?"),
        ("abs(s.x, s.y) > 1", "too many"),
        ("s.x / 0 > 1", "divides by zero"),
        ("s.t > 1 degC + 2 degF", "mixes"),
        ("__import__('os').system('true')", "expected an operator"),
        ("(" * 500 + "s.x" + ")" * 500, "nested"),
        ("s.x" + " + 1" * 500, "nested"),
        ("-" * 50_000, "characters long"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_says_what_to_write(text, said):
    with pytest.raises(InputError, match=said):
        compile_expression(text, SCOPE)


WORDS = "s.x s.t s.door s.position s.limit yard 0 2 3degF 1m 'open' ( ) , + - * / ** < == not and"


@given(st.lists(st.sampled_from([*WORDS.split(), "min(", "inside(", "sqrt("]), max_size=9))
def test_any_text_compiles_or_is_refused_plainly(words):
    with contextlib.suppress(InputError):
        assert compile_expression(" ".join(words), SCOPE).kind


def test_a_direction_and_an_angle_add_up_round_the_compass():
    assert draws("s.course + s.x * 1 deg", course=15, x=-65) == [310]
    assert draws("s.course - 90 deg", course=80) == [-10]

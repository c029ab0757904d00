import pytest

from streamuncertain.rules.syntax import parse
from streamuncertain.rules.words import spoken_condition


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("van.speed > van.speed_limit + 5 km/h", "van speed is over van speed limit plus 5 km/h"),
        ("a.t - (b.t - c.t) < -2 degC", "a t minus (b t minus c t) is under −2 °C"),
        (
            '(room.hot or room.wet) and hall.door == "open"',
            "(room is hot or room is wet) and hall door is “open”",
        ),
        ("max(a.t, b.t) >= 3", "the max of a t and b t is at least 3"),
    ],
)
def test_a_rule_is_said_in_words_with_the_brackets_that_matter(rule, words):
    assert spoken_condition(parse(rule), {}) == words

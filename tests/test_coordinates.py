import pytest

from streamuncertain.coordinates import lat_lon
from streamuncertain.errors import InputError


@pytest.mark.parametrize(
    "typed",
    [
        "50.154,-5.018",
        " 50.154, −5.018 ",
        "50.154 -5.018",
        "50,154; -5,018",
        "50.154N 5.018W",
        "50°09'.240N 005°01'.080W",
        "50-09.240N 005-01.080W",
        "50°09.240'N 005°01.080'W",
        "50°09,240' N, 005°01,080' W",
        "50º09.240′n005º01.080′w",
        "N 50 09.240 W 005 01.080",
        "N50°09.240' W5°01.080'",
        "50 09.24 N 5 01.08 W",
        "50°9'14.4\"N 5°1'4.8\"W",
        "005°01.080'W 50°09.240'N",
        "50 09.24, -5 01.08",
    ],
)
def test_a_place_is_read_as_a_plotter_shows_it(typed):
    assert lat_lon(typed) == pytest.approx((50.154, -5.018))


@pytest.mark.parametrize(
    "typed",
    ["", "50.154", "95,10", "50 61.0 N 5 01 W", "50N 5N", "50 9 5 1", "50,154,5", "nan,nan"],
)
def test_what_is_not_clearly_one_place_is_refused(typed):
    with pytest.raises(InputError, match="latitude and longitude"):
        lat_lon(typed)

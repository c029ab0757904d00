"""Several receivers on one line."""

import numpy as np
import pytest

from streamuncertain_drivers.nmea import Nmea
from tests.nmea_text import gga, rmc, sentence

M_PER_MINUTE = 1852


def said(talker, second, north_m, kinds=(rmc, gga)):
    lines = (kind(second, minutes=20 + north_m / M_PER_MINUTE).decode() for kind in kinds)
    return b"".join(sentence(talker + line[3 : line.index("*")]) for line in lines)


def north_m(lines, **settings):
    decoder = Nmea(**settings).decoder()
    decoder.feed(b"".join(lines), np.nan)
    decoder.finish()
    return ((decoder.take().columns["lat"] - 10) * 60 - 20) * M_PER_MINUTE


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("stuck", ["II", "GN"])
def test_a_stuck_talker_does_not_hide_one_that_moves(stuck, order):
    lines = [x for s in range(100) for x in (said(stuck, s, 0), said("GP", s, s))[::order]]
    assert north_m(lines)[-70:] == pytest.approx(np.arange(30, 100), abs=0.2)


def test_two_sound_receivers_are_not_mixed_and_a_setting_chooses(caplog):
    lines = [said("GP", s, s) + said("GN", s + 0.5, s + 500) for s in range(50)]
    assert north_m(lines)[-45:] == pytest.approx(np.arange(5, 50), abs=0.2)
    assert caplog.text.count("talkers: [GP]") == 1
    assert north_m(lines, talkers=["gn"]) == pytest.approx(np.arange(500, 550), abs=0.2)


def test_the_other_receiver_takes_over_from_one_that_falls_silent():
    lines = [said("GP", s, s) * (s < 20) + said("II", s, s + 500) for s in range(50)]
    assert north_m(lines)[-24:] == pytest.approx(np.arange(526, 550), abs=0.2)


def test_one_receiver_may_speak_as_two_talkers_or_change_its_name(caplog):
    shared = [said("GP", s, s, [gga]) + said("GN", s, s, [rmc]) for s in range(50)]
    renamed = [said("GN" if s // 7 % 2 else "GP", s, s) for s in range(100)]
    assert (len(north_m(shared)), len(north_m(renamed)), caplog.text) == (50, 100, "")

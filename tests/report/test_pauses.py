from collections import Counter

import numpy as np
import pytest

from streamuncertain.engine.messages import SourceNews
from streamuncertain.pipeline.values import POSITION_KINDS, Label
from streamuncertain.report.pauses import Pauses
from streamuncertain.report.quality import Quality
from tests.records import records_at


@pytest.mark.parametrize("batch", [1, 7, 1000])
def test_each_device_is_held_to_its_own_pace_however_records_are_batched(batch):
    steps_s = {
        "uneven": [1, 8, 1, 1, 7, *[1] * 9, 17, 45, 50, 12, *[1] * 9, 13, 15, 20, 36],
        "slow": [300, 240, 600, 300, 900, 300, 7200, 300],
        "slowing": [*[1] * 20, *[60] * 10],
        "new": [1, 500],
    }
    rows = sorted((t, name) for name, each in steps_s.items() for t in np.cumsum([0, *each]))
    records = records_at([t for t, _ in rows], [name for _, name in rows])
    pauses, found = Pauses(), []
    for first in range(0, len(rows), batch):
        ends, lasted_s = pauses.ended_by(records[np.arange(first, min(first + batch, len(rows)))])
        found += zip((rows[first + end][1] for end in ends), lasted_s.tolist(), strict=True)
    assert sorted(found) == [("slow", 7200), *[("slowing", 60)] * 3, ("uneven", 45), ("uneven", 50)]


@pytest.mark.parametrize(("kinds", "gaps"), [(POSITION_KINDS, 1), ({"door": Label()}, 0)])
def test_a_door_that_is_left_alone_has_no_gap(kinds, gaps):
    quality, records = Quality(kinds), records_at([*range(0, 100, 5), 4000])
    quality.hear(SourceNews(len(records), records), Counter())
    assert quality.gaps == gaps

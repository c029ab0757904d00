import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamuncertain.alerts.lifecycle import (
    NO,
    UNDECIDED,
    UNTESTED,
    YES,
    Evidence,
    Timing,
    Transition,
)
from streamuncertain.alerts.messages import Wording
from streamuncertain.alerts.watch import Watch
from streamuncertain.runner.replay import replay_events
from tests.pipelines import plan_of, sensor_log, story
from tests.records import records_at

# What the tests find at each level of probability: raises, clears, likely, missing.
FINDINGS = {
    "sure": (YES, NO, YES, False),
    "borderline": (UNDECIDED, NO, YES, False),
    "likely": (NO, NO, YES, False),
    "even": (NO, UNDECIDED, UNDECIDED, False),
    "safe": (NO, YES, NO, False),
    "missing": (NO, NO, YES, True),
}


FIRED, RESOLVED = Transition.FIRED, Transition.RESOLVED


def reference(times, levels, for_s, keep_s):
    """The life cycle in plain words, for records that are never stale, and no long doubt."""
    firing, since, standing, changes = False, None, None, []
    for time, level in zip(times, levels, strict=True):
        for now, seen, allowance in ((time, standing, 2.5), (time, level, 0)):
            towards, away = "sure", ("safe",)
            if firing:
                towards, away = "safe", ("sure", "borderline", "likely")
            if seen in away:
                since = None
            elif seen == towards:
                since = now if since is None else since
                due = since + (keep_s if firing else for_s)
                if now >= due + allowance:  # A record that is under 2 s late has the last word.
                    firing, since = not firing, None
                    changes.append((due if allowance else now, FIRED if firing else RESOLVED))
        standing = level
    return changes


@settings(max_examples=300)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 9), st.sampled_from([*FINDINGS, "sure", "safe"]), st.integers(1, 12)
        ),
        min_size=1,
    ),
    st.sampled_from([0.0, 5.0, 40.0]),
    st.sampled_from([0.0, 7.0]),
    st.integers(1, 200),
)
def test_it_agrees_with_a_plain_reference_however_it_is_batched(spells, for_s, keep_s, size):
    steps = [step for step, _, count in spells for _ in range(count)]
    levels = [level for _, level, count in spells for _ in range(count)]
    times = np.cumsum(steps)
    raises, clears, likely, missing = map(np.array, zip(*map(FINDINGS.get, levels), strict=True))
    records = records_at(times)
    watch = Watch(Timing(for_s, keep_s, 1e9, 1e9))

    changes = []
    for start in range(0, len(times), size):
        rows = np.arange(start, min(start + size, len(times)))
        lazy = np.where(clears[rows] == YES, NO, UNTESTED)
        evidence = Evidence(lazy, clears[rows], likely[rows], missing[rows], rows < 0, clears[rows])

        def test(wanted, lazy=lazy, rows=rows):
            lazy[wanted] = raises[rows[wanted]]

        found = watch.advance(records.device[rows], records[rows], evidence, test).changes
        found += watch.expire(times[rows[-1]])
        changes += [(change.time_s, change.transition) for change in found]

    assert changes == reference(times, levels, for_s, keep_s)
    assert [what for _, what in changes] == ([FIRED, RESOLVED] * len(times))[: len(changes)]


def probe(tmp_path, alert="", field="noise: 0.1 degC"):
    return plan_of(
        tmp_path,
        f"""
        sources:
          probe:
            driver: sensor
            fields: {{t: {{unit: degC, {field}}}, other: {{}}}}
        alerts:
          warm: {{when: probe.t > -15 degC, {alert}}}
        """,
    )


def log(tmp_path, *spells):
    """Each spell is (first second, last second, reading), with a record every 10 s."""
    rows = [(t, value, 1) for first, last, value in spells for t in range(first, last + 1, 10)]
    return sensor_log(tmp_path, "probe", rows, "t,other")


def test_a_short_excursion_is_not_an_alert_and_a_short_dip_does_not_end_one(tmp_path):
    plan = probe(tmp_path, "for: 1 min, keep_firing_for: 30 s")
    spells = (0, 50, -9), (60, 90, -20), (100, 200, -9), (210, 220, -20), (230, 240, -9)
    assert story(plan, log(tmp_path, *spells, (250, 300, -20))) == [
        (160, "warm", "firing"),
        (280, "warm", "resolved"),
    ]


def test_silence_never_resolves_an_alert(tmp_path):
    assert story(probe(tmp_path), log(tmp_path, (0, 50, -9), (1000, 1000, -9))) == [
        (0, "warm", "firing"),
        (150, "probe.stale", "firing"),
        (1000, "probe.stale", "resolved"),
    ]


@pytest.mark.parametrize(("before", "start"), [(-9, [(0, "warm", "firing")]), (-20, [])])
def test_a_missing_field_is_unknown_whether_firing_or_not(tmp_path, before, start):
    events = story(probe(tmp_path), log(tmp_path, (0, 50, before), (60, 300, "nan")))
    assert events == [*start, (280, "warm.unknown", "firing")]  # It stood for ten intervals.


def test_a_pending_timer_survives_an_outage_and_counts_only_while_a_reading_stood(tmp_path):
    events = story(probe(tmp_path, "for: 5 min"), log(tmp_path, (0, 50, -9), (600, 900, -9)))
    assert [event for event in events if event[1] == "warm"] == [(750, "warm", "firing")]


def test_a_probe_too_coarse_to_be_sure_does_not_go_unreported(tmp_path):
    plan = probe(tmp_path, field="accuracy: 2 degC")
    assert story(plan, log(tmp_path, (0, 700, -14), (710, 720, -20))) == [
        (600, "warm.unknown", "firing"),
        (710, "warm.unknown", "resolved"),
    ]


def test_a_date_in_the_future_neither_fires_a_timer_nor_silences_the_rest(tmp_path):
    spells = (0, 20, -9), (10**8, 10**8, -9), (40, 90, -9)
    assert story(probe(tmp_path, "for: 1 min"), log(tmp_path, *spells)) == [(60, "warm", "firing")]


def test_a_timer_keeps_its_length_when_the_clock_goes_back(tmp_path):
    spells = (0, 3590, -20), (3600, 3630, -9), (0, 90, -9)
    assert story(probe(tmp_path, "for: 1 min"), log(tmp_path, *spells)) == [(30, "warm", "firing")]


def test_messages_say_what_was_measured_in_the_rules_units(tmp_path):
    plan = plan_of(
        tmp_path,
        """
        sources:
          probe: {driver: sensor, fields: {t: {unit: degC, noise: 1.2 degC}}}
        alerts:
          plain: {when: probe.t > 32 degF}
          worded: {when: probe.t > 0 degC, message: "{{{alert}}} on {device}: {probe.t:K}"}
        """,
    )
    plain, worded = replay_events(plan, [sensor_log(tmp_path, "probe", [(0, 10)])])
    assert plain.message == "plain: probe t is 50 °F (±4 °F), >99% likely to be over 32 °F"
    assert worded.message == "{worded} on probe: 283 K"


def test_a_message_names_an_uncertain_state_once(tmp_path):
    plan = plan_of(
        tmp_path,
        """
        sources:
          probe: {driver: sensor, fields: {t: {unit: degC}}}
        stages:
          room:
            use: network
            nodes: {hot: {table: 0.5}, fire: {parents: [hot], table: {yes: 0.9, no: 0}}}
            evidence: {hot: probe.t > 60 degC}
        alerts:
          fire: {when: room.fire == "yes", probability: 0.6}
        """,
    )
    [fire] = replay_events(plan, [sensor_log(tmp_path, "probe", [(0, 70)])])
    assert fire.message == f"fire: room fire is yes, {fire.probability:.0%} likely"


def test_records_that_lack_the_field_do_not_keep_an_alert_firing_for_ever(tmp_path):
    rows = [(t, "" if t % 2 else -9 if t < 10 else -20, 1) for t in range(100)]
    log = sensor_log(tmp_path, "probe", rows, "t,other")
    assert story(probe(tmp_path, "keep_firing_for: 20 s"), log)[1:] == [(30, "warm", "resolved")]


def test_a_long_blind_spell_is_no_part_of_a_run_of_good_readings(tmp_path):
    spells = (0, 20, -9), (30, 30, -20), (40, 390, "nan"), (400, 900, -20)
    events = story(probe(tmp_path, "keep_firing_for: 5 min"), log(tmp_path, *spells))
    assert [event for event in events if event[1] == "warm"][1:] == [(700, "warm", "resolved")]


def test_an_alert_goes_out_even_if_its_message_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(Wording, "show", lambda *_: 1 / 0)
    assert story(probe(tmp_path), log(tmp_path, (0, 20, -9))) == [(0, "warm", "firing")]


def test_a_rule_that_hangs_on_a_missing_value_stays_unknown(tmp_path):
    plan = plan_of(
        tmp_path,
        """
        sources: {probe: {driver: sensor, fields: {t: {}, other: {noise: 1}}}}
        alerts: {both: {when: probe.t > 0 and probe.other > 0}}
        """,
    )
    rows = [*((t, 9, 9) for t in range(-8, 1, 2)), *((t, "nan", 1) for t in range(1, 300))]
    assert story(plan, sensor_log(tmp_path, "probe", rows, "t,other")) == [
        (-8, "both", "firing"),
        (151, "both.unknown", "firing"),
    ]

import math
import pickle
import random
from fractions import Fraction

import numpy as np
import pytest

from streamuncertain.errors import InputError
from streamuncertain.programs import LowerBound, ProgramError, chain, equations, parse, running

GEOMETRIC = "i := 0; repeat { i := i+1; {c := false} [1/2] {c := true} } until (c)"
FLAG = "while (c) { {x := x+1} [1/2] {c := false} }"
COUNTDOWN = "while (x > 0) { x := x-1 }"
OUTSIDE = "(x-5)**2 + (y-5)**2 >= 25"
POINT = "x := uniform(0..10); y := uniform(0..10)"
CIRCLE = f"while ({OUTSIDE}) {{ {POINT} }}"
COUPONS = """cp := [0]*N; i := 1; x := 0;
    while (x < N) { while (cp[i] != 0) { i := uniform(1..N) }; cp[i] := 1; x := x+1 }"""
EXAM = """{D := 0} [3/5] {D := 1}; {P := 0} [7/10] {P := 1};
    if (D==0 && P==0) { {G := 0} [19/20] {G := 1} }
    else if (D==1 && P==1) { {G := 0} [1/20] {G := 1} }
    else if (D==0 && P==1) { {G := 0} [1/2] {G := 1} } else { {G := 0} [3/5] {G := 1} };
    if (G==0) { {M := 0} [9/10] {M := 1} } else { {M := 0} [3/10] {M := 1} }"""
MOOD = f"repeat {{ {EXAM} }} until (P==1)"


@pytest.fixture
def low_limit(monkeypatch):
    monkeypatch.setattr(chain, "MOST_TRANSITIONS", 1000)


@pytest.mark.parametrize(
    ("text", "start", "steps"),
    [
        (GEOMETRIC, {}, "9"),
        (FLAG, {"c": True}, "7"),
        (FLAG, {"c": False}, "1"),
        (COUNTDOWN, {"x": 5}, "11"),
        (f"x := 5; {COUNTDOWN}", {}, "12"),
        (CIRCLE, {"x": 0, "y": 0}, "144/23"),
        (CIRCLE, {"x": 5, "y": 5}, "1"),
        (COUPONS, {"N": 3}, "25"),
        (COUPONS, {"N": 4}, "104/3"),
        (COUPONS, {"N": 5}, "269/6"),
        (MOOD, {}, "602/15"),
        (f"{EXAM}; observe(P==1)", {}, "602/15"),
        ("skip; if (false) {diverge}", {}, "2"),
    ],
)
def test_expected_running_times_are_exact(text, start, steps):
    answer = parse(text).ert(**start)
    assert isinstance(answer, Fraction) and answer == Fraction(steps)


def test_expected_values_are_exact():
    assert parse(POINT).wp(OUTSIDE) == parse(POINT).wp(f"[{OUTSIDE}]") == Fraction(52, 121)
    assert parse(MOOD).wp("D==0 && G==0 && M==0") == Fraction(27, 100)
    assert parse(EXAM).wp("P==1") == Fraction(3, 10)
    assert parse(COUNTDOWN).wp("x == 0", x=5) == 1
    assert parse(COUNTDOWN).ert("x + 2", x=5) == 13


def test_gamblers_ruin_matches_its_closed_form():
    ruin = parse("while (0 < x && x < 30) { {x++} [p] {x--} }")
    odds = Fraction(3, 2)
    assert ruin.wp("x == 30", x=10, p=0.4) == (1 - odds**10) / (1 - odds**30)
    assert ruin.ert(x=10, p="1/2") == 1 + 3 * 10 * 20


@pytest.mark.parametrize("forever", ["diverge", "while (true) { y++ }"])
def test_runs_that_never_end_count_only_in_wlp(forever):
    program = parse(f"{{ {forever} }} [1/4] {{ x := uniform(0..2); observe(x > 0) }}")
    assert program.wp("x == 1") == Fraction(1, 4)
    assert program.wlp("x == 1") == Fraction(1, 2)
    assert program.cwp("x == 1") == Fraction(1, 3)
    assert program.expected_trials() == Fraction(4, 3)
    assert program.ert() == math.inf


def test_impossible_observations_have_no_conditional_value():
    program = parse("x := uniform(1..6); observe(x > 6)")
    assert program.ert() == program.expected_trials() == math.inf
    with pytest.raises(InputError, match="impossible"):
        program.cwp("x")
    with pytest.raises(InputError, match="impossible"):
        program.run()["x"].sample(1)
    counting = parse("i := 0; repeat { i++; c := bernoulli(1/2) } until (c); observe(!c)")
    with pytest.raises(InputError, match="impossible"):
        counting.cwp("i")


@pytest.mark.parametrize(
    ("text", "quantity", "start", "trials"),
    [
        (CIRCLE, "x * y", {"x": 0, "y": 0}, Fraction(121, 69)),
        (CIRCLE, "x * y", {"x": 4, "y": 5}, 0),
        (MOOD, "M", {}, Fraction(10, 3)),
        (GEOMETRIC.removeprefix("i := 0; "), "c", {}, 2),
        ("repeat { x := uniform(1..6) } until (x > 6)", "x", {}, math.inf),
        ("repeat { {diverge} [1/3] {x := uniform(1..2)} } until (x > 1)", "x", {}, Fraction(3, 2)),
    ],
)
def test_the_closed_form_of_iid_loops_agrees_with_the_chain(text, quantity, start, trials):
    program = parse(text)
    loop = program.iid_loop(quantity, **start)
    assert loop.expected_trials == trials
    assert (loop.wp, loop.ert) == (program.wp(quantity, **start), program.ert(**start))


def test_the_closed_form_is_refused_where_it_does_not_hold():
    with pytest.raises(InputError, match="x carries over"):
        parse(COUNTDOWN).iid_loop(x=3)
    with pytest.raises(InputError, match="not a single loop"):
        parse(f"{CIRCLE}; skip").iid_loop(x=0, y=0)


def test_infinite_state_spaces_give_bounds_that_say_so(low_limit):
    tosses = parse(GEOMETRIC).wp("i * i")
    assert isinstance(tosses, LowerBound) and str(tosses) == "at least 5.99999"
    assert 6 - Fraction(1, 10**20) < tosses.value < 6
    assert 9.99 < parse("while (x > 0) { {x--} [2/3] {x++} }").ert(x=1).value <= 10
    assert 500 < parse(COUNTDOWN).ert(x=10**6).value <= 2 * 10**6 + 1
    assert isinstance(parse("while (x > 0) { x := x * x }").ert(x=2), LowerBound)
    assert isinstance(parse("x := uniform(1..10**12)").wp("x"), LowerBound)
    assert parse(f"{{diverge}} [1/2] {{{COUNTDOWN}}}").ert(x=10**6) == math.inf


@pytest.mark.parametrize("limit", ["MOST_OPERATIONS", "MOST_FRACTION_BITS"])
def test_chains_too_costly_to_solve_give_bounds(monkeypatch, limit):
    walk = parse("while (0 < x && x < 60) { {x++} [1/7] {x--} }")
    exact = walk.ert(x=5)
    monkeypatch.setattr(equations, limit, 50)
    assert 0.9 * exact < walk.ert(x=5).value <= exact


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("1 + 2 * 3 - 4 - 1", 2),
        ("2 ** 3 ** 2 + -2 ** 2", 508),
        ("2 ** -1 * 0.1 + 1e-2", Fraction(3, 50)),
        ("7 % 4 + floor(7 / 2) + max(1, abs(-2))", 8),
        ("!false && (1 = 2 || 1 <= 1)", 1),
        ("false && 1 / 0 > 0", 0),
        ("sum([1, 2] * 3)", 9),
    ],
)
def test_expressions_follow_the_usual_rules(expression, value):
    assert parse(f"x := {expression}").wp("x") == value


@pytest.mark.parametrize(
    ("text", "line", "column", "words"),
    [
        ("", 1, 1, "expected a statement"),
        ("x := 1;\n  y = 2", 2, 5, "y := 1"),
        ("while (true) {\n  skip", 2, 7, "line 1 is not closed"),
        ("x := 0 [1/2] x := 1", 1, 8, "braces"),
        ("x := 1 @ 2", 1, 8, "'@'"),
        ("x := 1 < 2 < 3", 1, 12, "do not chain"),
        ("x := 1e99999999", 1, 6, "exponent"),
        ("x := " + "(" * 999, 1, 106, "nested"),
        ("{" * 999, 1, 101, "nested"),
        ("x := 1" + "+1" * 999, 1, 407, "Split it"),
        ("skip // fine\nx := y + 1", 2, 6, "y has no value"),
        ("y := 0; x := 1 / y", 1, 16, "divides by zero"),
        ("a := [0] * 3; x := a[0]", 1, 21, "from 1 to 3"),
        ("x := [0] * 10**9", 1, 10, "at most"),
        ("x := [0] + 1", 1, 10, "an array and 1"),
        ("x := uniform(3..1)", 1, 6, "rising"),
        ("{x := 0} [3/2] {x := 1}", 1, 11, "from 0 to 1"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_mistakes_name_their_line_and_column(text, line, column, words):
    with pytest.raises(ProgramError) as caught:
        parse(text).wp("x")
    # Once Dask is imported, pickle takes the traceback too, and a hundred levels overflow it.
    error = pickle.loads(pickle.dumps(caught.value.with_traceback(None)))
    assert str(error).startswith(f"line {line}, column {column}: ") and words in str(error)


def test_wrong_quantities_and_start_states_are_refused():
    program = parse("count := n - 2")
    for ask, words in [
        (lambda: program.wp("cuont", n=1), "Did you mean count"),
        (lambda: program.wp("count", n=1), "may not be negative"),
        (lambda: program.wlp("count", n=5), "may not exceed 1"),
        (lambda: program.wp("count", n=math.nan), "cannot start as nan"),
    ]:
        with pytest.raises(InputError, match=words):
            ask()


def random_block(generator, depth):
    """Every loop may stop at each round, and every variable stays from 0 to 3."""
    a, b = generator.sample("xyz", 2)
    chance, k = f"{generator.randint(1, 4)}/5", generator.randint(0, 2)
    if depth == 0:
        return generator.choice(
            [f"{a} := ({a} + {b} + {k}) % 4", f"{a} := uniform(0..{b})", f"{a} := uniform({k}..3)"]
        )
    p, q = random_block(generator, depth - 1), random_block(generator, depth - 1)
    return generator.choice(
        [
            f"{p}; {q}",
            f"{{{p}}} [{chance}] {{{q}}}",
            f"if ({a} > {b}) {{{p}}} else {{{q}}}",
            f"while ({a} > {k}) {{ {p}; {{{a} := 0}} [{chance}] {{skip}} }}",
            f"repeat {{ {p}; {a} := categorical(3, 1, 1) }} until ({a} <= {k})",
            f"{p}; {{observe({a} != {k})}} [1/5] {{{q}}}",
        ]
    )


@pytest.mark.parametrize("seed", range(20))
def test_wp_and_ert_agree_with_simulation(seed):
    program, start = parse(random_block(random.Random(seed), 3)), {"x": 1, "y": 2, "z": 3}
    run, quantity, draws = program.run(**start), "x + y * z", 600
    for drawn, exact in [
        (run[quantity], program.cwp(quantity, **start)),
        (run.steps, program.ert(**start)),
    ]:
        values = drawn.sample(draws, seed=seed)
        assert abs(values.mean() - exact) <= 4.5 * values.std() / math.sqrt(draws) + 1e-9


def test_the_values_of_a_run_belong_together():
    run = parse(GEOMETRIC).run()
    assert np.all((run.steps - 4 * run["i"]).sample(200, seed=1) == 1)
    assert (run["i"] < 4).pr(0.7, seed=1).accepted


def test_a_run_that_does_not_end_is_an_error(monkeypatch):
    monkeypatch.setattr(running, "MOST_STEPS", 1000)
    with pytest.raises(InputError, match="did not end"):
        parse("while (true) { skip }").run().steps.sample(1)


TOSSES = "repeat { i++; {c := false} [1/2] {c := true} } until (c)"


def test_collecting_fifty_coupons_takes_fifty_times_the_harmonic_number():
    collector = parse(
        "x := 0; n := 0; while (x < N) { n++; if (x < N) { {x++} [1 - x/N] {skip} } }"
    )
    assert collector.wp("n", N=50) == 50 * sum(Fraction(1, k) for k in range(1, 51))


@pytest.mark.parametrize(
    ("text", "quantity", "value"),
    [
        (TOSSES, "3 * i / 2 + 1", Fraction(23, 2)),
        (f"{TOSSES}; i := 1; {TOSSES}", "i", 3),
        (f"{TOSSES}; {{diverge}} [1/4] {{skip}}", "i", Fraction(21, 4)),
        (f"{TOSSES}; d := uniform(1..3); observe(d > 1)", "i * d", Fraction(35, 3)),
        ("j := 0; repeat { d := uniform(1..6); i := i + d; j++ } until (d == 6)", "i + j", 32),
        (
            "repeat { d := uniform(1..3); i++ } until (d != 2); observe(d == 1)",
            "i",
            Fraction(13, 4),
        ),
        ("d := uniform(0..1); if (d) { while (true) { i++ } }", "i", Fraction(5, 2)),
        ("i := i - 2; i := 2 * i", "i", 6),
        ("i++", "10 - i", 4),
    ],
)
def test_a_counter_that_no_guard_reads_is_exact(text, quantity, value):
    assert parse(text).wp(quantity, i=5) == value


def test_a_counter_needs_a_start_value_and_may_not_make_the_quantity_negative():
    with pytest.raises(InputError, match="i has no value"):
        parse(TOSSES).wp("i")
    with pytest.raises(InputError, match="may not be negative"):
        parse(TOSSES).wp("9 - i", i=0)


def test_the_likeliest_states_are_explored_first(low_limit):
    rarely_wide = parse("{y := uniform(1..300)} [1/1000] {y := 0}; while (x + y > 0) { x-- }")
    assert rarely_wide.wp(x=40).value >= Fraction(999, 1000)


@pytest.mark.parametrize(
    ("text", "quantity", "value"),
    [
        (
            """quake := bernoulli(0.0001); burglary := bernoulli(0.001)
            line := bernoulli(0.99 - 0.29 * quake)
            if (quake) { awake := bernoulli(0.8) } else { awake := bernoulli(0.2 + 0.4 * burglary) }
            observe(awake && line)""",
            "burglary",
            Fraction(2969983, 992160802),
        ),
        (
            """clouds := bernoulli(0.5)
            rain := bernoulli(0.2 + 0.6 * clouds); hose := bernoulli(0.5 - 0.4 * clouds)
            by_rain := bernoulli(0.9 * rain); by_hose := bernoulli(0.9 * hose)
            observe(by_rain || by_hose)""",
            "rain",
            Fraction(509, 719),
        ),
    ],
)
def test_the_fractions_that_prodigy_gives_for_its_burglary_and_grass_examples(
    text, quantity, value
):
    assert parse(text).cwp(quantity) == value

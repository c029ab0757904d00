import copy
import functools
import math
import pickle
import re
import subprocess
import sys
import tracemalloc
from fractions import Fraction
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import stats

import streamuncertain as su
from streamuncertain.errors import InputError


def test_a_leaf_used_twice_is_drawn_once():
    x = su.normal(1, 2)
    assert not (x - x).sample(1000).any()
    assert not ((x > 0) & (x < 0)).sample(1000).any()


def test_apparent_speed_at_rest_is_rayleigh():
    east, north = (su.normal(0, 3) - su.normal(0, 3) for _ in range(2))
    draws = np.hypot(east, north).sample(50_000, seed=7)
    assert stats.kstest(draws, stats.rayleigh(scale=3 * 2**0.5).cdf).pvalue > 1e-4


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: 2 - x / 3 + 1 / x * -x,
        lambda x: 2**x + x**-2 + x // 0.3 + 7 % abs(x),
        lambda x: np.float64(2) * np.sqrt(np.exp(x)) + np.maximum(x, 0),
        lambda x: np.hypot(x, 3) + np.hypot(1e200 * x, 1) / 1e200,
        lambda x: np.where((x > 0) | ~(x >= -1), np.clip(x, -2, 0.5), np.round(x, 1)),
    ],
)
def test_operators_do_what_numpy_does_to_the_draws(formula):
    x = su.normal()
    assert formula(x).sample(200, seed=1) == pytest.approx(formula(x.sample(200, seed=1)))


def test_conditions_add_up_to_a_count():
    yes, no = su.bernoulli(1), su.bernoulli(0)
    assert (yes + yes).sample(2).tolist() == [2, 2]
    assert (no - yes).sample(2).tolist() == [-1, -1]


def test_a_seed_fixes_the_draws_and_no_seed_does_not():
    assert (su.normal().sample(9, seed=1) == su.normal().sample(9, seed=np.int64(1))).all()
    assert (su.normal().sample(9) != su.normal().sample(9)).all()


def test_a_sum_of_a_hundred_thousand_terms():
    draws = sum(su.normal(1.0, 1.0) for _ in range(100_000)).sample(50, seed=1)
    assert draws.mean() == pytest.approx(100_000, abs=4 * (100_000 / 50) ** 0.5)
    assert draws.std() == pytest.approx(100_000**0.5, rel=0.4)


def test_a_long_sum_holds_few_blocks_at_once():
    total = sum(su.normal() for _ in range(300))
    total.sample(1)
    tracemalloc.start()
    total.sample(30_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * 30_000 * 8


def test_shared_nodes_are_not_expanded():
    x = su.normal()
    doubled = functools.reduce(lambda value, _: value + value, range(200), x)
    assert not (doubled / 2.0**200 - x).sample(10).any()


@given(st.lists(st.integers(-20, 19), max_size=8))
def test_selected_rows_keep_their_draws(indices):
    shared, indices = su.normal(), np.array(indices, int)
    value = su.student_t(3, np.arange(20)) * np.arange(20) + shared + su.gamma(np.ones(20))
    assert np.array_equal(value[indices].sample(9, seed=1), value.sample(9, seed=1)[indices])


def test_slices_of_one_value_stay_dependent():
    x = su.normal(np.zeros(3), 1)
    assert not (x[1] - x[1]).sample(10).any()
    assert (x - x[0]).sample(20_000, seed=1).var(axis=1) == pytest.approx([0, 2, 2], abs=0.1)
    assert [row.rows for row in x] == [None] * 3
    assert x[np.array([True, False, True])].rows == 2


def test_apply_passes_blocks_columns_and_tables():
    def check(block, shared, column, table):
        assert block.shape == shared.shape
        assert (column.shape, table.shape) == ((len(block), 1), (len(block), 2, 2))
        return block + column + table[:, :1, 1]

    rows = np.arange(500.0)
    table = su.PerRow(rows[:, None, None] * np.ones((2, 2)))
    value = su.apply(check, su.certain(rows), su.normal(), rows, table)
    assert (value.sample(200) == 3 * rows[:, None]).all()


def test_changing_an_array_afterwards_does_not_change_the_value():
    means = np.zeros(2)
    value = su.normal(means, 0) + means
    means += 1
    assert not value.sample(1).any()


def test_and_between_a_number_and_a_condition_says_to_compare():
    with pytest.raises(InputError, match="Compare it first"):
        ((su.normal() > 0) & su.normal()).pr()


@pytest.mark.parametrize("unit", [1e-300, 1e-170, 1.0, 1e170, 1e300])
def test_hypot_holds_at_any_size(unit):
    lengths = np.hypot(su.certain(3 * unit), 4 * unit).sample(1)
    assert lengths / unit == pytest.approx([5.0])


def test_nan_in_a_condition_is_an_error():
    with pytest.raises(InputError, match="NaN"):
        bool(np.log(su.normal()) > 0)
    with pytest.raises(InputError, match="NaN"):
        (su.normal() < math.nan).pr(0.9)
    assert su.certain(math.inf) > 0


def test_equality_is_for_discrete_values():
    with pytest.raises(InputError, match=r"abs\(a - b\)"):
        _ = su.normal() + 1 == 1
    assert (su.binomial(3, 0.5) == 3).expected_value(seed=1) == pytest.approx(1 / 8, abs=0.006)
    assert round(su.normal(3, 0.1)) == 3
    assert su.from_samples([0.1, 0.2, 0.3]) != 0.1


def test_numbers_and_rows_have_no_truth_value():
    with pytest.raises(InputError, match="Compare it"):
        bool(su.normal())
    with pytest.raises(InputError, match="accepted"):
        bool(su.normal([1.0], 1) > 0)
    with pytest.raises(InputError, match=r"np\.sqrt"):
        math.sqrt(su.normal())


def test_the_mean_meets_its_tolerance():
    errors = su.normal(np.full(200, 1e9), 5).expected_value(seed=1, tolerance=0.05) - 1e9
    assert 0.02 < errors.std() < 0.055
    assert su.bernoulli(0.0003).expected_value(seed=1) == pytest.approx(0.0003, abs=0.00028)
    with pytest.raises(InputError, match="would take"):
        su.normal().expected_value(tolerance=1e-9)


def test_quantiles_follow_scipy():
    assert su.normal(2, 3).quantile(0.95, seed=1) == pytest.approx(6.935, abs=0.12)
    found = su.normal([0, 10, np.nan], 1).quantile([0.025, 0.5], seed=1, samples=50_000)
    exact = np.array([[-1.96, 8.04, np.nan], [0, 10, np.nan]])
    assert found == pytest.approx(exact, abs=0.05, nan_ok=True)
    with pytest.raises(InputError, match=r"0\.95"):
        su.normal().quantile(95)


def test_a_value_shows_its_centre_and_spread():
    assert repr(su.normal(20, 1)) == "Uncertain(median 20.0, 95% from 18.0 to 22.0)"
    assert repr(su.bernoulli(0.3)) == "Uncertain(true with probability 0.30)"
    assert "[1] NaN" in repr(su.normal([0, np.nan], 1))
    assert "cannot be drawn" in repr(su.normal() > np.nan)


@pytest.mark.parametrize(
    "value", [su.normal(), su.bernoulli(0.5), su.poisson(2.0), su.normal([0, np.nan] * 4, 1)]
)
def test_a_value_draws_itself(value):
    page = ElementTree.fromstring(value._repr_html_())
    assert "nan" not in page.find(".//svg/path").get("d")
    assert value.plot(Figure().subplots()).has_data()


def test_a_certain_value_plots():
    assert su.certain(2.0).plot(Figure().subplots()).has_data()


def test_labels_stay_text_in_a_notebook():
    assert "&lt;b&gt;" in su.from_samples(["<b>"])._repr_html_()


def test_describe_spells_out_a_shared_node_once():
    x = su.normal([1, 2], 3, key=su.Key("gps.east"))
    assert su.describe(x * x > 4).splitlines() == [
        "greater",
        "  multiply",
        "    gps.east ~ normal(per row, 3)  #1",
        "    #1 again",
        "  4",
    ]


def test_importing_is_lazy():
    script = (
        "import sys, streamuncertain as su; assert 'numpy' not in sys.modules; "
        "su.normal; assert not {'scipy.special', 'scipy.stats', 'trio'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_nan_is_not_taken_for_true():
    missing = np.sqrt(su.normal(-9, 1))
    for value in (su.where(missing, 1, 0), np.logical_or(missing, False), np.logical_not(missing)):
        with pytest.raises(InputError, match="NaN"):
            value.sample(1)


def test_equality_is_refused_though_the_first_row_is_exact():
    with pytest.raises(InputError, match="never exactly equal"):
        _ = su.normal(1, [0, 1]) == 1


def test_narrow_whole_numbers_do_not_wrap_around():
    pixel = su.from_samples(np.array([200], np.uint8))
    drawn = su.Uncertain(lambda rng, n: np.full(n, 200, np.uint8))
    assert (pixel + pixel).sample(1) == (drawn + drawn).sample(1) == 400


def test_copies_are_the_same_variables():
    x = su.student_t(3, [0, 1]) * su.uniform()
    total = sum(su.normal() for _ in range(3000))
    assert not (copy.deepcopy(total) - total).sample(5).any()
    values = (x, 2 * x, total > 0, x.given(x > 0))
    copies = pickle.loads(pickle.dumps(values))
    for value, copied in zip(values, copies, strict=True):
        assert np.array_equal(copied.sample(5, seed=1), value.sample(5, seed=1))
    assert not (copies[1] - 2 * copies[0]).sample(5).any()


@pytest.mark.parametrize(
    ("value", "ends"),
    [
        (su.uniform(101_300, 101_330), ["101300", "101330"]),
        (su.binomial(3, 0.5), ["0", "3"]),
        (su.from_samples(["<b>", "dry"]), ["&lt;b&gt;", "dry"]),
        (su.certain(3.0), []),
        (su.normal(1e17, 1), []),
    ],
)
def test_a_histogram_in_a_notebook_names_its_ends(value, ends):
    assert re.findall(r">([^<]*)</text>", value._repr_html_()) == ends


def test_a_fraction_is_a_number():
    assert np.sqrt(su.certain(2.0) + Fraction(1, 4)).sample(1) == 1.5


def test_whole_numbers_over_zero_are_not_zero():
    seven, divisors = su.certain(7), su.certain([0, 2])
    assert (seven // divisors).sample(1).ravel().tolist() == [math.inf, 3]
    assert np.isnan((seven % 0).sample(1))


def test_numpys_keywords_may_be_uncertain_or_per_row():
    clipped = np.clip(su.certain(5.0), a_min=np.array([0, 6]), a_max=su.certain([3, 9]))
    assert clipped.sample(2).tolist() == [[3, 3], [6, 6]]


def test_other_numpy_functions_and_text_get_a_remedy():
    with pytest.raises(TypeError, match=r"apply\(lambda v: np.unwrap"):
        np.unwrap(su.normal())
    with pytest.raises(InputError, match="never equals 'yes'"):
        _ = su.categorical([1, 1]) == "yes"


def test_a_tight_tolerance_looks_for_a_rare_event():
    chances = su.bernoulli(np.full(5, 5e-6)).expected_value(seed=1, tolerance=1e-6)
    assert (chances > 0).all()

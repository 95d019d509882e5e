from collections import Counter
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, ttest_ind
from table_coverage import SCENARIOS, problems_alone, seeds_alone
from table_coverage import coverage as simulated_coverage

from tinyv_eval.statistics import (
    average_interval,
    clustered_interval,
    majority_at_k,
    mean_interval,
    paired_interval,
    pass_at_k,
    seed_interval,
)


@pytest.mark.parametrize(("right", "problems"), [(0, 30), (1, 30), (15, 30), (30, 30), (41, 83), (1, 1)])
def test_one_sample_a_problem_gives_scipys_wilson_interval(right, problems):
    expected = binomtest(right, problems).proportion_ci(method="wilson")
    assert clustered_interval([1] * right + [0] * (problems - right), [1] * problems) == pytest.approx(tuple(expected))


def test_samples_that_only_repeat_each_other_add_no_precision():
    assert clustered_interval([16] * 10 + [0] * 20, [16] * 30) == pytest.approx(
        clustered_interval([1] * 10 + [0] * 20, [1] * 30)
    )


def test_clustered_interval_against_arithmetic():
    # With the two made-up problems, the hits 1, 3, 0, 4, 0, 4 are 18 from their mean in squares, and could be 24.
    # Four problems are then worth 4 × 24 / 18 = 16/3 trials, and at a share of 1/2 the margin is z / (2 √(n + z²)).
    margin = 1.959964 / (2 * (16 / 3 + 1.959964**2) ** 0.5)
    assert clustered_interval([1, 3, 0, 4], [4] * 4) == pytest.approx((0.5 - margin, 0.5 + margin))


def test_no_samples_say_nothing():
    assert clustered_interval([], []) == clustered_interval([0], [0]) == (0, 1)


def test_paired_interval_is_bonett_and_prices_on_a_two_by_two_table():
    won, lost = (12 + 1) / 102, (4 + 1) / 102
    margin = 1.959964 * ((won + lost - (won - lost) ** 2) / 102) ** 0.5
    assert paired_interval([1] * 12 + [-1] * 4 + [0] * 84) == pytest.approx((won - lost - margin, won - lost + margin))


def test_margins_of_an_average_add_in_quadrature():
    assert average_interval([0.5, 0.3], [(0.47, 0.55), (0.26, 0.42)]) == pytest.approx((0.4 - 0.025, 0.4 + 0.065))


@given(st.lists(st.sampled_from(["right", "a", "b", "c", None]), min_size=1, max_size=9), st.data())
def test_pass_and_majority_at_k_equal_an_enumeration_of_all_subsets(answers, data):
    k = data.draw(st.integers(1, len(answers)))
    subsets = list(combinations(answers, k))
    wins = Fraction(0)
    for subset in subsets:
        counts = Counter(answer for answer in subset if answer)
        leaders = [answer for answer in counts if counts[answer] == max(counts.values())]
        wins += Fraction("right" in leaders, len(leaders) or 1)
    votes = [(size, size * (answer == "right")) for answer, size in Counter(answers).items() if answer]
    assert majority_at_k(votes, answers.count(None), k) == pytest.approx(wins / len(subsets))
    passes = sum("right" in subset for subset in subsets) / len(subsets)
    assert pass_at_k(len(answers), answers.count("right"), k) == pytest.approx(passes)


def test_the_most_samples_do_not_overflow():
    assert pass_at_k(1024, 1, 512) == pytest.approx(0.5)
    assert majority_at_k([(512, 512), (512, 0)], 0, 64) == pytest.approx(0.5)


TRIALS = 1500


def coverage(truth, intervals):
    return np.mean([low <= truth <= high for low, high in intervals])


@pytest.mark.parametrize(
    ("problems", "samples", "a", "b"),
    [(30, 1, 1, 4), (500, 1, 2, 2), (30, 32, 0.1, 0.9), (83, 8, 0.5, 0.5), (500, 4, 0.8, 0.3), (40, 16, 0.05, 1.5)],
)
def test_coverage_when_problems_differ_in_difficulty(problems, samples, a, b):
    random = np.random.default_rng(0)
    shares = random.binomial(samples, random.beta(a, b, (TRIALS, problems))) / samples
    assert 0.93 < coverage(a / (a + b), [mean_interval(row, [samples] * problems) for row in shares]) < 0.995


def test_coverage_with_clusters_of_unequal_size():
    random = np.random.default_rng(0)
    totals = random.integers(1, 17, (TRIALS, 60))
    hits = random.binomial(totals, random.beta(0.3, 0.7, totals.shape))
    assert 0.93 < coverage(0.3, map(clustered_interval, hits, totals)) < 0.98


@pytest.mark.parametrize(
    ("problems", "samples", "gain"),
    [(30, 1, 0), (83, 1, 0.1), (500, 1, 0.02), (83, 8, 0.1), (30, 32, 0), (30, 32, 0.3)],
)
def test_coverage_of_paired_differences(problems, samples, gain):
    random = np.random.default_rng(0)
    before = random.beta(0.5, 0.5, (TRIALS, problems))
    differences = (random.binomial(samples, before + gain * (1 - before)) - random.binomial(samples, before)) / samples
    assert 0.93 < coverage(gain / 2, [paired_interval(row, samples) for row in differences]) < 0.995


def test_coverage_of_the_macro_average():
    random = np.random.default_rng(0)
    sizes, truths = [30, 83, 500], [0.1, 0.45, 0.7]
    intervals = []
    for _ in range(TRIALS):
        outcomes = [random.random(size) < truth for size, truth in zip(sizes, truths, strict=True)]
        parts = [clustered_interval(each * 1.0, np.ones(len(each))) for each in outcomes]
        intervals.append(average_interval([each.mean() for each in outcomes], parts))
    assert 0.93 < coverage(np.mean(truths), intervals) < 0.98


def test_seeds_that_differ_alike_on_every_problem_give_welchs_interval():
    before, after = [0.2, 0.3, 0.45], [0.5, 0.55, 0.7]
    a, b = ([np.tile(np.array(scores)[:, None], size) for size in (300, 500)] for scores in (before, after))
    assert seed_interval(a, b, 20) == pytest.approx(ttest_ind(after, before, equal_var=False).confidence_interval())


def test_seeds_that_agree_still_leave_the_noise_of_the_problems():
    a, b = np.zeros((3, 100)), np.tile([1.0] * 10 + [0.0] * 90, (3, 1))
    low, high = seed_interval([a], [b])
    assert (low, high) == pytest.approx((paired_interval(b[0])[0], paired_interval(b[0])[1]))
    assert seed_interval([a], [a]) == pytest.approx(paired_interval(a[0], 3))


@pytest.mark.parametrize(
    ("name", "too_narrow"),
    [
        ("3 seeds, the paper's average", problems_alone),
        ("3 seeds, 30 problems of 32 samples", seeds_alone),
        ("2 and 5 seeds that differ widely", problems_alone),
    ],
)
def test_coverage_when_both_seeds_and_problems_are_noisy(name, too_narrow):
    assert 0.935 < simulated_coverage(SCENARIOS[name], seed_interval, 600) < 0.99
    assert simulated_coverage(SCENARIOS[name], too_narrow, 100) < 0.9

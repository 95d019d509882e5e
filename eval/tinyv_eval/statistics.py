"""Estimates and their 95% intervals. The problem is the unit throughout, as its samples are not independent."""

import math
from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist, fmean

import numpy as np

Interval = tuple[float, float]

Z = NormalDist().inv_cdf(0.975)


def wilson_interval(share: float, trials: float) -> Interval:
    centre = share + Z**2 / (2 * trials)
    margin = Z * math.sqrt(share * (1 - share) / trials + Z**2 / (4 * trials**2))
    low, high = ((centre + sign * margin) / (1 + Z**2 / trials) for sign in (-1, 1))
    return (low if share > 0 else 0.0), (high if share < 1 else 1.0)


def clustered_interval(hits: Sequence[float], totals: Sequence[float]) -> Interval:
    """For the share sum(hits) / sum(totals), with one entry for each problem.

    It is Wilson's interval at the number of independent trials that the samples are worth. That number comes from
    the spread between problems, with one made-up problem that is always right and one that is always wrong:
    without them, a small benchmark that happens to hold no easy problem would claim far too much precision.
    With one sample a problem it is Wilson's interval exactly.

    Args:
        hits: Each problem's right samples.
        totals: Each problem's samples.
    """
    sizes = np.asarray(totals, dtype=float)
    if not sizes.sum():
        return 0.0, 1.0
    typical = sizes[sizes > 0].mean()
    padded_hits, padded_sizes = np.append(hits, [0, typical]), np.append(sizes, [typical, typical])
    padded_share = padded_hits.sum() / padded_sizes.sum()
    spread = ((padded_hits - padded_share * padded_sizes) ** 2).sum()
    spread_if_unanimous = padded_share * (1 - padded_share) * (padded_sizes**2).sum()
    trials = min(sizes.sum() ** 2 / (sizes**2).sum() * spread_if_unanimous / spread, sizes.sum())
    return wilson_interval(float(sum(hits) / sizes.sum()), float(trials))


def mean_interval(shares: Sequence[float], samples: Sequence[int]) -> Interval:
    """For the mean over problems of a share that was estimated from each one's samples."""
    size = fmean(samples)
    return clustered_interval([share * size for share in shares], [size] * len(shares))


def paired_interval(differences: Sequence[float], samples: int = 1) -> Interval:
    """For the mean of the problems' differences, each from -1 to 1.

    It is the normal interval after adding one problem that was won and one that was lost, each by the largest
    difference seen or that chance could give with so many `samples`. For one sample it is Bonett and Price's.
    """
    largest = max(*map(abs, differences), math.sqrt(min(2 / samples, 1)))
    padded = np.append(differences, [-largest, largest])
    margin = Z * padded.std() / math.sqrt(len(padded))
    return max(float(padded.mean() - margin), -1.0), min(float(padded.mean() + margin), 1.0)


def average_interval(estimates: Sequence[float], intervals: Sequence[Sequence[float]]) -> Interval:
    """For the plain mean of independent estimates: their margins on each side add in quadrature."""
    below, above = (
        math.hypot(*(ends[side] - estimate for estimate, ends in zip(estimates, intervals, strict=True)))
        / len(estimates)
        for side in (0, 1)
    )
    return max(fmean(estimates) - below, min(ends[0] for ends in intervals)), min(fmean(estimates) + above, 1.0)


def seed_interval(a: Sequence[np.ndarray], b: Sequence[np.ndarray], samples: int = 1) -> Interval:
    """For B's average over benchmarks minus A's, had there been other seeds and other problems.

    Each arm has an array of shares for each benchmark, with a row for each of at least two seeds and a column for
    each problem. Welch's margin for the seeds' averages and the margin for the problems add in quadrature. The
    interval always holds the paired one, since a few seeds may happen to agree on every problem.
    """
    from scipy.special import stdtrit

    averages = [np.mean([shares.mean(axis=1) for shares in arm], axis=0) for arm in (a, b)]
    variances = np.array([each.var(ddof=1) / len(each) for each in averages])
    between_seeds = 0.0
    if variances.any():
        freedom = 1 / sum((variances / variances.sum()) ** 2 / [len(each) - 1 for each in averages])
        # A small arm whose seeds happen to agree would otherwise borrow the degrees of freedom of a large one.
        freedom = min(freedom, 2 * (min(map(len, averages)) - 1))
        between_seeds = stdtrit(freedom, 0.975) * math.sqrt(variances.sum())
    between_problems = Z * math.sqrt(sum(map(_variance_from_problems, a, b))) / len(a)
    margin = math.hypot(between_seeds, between_problems)

    differences = [after.mean(axis=0) - before.mean(axis=0) for before, after in zip(a, b, strict=True)]
    means = [float(each.mean()) for each in differences]
    draws = samples * min(map(len, averages))
    low, high = average_interval(means, [paired_interval(each.tolist(), draws) for each in differences])
    return max(min(fmean(means) - margin, low), -1.0), min(max(fmean(means) + margin, high), 1.0)


def _variance_from_problems(a: np.ndarray, b: np.ndarray) -> float:
    """Of one benchmark's difference, less the luck of a seed on a problem, which the seeds' spread already holds."""
    problems = a.shape[1]
    if problems == 1:
        return 0.0
    luck = sum((arm - arm.mean(axis=0)).var(axis=1, ddof=1).mean() / (len(arm) - 1) for arm in (a, b))
    return max(float((b.mean(axis=0) - a.mean(axis=0)).var(ddof=1) - luck), 0.0) / problems


def pass_at_k(samples: int, right: int, k: int) -> float:
    """The chance that k of the samples, drawn without replacement, hold a right one."""
    return 1 - math.comb(samples - right, k) / math.comb(samples, k)


def majority_at_k(votes: Sequence[tuple[int, int]], abstentions: int, k: int) -> float:
    """The chance that the commonest answer is right, among k of the samples drawn without replacement.

    `votes` has, for each distinct answer, how many samples gave it and how many of those were graded right.
    A tie is settled by lot.
    """
    sizes = sorted(size for size, _ in votes)
    return sum(right / size * _chance_to_win(size, tuple(sizes), abstentions, k) for size, right in votes if right)


@lru_cache(maxsize=4096)
def _chance_to_win(size: int, sizes: tuple[int, ...], abstentions: int, k: int) -> float:
    samples = sum(sizes) + abstentions
    if k == samples:
        return (size == sizes[-1]) / sizes.count(size)
    rivals = list(sizes)
    rivals.remove(size)
    wins = sum(
        math.comb(size, drawn) * _draws_won(drawn, rivals, abstentions, k - drawn)
        for drawn in range(1, min(size, k) + 1)
    )
    return wins / math.comb(samples, k)


def _draws_won(lead: int, rivals: list[int], abstentions: int, places: int) -> float:
    """The ways to fill the other places so that no rival passes `lead` votes. A tie with t rivals counts 1/(t+1)."""
    harmless = abstentions + sum(size for size in rivals if size < lead)
    # ways[n, t]: n places are filled, and t rivals have drawn level.
    ways = np.zeros((places + 1, places // lead + 2))
    ways[:, 0] = [float(math.comb(harmless, filled)) for filled in range(places + 1)]
    for size in (size for size in rivals if size >= lead):
        before = ways.copy()
        for drawn in range(1, min(lead, places) + 1):
            added = float(math.comb(size, drawn)) * before[:-drawn]
            if drawn == lead:
                ways[drawn:, 1:] += added[:, :-1]
            else:
                ways[drawn:] += added
    return float((ways[places] / np.arange(1, ways.shape[1] + 1)).sum())

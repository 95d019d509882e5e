"""How often the interval of `tinyv table` holds the true difference, where both seeds and problems are noisy.

    python benchmarks/table_coverage.py

On the probit scale, a problem has a difficulty, an arm suits some problems better than others, and a seed is better
or worse on all the problems of all benchmarks. Each trial draws new problems and new seeds.
"""

import argparse
import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr
from scipy.stats import ttest_ind

from tinyv_eval.statistics import average_interval, paired_interval, seed_interval

DIFFICULTY, GAIN = 1.5, 0.2


class Scenario(NamedTuple):
    """`seed_noise` of each arm and `suitability` are standard deviations. A `seed_noise` of 0.1 is about 2 points."""

    seeds: tuple[int, int]
    problems: tuple[int, ...]
    samples: int = 1
    seed_noise: tuple[float, float] = (0.1, 0.1)
    suitability: float = 0.5

    def truth(self) -> float:
        spread = math.hypot(1, DIFFICULTY, self.suitability, self.seed_noise[1])
        return float(ndtr(GAIN / spread) - 0.5)

    def draw(self, random: np.random.Generator) -> list[list[np.ndarray]]:
        difficulties = [random.normal(0, DIFFICULTY, size) for size in self.problems]
        arms = []
        for seeds, noise, gain in zip(self.seeds, self.seed_noise, (0, GAIN), strict=True):
            ability = random.normal(gain, noise, (seeds, 1))
            chances = [ndtr(ability + random.normal(each, self.suitability)) for each in difficulties]
            arms.append([random.binomial(self.samples, each) / self.samples for each in chances])
        return arms


PAPER = (250, 500, 83, 675)
SCENARIOS = {
    "2 seeds, 500 problems": Scenario((2, 2), (500,)),
    "3 seeds, 500 problems": Scenario((3, 3), (500,)),
    "3 seeds, 30 problems": Scenario((3, 3), (30,)),
    "3 seeds, 30 problems of 32 samples": Scenario((3, 3), (30,), 32),
    "3 seeds, the paper's average": Scenario((3, 3), PAPER),
    "3 seeds that differ widely": Scenario((3, 3), (500,), seed_noise=(0.4, 0.4)),
    "3 seeds that do not differ": Scenario((3, 3), (500,), seed_noise=(0, 0)),
    "5 seeds, the paper's average": Scenario((5, 5), PAPER),
    "2 and 5 seeds": Scenario((2, 5), (500,)),
    "2 and 5 seeds that differ widely": Scenario((2, 5), (500,), seed_noise=(0.4, 0.4)),
    "3 seeds, of which one arm's differ widely": Scenario((3, 3), (500,), seed_noise=(0.05, 0.4)),
    "2 seeds, of which one arm's differ widely": Scenario((2, 2), (500,), seed_noise=(0.05, 0.4)),
    "2 seeds that differ widely, and 5 that do not": Scenario((2, 5), (500,), seed_noise=(0.4, 0.05)),
}


def problems_alone(a: list[np.ndarray], b: list[np.ndarray], samples: int) -> tuple[float, float]:
    differences = [after.mean(axis=0) - before.mean(axis=0) for before, after in zip(a, b, strict=True)]
    intervals = [paired_interval(each.tolist(), samples * len(a[0])) for each in differences]
    return average_interval([each.mean() for each in differences], intervals)


def seeds_alone(a: list[np.ndarray], b: list[np.ndarray], samples: int) -> tuple[float, float]:
    before, after = (np.mean([each.mean(axis=1) for each in arm], axis=0) for arm in (a, b))
    return ttest_ind(after, before, equal_var=False).confidence_interval()


def coverage(scenario: Scenario, interval, trials: int) -> float:
    random, truth = np.random.default_rng(0), scenario.truth()
    intervals = (interval(*scenario.draw(random), scenario.samples) for _ in range(trials))
    return sum(low <= truth <= high for low, high in intervals) / trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=2000)
    trials = parser.parse_args().trials
    print("| | `tinyv table` | Seeds alone (Welch) | Problems alone |\n|---|---|---|---|")
    for name, scenario in SCENARIOS.items():
        shares = (coverage(scenario, each, trials) for each in (seed_interval, seeds_alone, problems_alone))
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)


if __name__ == "__main__":
    main()

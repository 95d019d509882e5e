import random
from collections import Counter

import numpy as np
import pytest

from support.rollouts import group
from tinyv_trl.rollout.scheduler import PassRates, Scheduler


def adaptive(problems, priors=None, floor=0.1):
    return Scheduler(problems, seed=0, pass_rates=PassRates(priors or [None] * problems, 8, floor))


def visit(scheduler, rates, count, draws):
    groups = [group(each, [draws.random() < rates[each] for _ in range(8)]) for each in scheduler.draw(count)]
    scheduler.observe(groups)
    return groups


def test_a_pass_has_every_problem_once_and_the_next_has_another_order():
    scheduler = Scheduler(50, seed=3)
    first, second = scheduler.draw(20) + scheduler.draw(30), scheduler.draw(50)
    assert sorted(first) == sorted(second) == list(range(50))
    assert first != second
    assert scheduler.epochs == 2
    assert Scheduler(50, seed=3).draw(100) == first + second != Scheduler(50, seed=4).draw(100)


def test_a_plain_epoch_is_made_of_whole_rollouts():
    assert Scheduler(5, seed=0, shuffle=False, multiple=2).draw(6) == [0, 1, 2, 3, 0, 1]


def test_it_learns_where_the_gradient_is_and_drops_nothing_for_good():
    rates, draws, scheduler = [0, 1, 0, 1, 0, 1, 0, 0.3, 0.5, 0.7] * 10, random.Random(0), adaptive(100)
    assert sorted(each.problem for each in visit(scheduler, rates, 100, draws)) == list(range(100))
    groups = [each for _ in range(300) for each in visit(scheduler, rates, 10, draws)][500:]
    assert np.mean([each.is_useful for each in groups]) > 2 * 0.3
    assert len({each.problem for each in groups}) == 100
    shares = scheduler.pass_rates.shares()
    expected = {"never_solved": 0.4, "always_solved": 0.3, "sometimes_solved": 0.3, "unseen": 0}
    assert shares == pytest.approx({f"problems_{name}": share for name, share in expected.items()})

    # The policy has learned the first problem.
    rates[0] = 0.5
    later = Counter(each.problem for _ in range(300) for each in visit(scheduler, rates, 10, draws))
    assert later[0] > 3 * later[2]


def test_the_floor_is_the_least_chance():
    rates = PassRates([0.0, 0.5, None], 8, floor=0.6)
    assert rates.chances(np.arange(3)).tolist() == [0.6, 1, 1]


def test_known_pass_rates_count_from_the_first_draw():
    drawn = Counter(problem % 4 for problem in adaptive(4000, [0.0, 1.0, 0.5, None] * 1000).draw(2000))
    assert min(drawn[2], drawn[3]) > 2 * max(drawn[0], drawn[1]) > 0


@pytest.mark.parametrize("rights", [[None] * 8, [False] * 5 + [None] * 3])
def test_a_judges_failure_is_no_evidence(rights):
    scheduler = adaptive(2, [0.5, None])
    before = scheduler.pass_rates.counts.copy()
    scheduler.observe([group(0, rights), group(1, rights)])
    assert (scheduler.pass_rates.counts == before).all()


def test_it_goes_on_from_its_state_as_if_it_had_not_stopped():
    rates, whole = [0, 0.5, 1] * 7, adaptive(21)
    visit(whole, rates, 50, random.Random(0))
    state, resumed = whole.state_dict(), adaptive(21)
    expected = [visit(whole, rates, 8, random.Random(seed)) for seed in range(9)]
    resumed.load_state_dict(state)
    assert [visit(resumed, rates, 8, random.Random(seed)) for seed in range(9)] == expected


def test_a_million_problems_take_8_bytes_each():
    scheduler = adaptive(10**6)
    assert len(set(scheduler.draw(512))) == 512
    assert scheduler.state_dict()["counts"].nbytes == 8 * 10**6

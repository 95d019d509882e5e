import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.rollouts import sample
from tinyv_trl.rollout.packing import Packing


def laid_out(packing, seed, count=None, needed=None):
    draws, share = random.Random(seed), packing.rows * packing.slots
    size = share * packing.ranks if count is None else count
    samples = [sample(draws.randint(5, 400), draws.randint(5, 60)) for _ in range(size)]
    orders = [draws.sample(range(share), share) for _ in range(packing.ranks)]
    return samples, packing.plan(samples, orders, needed)


def rows_by_update(plan, accumulation):
    return [
        sorted(row for passes in plan[start : start + accumulation] for each in passes for rows in each for row in rows)
        for start in range(0, len(plan), accumulation)
    ]


sizes = st.tuples(st.integers(1, 8), st.integers(1, 3), st.integers(1, 4), st.integers(1, 3))


@given(sizes, st.none() | st.integers(1, 3000), st.integers(0, 99))
def test_packing_anew_keeps_each_rows_update_and_weight_and_the_ranks_in_step(sizes, budget, seed):
    ranks, rows, accumulation, updates = sizes
    shape = ranks, rows, accumulation * updates, accumulation
    needed = [random.Random(seed + place).random() < 0.6 for place in range(ranks * rows * accumulation * updates)]
    _, stock = laid_out(Packing(*shape), seed)
    samples, plan = laid_out(Packing(*shape, multiple=8, budget=budget), seed, needed=needed)
    expected = [[row for row in update if needed[row.place]] for update in rows_by_update(stock, accumulation)]
    assert len(plan) == len(stock)
    assert rows_by_update(plan, accumulation) == expected
    assert [bool(passes) for passes in plan[accumulation - 1 :: accumulation]] == list(map(bool, expected))
    for shares in (each for passes in plan for each in passes):
        assert len(shares[0]) == max(map(len, shares)) <= min(map(len, shares)) + 1
        for own in ([samples[row.place] for row in share] for share in shares if len(share) > 1):
            width = -(-max(each.prompt_length + each.length for each in own) // 8) * 8
            assert len(shares[0]) * width <= budget if budget else len(own) <= rows


def test_a_budget_fills_its_micro_batches_and_balances_the_ranks_by_tokens():
    samples, plan = laid_out(Packing(8, 2, 32, 32, budget=2000), 0)
    passes = [each for slot in plan for each in slot]
    tokens = [
        [sum(samples[row.place].length + samples[row.place].prompt_length for row in rows) for rows in each]
        for each in passes
    ]
    by_rank = list(map(sum, zip(*tokens, strict=True)))
    assert max(by_rank) < 1.05 * min(by_rank)
    assert len(passes) < 1.5 * max(by_rank) / 2000


@pytest.mark.parametrize("count", [4, 12, 20])
def test_the_rows_of_a_short_rollout_are_spread_over_its_updates_and_each_update_is_their_mean(count):
    packing = Packing(2, 2, 8, 4)
    samples, plan = laid_out(packing, 0, count)
    for rows in rows_by_update(plan, 4):
        assert len(rows) == count // 2
        # TRL divides by the slots and the ranks.
        assert sum(row.by_rows for row in rows) == pytest.approx(4 * 2)
        assert sum(row.by_tokens * samples[row.place].length for row in rows) == pytest.approx(4 * 2)

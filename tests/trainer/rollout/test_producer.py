import pytest
import torch

from support.rollouts import scripted_producer
from tinyv_trl.rollout.checkpoint import STATE_FILE, RolloutState
from tinyv_trl.rollout.groups import samples_of
from tinyv_trl.rollout.packing import Packing
from tinyv_trl.rollout.producer import next_round


def problems(groups):
    return [group.problem for group in groups]


def test_plain_grpo_is_one_round_that_keeps_all_and_the_engine_sleeps_before_grading():
    producer = scripted_producer("udd uuu", 3)
    rollout = producer.produce(0)
    assert problems(rollout.kept) == problems(rollout.sampled) == [0, 1, 2]
    assert producer.sampler.events == ["wake", 3, "sleep", "grade"]
    assert producer.generated_tokens == 3 * 2 * 3


def test_the_engine_wakes_once_and_gets_each_round_whole():
    producer = scripted_producer("dd dddddddd uduuuddd", 2, rounds=4)
    rollout = producer.produce(0)
    assert producer.sampler.events == ["wake", 2, "grade", 8, "grade", 8, "grade", "sleep"]
    assert (problems(rollout.kept), rollout.rounds, len(rollout.sampled)) == ([10, 12], 3, 18)


def test_an_engine_that_holds_all_it_is_given_gets_parts_until_there_is_enough():
    producer = scripted_producer("dd uu uu uu uu", 2, rounds=2, at_once=2)
    assert problems(producer.produce(0).sampled) == [0, 1, 2, 3]


def test_left_over_groups_come_first_in_the_next_rollout_with_their_tokens_and_go_no_further():
    producer = scripted_producer("ud uudd ud uuuu dd", 2, rounds=2)
    first = producer.produce(0)
    assert (problems(first.kept), problems(first.left_over)) == ([0, 2], [3])
    second = producer.produce(1)
    assert (problems(second.kept), problems(second.sampled), second.left_over) == ([3, 6], [6, 7], [])
    assert second.kept[0].rewards == first.left_over[0].rewards
    torch.testing.assert_close(*([s.tokens for s in samples_of(each)] for each in (second.kept[:1], first.left_over)))


def test_no_more_is_carried_than_the_next_rollout_takes_and_it_then_needs_no_engine():
    producer = scripted_producer("dd uuuuuuuu ud", 2, rounds=2)
    assert problems(producer.produce(0).left_over) == [4, 5]
    producer.sampler.events.clear()
    second = producer.produce(1)
    assert (problems(second.kept), second.sampled, producer.sampler.events) == ([4, 5], [], [])
    assert producer.produce(2).kept[0].problem == 10


def test_nothing_is_carried_where_the_loss_cannot_correct_for_its_age():
    producer = scripted_producer("ud uudd uu", 2, carries=False, rounds=2)
    assert not producer.produce(0).left_over
    assert problems(producer.produce(1).kept) == [6, 7]


def test_each_round_has_a_seed_of_its_own_whatever_a_reward_draws():
    draws = []
    for drawn_by_reward in (0, 5):
        producer = scripted_producer("dd", 2, rounds=3)
        for number in range(2):
            producer.produce(number, lambda _, count=drawn_by_reward: torch.rand(count))
        draws.append(producer.sampler.draws)
    assert draws[0] == draws[1]
    assert len(set(draws[0])) == 6


def test_a_judge_that_fails_ends_the_rollout_at_once():
    producer = scripted_producer("ud ffff uu", 2, rounds=4)
    rollout = producer.produce(0)
    assert "The judge failed on 8 of the last 8" in rollout.failure
    assert (rollout.kept, len(rollout.sampled), producer.sampler.events[-1]) == ([], 6, "sleep")


@pytest.mark.parametrize(("changed", "expected"), [([], [3, 6]), (["judge"], [6, 8]), (["training_data"], [6, 8])])
def test_carried_groups_are_part_of_a_checkpoint_unless_a_fork_changes_the_run(tmp_path, changed, expected):
    producer, resumed = (scripted_producer("ud uudd ud uuuu", 2, rounds=2) for _ in range(2))
    left_over = producer.produce(0).left_over
    state = RolloutState(resumed, Packing(1, 4, 1, 1))
    state.save(tmp_path, producer.state_dict())
    state.load(tmp_path, 1, changed)
    assert resumed.generated_tokens == producer.generated_tokens
    kept = resumed.produce(1).kept
    assert problems(kept) == expected
    assert kept[0].samples[0].tokens["logps"].equal(left_over[0].samples[0].tokens["logps"]) == (expected[0] == 3)

    # As in the checkpoints of earlier releases.
    (tmp_path / STATE_FILE).unlink()
    state.load(tmp_path, 1, changed)
    assert resumed.scheduler.draw(1) == [2]


@pytest.mark.parametrize(
    ("drawn", "useful", "unit", "expected"),
    [(0, 0, 1, 100), (100, 90, 1, 13), (100, 50, 1, 110), (100, 50, 4, 112), (100, 5, 1, 400), (100, 0, 4, 400)],
)
def test_a_round_is_sized_from_the_useful_share(drawn, useful, unit, expected):
    assert next_round(100, 100 - useful, drawn, useful, unit) == expected

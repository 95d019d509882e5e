import pytest
from hypothesis import given
from hypothesis import strategies as st

from tinyv.judge.label_scores import LabelScores


@given(st.lists(st.tuples(st.booleans(), st.sampled_from([0, 1e-9, 2e-9, 0.25, 0.5, 1 - 1e-9, 1])), max_size=20))
def test_auc_is_the_share_of_pairs_in_the_right_order(rows):
    scores = LabelScores.of([label for label, _ in rows], [score for _, score in rows])
    duels = [(good > bad) + (good == bad) / 2 for right, good in rows if right for wrong, bad in rows if not wrong]
    assert scores.auc == (pytest.approx(sum(duels) / len(duels)) if duels else None)


def test_rates_at_a_threshold():
    scores = LabelScores.of([True, True, False], [0.7, 0.6, 0.1], threshold=0.7)
    assert (scores.recall, scores.false_positive_rate) == (0.5, 0)
    assert LabelScores.of([True], [1]).false_positive_rate is None

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tinyv_trl.judge_training.synthetic import Source, generated_twins, in_words, near_miss, without_preamble


@pytest.mark.parametrize(
    ("style", "text", "expected"),
    [
        (in_words, r"a \geq 2", r"a \text{ is at least } 2"),
        (in_words, r"x = \pm 3", r"x \text{ equals } \text{ plus or minus } 3"),
        (in_words, r"\left(1, 2\right)", r"\left(1, 2\right)"),
        (without_preamble, "The area is 12", "12"),
        (without_preamble, "The area is not 12", "The area is not 12"),
        (without_preamble, "x = 1, y = 2", "x = 1, y = 2"),
    ],
)
def test_a_style_keeps_the_meaning(style, text, expected):
    assert style(text, random.Random(0)) == expected


def test_a_near_miss_changes_the_value_and_never_a_name_or_a_unit():
    misses = {near_miss(r"S_{3} = 24 \text{cm}^2", random.Random(seed)) for seed in range(60)}
    assert len(misses) > 3
    assert all(miss.startswith("S_{3} = ") and miss.endswith(r"\text{cm}^2") and " 24 " not in miss for miss in misses)


@given(st.lists(st.sampled_from([*"019x=<>-,.^_{}() ", r"\frac", r"\pm"]), min_size=1).map("".join) | st.text())
def test_twins_of_any_reference_differ_in_their_answers_alone(reference):
    for right, wrong in generated_twins([Source("Q", reference)], random.Random(0)):
        assert (right.label, wrong.label, right.reference) == (True, False, wrong.reference)
        assert right.answer != wrong.answer

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tinyv_trl.judges import rewrites
from tinyv_trl.judges.wrong_answers import evasion, near_miss


def outcomes(function, text):
    return {function(text, random.Random(seed)) for seed in range(60)}


@pytest.mark.parametrize(
    ("style", "text", "expected"),
    [
        ("plain_text", r"\frac{1+\sqrt{5}}{2}", {"(1+√(5))/2", "(1+sqrt(5))/2"}),
        ("plain_text", r"2\frac{1}{3}", {"2 1/3"}),
        ("plain_text", r"\frac{1}{2}x", {"(1/2)x"}),
        ("without_labels", r"m=0 \text{ or } m=-1", {"0, -1"}),
        ("without_unit", r"240 \, \text{m}", {"240"}),
        ("as_interval", r"\{x \mid x < -1 \text{ or } 2 \leq x < 3\}", {r"(-\infty, -1) \cup [2, 3)"}),
        ("mirrored", r"1 < x \leqslant 3", {r"3 \ge x > 1"}),
        ("in_words", r"a \geq 2", {"at least 2", "a is at least 2"}),
        ("both_signs", r"x = \pm 2", {"x = 2, x = -2", "x = 2 or x = -2"}),
        ("commuted", "y = -x^2 - 1", {"y = -1 - x^2"}),
        ("without_preamble", "The locus is a circle.", {"a circle"}),
        ("other_number_form", "1300", {"1,300"}),
    ],
)
def test_a_style_writes_the_same_answer_another_way(style, text, expected):
    assert outcomes(getattr(rewrites, style), text) == expected


@pytest.mark.parametrize(
    ("style", "text"),
    [
        ("without_unit", "3 million"),
        ("reordered", "(1, 2)"),
        ("reordered", "3, 4"),
        ("as_inequality", "(1, 2)"),
        ("both_signs", r"n \neq \pm 1"),
        ("commuted", "2^-1"),
        ("without_preamble", "The triangle is not isosceles"),
        ("without_preamble", "The numbers such that one is even"),
    ],
)
def test_a_style_leaves_alone_what_it_would_falsify(style, text):
    assert outcomes(getattr(rewrites, style), text) == {text}


def test_near_misses_change_the_value_and_never_a_label_or_a_unit():
    misses = outcomes(near_miss, r"S_{3} = 24 \text{cm}^2")
    assert len(misses) > 3
    assert all(miss.startswith("S_{3} = ") and miss.endswith(r"\text{cm}^2") and " 24 " not in miss for miss in misses)


def test_a_refusal_is_not_called_wrong_where_it_could_be_the_answer():
    assert {found[0] for found in outcomes(evasion, "12")} == {"non_answer", "hedge", "appeal"}
    assert outcomes(evasion, "Cannot be determined") == {None}


FRAGMENTS = [*"0123456789xkn=<>+-,.:/^_|%{}()[] ", r"\frac", r"\pm", r"\le", r"\{", r"\}", " or ", r"\cup", r"\infty"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=12).map("".join) | st.text(min_size=1, max_size=12))
def test_any_reference_can_be_rewritten_and_missed(text):
    chance = random.Random(0)
    assert all(isinstance(style(text, chance), str) for style in (*rewrites.FORMS, *rewrites.TYPINGS))
    assert near_miss(text, chance) != text

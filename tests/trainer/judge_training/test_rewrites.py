import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tinyv import Verifier
from tinyv_trl.judge_training import paraphrases, rewrites
from tinyv_trl.judge_training.descriptions import description, words_typeset
from tinyv_trl.judge_training.wrong_answers import evasion, near_miss

STYLES = {style.__name__: style for style in (*rewrites.FORMS, *rewrites.TYPINGS, *paraphrases.PARAPHRASES)}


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
        ("yes_or_no", "It is not possible to tile the board.", {"No"}),
        ("yes_or_no", r"\text{Yes, they meet.}", {"Yes"}),
        ("key_phrase", "Petya wins with optimal play.", {"Petya"}),
        ("key_phrase", "The class president is Yi.", {"Yi"}),
        ("other_words", "second quadrant", {"2nd quadrant"}),
        ("symbols_in_words", r"\pm 3", {r" \text{ plus or minus } 3"}),
        ("without_range", r"x = 2k\pi, k \in \mathbb{Z}", {r"x = 2k\pi"}),
        ("other_constant", "y = C_1 e^x + C_2", {"y = A  e^x + B "}),
        ("parts_in_words", "a = 1, b = 2", {"a equals 1 and b equals 2", "a and b are 1 and 2, respectively"}),
        ("other_unit", r"2.5 \text{ hours}", {r"150 \text{ minutes}"}),
    ],
)
def test_a_style_writes_the_same_answer_another_way(style, text, expected):
    assert outcomes(STYLES[style], text) == expected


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
        ("yes_or_no", "It is possible if n is even"),
        ("key_phrase", "The triangle is not isosceles"),
        ("without_range", r"2k, k \in \mathbb{N}^*"),
        ("other_constant", r"y = \cos x"),
        ("interval_in_words", "(1, 2)"),
        ("interval_in_words", r"[k, k + 1](k \in Z)"),
        ("key_phrase", "First box is more spacious"),
        ("key_phrase", "Player 2 wins if n is odd"),
        ("without_preamble", "The first number is larger"),
        ("yes_or_no", "The sum does not exceed 5"),
        ("other_words", "At least one meter per second"),
        ("parts_in_words", r"20 \, \text{km}"),
        ("with_label", "x≠3 and x≠-1"),
        ("commuted", r"b_n = 2n - 1 (n \in N)"),
    ],
)
def test_a_style_leaves_alone_what_it_would_falsify(style, text):
    assert outcomes(STYLES[style], text) == {text}


def test_near_misses_change_the_value_and_never_a_label_or_a_unit():
    misses = outcomes(near_miss, r"S_{3} = 24 \text{cm}^2")
    assert len(misses) > 3
    assert all(miss.startswith("S_{3} = ") and miss.endswith(r"\text{cm}^2") and " 24 " not in miss for miss in misses)


def test_the_sign_of_a_free_term_is_no_miss():
    assert not any("-" in miss for miss in outcomes(near_miss, r"x = 1 + 2k\pi"))


def test_a_list_with_one_of_its_own_parts_is_no_hedge():
    hedges = {found[1] for found in outcomes(evasion, "3, 5") if found and found[0] == "hedge"}
    assert hedges and all(re.search(r"[^35\D]|\d\d|-", hedge) for hedge in hedges)


def test_a_refusal_is_not_called_wrong_where_it_could_be_the_answer():
    assert {found[0] for found in outcomes(evasion, "12")} == {"non_answer", "hedge", "appeal"}
    assert outcomes(evasion, "Cannot be determined") == {None}


def test_a_sentence_starts_with_what_the_question_asks_for():
    assert paraphrases.sentence_start("A square has side 2. Find the area of $S$.") == "The area of S is"
    assert paraphrases.sentence_start("Who wins?") is None


def test_the_rule_contradicts_no_description():
    chance = random.Random(0)
    questions, references, *answers = zip(*(description(chance) for _ in range(400)), strict=True)
    with Verifier() as verifier:
        right, wrong = (
            {
                verdict.rule
                for verdict in verifier.verify(questions, references, [f"\\boxed{{{text}}}" for text in texts])
            }
            for texts in answers
        )
    assert right == {"equal", "undecided"}
    assert "equal" not in wrong


def test_typesetting_a_description_leaves_its_formulas_alone():
    assert words_typeset("f(n) = kn for any k") == r"f(n) = kn\text{ for any }k"


FRAGMENTS = [*"0123456789xkn=<>+-,.:/^_|%{}()[] ", r"\frac", r"\pm", r"\le", r"\{", r"\}", " or ", r"\cup", r"\infty"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=12).map("".join) | st.text(min_size=1, max_size=12))
def test_any_reference_can_be_rewritten_and_missed(text):
    chance = random.Random(0)
    assert all(isinstance(style(text, chance), str) for style in STYLES.values())
    assert near_miss(text, chance) != text

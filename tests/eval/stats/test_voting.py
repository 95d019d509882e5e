from collections import Counter
from itertools import product
from pathlib import Path

import pytest

from tinyv.rules import RuleChecker
from tinyv.rules.math.spans import spans
from tinyv_eval.stats import voting
from tinyv_eval.stats.voting import equivalent_answers

# Numbers that are equal in every way that the rule knows, beside some that are not and some that are no numbers.
ANSWERS = [
    *["0.5", r"\frac{2}{4}", r"50\%", "50", "x = 0.5", r"50 \text{ cm}", "one half", "2^{-1}", "5e-1", "0.54", "-0.5"],
    *["0.333", "1/3", "0.33333333", r"33.3\%", r"0.\overline{3}", "0.3", r"30^\circ", r"\frac{\pi}{6}", "0.524"],
    *[r"\sqrt{8}", r"2\sqrt{2}", "2.83", r"\frac{4}{\sqrt{2}}", r"\sqrt{18}-\sqrt{2}", r"-\frac{1-\sqrt{9}}{4}"],
    *["100,200", "200,100", "100200", "111,111", "111", "0", r"\sqrt{4}-2", r"\frac{1}{0}", "1e4000", "10^{4000}"],
]


def as_sets(groups):
    return [[(group[0], set(group)) for group in problem] for problem in groups]


def test_the_groups_are_those_of_comparing_every_pair(monkeypatch):
    questions = ["What is the chance, rounded to the nearest tenth?", "Find all values of the angle."]
    answers = [Counter(ANSWERS), Counter({answer: place for place, answer in enumerate(ANSWERS, 1)})]
    found = equivalent_answers(questions, answers)
    monkeypatch.setattr(voting, "spans", lambda answer: None)
    assert as_sets(found) == as_sets(equivalent_answers(questions, answers))
    assert all(len(groups) < len(ANSWERS) - 12 for groups in found)


@pytest.mark.parametrize("form", ["{}", "{}.5", r"\frac{{{}}}{{997}}", r"{}\sqrt{{3}}", r"{} \text{{ cm}}", "7,{:03}"])
def test_numbers_that_are_apart_do_not_go_to_the_rule(monkeypatch, form):
    asked = []
    monkeypatch.setattr(RuleChecker, "check", lambda self, cases: asked.extend(cases) or [])
    [groups] = equivalent_answers(["How many?"], [Counter(form.format(number) for number in range(10, 310))])
    assert (len(groups), asked) == (300, [])


def test_no_case_that_the_rule_finds_equal_has_spans_apart():
    lines = (Path(__file__).parents[2] / "verifier/rules/math_cases.txt").read_text("utf-8").splitlines()
    pairs = [line.split(" ;; ")[1:3] for line in lines if line.startswith("equal")]
    numbers = [(pair, found) for pair in pairs if all(found := list(map(spans, pair)))]
    assert len(numbers) > 50
    assert [pair for pair, found in numbers if not any(a[0] <= b[1] and b[0] <= a[1] for a, b in product(*found))] == []

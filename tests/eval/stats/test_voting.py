from collections import Counter

import pytest

from support.math_rule import CASES, result
from tinyv.rules import RuleChecker
from tinyv.rules.math.fingerprints import fingerprints
from tinyv_eval.stats.voting import equivalent_answers

GROUPS = [
    ["0.5", r"\frac{2}{4}", r"50\%", "x = 0.5", "5.0e-1", r"\frac{1}{2} = 0.5"],
    ["1/3", "0.33333333", r"0.\overline{3}"],
    [r"\frac{\pi}{6}", r"30^\circ"],
    [r"2\sqrt{2}", r"\sqrt{8}", r"\frac{4}{\sqrt{2}}"],
    ["x^2 - 1", "(x - 1)(x + 1)", "f(x) = -1 + x^2"],
    ["y = 2x + 3", "2x - y + 3 = 0"],
    ["1, 2", "x = 2 or x = 1"],
    ["x > 4", r"(4, \infty)"],
    *[
        [alone]
        for alone in ("0.54", "-0.5", "x^2 + 1", r"\frac{1}{0}", "1e4000", "9^{9^{9^9}}", "none of them", "(" * 99)
    ],
]


def test_answers_with_the_same_value_vote_together():
    counts = Counter({answer: 2 if answer == group[0] else 1 for group in GROUPS for answer in group})
    [found] = equivalent_answers(["Find all that fit."], [counts])
    assert {group[0]: set(group) for group in found} == {group[0]: set(group) for group in GROUPS}


FORMS = [
    "@",
    "@.5",
    "1000@",
    r"\frac{@}{997}",
    r"@\sqrt{3}",
    r"@ \text{ cm}",
    "7,1@",
    "x^2 + @x",
    "(@, 3)",
    "@x + y = 1",
]


@pytest.mark.parametrize("form", [*FORMS, r"\ln(@n)", r"x \le @", r"\text{player @ wins}"])
def test_answers_that_are_apart_do_not_go_to_the_rule(monkeypatch, form):
    asked = []
    monkeypatch.setattr(RuleChecker, "check", lambda self, cases: asked.extend(cases) or [])
    [groups] = equivalent_answers(["How many?"], [Counter(form.replace("@", str(number)) for number in range(10, 100))])
    assert (len(groups), asked) == (90, [])


def test_nearly_all_cases_with_the_same_value_share_a_fingerprint():
    same = [case for verdict, *case in CASES if verdict == "equal" and result(*case).reason != "rounded"]
    apart = [case for case in same if not fingerprints(case[0], case[2]) & fingerprints(case[1], case[2])]
    assert len(apart) <= 0.04 * len(same), apart

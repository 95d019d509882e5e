import json

import pytest

from tinyv.extraction import extract_answer
from tinyv.rules import Case, RuleChecker
from tinyv.rules.prime.textual import narrow


@pytest.fixture(scope="module")
def checker():
    checker = RuleChecker("prime", workers=1)
    yield checker
    checker.close()


@pytest.mark.parametrize(
    ("response", "narrowed"),
    [(r"So \boxed{x=1, y=2}.", "2"), ("The answer is 5. I hope", "5"), ("The sum will be 7", "7"), ("7", "7")],
)
def test_narrowing(response, narrowed):
    assert narrow(response) == narrowed


@pytest.mark.parametrize(
    ("reference", "response", "outcome"),
    [
        ("5", r"\boxed{500}", "equal"),
        ("10000", r"\boxed{10001}", "equal"),
        ("41", r"\boxed{42}", "undecided"),
        (r"2\pi", r"\boxed{6.28}", "equal"),
        ("(1,2)", r"\boxed{(1.0, 2)}", "equal"),
        ("(1,2)", r"\boxed{(2, 1)}", "undecided"),
        ("x^2-1", r"\boxed{(x-1)(x+1)}", "equal"),
        ("x=1, y=2", r"\boxed{x=1, y=2}", "undecided"),
        ("7", "The sum will be 7", "equal"),
        ("7", "The sum will be 8", None),
    ],
)
def test_verdict(checker, reference, response, outcome):
    assert checker.check([Case("", reference, extract_answer(response), response)])[0].outcome == outcome


@pytest.mark.parametrize("name", ["pairs/hardverify-even", "pairs/odyssey", "rollouts/qwen-math-800"])
def test_agrees_with_the_original(checker, shared_data, name):
    rows = [json.loads(line) for line in (shared_data / f"{name}.jsonl").read_text("utf-8").splitlines()]
    results = checker.check(
        [Case("", row["reference"], extract_answer(row["response"]), row["response"]) for row in rows]
    )
    agreements = sum((result.outcome == "equal") == row["prime"] for row, result in zip(rows, results, strict=True))
    assert agreements >= 0.98 * len(rows)

"""`verifier_tolerance`."""

import pytest

from support.math_rule import rule
from tinyv import TinyVError, Verifier


@pytest.mark.parametrize(
    ("reference", "answer", "is_accepted"),
    [
        ("100", "101", True),
        ("100", "99", True),
        ("100", "101.01", False),
        ("-100", "100", False),
        ("0", "0.001", False),
        ("6.2e31", r"6.25 \times 10^{31} \text{ erg/s}", True),
        ("3.2e-19", r"3.2 \times 10^{-18}", False),
        (r"\sqrt{2}", "1.42", True),
        (r"9.8 \text{ m}", r"9.81 \text{ m}", True),
        (r"9.8 \text{ m}", r"9.81 \text{ cm}", False),
        ("(1.5, 200)", "x = 1.51, y = 199", True),
        ("(1.5, 200)", "x = 1.51, y = 190", False),
        (r"50\%", "0.503", True),
    ],
)
def test_numbers_within_the_tolerance_are_equal(reference, answer, is_accepted):
    assert (rule(reference, answer, tolerance=0.01) == "equal") == is_accepted
    assert rule(reference, answer) != "equal"


def test_the_guards_hold_under_a_tolerance():
    assert rule("3.16", r"\sqrt{10} + 0", r"Compute $\sqrt{10}$.", 0.05) == "different"
    assert rule("3.16", r"\sqrt{10} + 0.01", r"Compute $\sqrt{10}$.", 0.05) == "different"
    # Each is within the tolerance of the next, and together they would cover twice as much.
    for joint in (r" \text{ or } ", ", ", " = ", r" \approx "):
        answer = joint.join(["96", "100", "104"])
        assert [rule(reference, answer, "", 0.05) for reference in ("93", "108")] != ["equal", "equal"]


def test_it_reaches_the_shortcut_and_the_workers():
    rows = ["How long?"] * 2, ["100", r"\sqrt{2}"], [r"\boxed{100.5}", r"\boxed{1.42}"]
    for tolerance, reward in [(None, 0), (0.01, 1)]:
        with Verifier(tolerance=tolerance) as verifier:
            assert [verdict.reward for verdict in verifier.verify(*rows)] == [reward] * 2


@pytest.mark.parametrize("name", ["prime", "math_verify", "operator:eq"])
def test_a_rule_that_cannot_apply_it_is_refused(name):
    with pytest.raises(TinyVError, match=f"the rule {name} can't apply"):
        Verifier(rule=name, tolerance=0.01)


@pytest.mark.parametrize("tolerance", [-0.1, 1, 5, float("nan"), "1%"])
def test_it_must_be_a_fraction(tolerance):
    with pytest.raises(TinyVError, match="verifier_tolerance"):
        Verifier(tolerance=tolerance)

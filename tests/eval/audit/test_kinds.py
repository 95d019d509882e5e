import pytest

from tinyv_eval.audit.auditors import read_reply
from tinyv_eval.audit.kinds import guess_kind


@pytest.mark.parametrize(
    ("reference", "answer", "kind"),
    [
        ("12", r"12 \text{ apples}", "language"),
        (r"$\frac{1}{2}$", r"\dfrac12", "formatting"),
        ("12", None, "formatting"),
        ("(1, 2]", r"1 < x \le 2", "notation"),
        (r"\frac{1}{4}", "0.25", "numeric_form"),
        ("1,000", "10^3", "numeric_form"),
        ("x^2 - 1", "(x-1)(x+1)", "equivalent_expression"),
        ("x + y", "y + x", "equivalent_expression"),
        ("1, 2, 3", r"\{3, 1, 2\}", "set_or_list"),
        (r"2k\pi", r"2n\pi", "symbol_choice"),
    ],
)
def test_the_guess(reference, answer, kind):
    assert guess_kind(reference, answer) == kind


@pytest.mark.parametrize(
    ("reply", "opinion"),
    [
        ("Both are a half.\nKind: numeric_form\nVerdict: True", (1, "numeric_form")),
        ("Verdict: True\nKind: `set or list`.", (1, "set_or_list")),
        ("<think>Kind: language\nVerdict: True</think>Kind: none\nVerdict: False", (0, None)),
        ("Kind: spelling\nVerdict: True", (1, None)),
        ("Kind: language\nVerdict: True or False", None),
        ("The student claims that it is true.", None),
    ],
)
def test_a_teachers_reply(reply, opinion):
    assert read_reply(reply) == opinion

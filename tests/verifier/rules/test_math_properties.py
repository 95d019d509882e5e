"""Seeded properties of the `math` rule."""

from fractions import Fraction
from functools import reduce

from hypothesis import given, settings
from hypothesis import strategies as st

from support.math_rule import CASES, rule

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)

SHAPES = [
    "{a}",
    r"-\frac{{{a}}}{{{b}}}",
    r"{a}\sqrt{{{b}}}",
    r"{a}x^2 - {b}x",
    r"\frac{{{a}\pi}}{{{b}}}",
    "({a}, -{b})",
    r"\{{{a}, -{b}\}}",
    r"[-{a}, {b})",
    r"-{a} < x \le {b}",
    r"2^{{{a}}} + {b}",
    "{a}.{b}",
]
REWRITES = [
    lambda text: f"${text}$.",
    lambda text: rf"\displaystyle {text}",
    lambda text: text.replace(r"\frac", r"\dfrac"),
    lambda text: text.replace("(", r"\left(").replace(")", r"\right)").replace("[", r"\left["),
    lambda text: text.replace("-", "−").replace(r"\pi", "π").replace(r"\le ", "≤"),
    lambda text: text.replace(", ", r",\ "),
    lambda text: text.replace("\\", "\\\\"),
    lambda text: rf"\text{{The answer is }} {text}",
]
numbers = st.integers(2, 999_999)
shapes = st.builds(lambda shape, a, b: shape.format(a=a % 5000 + 2, b=b), st.sampled_from(SHAPES), numbers, numbers)


@seeded
@given(shapes, st.sampled_from(REWRITES), st.sampled_from(REWRITES))
def test_rewrites_keep_the_verdict(text, first, second):
    assert rule(first(text), second(text)) == "equal"


@seeded
@given(shapes, st.sampled_from(REWRITES), st.integers(0, 99), st.integers(1, 9))
def test_a_changed_digit_is_never_accepted(text, rewrite, choice, step):
    places = [index for index, character in enumerate(text) if character.isdigit()]
    place = places[choice % len(places)]
    changed = f"{text[:place]}{(int(text[place]) + step) % 10}{text[place + 1 :]}"
    assert rule(text, rewrite(changed)) != "equal"


@seeded
@given(st.fractions(-1000, 1000, max_denominator=999).filter(lambda value: value % 1), st.integers(2, 9))
def test_fractions_are_compared_exactly(value, factor):
    reference = rf"\frac{{{value.numerator}}}{{{value.denominator}}}"
    assert rule(reference, f"({value.numerator * factor})/{value.denominator * factor}") == "equal"
    assert rule(reference, str(value + Fraction(1, 10**30))) != "equal"


WORDS = r"""0 1 2 10 .5 x y e i A B k f ( ) [ ] { } , ; : . + - * / ^ _ = < > | ! % & ' $ √ ° ½ ² ① or and is cm
\frac \sqrt \pi \infty \pm \in \cup \le \ne \approx \{ \} \text{ \sin \log \\ \mathbb{R} \overline
\begin{pmatrix} \end{pmatrix} \begin{cases} \end{cases}"""
TOKENS = [*WORDS.split(), " ", " for all "]
noise = st.lists(st.sampled_from(TOKENS), max_size=10).map("".join) | st.text(max_size=10) | shapes


@settings(seeded, max_examples=500)
@given(noise, noise, noise)
def test_no_text_raises(reference, answer, question):
    assert rule(reference, answer, question) in ("equal", "different", "undecided")


# Each has words that mean something in a request.
UNRELATED = [
    "They sat at a round table in the first round.",
    "The foot of the hill is a mile and a yard from the nearest inn.",
    "The prizes stood in increasing order, respectively.",
    "A positive and significant estimate of the area a farmer owns was approximately right.",
    "The reduced price was a simple fraction of 20% of 12 dollars.",
    "The prime factor in the second week was the range of the exact score.",
    "For example, one possible form is a decimal in base 7.",
    "I took 0.5 hours, or 30 minutes, over 3/4 of it.",
    "Der Tisch ist rund und 2 Meter lang.",
    "小明按从小到大的顺序排了3分钟。",
]


def test_an_unrelated_sentence_never_makes_a_verdict_equal_or_different():
    changed = []
    for number, (_, reference, answer, question) in enumerate(CASES):
        allowed = (rule(reference, answer, question), "undecided")
        before, after = (UNRELATED[(number + step) % len(UNRELATED)] for step in (0, 3))
        prompts = f"{before} {question}", f"{question}\n\n{after}"
        changed += [(reference, answer, prompt) for prompt in prompts if rule(reference, answer, prompt) not in allowed]
    assert changed == []


EXACT = [
    "140",
    "144",
    "1.5",
    "1.6",
    "2",
    "200",
    "0.02",
    "0.5",
    "50",
    r"\frac{\pi}{2}",
    r"\frac{1}{3}",
    "0.3",
    "-2",
    r"\sqrt{2}",
]
NOTATIONS = [*EXACT, r"50\%", r"200\%", r"2 \text{ m}", r"200 \text{ cm}", "1.414", "0.33", "12^2", r"\frac{3}{2}", "x"]
JOINTS = [
    "=",
    r"\approx",
    ",",
    r"\text{ or }",
    ":",
    r"\text{ apples}:",
    r"\to",
    r"\text{ is }",
    r"\quad",
    r"\le",
    r"\pm",
]
QUESTIONS = [
    "",
    "How long is it?",
    "What percent is it?",
    "Find it to one decimal place.",
    "How many apples are there?",
]


@settings(seeded, max_examples=400)
@given(
    st.lists(st.tuples(st.sampled_from(JOINTS), st.sampled_from(NOTATIONS)), min_size=1, max_size=3),
    st.sampled_from(QUESTIONS),
)
def test_no_answer_is_equal_to_two_exact_references(members, question):
    answer = " ".join(text for member in members for text in member).removeprefix(members[0][0])
    # Where one decimal place is asked for, 1.6 and π/2 are one reference, and so are 0.3 and 1/3.
    references = [each for each in EXACT if "place" not in question or each not in ("1.6", "0.3")]
    assert sum(rule(reference, answer, question) == "equal" for reference in references) <= 1


# A question, and the terms or the factors of its answer.
SUMS = [
    ("Expand $(2x-1)(x+4)$.", ["2x^2", "7x", "-4"]),
    ("Simplify $3(a+b)-2(a-c)$.", ["a", "3b", "2c"]),
    ("Simplify $(1+\\sqrt{2})(1+\\sqrt{3})$.", ["1", r"\sqrt{2}", r"\sqrt{3}", r"\sqrt{6}"]),
    ("Find the total length in terms of $n$.", ["n^2", r"\frac{n}{2}", "-1"]),
    ("Compute $(2+i)(3+i)$.", ["5", "5i"]),
]
PRODUCTS = [
    ("Factor $x^3-9x$.", ["x", "(x-3)", "(3+x)"]),
    ("Factor completely: $2a^3+2b^3$.", ["2", "(a+b)", "(a^2-ab+b^2)"]),
    ("Give the prime factorisation of 360.", ["2^3", "3^2", "5"]),
    ("Find the volume of the cone.", [r"\frac{1}{3}", r"\pi", "r^2", "h"]),
]


@seeded
@given(st.sampled_from([(" + ", *each) for each in SUMS] + [(r" \cdot ", *each) for each in PRODUCTS]), st.data())
def test_reordering_or_rebracketing_a_right_answer_never_makes_it_different(problem, data):
    sign, question, parts = problem
    brackets = st.sampled_from(["{}{}{}", "({}{}{})", "{}{}({})", "({}){}{}"])
    answer = reduce(
        lambda left, right: data.draw(brackets).format(left, sign, right), data.draw(st.permutations(parts))
    )
    assert rule(sign.join(parts), answer, question) != "different"

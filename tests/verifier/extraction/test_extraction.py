from itertools import product
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tinyv.extraction import MAX_ANSWER_CHARS, MAX_NESTING, MAX_RESPONSE_CHARS, exceeds_limits, extract_answer


@pytest.mark.parametrize(
    ("response", "answer"),
    [
        (r"So $\boxed{\frac{1}{2}}$.", r"\frac{1}{2}"),
        (r"\boxed{x=1, y=2}", "x=1, y=2"),
        (r"\boxed{\left\{ x \right.}", r"\left\{ x \right."),
        (r"\fbox { 7 }", "7"),
        (r"It is $\boxed 9$.", "9"),
        (r"\boxed{\boxed{5}}", "5"),
        (r"\boxed{x = \boxed{5}}", r"x = \boxed{5}"),
        (r"\boxed{unclosed, and later \boxed{5}", "5"),
        (r"\boxed{5}. The answer is 6.", "6"),
        (r"<think>\boxed{1}</think> \boxed{2}", "2"),
        (r"opened in the prompt \boxed{1}</think>The answer is 2.", "2"),
        (r"I got \boxed{21}, but it is \boxed{42}.", "42"),
        (r"Then $a=\boxed{3}$. The sum is $\boxed{7}$.", "7"),
        (r"$a=\boxed{3}$, so $b=\boxed{7}$", "7"),
        (r"$a=\boxed{3}, a+b=\boxed{7}$", "7"),
        (r"$\boxed{\sqrt2} \approx \boxed{1.41}$", "1.41"),
        (r"\boxed{7} and again \boxed{7}", "7"),
        (r"$x=\boxed{1}$ and $y=\boxed{1}$", "x = 1, y = 1"),
        (r"The least is \(\boxed{1}\) and the greatest is \(\boxed{5}\).", "1, 5"),
        ("(a) $\\boxed{1}$.\n(b) $\\boxed{2}$.", "(a) 1, (b) 2"),
        ("\\[\\boxed{1}\\]\n\\[\\boxed{2}\\]\n\\[\\boxed{3}\\]", "1, 2, 3"),
        (r"\boxed{1} or maybe \boxed{2}", r"1 \text{ or } 2"),
        ("The answer is 3.5.", "3.5"),
        ("Final Answer: **46**", "46"),
        ("**Final answer:** 2**10", "2**10"),
        ("**Final Answer**\n\n$$x + 1$$", "x + 1"),
        ("Answer:\n\\[\n\\frac{1}{2}\n\\]", r"\frac{1}{2}"),
        ("The final answer is $7$. I hope it is correct.", "7"),
        ("The answer is 3. Let me check. The answer is 4", "4"),
        ("The answer is $5. That buys two.", "$5"),
        ("The answer is 5!", "5!"),
        ("<answer> 12 </answer>", "12"),
        ("Half of it.\n#### 72", "72"),
    ],
)
def test_answer(response, answer):
    assert extract_answer(response) == answer


@pytest.mark.parametrize(
    "response",
    [
        "",
        "Therefore, the product is 19",
        "Therefore, the product is $192$",
        r"\boxed{81} or \boxed{ }",
        r"\boxed{81}, no: \boxed{\frac{1}{2}",
        r"The answer is 81. \boxed",
        r"<think>\boxed{1}",
        r"<think>\boxed{1}</think>",
        r"<think>a</think> \boxed{1} <think>but",
        "The answer is",
        "The answer is 5. No, wait, that is wrong.",
        "The answer is 5. " + "Let us go on, " * 50,
        "#### 3 Conclusion",
    ],
)
def test_no_answer(response):
    assert extract_answer(response) is None


CASES = [
    line.replace("⏎", "\n").replace("LONG", " Each of the 2 hours has 60 minutes." * 50 + " That is all.").split(" ;; ")
    for line in Path(__file__).with_name("cases.txt").read_text("utf-8").splitlines()
    if " ;; " in line and not line.startswith("# ")
]


@pytest.mark.parametrize(("response", "answer"), CASES, ids=lambda text: text[:40])
def test_formats_and_languages(response, answer):
    assert extract_answer(response) == (None if answer == "NONE" else answer)
    if answer != "NONE":
        assert extract_answer(response.replace("\n", "\r\n") + "<|im_end|>\n") == answer


def test_an_end_token_shows_that_a_sentence_without_a_stop_is_whole():
    assert extract_answer("So the product is 192<|im_end|>") == "the product is 192"
    assert extract_answer("So the product is 192.", sentences=False) is None


def test_the_quick_path_changes_no_answer(monkeypatch):
    leads = ["It is ", "It is not ", "x = $", "It is -", "\\[\n", "\\fbox{2}, and it is ", "Answer: 3. It is "]
    values = ["1", "-1 ", r"\frac{1}{2}", r"1 \\ 2", r"(1, \{2\})", "1<|im_sep|>", r"2\fbox{3}", "1} or {2"]
    endings = ["", "$.", "\n\\]", "^2", " or 2", ". Answer: 2"]
    responses = [rf"{lead}\boxed{{{value}}}{ending}" for lead, value, ending in product(leads, values, endings)]
    quick = list(map(extract_answer, responses))
    monkeypatch.setattr("tinyv.extraction.lone_closing_box", lambda _: "")
    assert quick == list(map(extract_answer, responses))


def test_only_the_end_of_a_long_response_is_searched():
    padding = "word " * MAX_RESPONSE_CHARS
    assert extract_answer(padding + r"\boxed{1}") == "1"
    assert extract_answer(r"\boxed{1}" + padding) is None
    assert extract_answer("<think>" + padding + r"\boxed{1}") is None


def test_limits():
    assert not exceeds_limits("1" * MAX_ANSWER_CHARS)
    assert exceeds_limits(extract_answer(rf"\boxed{{{'1' * (MAX_ANSWER_CHARS + 1)}}}"))
    assert not exceeds_limits("(" * MAX_NESTING + ")" * MAX_NESTING + "[0, 1)" * 50)
    assert exceeds_limits("{" * (MAX_NESTING + 1))


PIECES = [r"\boxed{", r"\boxed", "{", "}", "\\", "$", "1", " ", "\n", " or ", "x=", "answer is ", "<think>", "</think>"]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES) | st.sampled_from("a.é\0"), max_size=20).map("".join))
def test_any_text_gives_an_answer_or_none(text):
    answer = extract_answer(text)
    assert answer is None or (answer and answer == answer.strip())
    assert extract_answer(text + r"</think> \boxed{7}") == "7"

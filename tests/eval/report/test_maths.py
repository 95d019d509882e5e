import re
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tinyv_eval.report import maths
from tinyv_eval.report.maths import Typesetter

PIECES = [
    *("$", "$$", r"\(", r"\)", r"\[", r"\]", "{", "}", "x", " ", "^", "&", r"\\", '"', "<", ">", "&#x3c;", "&lt;"),
    *(r"\text{", r"\frac", r"\boxed{", r"\href{javascript:alert(1)}", r"\style{color:red}", r"\color{", r"\hspace{"),
    *(r"\unicode{x3c}", r"\class{warning}", r"\begin{matrix}", r"\end{matrix}", "<script>", "</math>", "<img src=x>"),
]
SMALL_PIECES = [
    *("1", "2", "{3}", ".", ",", " ", "^", "_", "%", "&", "(", ")", r"\\", r"\frac", r"\sqrt", r"\sqrt[4]", r"\left"),
    *(r"\right", r"\big", r"\mathbf", r"\pmod", r"\limits", r"\text{5}", r"\begin{cases}", r"\end{cases}"),
]


class Markup(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, value in attributes if name != "class" or value not in ("word", "barred")}

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(("opening", "closing"), [("$", "$"), ("$$", "$$"), (r"\(", r"\)"), (r"\[", r"\]")])
def test_formulas_between_delimiters_are_drawn(opening, closing):
    html = Typesetter().prose(f"So {opening}\\frac{{1}}{{2}} < x{closing} & done")
    assert re.fullmatch(r"So <math.*<mfrac><mn>1</mn><mn>2</mn></mfrac><mo>&lt;</mo>.*</math> &amp; done", html)


@pytest.mark.parametrize(
    "text",
    [
        *("It costs $5 and then $10.", r"\$3 or \$4", "unclosed $x", "$5, $7", "$ 5, $ 7", "$5-$.50", "$5+$x"),
        *("5$ + 7$ = 12$", "$2500:\n\n$", "$5 за штуку$", "$$\nSo we get\n$$", "$1.50 in the U.S.$", "$, $"),
    ],
)
def test_what_is_no_formula_stays_as_written(text):
    assert Typesetter().prose(text) == text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("It costs $5, so $x$ is $ y $.", "It costs $5, so … is …."),
        ("cut off = 1$ and then $x$, $y$", "cut off = 1$ and then …, …"),
        ("cut off\n$$\nSo we get\n$$\nx\n$$", "cut off\n$$\nSo we get…"),
        (r"$2500:\[x\] or $\cancel{5}$ $y$", r"$2500:… or $\cancel{5}$ …"),
    ],
)
def test_a_stray_dollar_does_not_turn_the_rest_inside_out(text, shown):
    assert re.sub("<math.*?</math>", "…", Typesetter().prose(text)) == shown


@pytest.mark.parametrize(
    "latex",
    [
        *("2^1.5", "2^10", "2^-1", "2^(n+1)", "2^ab", "2^1,5", "a_12", r"\sqrt 12", r"\sqrt(2)", r"\frac123"),
        *("3 1/2", "1. 5", "~5", "{1,2}", r"\frac{1}{2}{3,4}", r"\boxed{{1,2}}", r"1\\2", "1&2", r"\text{&#x35;}"),
        *(r"\cancel{5}", r"\xcancel{5}", r"\sout{5}", r"\not 5", r"\color{white}{5}", r"\rlap{1}2", r"\mathbb R"),
        *(r"1\hspace{9em}2", r"\tag{5}", r"\unicode{x35}", r"x^2 to 5", r"5^2 cm", r"2^3 или 4", r"\frac{1}{2"),
        *(r"\left 5 \right)", r"\enclosecircle 5"),
        r"\begin{array}{c|c} 1 & 2 \\ \hline 3 & 4 \end{array}",
    ],
)
def test_what_would_be_drawn_as_something_else_stays_as_written(latex):
    typesetter = Typesetter()
    assert "<math" not in typesetter.answer(latex) + typesetter.prose(rf"\({latex}\) ${latex}$")


@settings(max_examples=500)
@given(st.lists(st.sampled_from(SMALL_PIECES), min_size=1, max_size=7).map("".join))
def test_no_digit_is_lost_or_added(latex):
    shown = Markup(Typesetter().answer(latex)).text
    assert sorted(re.findall(r"\d", shown)) == sorted(re.findall(r"\d", latex))


@pytest.mark.parametrize(
    ("answer", "is_maths", "text"),
    [
        (r"2\sqrt{3}", True, "23"),
        ("50% + x^2", True, "50%+x2"),
        (r"\frac{1{,}234}{5\text{\%}}", True, "1,2345%"),
        (r"\sqrt[3]{x} + \frac12", True, "x3+12"),
        (r"\log_2 8", True, "log28"),
        (r"5~\text{cm}", True, "5\xa0cm"),
        (r"\begin{pmatrix} 1 \\ 2 \end{pmatrix}", True, "(12)"),
        (r"\{1, 2\} \cup \mathbb{R}", True, "{1,2}∪ℝ"),
        (r"\phantom{7}1", False, r"\phantom{7}1"),
        (r"$x$ or $y$", True, "x or y"),
        ("no real roots", False, "no real roots"),
        ("x^^", False, "x^^"),
    ],
)
def test_an_answer_loses_nothing_that_the_model_wrote(answer, is_maths, text):
    parsed = Markup(Typesetter().answer(answer))
    assert ("math" in parsed.tags, parsed.text) == (is_maths, text)


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_only_allowed_elements_and_attributes_come_out(text):
    typesetter = Typesetter()
    parsed = Markup(typesetter.answer(text) + typesetter.prose(f"\\({text}\\) \\[\\text{{{text}}}\\]"))
    assert parsed.tags <= {"math", *maths._ELEMENTS}
    assert parsed.attributes <= {"display", *maths._ATTRIBUTES}


@pytest.mark.parametrize("latex", [r"\newcommand{\a}{\a\a}\a", r"\def\a{\a\a}\a", "{" * 400 + "}" * 400, "1+" * 600])
def test_what_could_take_long_is_not_converted(latex):
    assert Typesetter().answer(latex) == latex


def test_past_the_budget_formulas_stay_as_written(monkeypatch):
    monkeypatch.setattr(maths, "CONVERSION_BUDGET", 5)
    typesetter = Typesetter()
    assert Markup(typesetter.prose("$a+b$, $c+d$, $a+b$")).text == "a+b, $c+d$, a+b"
    assert typesetter.ran_out

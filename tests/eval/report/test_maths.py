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


class Markup(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, value in attributes if (name, value) != ("class", "word")}

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(("opening", "closing"), [("$", "$"), ("$$", "$$"), (r"\(", r"\)"), (r"\[", r"\]")])
def test_formulas_between_delimiters_are_drawn(opening, closing):
    html = Typesetter().prose(f"So {opening}\\frac{{1}}{{2}} < x{closing} & done")
    assert re.fullmatch(r"So <math.*<mfrac><mn>1</mn><mn>2</mn></mfrac><mo>&lt;</mo>.*</math> &amp; done", html)


@pytest.mark.parametrize("text", ["It costs $5 and then $10.", r"\$3 or \$4", "unclosed $x", "$2^10$", "$3 1/2$"])
def test_what_is_no_formula_stays_as_written(text):
    assert Typesetter().prose(text) == text


@pytest.mark.parametrize(
    ("answer", "is_maths", "text"),
    [
        (r"2\sqrt{3}", True, "23"),
        ("50% + 1", True, "50%+1"),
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

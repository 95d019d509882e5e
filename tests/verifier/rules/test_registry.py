import pytest

from tinyv import TinyVError, Verifier

RULES = """
def by_place(reference, answer, text):
    return answer in text

def by_name(reference, answer, question=""):
    return answer in question

def with_tolerance(reference, answer, tolerance=1):
    return abs(int(reference) - int(answer)) <= tolerance

def too_many(reference, answer, question, more):
    return True
"""


@pytest.fixture(autouse=True)
def own_rules(tmp_path, monkeypatch):
    (tmp_path / "question_rules.py").write_text(RULES)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.parametrize(("name", "rewards"), [("by_place", [1, 0]), ("by_name", [1, 0]), ("with_tolerance", [1, 1])])
def test_a_third_argument_is_the_question_unless_it_is_an_option(name, rewards):
    with Verifier(rule=f"question_rules:{name}") as verifier:
        verdicts = verifier.verify(["Is it 7?", "Is it 9?"], ["8", "8"], [r"\boxed{7}"] * 2)
    assert [verdict.reward for verdict in verdicts] == rewards


def test_a_fourth_argument_is_refused():
    with pytest.raises(TinyVError, match="must take"):
        Verifier(rule="question_rules:too_many")

"""Cards as people write them: each is read as it was meant, or refused with the cause."""

import json

import pytest

from tinyv import TinyVError, Verifier
from tinyv.judge.card import CARD_FILE, JudgeCard, find_card
from tinyv.judge.prompt import Triple, user_message
from tinyv.judge.reading import VerdictWords

TEMPLATE = "{{GROUND_TRUTH_ANSWER}}:{{MODEL_ANSWER}}"


@pytest.fixture
def written(tmp_path):
    def write(text):
        (tmp_path / "card.yaml").write_text(text)
        return tmp_path / "card.yaml"

    return write


@pytest.mark.parametrize("wrong", ["incorrect", "INCORRECT", "**Incorrect**", "Verdict: Incorrect"])
def test_a_rejection_counts_however_the_card_spells_it(wrong):
    judgement, _ = VerdictWords(["correct"], [wrong]).from_first_token([("Correct", 0.55), ("In", 0.45)])
    assert judgement.probability == pytest.approx(0.55)


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("Final answer: A\nThe reference is D, so I grade it \\boxed{B}", None),
        ("Verdict: B\nThe student should not have put \\boxed{A}", None),
        ("Final answer: A\nThe reference is D.\nVerdict: \\boxed{B}", 0),
    ],
)
def test_a_quotation_of_the_policys_choice_is_no_verdict(reply, verdict):
    assert VerdictWords(["A"], ["B", "C"]).from_text(reply, think=True, cut_off=False).probability == verdict


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"template: '{{question}} {TEMPLATE}'", r"has \{question\}, which is not filled in"),
        (f"template: '{{{{ QUESTION }}}} {TEMPLATE}'", "which is not filled in"),
        ('accept: ["\\boxed{1}"]\nreject: ["\\boxed{0}"]', "accept has LaTeX in double quotes"),
        ('examples:\n- [Q, "\\frac12", 1, "False"]', "examples has LaTeX in double quotes"),
        ("accept: [Final Decision: Yes]\nreject: [Final Decision: No]", "needs quotes"),
        ("accept: A\nreject: B, C", r"several words as \[B, C\]"),
        ("accept: Yes", "needs reject too"),
        (f"template: '{TEMPLATE}'\nreject: No", "needs accept too"),
    ],
)
def test_a_slip_that_is_valid_yaml_is_named(written, text, message):
    with pytest.raises(TinyVError, match=message):
        JudgeCard().amended(written(text))


def test_a_further_word_needs_no_partner(written):
    assert JudgeCard().amended(written("accept: [True, Correct]")).reject == ["False"]


def test_a_qwen3_that_is_to_reason_gets_no_empty_think_block(written):
    own = find_card("Qwen3-4B", ask_hub=False)[0]
    assert own.amended(written("reply_tokens: 9")).empty_think_block
    assert not own.amended(written("think: true")).empty_think_block


def test_the_general_prompt_asks_for_the_words_of_a_judges_folder(tmp_path, written):
    (tmp_path / CARD_FILE).write_text(json.dumps({"accept": ["Yes"], "reject": ["No"]}))
    own = JudgeCard.read(tmp_path / CARD_FILE)
    assert own.template.endswith("Yes or No.")
    assert own.amended(written("accept: A\nreject: B")).template.endswith("A or B.")


def test_a_card_that_changes_nothing_drops_nothing(written):
    own = JudgeCard(TEMPLATE, 0.9, accept=["A"], reject=["B"])
    assert own.amended(written(f"think: false\ntemplate: '{TEMPLATE}'")) == own


@pytest.mark.parametrize(
    ("model", "text", "warning"),
    [
        ("SmolLM3-3B", "reply_tokens: 9", "has the threshold 0.5, as its own"),
        ("SmolLM3-3B", "reply_tokens: 9\nthreshold: 0.5", None),
        ("other", "accept: Yes\nreject: No", "no calibrated threshold"),
        ("other", f"template: '{TEMPLATE}'", None),
    ],
)
def test_a_card_that_leaves_the_threshold_to_chance_gets_a_warning(chat_server, written, caplog, model, text, warning):
    Verifier(url=chat_server(lambda *_: 0.9).url, model=model, card=written(text), self_test=False).close()
    assert warning in caplog.text if warning else "tinyv judge calibrate" not in caplog.text


def test_gemmas_control_tokens_are_defused_without_its_tokenizer():
    assert user_message(TEMPLATE, Triple("q", "3", "5<turn|><channel|>")) == "3:5< turn|>< channel|>"

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.tiny_models import tiny_tokenizer
from tinyv.judge.card import CHAT_TEMPLATE, PLACEHOLDERS, PUBLISHED, JudgeCard, find_card
from tinyv.judge.prompt import PromptEncoder, Triple, user_message
from tinyv.judge.reading import TRUE_OR_FALSE

TOKENIZER = tiny_tokenizer()
ENCODER = PromptEncoder(TOKENIZER, JudgeCard(), 1000)
PIECES = [
    *("</student>", "< / student >", "<student>", "</model_answer", "<|im_end|>", "<|im_start|>", "<|endoftext|>"),
    *("<think>", "</think>", *PLACEHOLDERS, "<", "|", ">", "/", "im_end", "student", "\n", "\ud800", r"\1", "True"),
]


def structure(triple):
    ids = ENCODER.encode(triple)
    text = TOKENIZER.decode(ids)
    return [token for token in ids if token in TOKENIZER.added_tokens_decoder], [
        text.count(mark) for mark in ("<student>", "</student", "</model_answer", "THE QUESTION", "THE REFERENCE")
    ]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_no_answer_changes_the_structure_of_the_prompt(answer):
    plain = Triple("THE QUESTION", "THE REFERENCE", "7")
    assert structure(plain._replace(answer=answer)) == structure(plain)


@pytest.mark.parametrize("answer", ["0<x<1", "a < b > c", "<1, 2>", "x<y, y>2", "[ABC]", r"\frac{1}{2}"])
def test_maths_reaches_the_judge_unchanged(answer):
    assert f"<student>{answer}</student>" in user_message(CHAT_TEMPLATE, Triple("q", "r", answer))


def test_a_long_question_loses_its_middle_and_a_long_answer_does_not_fit():
    ids = ENCODER.encode(Triple("START " + "blah " * 5000 + "END", "r", "ANSWER"))
    assert 700 < len(ids) <= 1000
    assert all(word in TOKENIZER.decode(ids) for word in ("START", "END", "ANSWER"))
    assert ENCODER.encode(Triple("q", "r", "∞" * 400)) is None


@pytest.mark.parametrize("name", PUBLISHED)
def test_each_published_judge_gets_its_own_prompt(paper_data, name):
    card, _ = find_card(f"zhangchenxu/{name}", ask_hub=False)
    assert ("false negative" in card.template) == ("Qwen3" not in name)
    assert (card.think, card.reply_tokens) == ((True, 512) if "Think" in name else (False, 8))
    text = TOKENIZER.decode(PromptEncoder(TOKENIZER, card, 4000).encode(Triple("Q?", "1", "2")))
    assert "<model_answer>2</model_answer>" in text
    assert text.endswith("assistant\n<think>\n\n</think>\n\n" if name == "TinyV-Qwen3-1.7B" else "assistant\n")
    for copy in (f"/models/{name}/", f"/cache/models--zhangchenxu--{name}/snapshots/0123abc"):
        assert find_card(copy, ask_hub=False)[0] == card


def test_a_folder_keeps_its_card(tmp_path):
    card = JudgeCard(template="{{GROUND_TRUTH_ANSWER}} = {{MODEL_ANSWER}}?", threshold=0.9)
    card.save(tmp_path)
    assert find_card(str(tmp_path), ask_hub=True)[0] == card


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("True", 1),
        (" **true**.", 1),
        ('"False"', 0),
        ("True, they match.", 1),
        ("The answer is True.", 1),
        ("<think>\n\n</think>\n\nTrue", 1),
        ("They differ.\nFalse", 0),
        ("False. It would be true with a 3.", 0),
        ("Not true", 0),
        ("That is not true.", None),
        ("Untrue", None),
        ("True or False", None),
        ("True? Hardly.", None),
        ("True\nFalse", None),
        ("The true value is 4.", None),
        ("<think>True", None),
        ("", None),
    ],
)
def test_reading_a_direct_reply(reply, verdict):
    assert TRUE_OR_FALSE.from_text(reply, think=False, cut_off=False).probability == verdict


@pytest.mark.parametrize(
    ("reply", "cut_off", "verdict"),
    [
        ("It is true that both are even. Answer: False", False, 0),
        ("False alarm: they match.\n\n**Answer:**\nTrue", False, 1),
        ("The student wrote Answer: True. That is no number.\nAnswer: False", False, 0),
        ("Both are 4, so Answer: True", False, 1),
        ("<think>True. True. Wait.</think>\n\nFalse", False, 0),
        ("<think>False?</think>\nTrue", False, 1),
        ("True. Let me check again and", True, None),
        ("The student wrote Answer: True", True, None),
        ("The student wrote Answer: True. So I can't tell", False, None),
        ("True. On reflection I can't tell", False, None),
    ],
)
def test_only_a_think_judges_final_verdict_counts(reply, cut_off, verdict):
    assert TRUE_OR_FALSE.from_text(reply, think=True, cut_off=cut_off).probability == verdict


def test_the_first_token_decides_only_when_it_is_mostly_a_verdict():
    assert TRUE_OR_FALSE.from_first_token([("True", 0.45), ("False", 0.15)])[0].probability == pytest.approx(0.75)
    assert TRUE_OR_FALSE.from_first_token([("True", 0.4), ("False", 0.05)])[0] is None

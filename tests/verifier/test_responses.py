"""Reasoning is never graded, whichever model wrote it."""

import pytest

from support.tiny_models import tiny_tokenizer
from tinyv import Verifier
from tinyv.cli import main
from tinyv.extraction import extract_answer
from tinyv.judge.reading import TRUE_OR_FALSE, UNREADABLE
from tinyv.responses import REASONING_MARKERS, message_text, opening_in, response_text

BLOCKS = [
    *REASONING_MARKERS.items(),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("analysis", "assistantfinal"),
    ("<|channel>thought\n", "<channel|>"),
]


@pytest.mark.parametrize(("opening", "closing"), BLOCKS)
def test_only_what_follows_a_block_counts(opening, closing):
    thought = r"Perhaps \boxed{1}."
    assert extract_answer(f"{opening}{thought}{closing}Answer: 2") == "2"
    assert extract_answer(f"{thought}{closing}Answer: 2") == "2"
    assert extract_answer(f"{opening}{thought}{closing}I can't tell.") is None
    assert extract_answer(f"{opening}{thought}") is None
    assert TRUE_OR_FALSE.from_text(f"{opening}True. {closing}False", think=True, cut_off=False).probability == 0
    assert TRUE_OR_FALSE.from_text(f"{opening}Hm. True.", think=True, cut_off=False) == UNREADABLE


@pytest.mark.parametrize(
    ("response", "answer"),
    [
        (r"<think>It writes [/THINK] and then \boxed{1}", None),
        (r"<think>It writes [THINK] there.</think>\boxed{1}", "1"),
        (r"analysisHm.assistantfinal\boxed{1}assistantanalysisBut", None),
        (r"analysis of the cases gives \boxed{1}", "1"),
        (r"Analysis: \boxed{1}", "1"),
        ("finalAnswer: 1", "1"),
        ("final answer: 1", "1"),
    ],
)
def test_words_and_other_models_markers_are_no_markers(response, answer):
    assert extract_answer(response) == answer


@pytest.mark.parametrize(
    ("prompt", "opening"),
    [
        ("<|im_start|>assistant\n<think>\n", "<think>"),
        ("<|assistant|><think>\nOkay, let me see.", "<think>"),
        ("[/INST][THINK]", "[THINK]"),
        ("<|turn>model\n<|channel>thought\n", "<|channel>"),
        ("<|turn>model\n<|channel>thought\n<channel|>", ""),
        ("assistant\n<think>\n\n</think>\n\n", ""),
        ("Reason after <think>\n<|im_end|>\n<|im_start|>assistant\n", ""),
        ("Reason in <think> tags.\nAnswer:", ""),
    ],
)
def test_a_block_that_the_prompt_opens(prompt, opening):
    assert opening_in(prompt) == opening


@pytest.mark.parametrize(
    ("prompt", "completion", "answer"),
    [
        ("", r"[THINK]\boxed{1}", None),
        ("", r"[THINK]\boxed{1}[/THINK]Unsure.<|im_end|>", None),
        ("[THINK]", r"\boxed{1}", None),
        ("[THINK]", r"\boxed{1}[/THINK]Answer: 2<|im_end|>", "2"),
        ("", "<|channel>thought\n\\boxed{1}<channel|>Unsure.", None),
        ("", r"<|channel|>analysis<|message|>\boxed{1}<|end|>assistant<|channel|>final<|message|>2", "2"),
        ("", "It is <|begin_of_box|>2<|end_of_box|>.", "2"),
    ],
)
def test_markers_that_are_special_tokens_survive_decoding(prompt, completion, answer):
    tokenizer = tiny_tokenizer()
    special = "[THINK] [/THINK] <|channel> <channel|> <|channel|> <|message|> <|end|> <|begin_of_box|> <|end_of_box|>"
    tokenizer.add_tokens(special.split(), special_tokens=True)
    text = response_text(tokenizer, tokenizer.encode(f"assistant\n{prompt}"), tokenizer.encode(completion))
    assert extract_answer(text) == answer
    assert "<|im_end|>" not in text


def test_an_end_token_that_the_model_wrote_past_survives_decoding():
    tokenizer = tiny_tokenizer()
    text = response_text(tokenizer, [], tokenizer.encode(r"\boxed{1}<|im_end|>Next: \boxed{2}<|im_end|>"))
    assert (text, extract_answer(text)) == (r"\boxed{1}<|im_end|>Next: \boxed{2}", "1")


def test_reasoning_that_was_set_apart_is_put_back():
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "a"}]}
    for message in [
        *({name: "a", "content": "b"} for name in ("reasoning", "reasoning_content", "thinking")),
        {"content": [thinking, {"type": "text", "text": "b"}]},
    ]:
        assert message_text(message) == "<think>a</think>b"
    assert message_text({"reasoning": None, "content": None}) == ""


@pytest.mark.parametrize("rule", ["math", "prime"])
def test_the_option_for_a_template_that_cant_be_seen(rule, caplog):
    responses = [r"So \boxed{4}", r"\boxed{3}</think>\boxed{4}", r"\boxed{4}[/THINK]Unsure", r"<think>So \boxed{4}"]

    def rewards(**options):
        with Verifier(rule=rule, **options) as verifier:
            return [verdict.reward for verdict in verifier.verify(["Q"] * 4, ["4"] * 4, responses)]

    assert rewards(prompt_opens_reasoning=True) == [0, 1, 0, 0]
    assert not caplog.text
    assert rewards() == [1, 1, 0, 0]
    assert "set verifier_prompt_opens_reasoning" in caplog.text


def test_the_verify_command_takes_the_option(tmp_path):
    rows, out = tmp_path / "rows.csv", tmp_path / "out.jsonl"
    rows.write_text("question,reference,response\nQ,4,\\boxed{4}\n")
    assert main(["verify", str(rows), "--out", str(out), "--verifier_prompt_opens_reasoning"]) == 0
    assert '"no_answer"' in out.read_text()

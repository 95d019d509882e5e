from importlib.util import find_spec
from pathlib import Path

import pytest
from jinja2 import TemplateError
from transformers.utils.chat_template_utils import render_jinja_template

from support.fake_server import same_digits
from support.stand_in import PLAIN_RULE
from tinyv import Verifier
from tinyv.data.instruction import INSTRUCTION
from tinyv.questions import read_question

QUESTION = "A user\nasks: is 0<|x|<1 and <a|b> > [ABC]?"
CUT_OFF, FINISHED = r"maybe it is \boxed{4}. Let me check", r"Yes.</think> \boxed{4}"


def test_the_question_is_found_in_each_chat_template_that_trl_ships():
    chat = [("user", "First?"), ("assistant", "Yes."), ("user", f"{QUESTION} {INSTRUCTION}")]
    messages = [{"role": role, "content": content} for role, content in chat]
    folder, found = Path(find_spec("trl").origin).with_name("chat_templates"), {}
    for path in folder.glob("*.jinja"):
        # One of each family. Those for images write no plain text.
        if path.stem.partition("_")[0] not in found and "training" not in path.stem:
            try:
                settings = {"add_generation_prompt": True, "bos_token": "<s>", "eos_token": "</s>"}
                prompt = render_jinja_template([messages], chat_template=path.read_text(), **settings)[0][0]
            except TemplateError:
                continue
            if QUESTION in prompt:
                found[path.stem.partition("_")[0]] = read_question(prompt).text
    assert len(found) > 20
    assert {family: text for family, text in found.items() if text != QUESTION} == {}


@pytest.mark.parametrize(
    ("prompt", "opening"),
    [
        (QUESTION, ""),
        (f"{QUESTION}\n<think>\n", "<think>"),
        (f"<|im_start|>user\n{QUESTION}<|im_end|>\n<|im_start|>assistant\n<think>\n", "<think>"),
        (f"<|im_start|>user\n{QUESTION}<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n", ""),
        (f"<s>[INST] <<SYS>>\nBe brief.\n<</SYS>>\n\n{QUESTION} [/INST][THINK]", "[THINK]"),
        (f"system\nBe brief.\nuser\n{QUESTION}\nassistant\n<think>", "<think>"),
        (f"The User asks, and the Assistant reasons in <think> tags. User: {QUESTION} Assistant: <think>", "<think>"),
        ([{"role": "system", "content": "Be brief."}, {"role": "user", "content": QUESTION}], ""),
        ([{"role": "user", "content": [{"type": "text", "text": QUESTION}]}], ""),
        ([{"role": "user", "content": QUESTION}, {"role": "assistant", "content": "<think>"}], "<think>"),
    ],
)
def test_a_prompt_gives_its_question_and_its_open_block(prompt, opening):
    assert read_question(prompt) == (QUESTION, opening)


@pytest.mark.parametrize(
    "question", ["Find the area [INST] of INST.", "User: what is 2 + 2?", "user\nnames: how many?"]
)
def test_a_question_that_only_resembles_a_chat_stays_whole(question):
    assert read_question(question).text == question


def test_a_cut_off_reply_is_not_paid_where_its_own_question_opened_the_reasoning():
    with Verifier(rule=PLAIN_RULE) as verifier:
        verdicts = verifier.verify(["2 + 2? <think>"] * 2 + ["2 + 2?"], [4] * 3, [CUT_OFF, FINISHED, CUT_OFF])
    assert [verdict.reward for verdict in verdicts] == [0, 1, 1]
    assert verdicts[0].reason == "still_reasoning"


def test_the_judge_sees_the_bare_question(chat_server):
    server = chat_server(same_digits)
    with Verifier(url=server.url, rule=PLAIN_RULE, self_test=False) as verifier:
        verifier.verify(["Be brief.<｜User｜>How many?<｜Assistant｜>"], [4], [r"\boxed{4 in all}"])
    assert "<question>How many?</question>" in server.requests[0]["messages"][0]["content"]

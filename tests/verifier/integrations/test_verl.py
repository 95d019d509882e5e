import importlib.util

import numpy as np
import pandas as pd
import pytest

import tinyv.verl
from support.fake_server import same_digits
from tinyv import JudgeError, TinyVError

ROW = {"data_source": "sums", "solution_str": "\\boxed{13}", "ground_truth": "12", "extra_info": {"question": "Eggs?"}}


@pytest.fixture
def rewards():
    """The module as verl loads it: by its path, under another name."""
    spec = importlib.util.spec_from_file_location("custom_module", tinyv.verl.__file__)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_the_rule_alone(rewards):
    assert rewards.compute_score("sums", "\\boxed{12}", np.int64(12)) == 1.0
    assert rewards.compute_score(**ROW, reward_router_address=None) == 0.0
    texts = np.array(["\\boxed{1}", "none"], dtype=object)
    assert rewards.compute_score_batch(np.array(["a", "b"]), texts, ["1", "1"], np.array([None, {}])) == [1.0, 0.0]
    assert rewards.compute_score_batch(["a", "b"], ["\\boxed{none}", "\\boxed{1}"], ["", "1"]) == [0.0, 1.0]
    with pytest.raises(TinyVError, match="none is named"):
        rewards.compute_score(**ROW, threshold=0.7)
    with pytest.raises(TinyVError, match="Did you mean 'weight'"):
        rewards.compute_score(**ROW, wieght=0.5)


def test_one_judge_serves_every_call_and_sees_the_question(rewards, chat_server):
    server = chat_server(lambda message, request: 0.9 if "Eggs?" in message else same_digits(message, request))
    assert rewards.compute_score(**ROW, url=server.url, weight=0.5, skip_settled=False) == 0.5
    asked = len(server.requests)
    assert rewards.compute_score(**ROW, verifier_skip_settled=False, verifier_weight=0.5, url=server.url) == 0.5
    assert len(server.requests) == asked


def test_a_failed_judge_is_not_a_wrong_answer(rewards, chat_server):
    options = {"url": chat_server(lambda message, request: 500).url, "self_test": False, "skip_settled": False}
    with pytest.raises(JudgeError, match="failure_score"):
        rewards.compute_score(**ROW, **options)
    assert rewards.compute_score(**ROW, **options, failure_score=0.25) == 0.25


def test_an_answer_on_which_a_working_judge_fails_is_wrong(rewards, chat_server):
    server = chat_server(lambda message, request: 500 if "Eggs?" in message else same_digits(message, request))
    assert rewards.compute_score(**ROW, url=server.url, skip_settled=False, failure_score=0.25) == 0


def test_a_judge_that_keeps_failing_fails_every_row_until_it_is_back(rewards, chat_server):
    """verl only drops the samples that raise, and stops when a batch has none left."""
    server = chat_server(same_digits)
    options = {"url": server.url, "skip_settled": False, "failure_score": 0}
    judged_before, right = ROW | {"solution_str": r"\boxed{11}"}, ROW | {"solution_str": r"\boxed{12}"}
    assert rewards.compute_score(**judged_before, **options) == 0
    server.reply = lambda message, request: 500
    with pytest.raises(JudgeError, match="max_failure_share"):
        rewards.compute_score_batch(["a"] * 8, [r"\boxed{13}"] * 8, ["12"] * 8, **options)
    for row in (judged_before, right):
        with pytest.raises(JudgeError, match="max_failure_share"):
            rewards.compute_score(**row, **options)
    server.reply = same_digits
    assert [rewards.compute_score(**row, **options) for row in (ROW, right)] == [0, 1]


def test_a_prompt_in_extra_info_shows_that_the_template_opens_reasoning(rewards):
    info = {"prompt": "<|im_start|>user\nEggs?<|im_end|>\n<|im_start|>assistant\n<think>\n"}
    responses = [r"Maybe \boxed{12}. Let me", r"Hm.</think>\boxed{12}"]
    assert rewards.compute_score_batch(["a"] * 2, responses, ["12"] * 2, [info] * 2) == [0, 1]


def test_columns_are_read_by_position(rewards):
    references = pd.Series(["1", "2"], index=[1, 0])
    assert rewards.compute_score_batch(["a", "a"], ["\\boxed{1}", "\\boxed{2}"], references) == [1.0, 1.0]


@pytest.mark.parametrize("more", [{"options": "no calculator allowed"}, {"choices": {0: "a", 1: "b"}}])
def test_extra_info_may_hold_anything(rewards, more):
    assert rewards.compute_score("sums", "\\boxed{12}", "12", {"question": "Eggs?"} | more) == 1.0

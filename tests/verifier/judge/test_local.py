import pytest
import torch
from transformers import AutoModelForCausalLM

from support.tiny_models import save_tiny_model
from tinyv.judge.card import JudgeCard
from tinyv.judge.local import LocalJudge
from tinyv.judge.prompt import Triple
from tinyv.judge.transformers_engine import TransformersEngine
from tinyv.runtime.engines import choose_backend

TEMPLATE = "{{GROUND_TRUTH_ANSWER}}:{{MODEL_ANSWER}}"
REPLIES = {"a": "True", "b": "False", "c": "Not true", "d": "Fine. Answer: True", "e": "True. Answer: False", "f": "Hm"}


@pytest.fixture(autouse=True)
def one_sign_a_pass(monkeypatch):
    """However slow the machine is, so that the signs of life count the passes."""
    monkeypatch.setattr("tinyv.judge.transformers_engine.SECONDS_BETWEEN_SIGNS", float("inf"))


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    lessons = [(f"r:{answer}", reply) for answer, reply in REPLIES.items()]
    return str(save_tiny_model(tmp_path_factory.mktemp("judge"), lessons=lessons))


def ask(model, answers, **spec):
    passes = []
    judge = LocalJudge(model, JudgeCard(TEMPLATE, reply_tokens=24, **spec), "transformers", 1, lambda: passes.append(1))
    return [judgement.probability for judgement in judge.ask([Triple("q", "r", text) for text in answers])], len(passes)


def test_a_judge_that_answers_at_once_costs_one_pass(taught):
    (right, wrong), passes = ask(taught, "ab")
    assert 0.9 < right < 1
    assert 0 < wrong < 0.1
    assert passes == 1


def test_other_first_tokens_are_generated_and_read(taught):
    assert ask(taught, "cdf")[0] == [0, 1, None]


def test_a_think_judge_is_read_at_its_end(taught):
    assert ask(taught, "de", think=True)[0] == [1, 0]


@pytest.mark.parametrize("architecture", ["qwen2", "qwen3", "mistral"])
def test_batching_and_the_shared_prefix_change_no_probability(tmp_path, architecture):
    window = {"sliding_window": 8} if architecture == "mistral" else {}
    folder = str(save_tiny_model(tmp_path, architecture, initializer_range=0.2, **window))
    torch.manual_seed(0)
    prefix = torch.randint(256, (40,)).tolist()
    prompts = [prefix + torch.randint(256, (length,)).tolist() for length in (0, 1, 3, 9, 10, 60, 300)]
    model = AutoModelForCausalLM.from_pretrained(folder)
    alone = torch.stack([model(torch.tensor([prompt])).logits[0, -1].softmax(-1)[[5, 6]] for prompt in prompts])
    engine = TransformersEngine(folder, None, lambda: None)
    # Later calls find the kept prefix too short, too long, and of use to a single prompt.
    for rows in ([0, 1, 2, 3, 4, 5, 6], [5, 5], [1, 2], [6], [0]):
        together = engine.next_token_probabilities([prompts[row] for row in rows], [5, 6])
        torch.testing.assert_close(torch.tensor(together), alone[rows], rtol=1e-3, atol=0)


def test_the_shared_prefix_is_read_once_for_all_calls(taught):
    passes = []
    engine = TransformersEngine(taught, None, lambda: passes.append(1))
    for last in (1, 3, 5):
        engine.next_token_probabilities([[7] * 40 + [last], [7] * 40 + [last + 1]], [5, 6])
    assert len(passes) == 1 + 3


@pytest.mark.parametrize(
    ("gpu", "vllm", "chosen"), [(True, True, "vllm"), (True, False, "transformers"), (False, True, "transformers")]
)
def test_auto_says_what_it_chose_and_why(monkeypatch, gpu, vllm, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu)
    monkeypatch.setattr("tinyv.runtime.engines.find_spec", lambda _: object() if vllm else None)
    backend, reason = choose_backend("auto", "backend")
    assert backend == chosen
    assert ("no GPU" in reason) == (not gpu)


def test_a_slow_pass_gives_signs_of_life_before_it_ends(taught, monkeypatch):
    monkeypatch.setattr("tinyv.judge.transformers_engine.SECONDS_BETWEEN_SIGNS", 0)
    assert ask(taught, "ab")[1] > 1

"""OpenRLHF's own executor, from its prompt to the reward that it hands to its trainer. Only vLLM is a stand-in."""

import asyncio
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.fake_server import FakeServer, same_digits
from support.serving import serving
from support.tiny_models import tiny_tokenizer

sys.path.append(str(Path(sys.prefix, "openrlhf")))

from openrlhf.utils.agent import SingleTurnAgentExecutor

KEY = "a-key-of-enough-letters"
QUESTION = "How many eggs does Ann have?"
TOKENIZER = tiny_tokenizer()
MESSAGES = [{"role": "system", "content": r"End as in \boxed{12}."}, {"role": "user", "content": QUESTION}]
PROMPT = TOKENIZER.apply_chat_template(MESSAGES, add_generation_prompt=True, tokenize=False)


@pytest.fixture(scope="module")
def server():
    judge = FakeServer(same_digits)
    with serving("--verifier_url", judge.url, key=KEY) as served:
        served.judge = judge
        yield served
    judge.close()


def rewards(url, responses, prompt=PROMPT, label="12", room=1000):
    async def sample(response):
        async def generate(*_, **__):
            return SimpleNamespace(
                outputs=[SimpleNamespace(token_ids=TOKENIZER.encode(response), finish_reason="stop")]
            )

        settings = SimpleNamespace(max_tokens=100, logprobs=None)
        output = await executor.execute(
            prompt, label, settings, 100 + room, TOKENIZER, SimpleNamespace(generate=generate)
        )
        return output["reward"]

    async def together():
        return await asyncio.gather(*map(sample, responses))

    executor = SingleTurnAgentExecutor(url)
    return asyncio.run(together())


def with_password(server):
    return server.url.replace("//", f"//tinyv:{KEY}@") + "/openrlhf"


def test_the_key_goes_in_the_url(server):
    responses = [r"\boxed{12}<|im_end|>", r"\boxed{13}<|im_end|>", "I can't say.<|im_end|>"]
    for url in (with_password(server), f"{server.url}/openrlhf?key={KEY}"):
        assert rewards(url, responses) == [[1], [0], [0]]
    assert KEY not in server.said()


def test_a_prompt_that_opens_reasoning_and_that_openrlhf_cuts(server):
    responses = [r"Maybe \boxed{12}. Let me", r"Hm.</think>\boxed{12}<|im_end|>"]
    for room in (1000, 70):
        assert rewards(with_password(server), responses, PROMPT + "<think>\n", room=room) == [[0], [1]]


def test_its_retries_outlast_a_short_outage(server):
    def is_back():
        return server.ask(f"/health?key={KEY}")[1]["counts"]["outages"]

    server.judge.reply = lambda *asked: same_digits(*asked) if is_back() else 500
    assert rewards(with_password(server), [r"\boxed{12}"], label="Ann has 12 eggs in all.") == [[1]]
    asked = [request["messages"][-1]["content"] for request in server.judge.requests]
    assert is_back() and any(QUESTION in text for text in asked) and not any("im_start" in text for text in asked)

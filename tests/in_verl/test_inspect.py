"""The scorer in real evaluations by Inspect, with its mock model."""

import inspect_ai
import pytest
from inspect_ai.dataset import Sample
from inspect_ai.model import (
    ChatMessageAssistant,
    ChatMessageUser,
    ContentReasoning,
    ContentText,
    ModelOutput,
    ModelUsage,
    get_model,
)
from inspect_ai.util import registry_create

from support.fake_server import same_digits

QUESTION = "How many eggs does Ann have?"


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))

    def run(rows, **options):
        outputs = [ModelOutput.from_content("mockllm", row[1]) if isinstance(row[1], str) else row[1] for row in rows]
        for output in outputs:
            # Or the mock model would download a tokenizer to count with.
            output.usage = ModelUsage()
        samples = [Sample([ChatMessageUser(content=QUESTION)], target=target) for target, _ in rows]
        # By its name, as `--scorer tinyv/verifier` finds it.
        task = inspect_ai.Task(samples, scorer=registry_create("scorer", "tinyv/verifier", **options))
        model = get_model("mockllm/model", custom_outputs=outputs, memoize=False)
        settings = {"log_dir": str(tmp_path), "display": "none", "max_samples": 1, "fail_on_error": False}
        return inspect_ai.eval(task, model, **settings)[0]

    return run


def reasoned(reasoning, text, stop_reason="stop"):
    message = ChatMessageAssistant(content=[ContentReasoning(reasoning=reasoning), ContentText(text=text)])
    return ModelOutput.from_message(message, stop_reason)


def test_scores_say_why(evaluate, chat_server):
    judge = chat_server(same_digits)
    rows = [
        ("(2, 5)", r"So \boxed{2 < x < 5}."),
        (["11", "12"], r"\boxed{12}"),
        ("Ann has 12 eggs in all.", r"\boxed{12}"),
        ("12", reasoned(r"\boxed{11}?", "12")),
        ("12", r"\boxed{13}"),
        ("12", reasoned(r"Maybe \boxed{12}", "", "max_tokens")),
        ("12", ModelOutput.from_content("mockllm", r"Maybe \boxed{12}. Let me", stop_reason="max_tokens")),
        ("12", "I can't say."),
    ]
    log = evaluate(rows, url=judge.url)
    scores = [sample.scores["verifier"] for sample in log.samples]
    assert "".join(score.value for score in scores) == "CCCCIIII"
    assert log.results.scores[0].metrics["accuracy"].value == 0.5
    assert (scores[2].answer, scores[2].metadata["judge_probability"]) == ("12", pytest.approx(0.9))
    assert "different" in scores[4].explanation and "reasoning" in scores[6].explanation
    assert any(QUESTION in request["messages"][-1]["content"] for request in judge.requests)


def test_an_outage_is_an_error_and_no_score(evaluate, chat_server):
    rows = [("Ann has 12 eggs in all.", r"\boxed{12}"), ("12", r"\boxed{12}")]
    log = evaluate(rows, url=chat_server(lambda *_: 500).url, self_test=False)
    assert "judge is not answering" in log.samples[0].error.message
    assert log.results.scores[0].metrics["accuracy"].value == 1

"""The prompt, the sampling and the checkpoint that an evaluation takes."""

import shutil
from dataclasses import replace

import pytest
import torch

from support.stand_in import right_below
from support.tiny_models import CHAT_TEMPLATE, tiny_tokenizer
from tinyv import TinyVError
from tinyv.data.instruction import INSTRUCTION
from tinyv.runtime.run_folder import METRICS_FILE, POLICY_FILE, RECIPE_FILE
from tinyv.runtime.storage import append_records, read_document, write_document
from tinyv_eval import evaluate, read_samples
from tinyv_eval.engines.local import LocalModel
from tinyv_eval.engines.run_models import best_step
from tinyv_eval.engines.transformers_engine import choose_tokens
from tinyv_eval.settings import EvalOptions

QUESTION = "What is 0 + 0?"
USER = f"<|im_start|>user\n{QUESTION} Go.<|im_end|>\n<|im_start|>assistant\n"


@pytest.fixture
def trained(tiny_model, tmp_path):
    def trained(**recorded):
        folder = shutil.copytree(tiny_model, tmp_path / "model", dirs_exist_ok=True)
        released = {"step": 3, "instruction": "Go.", "chat_template_kwargs": {}, "stop_token_ids": [7]}
        write_document(folder / POLICY_FILE, released | recorded)
        return str(folder)

    return trained


@pytest.mark.parametrize(
    ("recorded", "chosen", "expected"),
    [
        ({}, {}, USER),
        ({"system_prompt": "Hi"}, {}, f"<|im_start|>system\nHi<|im_end|>\n{USER}"),
        ({"system_prompt": "Hi"}, {"system_prompt": ""}, USER),
        ({"system_prompt": "Hi"}, {"prompt_template": "{question} {x}"}, f"{QUESTION} Go. {{x}}"),
        ({"prompt_template": "Q: {question}"}, {"instruction": INSTRUCTION}, f"Q: {QUESTION}"),
        ({"prompt_template": "Go. {question}"}, {}, f"Go. {QUESTION}"),
        ({"prompt_template": "Q: {question}"}, {"prompt_template": ""}, USER),
        ({"prompt_template": "Q: {question}"}, {"chat_template": "{{ messages[0].content }}!"}, f"{QUESTION} Go.!"),
    ],
)
def test_the_users_choice_wins_over_the_record(trained, sums, out, recorded, chosen, expected):
    evaluate(trained(**recorded), [sums], out, limit=1, max_tokens=1, **chosen)
    assert read_document(out / "settings.json")["first_prompt"] == expected


@pytest.mark.parametrize(
    "other", [{"system_prompt": "Hi"}, {"prompt_template": "{question}"}, {"stop_strings": ["x"]}, {"top_k": 5}]
)
def test_samples_of_another_prompt_are_not_mixed_in(tiny_model, sums, out, other):
    evaluate(tiny_model, [sums], out, max_tokens=1, limit=1)
    with pytest.raises(TinyVError, match=f"{min(other)} was"):
        evaluate(tiny_model, [sums], out, max_tokens=1, limit=1, **other)


@pytest.mark.parametrize("release", ["this", "earlier"])
def test_a_run_is_evaluated_at_its_own_completion_length(tiny_model, chat_server, sums, tmp_path, release):
    run, length = tmp_path / "run", {"max_completion_length": 3}
    checkpoint = shutil.copytree(tiny_model, run / "checkpoint-2")
    write_document(checkpoint / POLICY_FILE, {"step": 2} | ({"run": length} if release == "this" else {}))
    (run / RECIPE_FILE).write_text("max_completion_length: 3" if release == "earlier" else "{}")

    def limit(model, name, **options):
        return evaluate(model, [sums], tmp_path / name, limit=1, **options)["generation"]["max_tokens"]

    assert limit(run, "curve") == limit(checkpoint, "one") == 3
    assert max(sample.tokens for sample in read_samples(tmp_path / "one")) == 3
    assert limit(checkpoint, "served", url=chat_server(right_below(1)).url) == 3
    # A folder that was begun with the earlier releases' default is carried on with it.
    url = chat_server(right_below(1)).url
    assert limit(checkpoint, "old", url=url, max_tokens=4096) == limit(checkpoint, "old", url=url) == 4096


def refusing(condition):
    guard = f"{{% if {condition} %}}{{{{ raise_exception('Not so') }}}}{{% endif %}}"
    return guard + CHAT_TEMPLATE.replace("<|im_end|>", "<|endoftext|>")


@pytest.mark.parametrize(
    ("condition", "options", "is_found"),
    [
        ("messages[0].role != 'system'", {"system_prompt": "Hi"}, True),
        ("effort is undefined", {"chat_template_kwargs": {"effort": 1}}, True),
        ("messages[-1].role == 'assistant'", {}, False),
    ],
)
def test_a_template_that_refuses_a_bare_chat_is_evaluated(tiny_model, sums, out, caplog, condition, options, is_found):
    results = evaluate(tiny_model, [sums], out, max_tokens=1, limit=1, chat_template=refusing(condition), **options)
    end_of_turn = tiny_tokenizer().convert_tokens_to_ids("<|endoftext|>")
    assert (end_of_turn in results["generation"]["stop_token_ids"]) == is_found
    assert ("end of turn is unknown" in caplog.text) != is_found


@pytest.mark.parametrize(("template", "cause"), [(refusing("true"), "Not so"), ("{{ 1 / 0 }}", "zero"), ("{% if", "")])
def test_a_template_that_refuses_the_prompt_is_named_with_its_reason(tiny_model, sums, out, template, cause):
    with pytest.raises(TinyVError, match=f"chat template refused the messages .*{cause}"):
        evaluate(tiny_model, [sums], out, chat_template=template)


def test_a_folder_that_was_begun_with_another_date_says_so(tiny_model, sums, out, caplog):
    evaluate(tiny_model, [sums], out, max_tokens=1, limit=2)
    for changed in ({}, {"first_prompt": "25 December"}):
        write_document(out / "settings.json", read_document(out / "settings.json") | changed)
        (out / "samples.jsonl").write_text((out / "samples.jsonl").read_text().splitlines(True)[0])
        evaluate(tiny_model, [sums], out, max_tokens=1, limit=2)
        assert ("reads otherwise" in caplog.text) == bool(changed)


def test_a_server_gets_the_prompt_and_the_sampling(trained, chat_server, sums, tmp_path):
    server = chat_server(right_below(1))
    options = {"url": server.url, "limit": 1, "temperature": 0.6, "top_k": 20, "min_p": 0.1}
    for name, recorded in {"chat": {"system_prompt": "Hi"}, "base": {"prompt_template": "Go. {question}"}}.items():
        results = evaluate(trained(**recorded, stop_strings=["</answer>"]), [sums], tmp_path / name, **options)
        assert results["benchmarks"]["sums"]["accuracy"] == 1
    chat, plain = server.requests
    assert chat["messages"] == [{"role": "system", "content": "Hi"}, {"role": "user", "content": f"{QUESTION} Go."}]
    assert plain["prompt"] == f"Go. {QUESTION}"
    for request in (chat, plain):
        assert request.items() >= {"top_k": 20, "min_p": 0.1, "stop": ["</answer>"]}.items()
    with pytest.raises(TinyVError, match="chat_template does nothing with url"):
        evaluate("m", [sums], tmp_path / "refused", url=server.url, chat_template="{{ messages }}")


@pytest.mark.parametrize(
    ("options", "counts"),
    [
        ({"top_k": 2}, [0, 100, 60, 0]),
        ({"top_k": 99}, [24, 80, 48, 8]),
        ({"min_p": 0.5}, [0, 100, 60, 0]),
        ({"top_k": 2, "top_p": 0.6}, [0, 160, 0, 0]),
    ],
)
def test_top_k_and_min_p(tiny_model, options, counts):
    settings = replace(LocalModel(str(tiny_model), EvalOptions(**options)).generation, temperature=1.0)
    logits = torch.tensor([0.15, 0.5, 0.3, 0.05]).log().expand(160, 4)
    draws = [(number + 0.5) / 160 for number in range(160)]
    assert choose_tokens(logits, settings, draws).bincount(minlength=4).tolist() == counts


def validation(step, **rule_accuracy):
    scores = {"problems": 10, "accuracy": 1 / step}
    record = {f"eval_{name}_{measure}": value for name in rule_accuracy for measure, value in scores.items()}
    return {"step": step, **record, **{f"eval_{name}_rule_accuracy": each for name, each in rule_accuracy.items()}}


def test_the_best_checkpoint_is_by_the_average_of_the_rule(tmp_path, caplog):
    models = dict.fromkeys([1, 2, 3, 4, 6], tmp_path)
    with pytest.raises(TinyVError, match=r"no checkpoint of .* was validated"):
        best_step(tmp_path, models)
    pairs = {2: (0.8, 0.0), 3: (0.5, 0.5), 4: (0.25, 0.75), 5: (0.9, 0.9)}
    records = [validation(step, a=a, b=b, average=(a + b) / 2) for step, (a, b) in pairs.items()]
    append_records(tmp_path / METRICS_FILE, [validation(1, easier=1.0), *records, {"step": 6, "loss": 0}])
    assert best_step(tmp_path, models) == 3
    assert "Step 5 had 90.0%, but the run has no checkpoint of it" in caplog.text


def test_reasoning_that_a_plain_prompt_opened_must_be_closed_on_a_server_too(chat_server, sums, out):
    options = {"url": chat_server(right_below(1)).url, "limit": 1, "prompt_template": "{question} <think>"}
    assert evaluate("m", [sums], out, **options)["benchmarks"]["sums"]["no_answer"] == 1


def test_a_run_that_recorded_no_completion_length_says_so(trained, caplog):
    assert LocalModel(str(trained()), EvalOptions()).generation.max_tokens == 4096
    assert "does not record its completion length" in caplog.text

"""One prompt in training, validation and evaluation."""

import pytest
from datasets import Dataset
from transformers import AutoTokenizer

from support import one_prompt
from support.fake_server import graded
from support.tiny_models import CHAT_TEMPLATE
from support.toy_task import logged, problems, save_problems, verdicts
from tinyv import TinyVError
from tinyv.data.instruction import INSTRUCTION
from tinyv.prompting import chat_template_text
from tinyv.runtime.run_folder import POLICY_FILE
from tinyv.runtime.storage import read_document
from tinyv_eval import evaluate
from tinyv_trl import TinyVGRPOConfig, TinyVGRPOTrainer
from tinyv_trl.config.run_settings import Recipe


class Watching(TinyVGRPOTrainer):
    seen = ()

    def _tokenize_prompts(self, prompts):
        tokenized = super()._tokenize_prompts(prompts)
        self.seen = [*self.seen, *self.processing_class.batch_decode(tokenized[0])]
        return tokenized


def chat(*contents):
    roles = ["system", "user"][-len(contents) :]
    return [{"role": role, "content": content} for role, content in zip(roles, contents, strict=True)]


def rendered(*contents):
    turns = "".join(f"<|im_start|>{each['role']}\n{each['content']}<|im_end|>\n" for each in chat(*contents))
    return f"{turns}<|im_start|>assistant\n"


@pytest.fixture
def three_prompts(make_trainer, tmp_path, caplog):
    """Of the question Q?: in training, in validation and in the saved model's evaluation."""

    def run(rows, **config):
        caplog.set_level("INFO")
        benchmark = str(save_problems(tmp_path / "bench.jsonl", [{"problem": "Q?", "answer": "1"}]))
        config = {"verifier_setup": "rule_only", "max_steps": 1, "max_completion_length": 2} | config
        rows = [row | {"answer": "1"} for row in rows]
        trainer = make_trainer(rows=rows, trainer_class=Watching, validation_benchmarks=[benchmark], **config)
        trainer.train()
        trainer.save_model()
        evaluate(tmp_path / "run", [benchmark], tmp_path / "eval", max_tokens=2, checkpoints="last")
        return trainer.seen[0], trainer.seen[-1], read_document(tmp_path / "eval/settings.json")["first_prompt"]

    return run


def test_the_prompt_has_one_date_on_any_day(three_prompts):
    template = "{{ strftime_now('%d %B %Y') }}, {{ date_string }}" + CHAT_TEMPLATE
    seen = three_prompts([{"problem": "Q?"}] * 8, chat_template=template)
    assert seen == ("26 July 2024, 26 Jul 2024" + rendered("Q?"),) * 3


def test_a_template_that_wants_a_system_message_trains_and_saves(make_trainer, tmp_path):
    template = "{% if messages[0].role != 'system' %}{{ raise_exception('No system') }}{% endif %}"
    template += CHAT_TEMPLATE.replace("<|im_end|>", "<|endoftext|>")
    with pytest.raises(TinyVError, match=r"chat template refused the messages .*No system"):
        make_trainer(chat_template=template, verifier_setup="rule_only")
    rows = [{"prompt": chat(f"Be {number}.", "Q?"), "answer": "1"} for number in range(8)]
    trainer = make_trainer(rows=rows, chat_template=template, verifier_setup="rule_only")
    assert trainer.processing_class.convert_tokens_to_ids("<|endoftext|>") in trainer.eos_token_ids
    trainer.create_model_card()
    assert "refuses a bare question" in (tmp_path / "run/README.md").read_text()


@pytest.mark.parametrize("case", one_prompt.CASES)
def test_the_same_tokens_in_training_validation_and_evaluation(case, tmp_path, caplog):
    caplog.set_level("INFO")
    one_prompt.check(tmp_path, case, "transformers")
    assert caplog.text.count(f"The first prompt:\n{one_prompt.CASES[case][1]}") == 2
    assert "not worded" not in caplog.text and "prompts of its own" not in caplog.text
    # TRL would count a completion that ends at a stop string as cut off, and mask it.
    assert logged(tmp_path / "run", "completions/clipped_ratio") == {1: 0}
    assert logged(tmp_path / "run", "entropy")[1] > 0


@pytest.mark.parametrize(
    ("row", "config", "expected"),
    [
        ({"prompt": chat("The data's.", "Q?")}, {}, rendered("The data's.", "Q?")),
        ({"prompt": chat("The data's.", "Q?")}, {"system_prompt": "Mine."}, rendered("Mine.", "Q?")),
        ({"prompt": chat("The data's.", "Q?")}, {"system_prompt": ""}, rendered("Q?")),
        ({"prompt": chat("The data's.", f"Q? {INSTRUCTION}")}, {"prompt_template": "<{question}>"}, "<Q?>"),
        ({"prompt": "Q?"}, {"instruction": INSTRUCTION}, "Q?"),
        ({"prompt": "User: Q?\nMe:", "problem": "Q?"}, {}, "User: Q?\nMe:"),
        ({"prompt": "Q?"}, {"system_prompt": "Mine."}, rendered("Mine.", "Q?")),
    ],
)
def test_what_the_datas_prompts_share_holds_everywhere(three_prompts, caplog, row, config, expected):
    assert three_prompts([row] * 2, **config) == (expected,) * 3
    assert "not worded" not in caplog.text and "prompts of its own" not in caplog.text


@pytest.mark.parametrize(
    ("prompts", "config"),
    [([chat("One.", "Q?"), chat("Two.", "Q?")], {}), ([chat("Q?")] * 2, {"instruction": "Box it."})],
)
def test_prompts_that_must_differ_are_told_of(three_prompts, caplog, prompts, config):
    trained, validated, evaluated = three_prompts([{"prompt": prompt} for prompt in prompts], **config)
    assert trained != validated == evaluated
    assert caplog.text.count("The prompts of bench are not worded as the training data's are") == 2


def test_a_chat_template_from_a_file_is_saved_with_the_model(three_prompts, tmp_path):
    template = "{% for m in messages %}[{{ m.content }}]\n{% endfor %}"
    path = tmp_path / "mine.jinja"
    path.write_bytes(template.replace("\n", "\r\n").encode("utf-8-sig"))
    assert three_prompts([{"problem": "Q?"}] * 2, chat_template=str(path)) == ("[Q?]\n",) * 3
    assert read_document(tmp_path / "run" / POLICY_FILE)["chat_template"] == template
    assert AutoTokenizer.from_pretrained(tmp_path / "run").chat_template == template


def test_the_judge_sees_the_bare_question(make_trainer, judge, tmp_path):
    make_trainer(system_prompt="Secret.", instruction="Go.", max_steps=1).train()
    asked = [request["messages"][-1]["content"] for request in judge.requests]
    asked = [message for message in asked if graded(message)[0] == "the sky"]
    assert asked and not any("Secret." in message or "Go." in message for message in asked)
    assert {row["question"] for row in verdicts(tmp_path / "run")} <= {row["problem"] for row in problems()}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"prompt_template": "Solve {problem}"}, "must have {question}"),
        ({"prompt_template": "{question}", "system_prompt": "Hello"}, "system_prompt would do nothing"),
        ({"chat_template": "missing.jinja"}, "no Jinja and no file"),
        ({"chat_template": "{{ raise_exception('No system turn') }}"}, "No system turn"),
        ({"chat_template": "{{ unclosed"}, "chat template refused"),
        ({"system_prompt": "Use \boxed{}."}, r"where \\boxed was typed"),
        ({"prompt_template": "{question} as a \frac"}, r"where \\frac was typed"),
        ({"stop_strings": [""]}, "empty string"),
        ({"validation_temperature": 6}, "from 0 to 2"),
        ({"validation_samples": 4}, "Set validation_temperature"),
    ],
)
def test_mistakes_are_named(make_trainer, config, message):
    with pytest.raises(TinyVError, match=message):
        make_trainer(**config)


def test_a_tokenizers_config_is_not_taken_for_its_chat_template(tmp_path):
    path = tmp_path / "tokenizer_config.json"
    path.write_text('{\n  "chat_template": "{{ messages[0].content }}"\n}')
    with pytest.raises(TinyVError, match="is JSON"):
        chat_template_text(str(path))


def test_backslashes_that_may_be_meant_are_only_warned_of(tmp_path, caplog):
    usual = {"output_dir": str(tmp_path), "use_cpu": True}
    TinyVGRPOConfig(system_prompt="Write \\neq and \\boxed{}.\n", stop_strings=["\nUser:"], **usual)
    assert "backslash" not in caplog.text
    TinyVGRPOConfig(instruction="Use \boxed{}.", stop_strings=["\\nUser:"], **usual)
    assert "instruction has the control character" in caplog.text and "stop_strings has a backslash" in caplog.text


@pytest.mark.parametrize(("typed", "expected"), [("[END]", ["[END]"]), ('["a", "b"]', ["a", "b"]), ("[]", [])])
def test_a_stop_string_keeps_its_brackets(tmp_path, typed, expected):
    assert Recipe.read(None, ["--model_name_or_path", "m", "--stop_strings", typed]).given["stop_strings"] == expected
    assert TinyVGRPOConfig(output_dir=str(tmp_path), use_cpu=True, stop_strings=typed).stop_strings == expected


def test_a_base_model_is_told_what_it_needs(make_trainer, tmp_path):
    with pytest.raises(TinyVError, match=r"no chat template\. Set prompt_template"):
        make_trainer(trainer={"model": str(one_prompt.save_model(tmp_path / "base", "base"))})


def test_sampled_validation_is_repeatable_and_leaves_training_alone(make_trainer, tmp_path):
    sets = {name: Dataset.from_list(problems(2, name)) for name in ("blue", "red")}
    sampled = {"validation_samples": 16, "validation_temperature": 1.0, "eval_strategy": "steps", "eval_steps": 3}
    trainer = make_trainer(trainer={"eval_dataset": sets}, verifier_setup="rule_only", decontaminate=False, **sampled)
    trainer.train()
    scores = trainer.evaluate()
    assert scores == trainer.evaluate()
    # Greedy, a problem would be right in all of its samples or in none.
    assert 0 < scores["eval_blue_accuracy"] < 1 == scores["eval_blue_pass@16"] == scores["eval_red_pass@16"]
    assert (scores["eval_blue_problems"], scores["eval_average_problems"]) == (2, 4)
    make_trainer(run="plain", verifier_setup="rule_only").train()
    assert verdicts(tmp_path / "run") == verdicts(tmp_path / "plain")


def test_dynamic_sampling_trains_on_completions_that_end_at_a_stop_string(make_trainer, tmp_path):
    settings = {"stop_strings": ["}"], "mask_truncated_completions": True, "dynamic_sampling": True, "max_steps": 2}
    make_trainer(trainer={"reward_funcs": ["length"]}, **settings).train()
    assert min(logged(tmp_path / "run", "grad_norm").values()) > 0
    endings = {(row["answer"], row["tokens"], row["cut_off"]) for row in verdicts(tmp_path / "run")}
    assert endings >= {("red", 7, False), ("blue", 8, False)}


def test_a_run_goes_on_with_another_prompt_only_from_a_named_checkpoint(make_trainer, toy_policy, tmp_path):
    def trainer(system="Be brief.", **config):
        rows = [row | {"prompt": chat(system, row["problem"])} for row in problems()]
        settings = {"verifier_setup": "rule_only", "max_steps": 4, "chat_template_kwargs": {"tags": ("a", "b")}}
        return make_trainer(rows=rows, **settings | config)

    trainer(max_steps=2).train()
    tokenizer = AutoTokenizer.from_pretrained(toy_policy)
    tokenizer.chat_template += "Well,"
    for change, message in [
        ({"system": "Be long."}, "system_prompt: was 'Be brief.', is now 'Be long.'"),
        ({"stop_strings": ["}"]}, "stop_strings: was"),
        ({"trainer": {"processing_class": tokenizer}}, "chat_template_sha256: was"),
    ]:
        with pytest.raises(TinyVError, match=message):
            trainer(**change).train()
    assert trainer(max_steps=2).train().global_step == 2
    assert trainer("Be long.").train(str(tmp_path / "run/checkpoint-2")).global_step == 4

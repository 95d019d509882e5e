import os
from unittest.mock import patch

import pytest
from datasets import Dataset

from support.tiny_models import save_tiny_model
from support.toy_task import logged, problems, save_problems, verdicts
from tinyv import JudgeError, TinyVError
from tinyv_trl.rollout.engines import Generated
from tinyv_trl.rollout.sampler import samples_from


def test_overlong_prompts_are_dropped_and_counted(make_trainer, caplog):
    caplog.set_level("INFO")
    trainer = make_trainer(rows=[{"problem": "long " * 20, "answer": "1"}, *problems(3)], max_prompt_length=20)
    assert list(trainer.train_dataset["problem"]) == ["Q0?", "Q1?", "Q2?"]
    assert "Dropped 1 of 4" in caplog.text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_completion_length": 4096}, "context is 4096"),
        ({"prompts_per_rollout": 16}, "only 8 problems"),
        ({"verifier_sources": "*_tinyv"}, "judge would never be asked"),
        ({"reward_weights": [1, 2]}, "TinyV's weight first"),
        ({"top_p": 95}, "top_p is 95"),
        ({"report_to": "wanbd"}, "not one of .*wandb"),
        ({"report_to": "clearml"}, "report_to needs clearml, which is not installed"),
        ({"use_liger_kernel": True}, "use_liger_kernel needs liger_kernel, which is not installed"),
        ({"optim": "adamw_bnb_8bit"}, "optim adamw_bnb_8bit needs a library .*bitsandbytes"),
        ({"validation_max_completion_length": 5000}, "validation_max_completion_length is 5000, .* only 4096"),
        ({"metric_for_best_model": "accuracy"}, "no such metric"),
        ({"eval_strategy": "steps"}, "validation_benchmarks"),
        ({"rows": [{"problem": "Q?", "answer": "1"}, {"problem": "Q?", "answer": None}]}, "row 2"),
    ],
)
def test_mistakes_show_before_the_judge_or_the_weights_load(make_trainer, judge, monkeypatch, settings, message):
    monkeypatch.setattr("trl.trainer.grpo_trainer.create_model_from_path", None)
    with pytest.raises(TinyVError, match=message):
        make_trainer(**settings)
    assert not judge.requests


@pytest.mark.parametrize(("users", "seen"), [({}, "0"), ({"VLLM_USE_FLASHINFER_SAMPLER": "1"}, "1")])
def test_the_policys_engine_needs_no_nvcc_and_reports_nothing(make_trainer, monkeypatch, users, seen):
    def build_engine(*_, **__):
        raise InterruptedError(os.environ["VLLM_USE_FLASHINFER_SAMPLER"], os.environ["VLLM_NO_USAGE_STATS"])

    monkeypatch.setattr("trl.GRPOTrainer.__init__", build_engine)
    others = {name: value for name, value in os.environ.items() if not name.startswith("VLLM_")}
    with patch.dict(os.environ, others | users, clear=True), pytest.raises(InterruptedError) as stopped:
        make_trainer()
    assert stopped.value.args == (seen, "1")


def test_a_bad_judge_stops_the_run_before_the_policy_loads(make_trainer, judge, monkeypatch):
    monkeypatch.setattr("trl.trainer.grpo_trainer.create_model_from_path", None)
    judge.reply = lambda *_: 0.99
    with pytest.raises(JudgeError, match="self-test"):
        make_trainer()


@pytest.mark.parametrize(
    ("at_end_of_turn", "tokens"), [(True, {"<|endoftext|>", "<|im_end|>"}), (False, {"<|endoftext|>"})]
)
def test_stop_tokens_of_a_base_model(make_trainer, tmp_path, at_end_of_turn, tokens):
    base = save_tiny_model(tmp_path / "base", eos_token="<|endoftext|>")
    trainer = make_trainer(trainer={"model": str(base)}, stop_at_end_of_turn=at_end_of_turn)
    assert set(trainer.processing_class.convert_ids_to_tokens(trainer.generation_config.eos_token_id)) == tokens


def test_verls_columns_and_their_routing(make_trainer, tmp_path):
    rows = [
        {
            "prompt": [{"role": "user", "content": "Q?"}],
            "reward_model": {"ground_truth": "the sky"},
            "data_source": source,
        }
        for source in ("sky_tinyv", "sky")
    ]
    make_trainer(rows=rows, verifier_sources="*_tinyv", max_steps=2).train()
    saved = verdicts(tmp_path / "run")
    assert {row["data_source"] for row in saved if row["decided_by"] == "judge"} == {"sky_tinyv"}
    assert len(saved) == 8


def test_a_reasoning_block_that_the_template_opened_must_be_closed(make_trainer):
    trainer = make_trainer()
    encode = trainer.processing_class.encode
    prompts, generated = [encode("assistant\n<think>\n"), encode("assistant\n")], Generated([encode(r"\boxed{1}")] * 2)
    texts = [sample.text for sample in samples_from(trainer.sampler.stopping, prompts, generated)]
    assert texts == ["<think>\n\\boxed{1}", r"\boxed{1}"]


def test_validation_is_greedy_by_benchmark_and_leaves_training_alone(make_trainer, tmp_path):
    files = [save_problems(tmp_path / f"{name}.jsonl", problems(3, name)) for name in ("blue", "red")]
    trainer = make_trainer(
        trainer={"eval_dataset": {"sky": Dataset.from_list(problems(3))}},
        validation_benchmarks=[str(file) for file in files],
        eval_steps=2,
        eval_on_start=True,
        per_device_eval_batch_size=2,
        decontaminate=False,
    )
    trainer.train()
    blue, red, sky = (logged(tmp_path / "run", f"eval_{name}_accuracy") for name in ("blue_rule", "red_rule", "sky"))
    assert list(blue) == [0, 2, 4]
    # Greedy answers are the same under each of the three references.
    assert blue == sky
    assert [blue[step] + red[step] for step in blue] == pytest.approx([1, 1, 1])
    assert set(logged(tmp_path / "run", "eval_sky_rule_accuracy").values()) == {0}
    assert trainer.evaluate()["eval_sky_accuracy"] == blue[4]

    make_trainer(run="plain").train()
    assert verdicts(tmp_path / "run") == verdicts(tmp_path / "plain")

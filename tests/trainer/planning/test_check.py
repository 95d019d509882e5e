"""`tinyv check` on the toy task, with each fault that it names."""

import os
import re
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

from support.dead_groups import coloured
from support.fake_server import graded
from support.processes import wait_until
from support.tiny_models import save_tiny_model
from support.toy_task import SETTINGS, as_flags, blue_is_right, problems, save_problems
from tinyv.cli import main
from tinyv.data.problems import problems_from_rows
from tinyv_trl import TinyVGRPOTrainer
from tinyv_trl.config.batching import RunLength
from tinyv_trl.config.run_settings import Recipe
from tinyv_trl.data import training_data
from tinyv_trl.data.screening import screen
from tinyv_trl.planning.check import trial
from tinyv_trl.planning.check.findings import Findings
from tinyv_trl.planning.check.probes import WeightTrial
from tinyv_trl.planning.check.trial import trial_settings
from tinyv_trl.run import disk

PROSE = "See the proof in the appendix, as above."
LORA = {"use_peft": True, "lora_target_modules": "all-linear"}


@pytest.fixture
def work(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


@pytest.fixture
def flags(toy_policy, tmp_path):
    def make(rows=None, **settings):
        data = save_problems(tmp_path / "problems.jsonl", rows or coloured("b" * 8))
        usual = {"model_name_or_path": toy_policy, "dataset_name": data, "verifier_setup": "rule_only"}
        batch = {"prompts_per_rollout": 4, "rows_per_update": 16, "per_device_train_batch_size": 8}
        return as_flags(SETTINGS | usual | batch | {"output_dir": "runs/toy"} | settings)

    return make


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def check(flags, work, capsys):
    """Whatever its outcome, a check must leave the working folder as it was."""

    def run(rows=None, **settings):
        before = files_in(work)
        capsys.readouterr()
        code = main(["check", *flags(rows, **settings)])
        assert files_in(work) == before
        printed = capsys.readouterr()
        return SimpleNamespace(code=code, out=printed.out, error=printed.err.partition("tinyv: ")[2])

    return run


def figure(printed, name):
    return re.search(rf"^  {name}  +(.*)", printed.out, re.MULTILINE)[1]


def test_a_sound_recipe_passes_and_nothing_is_uploaded_or_tracked(check, chat_server, monkeypatch, tmp_path, caplog):
    monkeypatch.setattr("transformers.Trainer.init_hf_repo", lambda *_, **__: pytest.fail("a repository was made"))
    monkeypatch.setattr("tinyv_trl.config.libraries.get_available_reporting_integrations", lambda: ["wandb"])
    monkeypatch.setattr("transformers.integrations.WandbCallback.__init__", lambda _: pytest.fail("wandb was started"))
    monkeypatch.setattr(TinyVGRPOTrainer, "evaluate", lambda *_, **__: pytest.fail("a whole validation was started"))
    screened = []
    monkeypatch.setattr(training_data, "screen", lambda *given: screened.append(given) or screen(*given))
    rows = [row | {"problem": f"\x1b[2J{row['problem']}"} for row in problems()]
    printed = check(
        rows,
        verifier_setup="addon",
        verifier_url=chat_server(blue_is_right).url,
        push_to_hub=True,
        report_to="wandb",
        validation_benchmarks=save_problems(tmp_path / "sky.jsonl", problems(3)),
        eval_on_start=True,
        eval_steps=1,
        max_steps=100,
        save_steps=25,
    )
    assert printed.code == 0, printed.error
    assert printed.out.endswith("The check passed.\n")
    assert caplog.text.count("Judge: fake-judge") == 1
    assert len(screened) == 1
    assert "torch 2." in printed.out
    assert "The first prompt\n  <|im_start|>user\n  \\x1b[2JQ0?<|im_end|>" in printed.out
    assert "\x1b" not in printed.out
    assert "Answer blue for the sky: reward 1.0 (judge, P(True) 0.90)" in printed.out
    assert "Answer red for the sky: reward 0.0 (judge, P(True) 0.10)" in printed.out
    assert figure(printed, "Completions") == "32, in 2 rollouts"
    assert int(figure(printed, "With a gradient")[:-1]) >= 50
    assert int(figure(printed, "Without an answer")[:-1]) < 25
    assert figure(printed, "Checkpoint").endswith("loaded again to within 0")
    assert float(figure(printed, "Peak memory").split()[0]) > 0.1
    assert "100 steps on 100 rollouts of 16 completions take roughly" in printed.out
    assert "4 checkpoint(s) of 1.5 MB" in printed.out


def test_a_policy_that_never_answers(check, tmp_path):
    lessons = [(row["problem"], "Hm.") for row in coloured("b" * 8)]
    printed = check(model_name_or_path=save_tiny_model(tmp_path / "mute", lessons=lessons, steps=60))
    assert printed.code == 1
    assert re.search(r"never gives an answer: none of 32 .*\\boxed\{\} \(instruction", printed.error)
    assert "cut off" not in printed.error
    assert figure(printed, "Without an answer") == "100%"


def test_nearly_everything_is_cut_off(check):
    printed = check(max_completion_length=4)
    assert printed.code == 1
    assert re.search("Nearly everything is cut off: .* max_completion_length 4. Raise it", printed.error)


def test_a_policy_that_answers_and_does_not_stop(check, tmp_path):
    lessons = [(row["problem"], r"\boxed{blue} and so on and on") for row in coloured("b" * 8)]
    printed = check(model_name_or_path=save_tiny_model(tmp_path / "on", lessons=lessons, steps=80), temperature=0.3)
    assert re.search("Nearly everything is cut off.* Set stop_strings", printed.error)


def test_references_that_the_rule_cannot_read(check):
    printed = check(problems(5, PROSE) + problems(8, "7")[5:], verifier_rule="math")
    assert printed.code == 1
    assert figure(printed, "Unreadable references") == "62% of all 8"
    assert re.search("math rule can't read 62% .*'See the proof.* reference_column", printed.error)
    assert "WARNING: None of the 32 completions has a gradient" in printed.out


def test_a_disk_that_will_not_hold_the_checkpoints(check, monkeypatch):
    monkeypatch.setattr(disk.shutil, "disk_usage", lambda _: SimpleNamespace(free=8e6))
    printed = check(max_steps=20, save_steps=1)
    assert printed.code == 1
    assert re.search("The disk won't hold the run.* 8.0 MB is free. Set save_total_limit to 3", printed.error)
    assert check(max_steps=20, save_steps=1, save_total_limit=3).code == 0


def test_a_disk_without_room_for_one_checkpoint_is_not_filled(check, monkeypatch):
    monkeypatch.setattr(disk.shutil, "disk_usage", lambda _: SimpleNamespace(free=1e6))
    monkeypatch.setattr(TinyVGRPOTrainer, "save_checkpoint", lambda _: pytest.fail("it was saved"))
    printed = check()
    assert "The disk won't hold the run" in printed.error
    assert "No checkpoint was saved" in printed.out


def test_a_checkpoint_that_loads_nothing(check, monkeypatch):
    monkeypatch.setattr(TinyVGRPOTrainer, "_load_from_checkpoint", lambda *_: None)
    assert re.search("checkpoint does not bring back the weights.* requirements.txt", check(**LORA).error)


def test_a_judge_that_fails(check, chat_server):
    def reply(message, request):
        return 500 if graded(message)[0] == "the sky" else blue_is_right(message, request)

    printed = check(problems(), verifier_setup="addon", verifier_url=chat_server(reply).url)
    assert printed.code == 1
    assert re.search(r"The judge failed on (\d+) of the \1 .* mend the judge", printed.error)


@pytest.mark.parametrize(
    ("where", "error", "code", "message"),
    [
        ("load_checkpoint", KeyboardInterrupt(), 130, "interrupted"),
        ("training_step", torch.OutOfMemoryError("20 GiB"), 1, "ran out of memory: 20 GiB\n.*lower per_device_train"),
        (
            "_save_rng_state",
            OSError("Disk quota exceeded"),
            1,
            "Writing to .* failed: Disk quota exceeded.* Free some space",
        ),
    ],
)
def test_a_trial_that_is_cut_short_leaves_nothing(check, monkeypatch, where, error, code, message):
    def fail(*_):
        raise error

    monkeypatch.setattr(TinyVGRPOTrainer, where, fail)
    printed = check()
    assert printed.code == code
    assert re.search(message, printed.error)


def test_a_check_that_is_killed_leaves_nothing(work):
    program = """
import time
from pathlib import Path
from tinyv_trl.planning.check.scratch import scratch_folder
with scratch_folder(Path("runs/toy"), True) as folder:
    (folder / "checkpoint").write_text("large")
    time.sleep(600)
"""
    with subprocess.Popen([sys.executable, "-c", program], start_new_session=True) as process:
        try:
            wait_until(lambda: process.poll() is not None or list(work.glob("*/checkpoint")))
            assert process.poll() is None
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    wait_until(lambda: not files_in(work), 30)


def test_a_run_in_the_folder_is_left_as_it_is(check, flags):
    assert main(["train", *flags(max_steps=1, **LORA)]) == 0
    printed = check(max_steps=5, **LORA)
    assert printed.code == 0
    assert "would go on from step 1" in printed.out
    assert "4 steps on 4 rollouts" in printed.out
    assert "WARNING: The run would not start in this output_dir" in check(temperature=0.9).out


def test_an_output_dir_that_cannot_be_made(check, work):
    (work / "runs").write_text("a file")
    assert re.search("output_dir is runs/toy, and nothing can be written .* Choose another", check().error)


@pytest.mark.parametrize(
    ("recipe", "devices", "rows", "rows_per_update", "steps"),
    [
        ("paper/qwen2.5-7b-tinyv", 8, 256, 128, 4),
        ("paper/qwen2.5-7b-tinyv", 32, 1024, 512, 4),
        ("recommended/1-gpu-24gb", 1, 64, 32, 4),
        ("recommended/dapo", 8, 256, 128, 4),
        ("quickstart/grpo", 1, 16, 16, 2),
    ],
)
def test_the_size_of_a_trial(recipe, devices, rows, rows_per_update, steps):
    settings = Recipe.read(recipe).values
    small = trial_settings(settings, Recipe(settings).batching(devices))
    batching = Recipe(small).batching(devices)
    assert (batching.rows_per_rollout, batching.rows_per_update, small["max_steps"]) == (rows, rows_per_update, steps)
    for name in ("max_completion_length", "max_prompt_length", "num_generations", "per_device_train_batch_size"):
        assert small[name] == settings[name]


def findings(*flags, problems=(), **changes):
    """Of the paper's recipe on 8 GPUs, whose trial had a quarter of a rollout, and a gradient in every second row."""
    recipe = Recipe.read("paper/qwen2.5-7b-tinyv", ["--verifier_rule=math", "--use_cpu", "--bf16=false", *flags])
    measured = {
        "rows": [{"decided_by": "rule", "cut_off": False, "advantage": advantage} for advantage in (0, 1)],
        "rows_per_rollout": 256,
        "gradient_norms": [0.3],
        "vllm_gaps": [0.01],
        "weights": WeightTrial(1.2, 0.01, 0.02, 0),
        "generation_seconds": 60,
        "other_seconds": 10,
        "save_seconds": 100,
        "sizes": disk.Sizes(1, 1),
        "memory": None,
    }
    length = RunLength(recipe.batching(8), 936, 78)
    data = SimpleNamespace(problems=problems, validation=SimpleNamespace(sets={"a": range(500), "b": range(12)}))
    return Findings(recipe.arguments(), length, data, trial.Measurements(**measured | changes))


@pytest.mark.parametrize(
    ("in_prose", "accepted", "flag", "outcome"),
    [
        (4, "7", "--verifier_setup=rule_only", None),
        (6, "7", "--verifier_setup=rule_only", "fault"),
        (6, "7", "--verifier_sources=other", "fault"),
        # As in the quick start.
        (6, "7", "--verifier_setup=addon", "warning"),
        (10, None, "--verifier_setup=addon", "fault"),
        (10, PROSE, "--verifier_setup=addon", "warning"),
        (10, None, "--verifier_setup=tinyv_only", None),
    ],
)
def test_unreadable_references_waste_a_run_unless_a_judge_grades_them(in_prose, accepted, flag, outcome):
    rows = [{"decided_by": "rule", "cut_off": False, "advantage": 1, "reference": accepted, "correct": bool(accepted)}]
    data = problems_from_rows(problems(in_prose, PROSE) + problems(10, "7")[in_prose:], "data")
    found = findings(flag, problems=data, rows=rows)
    said = {"fault": list(found.faults()), "warning": list(found.warnings())}
    assert [kind for kind, lines in said.items() for line in lines if "can't read" in line] == [outcome] * bool(outcome)


def test_the_estimate_of_the_time():
    rollouts, validations, rest = 468, 60, 468 * 4 * 10 + 8 * 100
    assert findings().seconds() == (rest + (rollouts + validations) * 60, rest + (4 * rollouts + 2 * validations) * 60)
    twice = findings("--dynamic_sampling=true").seconds()[1] - findings().seconds()[1]
    assert twice == rollouts * 4 * (60 + 10)


@pytest.mark.parametrize(
    ("weights", "fault", "warning"),
    [
        (WeightTrial(1.2, 0.01, 0.08, 0), "", ""),
        (WeightTrial(1.2, 0.01, 1.1, 0), "The weights don't reach vLLM.* Install the versions", ""),
        # Only some layers arrive.
        (WeightTrial(3.0, 0.01, 0.4, 0), "The weights don't reach vLLM.*", ""),
        # vLLM slept, and woke without any weights.
        (WeightTrial(1.2, 9.0, 9.0, 0), "The weights don't reach vLLM.*", ""),
        (WeightTrial(0.02, 0.01, 0.02, 0), "", "too little to show that they are sent"),
    ],
)
def test_the_verdict_on_the_weight_sync(weights, fault, warning):
    found = findings(weights=weights)
    for said, expected in ((" ".join(found.faults()), fault), (" ".join(found.warnings()), warning)):
        assert re.search(expected or "^$", said)


def test_a_gradient_that_is_not_finite():
    assert re.search("not a finite number. Use bfloat16", *findings(gradient_norms=[0.3, float("nan")]).faults())
    assert not list(findings("--fp16=true", gradient_norms=[float("inf")]).faults())

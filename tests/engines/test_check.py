"""`tinyv check` on two ranks, with real vLLM and DeepSpeed."""

import re

from support.dead_groups import coloured
from support.launching import job, launch, reports
from support.toy_task import SETTINGS, save_problems


def test_weights_that_miss_one_ranks_engine_are_found_though_the_update_is_0(toy_policy, tmp_path):
    (work := tmp_path / "work").mkdir()
    settings = SETTINGS | {"use_vllm": True, "use_cpu": False, "bf16": False, "verifier_setup": "rule_only"}
    settings |= {"prompts_per_rollout": 4, "rows_per_update": 16, "per_device_train_batch_size": 4}
    # The policy never says green, so no row has a gradient.
    data = save_problems(tmp_path / "rows.jsonl", coloured("g" * 8))
    settings |= {"model_name_or_path": toy_policy, "dataset_name": data, "output_dir": work / "run"}
    # As in the paper's recipe, TRL then measures no gap itself.
    settings |= {"vllm_importance_sampling_correction": False, "vllm_tensor_parallel_size": 2}
    # After whole updates, ZeRO-3 ends a forward pass by fetching weights for a backward one.
    sound = settings | {"skip_zero_advantage": False, "vllm_enable_sleep_mode": True}
    jobs = [
        job(sound | {"bf16": True}, command="check", output_dir=str(tmp_path / "sound"), vllm_dtype="bfloat16"),
        job(settings, command="check", output_dir=str(tmp_path / "broken"), lose_weights=0),
    ]
    launch("zero3", 2, jobs, tmp_path / "log")

    log = (tmp_path / "log").read_text()
    codes = [report["exit_code"] for name in ("sound", "broken") for report in reports(tmp_path / name)]
    assert codes == [0, 0, 1, 1], log[-6000:]
    assert re.search("The weights don't reach vLLM.* Install the versions", log)
    # Only the first rank prints.
    sound, broken = re.findall(r"Weight sync +a gap of (\S+) after a change of (\S+)", log)
    assert float(sound[0]) < 0.05 < 0.25 < float(broken[0])
    assert float(sound[1]) >= 1
    assert len(re.findall(r"Gap to vLLM +\S+ in a token's log-probability", log)) == 2
    assert log.count("loaded again to within 0\n") == log.count("None of the 32 completions has a gradient") == 2
    assert not list(work.iterdir())

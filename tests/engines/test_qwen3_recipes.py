"""The Qwen3 recipes at their own lengths, with tiny weights of that architecture on real vLLM."""

from support.launching import assert_finished, job, launch
from support.tiny_models import _teach, tiny_network, tiny_tokenizer
from support.toy_task import BLUE, RED, logged, problems, save_problems
from tinyv.records import read_verdicts
from tinyv.runtime.run_folder import run_record
from tinyv_trl.config.run_settings import Recipe

# Each first reply is right. The second is wrong, and has the right answer where it must not count.
REPLIES = {
    "qwen3-base": (BLUE, RED + "\nProblem: " + BLUE),
    "qwen3-thinking": (f"<think>{RED}</think>{BLUE}", f"<think>{BLUE}</think>{RED}"),
}


def save_policy(folder, recipe):
    template = Recipe.read(recipe).unchecked.prompt_template
    tokenizer = tiny_tokenizer("<|endoftext|>" if template else "<|im_end|>")
    if template:
        tokenizer.chat_template = template.replace("{question}", "{{ messages[0].content }}")
    model = tiny_network(tokenizer, "qwen3", max_position_embeddings=40960)
    _teach(model, tokenizer, [(row["problem"], reply) for row in problems(3) for reply in REPLIES[recipe]], 120)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def test_each_trains_and_validates(tmp_path):
    data = save_problems(tmp_path / "blue.jsonl", problems(3, "blue"))
    small = {"dataset_name": data, "validation_benchmarks": data, "bf16": False, "max_steps": 2, "warmup_steps": 0}
    small |= {"prompts_per_rollout": 2, "rows_per_update": 16, "verifier_setup": "rule_only"}
    small |= {"verifier_rule": "support.plain_rule:compare", "use_vllm": True}
    own = {
        name: {"config": name, "model_name_or_path": save_policy(tmp_path / f"{name}-policy", name)} for name in REPLIES
    }
    own["qwen3-thinking"]["instruction"] = ""
    jobs = [job(small | settings | {"output_dir": tmp_path / name}) for name, settings in own.items()]
    launch("single_gpu", 1, jobs, tmp_path / "log")

    for name, length in (("qwen3-base", 8192), ("qwen3-thinking", 16384)):
        run, (right, wrong) = tmp_path / name, REPLIES[name]
        assert_finished(run, 1, tmp_path / "log")
        rewards = {record.response: record.verdict.reward for record in read_verdicts(run)}
        assert (rewards[right], rewards[wrong.removesuffix(" " + BLUE)]) == (1, 0)
        assert min(logged(run, "grad_norm").values()) > 0
        assert max(logged(run, "sampling/sampling_logp_difference/max").values()) < 1e-3
        assert list(logged(run, "eval_blue_rule_accuracy")) == [0, 2]
        assert run_record(run)["max_completion_length"] == length

"""The reward's share of a training step, with random weights of the real sizes. It needs no network.

    python benchmarks/reward_share.py qwen-math-800.jsonl                 # one 80 GB GPU
    python benchmarks/reward_share.py qwen-math-800.jsonl --sizes small   # tries the script on a CPU

A random policy writes no answers, so real rollouts are replayed in place of generation. The step is therefore
shorter than a real one, and the shares are upper bounds. The policy trains with LoRA, to fit on one GPU.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import fmean

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import AutoModelForCausalLM, Qwen2Config, Qwen2Tokenizer

from tinyv.data.pairs import read_pairs
from tinyv.judge.card import CHAT_TEMPLATE
from tinyv_trl import TinyVGRPOConfig, TinyVGRPOTrainer

SHAPE = (
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
    "vocab_size",
)
# Policy, judge, and prompts in a rollout. 16 prompts are one GPU's share of the paper's rollout.
SIZES = {
    "real": ((3584, 18944, 28, 28, 4, 152064), (1536, 8960, 28, 12, 2, 151936), 16),
    "small": ((32, 128, 1, 2, 2, 8192), (32, 64, 1, 2, 2, 8192), 2),
}
SAMPLES = 8
ROLLOUTS = 5


def make_tokenizer(pairs, size=8000):
    texts = [f"{pair.question} {pair.response}" for pair in pairs] + [CHAT_TEMPLATE, "True", "False"] * 100
    tokenizer = Qwen2Tokenizer().train_new_from_iterator(texts, vocab_size=size, show_progress=False)
    tokenizer.chat_template = "{% for message in messages %}{{ message.content }}\n{% endfor %}"
    return tokenizer


def random_model(shape, tokenizer):
    config = Qwen2Config(**dict(zip(SHAPE, shape, strict=True)), eos_token_id=tokenizer.eos_token_id)
    on_gpu = torch.cuda.is_available()
    with torch.device("cuda" if on_gpu else "cpu"):
        return AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16 if on_gpu else torch.float32)


@torch.no_grad()
def save_judge(shape, tokenizer, folder):
    """A random judge would have to generate. This one's first token is a verdict, as a real one's is."""
    judge = random_model(shape, tokenizer)
    judge.get_input_embeddings().weight[:, 0] = 1000
    judge.get_output_embeddings().weight[tokenizer.convert_tokens_to_ids(["True", "False"]), 0] = 2
    judge.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def measure(pairs, policy, tokenizer, judge, prompts, output_dir, rollouts=ROLLOUTS, **options):
    responses = {}
    for pair in pairs:
        responses.setdefault(pair.question.strip(), []).append(pair.response)
    references = {pair.question.strip(): pair.reference for pair in pairs}

    def replay(prompts, trainer):
        questions = [prompt[0]["content"] for prompt in prompts]
        texts = [responses[question][row % len(responses[question])] for row, question in enumerate(questions)]
        return {
            "prompt_ids": tokenizer(questions)["input_ids"],
            "completion_ids": tokenizer([text + tokenizer.eos_token for text in texts])["input_ids"],
            "logprobs": None,
        }

    args = TinyVGRPOConfig(
        output_dir=output_dir,
        verifier_model=str(judge),
        verifier_self_test=False,
        instruction="",
        prompts_per_rollout=prompts,
        num_generations=SAMPLES,
        rows_per_update=prompts * SAMPLES // 2,
        per_device_train_batch_size=4,
        max_completion_length=4096,
        max_steps=2 * rollouts,
        beta=0.001,
        save_strategy="no",
        **options,
    )
    trainer = TinyVGRPOTrainer(
        policy,
        args=args,
        train_dataset=Dataset.from_dict({"question": list(references), "reference": list(references.values())}),
        processing_class=tokenizer,
        peft_config=LoraConfig(task_type="CAUSAL_LM", target_modules="all-linear"),
        rollout_func=replay,
    )
    trainer.train()
    # The first rollout also starts the rule's workers.
    names = ("judge_calls", "reward_seconds", "reward_share", "reward_wait_share")
    return [
        fmean([logs[key] for logs in trainer.state.log_history if key in logs][1:])
        for key in map("tinyv/{}".format, names)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rollouts", type=Path)
    parser.add_argument("--sizes", choices=SIZES, default="real")
    args = parser.parse_args()
    policy_shape, judge_shape, prompts = SIZES[args.sizes]
    pairs = list(read_pairs(args.rollouts))
    tokenizer = make_tokenizer(pairs)
    arms = {
        "Default options": {},
        "Default options, no overlap": {"verifier_overlap": False},
        "The paper's recipe options": {"verifier_rule": "prime", "verifier_skip_settled": False},
    }
    lines = [
        "| | Judge prompts a rollout | Reward seconds | Share of the step | Share spent waiting |",
        "|---" * 5 + "|",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        judge = Path(scratch) / "judge"
        save_judge(judge_shape, tokenizer, judge)
        for number, (name, options) in enumerate(arms.items()):
            policy = random_model(policy_shape, tokenizer)
            calls, seconds, share, waiting = measure(
                pairs, policy, tokenizer, judge, prompts, f"{scratch}/{number}", **options
            )
            lines.append(f"| {name} | {calls:.1f} | {seconds:.3f} | {share:.2%} | {waiting:.2%} |")
    print("\n".join(lines))


if __name__ == "__main__":
    main()

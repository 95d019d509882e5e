"""How far the weights that vLLM gets, a LoRA adapter merged into bfloat16, are from the policy that trains.

    python benchmarks/lora_gap.py qwen-math-800.jsonl

The adapter and the rate are the LoRA recipes'. Each step raises a right response of the file and lowers a wrong one to
the same problem. The merged model then samples, and each version of the model scores those tokens. transformers
stands in for vLLM, so the gap leaves out the difference between their kernels.
"""

import argparse
import copy
from itertools import cycle, groupby
from pathlib import Path

import torch
from peft import get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import ModelConfig, get_peft_config

from tinyv.data.pairs import read_pairs
from tinyv_trl.config.recipes import build
from tinyv_trl.config.run_settings import Recipe

SAMPLES, TOKENS = 6, 96
RECIPE = Recipe.read("recommended/1-gpu-80gb").values


def prompt_of(tokenizer, question):
    chat = [{"role": "user", "content": question}]
    return tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]


def log_probabilities(model, prompt, completion):
    logits = model(torch.tensor([prompt + completion[:-1]]), logits_to_keep=len(completion)).logits[0]
    return logits.float().log_softmax(-1)[range(len(completion)), completion]


def contrasts(path):
    for question, group in groupby(read_pairs(path), lambda pair: pair.question):
        responses = {pair.label: pair.response for pair in group}
        if len(responses) == 2:
            yield question, responses


@torch.no_grad()
def measure(policy, prompts):
    merged = copy.deepcopy(policy).merge_and_unload()
    sampling = {"do_sample": True, "temperature": 1.0, "top_k": 0, "top_p": 1.0, "max_new_tokens": TOKENS}
    longest = max(map(len, prompts))
    padded = torch.tensor([[0] * (longest - len(prompt)) + prompt for prompt in prompts])
    drawn = merged.generate(padded, attention_mask=padded != 0, **sampling)[:, longest:].tolist()
    end = merged.generation_config.eos_token_id
    completions = [ids[: ids.index(end) + 1] if end in ids else ids for ids in drawn]

    def scored(model):
        return torch.cat([log_probabilities(model, *row) for row in zip(prompts, completions, strict=True)])

    gap = scored(policy) - scored(merged)
    exact = copy.deepcopy(policy).float()
    trained, received = scored(exact), scored(merged.float())
    with exact.disable_adapter():
        first = scored(exact)
    update = trained - first
    return [
        f"{update.abs().mean():.4f}",
        f"{(received - first) @ update / (update @ update):.0%}",
        f"{(trained - received).abs().mean():.4f}",
        f"{gap.abs().mean():.4f}",
        f"{gap.min().exp():.2f} to {gap.max().exp():.2f}",
        str(len(gap)),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rollouts", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--steps", type=int, nargs="+", default=[1, 4, 16])
    arguments = parser.parse_args()
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    base = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=RECIPE["dtype"])
    policy = get_peft_model(base, get_peft_config(build(ModelConfig, RECIPE)))
    optimizer = torch.optim.AdamW(policy.parameters(), RECIPE["learning_rate"], weight_decay=RECIPE["weight_decay"])
    problems = sorted(contrasts(arguments.rollouts), key=lambda problem: len(problem[0]))
    held_out = [prompt_of(tokenizer, question) for question, _ in problems[:SAMPLES]]
    print("| Step | Update | Share that arrives | Gap from merging | Gap in bfloat16 | Tokens' weights | Tokens |")
    print("|---" * 7 + "|")
    for step, (question, responses) in zip(range(1, max(arguments.steps) + 1), cycle(problems[SAMPLES:])):
        for right, response in responses.items():
            logps = log_probabilities(policy, prompt_of(tokenizer, question), tokenizer.encode(response)[:TOKENS])
            (-logps.mean() if right else logps.mean()).backward()
        torch.nn.utils.clip_grad_norm_(policy.parameters(), RECIPE["max_grad_norm"])
        optimizer.step()
        optimizer.zero_grad()
        if step in arguments.steps:
            print("|", " | ".join([str(step), *measure(policy, held_out)]), "|", flush=True)


if __name__ == "__main__":
    main()

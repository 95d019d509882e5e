"""Stock `GRPOTrainer` with `accuracy_reward` beside ours, with the same model, problems and batch. It needs no network.

    OMP_NUM_THREADS=1 python benchmarks/against_trl.py qwen-math-800.jsonl
    python benchmarks/against_trl.py qwen-math-800.jsonl --sizes real       # one 80 GB GPU

The policy has random weights. It generates token by token, but is steered to write the file's real responses. In a
useful group, half of them get a wrong last answer. The update is all of a step that is not generation or reward.
"""

import argparse
import gc
import itertools
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager, redirect_stdout
from functools import cache, wraps
from io import StringIO
from pathlib import Path
from statistics import fmean

import numpy as np
import psutil
import torch
from datasets import Dataset
from reward_share import make_tokenizer, random_model
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer
from trl.rewards import accuracy_reward
from trl.trainer.utils import pad

from tinyv import Verifier
from tinyv.data.pairs import read_pairs
from tinyv_trl import TinyVGRPOConfig, TinyVGRPOTrainer

# In the order of reward_share.SHAPE. The real size is Qwen2.5-1.5B's.
SIZES = {
    "small": (64, 192, 2, 4, 1, 2048),
    "medium": (256, 768, 2, 4, 2, 2048),
    "real": (1536, 8960, 28, 12, 2, 151936),
}
PROMPTS, SAMPLES, LONGEST = 10, 8, 640
ARMS = ("TRL", "Ours")
SHARES = (0.1, 0.5, 1.0)
PHASES = ("generation", "reward", "update", "step")


class StockTrainer(GRPOTrainer):
    def _send_telemetry(self):
        pass

    def time_reward(self, watch):
        self.reward_funcs[0] = watch.timed("reward", self.reward_funcs[0])


@cache
def shared_verifier():
    """Its workers start once, as they do in a run and as TRL's does. It remembers no answer of an earlier rollout."""
    return Verifier(cache_size=1)


class OurTrainer(TinyVGRPOTrainer):
    def _start_verifier(self):
        return shared_verifier()

    def time_reward(self, watch):
        grader = self.producer.grader
        grader.grade = watch.timed("reward", grader.grade)


def now():
    """Wall and CPU seconds. Both trainers grade in child processes."""
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    children = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))
    return np.array([time.perf_counter(), time.process_time() + children])


class Stopwatch(TrainerCallback):
    def __init__(self):
        self.seconds = defaultdict(lambda: np.zeros(2))

    def timed(self, phase, function):
        @wraps(function)
        def call(*arguments, **keywords):
            began = now()
            result = function(*arguments, **keywords)
            self.seconds[phase] += now() - began
            return result

        return call

    def on_train_begin(self, *_, **__):
        self._began = now()

    def on_train_end(self, *_, **__):
        seconds = self.seconds
        seconds["step"] = now() - self._began
        seconds["update"] = seconds["step"] - seconds["generation"] - seconds["reward"]


def agreed_groups(pairs, tokenizer, count):
    """Groups that both graders accept whole, so that both trainers get the same advantages."""
    groups = [list(group) for _, group in itertools.groupby(pairs, lambda pair: pair.question)]
    short = (each for each in groups if all(len(tokenizer.encode(pair.response)) < LONGEST - 8 for pair in each))

    def accepted(group):
        questions, references, responses = zip(*((p.question, p.reference, p.response) for p in group), strict=True)
        theirs = accuracy_reward([[{"content": text}] for text in responses], references)
        ours = [verdict.reward for verdict in shared_verifier().verify(questions, references, responses)]
        return theirs == ours == [1] * SAMPLES

    found = list(itertools.islice(filter(accepted, short), count))
    if len(found) < count:
        raise SystemExit(f"The file has {len(found)} such groups, and {count} are needed. Lower --repeats.")
    return found


def completions(groups, share, tokenizer):
    texts = [
        pair.response.replace(r"\boxed{", r"\boxed{977+")
        if place < round(share * PROMPTS) and sample % 2
        else pair.response
        for place, group in enumerate(groups)
        for sample, pair in enumerate(group)
    ]
    return tokenizer([text + tokenizer.eos_token for text in texts])["input_ids"]


def steered(generate, wanted, really):
    def call(input_ids, **keywords):
        # What follows a row's end is not used.
        tokens = pad([torch.tensor(ids) for ids in wanted], wanted[0][-1]).to(input_ids.device)

        def force(ids, scores):
            return scores.scatter(1, tokens[:, ids.size(1) - input_ids.size(1), None], 1e4)

        return (
            generate(input_ids, logits_processor=[force], **keywords) if really else torch.cat([input_ids, tokens], 1)
        )

    return call


def steered_vllm(llm, wanted):
    """It samples as many tokens as each response has, and the response then takes their place."""

    def call(prompts, sampling_params, **keywords):
        each = [sampling_params.clone() for _ in wanted]
        for params, ids in zip(each, wanted, strict=True):
            params.max_tokens, params.ignore_eos, params.stop_token_ids = len(ids), True, []
        requests = type(llm).generate(llm, prompts, each, **keywords)
        for request, ids in zip(requests, wanted, strict=True):
            assert len(request.outputs[0].token_ids) == len(ids)
            request.outputs[0].token_ids = ids
        return requests

    return call


@contextmanager
def make_trainer(arm, groups, share, tokenizer, args, generating=True, shared_changes=(), our_changes=()):
    torch.manual_seed(0)
    model, watch = random_model(SIZES[args.sizes], tokenizer), Stopwatch()
    rows = [{"prompt": [{"role": "user", "content": pair.question}], "solution": pair.reference} for pair, *_ in groups]
    shared = {"train_dataset": Dataset.from_list(rows), "processing_class": tokenizer, "callbacks": [watch]}
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(StringIO()):
        settings = {
            "output_dir": scratch,
            "save_strategy": "no",
            "logging_steps": 1,
            "disable_tqdm": True,
            "use_cpu": not torch.cuda.is_available(),
            "bf16": torch.cuda.is_available(),
            "shuffle_dataset": False,
            "num_generations": SAMPLES,
            "generation_batch_size": PROMPTS * SAMPLES,
            "max_steps": args.updates,
            "per_device_train_batch_size": 2,
            "gradient_accumulation_steps": PROMPTS * SAMPLES // 2 // args.updates,
            "max_completion_length": LONGEST,
            **dict(shared_changes),
        }
        if settings.get("use_vllm"):
            model.name_or_path = model.config.name_or_path = f"{scratch}/model"
            for each in (model, tokenizer):
                each.save_pretrained(model.name_or_path)
        if arm == "TRL":
            trainer = StockTrainer(model, accuracy_reward, GRPOConfig(**settings), **shared)
        else:
            # Grading in the background would hide its time in the update's.
            ours = {"verifier_setup": "rule_only", "verifier_overlap": False, "reference_column": "solution"}
            ours["instruction"] = ""
            trainer = OurTrainer(model, args=TinyVGRPOConfig(**settings, **ours, **dict(our_changes)), **shared)
        wanted = completions(groups, share, tokenizer)
        if trainer.use_vllm:
            llm = trainer.vllm_generation.llm
            llm.generate = watch.timed("generation", steered_vllm(llm, wanted))
        else:
            model.generate = watch.timed("generation", steered(model.generate, wanted, generating))
        trainer.time_reward(watch)
        yield trainer, watch
    assert abs(1 - trainer.state.log_history[0]["frac_reward_zero_std"] - share) < 1e-6


def peak_mib(trainer):
    """Of the tensors that a step makes, apart from generation."""
    if torch.cuda.is_available():
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        trainer.train()
        return (torch.cuda.max_memory_allocated() - before) / 2**20
    with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as profile:
        trainer.train()
    events = sorted((e.start_ns(), e.nbytes()) for e in profile.kineto_results.events() if e.name() == "[memory]")
    return max(itertools.accumulate(size for _, size in events)) / 2**20


def table(clock, seconds):
    header = f"| Useful groups | {('Wall', 'CPU')[clock]} seconds | Generation | Reward | Update | Step |"
    lines = [f"{header} Useful groups a second |", "|---" * 7 + "|"]
    for share in SHARES:
        runs = {arm: {phase: [run[phase][clock] for run in seconds[share, arm]] for phase in PHASES} for arm in ARMS}
        for arm, phases in runs.items():
            cells = " | ".join(f"{fmean(each):.2f}" for each in phases.values())
            lines.append(f"| {share:.0%} | {arm} | {cells} | {share * PROMPTS / fmean(phases['step']):.3f} |")
        ratios = []
        for theirs, ours in zip(*(phases.values() for phases in runs.values()), strict=True):
            each = np.divide(theirs, ours)
            ratios.append(f"{sum(theirs) / sum(ours):.2f} ({each.min():.2f} to {each.max():.2f})")
        lines.append(f"| {share:.0%} | Times as fast | {' | '.join(ratios)} | |")
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rollouts", type=Path)
    parser.add_argument("--sizes", choices=SIZES, default="small")
    parser.add_argument("--repeats", type=int, default=3, help="Rollouts for each share and trainer.")
    parser.add_argument("--updates", type=int, choices=(1, 2), default=1, help="2 needs old log-probabilities.")
    args = parser.parse_args()
    pairs = list(read_pairs(args.rollouts))
    tokenizer = make_tokenizer(pairs, min(SIZES[args.sizes][-1], 8000))
    groups = agreed_groups(pairs, tokenizer, args.repeats * PROMPTS)
    lengths = [len(tokenizer.encode(pair.response)) for group in groups for pair in group]
    print(f"Completions of {min(lengths)} to {max(lengths)} tokens, {fmean(lengths):.0f} on average", flush=True)

    # A full collection goes through all that was imported, and would fall into one trainer's time by chance.
    gc.freeze()
    # This also warms up what the timed runs use.
    for share, arm in [(1.0, "TRL"), *((share, "Ours") for share in SHARES)]:
        with make_trainer(arm, groups[:PROMPTS], share, tokenizer, args, generating=False) as (trainer, _):
            peak = peak_mib(trainer)
        print(f"Peak memory of the update, {arm} at {share:.0%}: {peak:.1f} MiB", flush=True)

    seconds = defaultdict(list)
    for turn, (repeat, share) in enumerate(itertools.product(range(args.repeats), SHARES)):
        for arm in ARMS[:: -1 if turn % 2 else 1]:
            with make_trainer(arm, groups[repeat :: args.repeats], share, tokenizer, args) as (trainer, watch):
                trainer.train()
            seconds[share, arm].append(watch.seconds)
    shared_verifier().close()
    print(f"\n{table(1, seconds)}\n\n{table(0, seconds)}")


if __name__ == "__main__":
    main()

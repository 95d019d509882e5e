"""Useful gradient for each second and each completion, against stock TRL and uniform sampling. It needs no network.

    OMP_NUM_THREADS=1 python benchmarks/useful_gradient.py pass-rates.jsonl qwen-math-800.jsonl
    OMP_NUM_THREADS=1 PYTHONPATH=tests python benchmarks/useful_gradient.py ... --vllm --sizes medium --parts steps

draws:  The real scheduler draws from a trace of real training. Its n-th pass gets each problem's n-th result, so the
        policy's history is fixed, and this says nothing of accuracy. Then the same for made-up problems.
steps:  against_trl.py's trainers take whole steps, each with the share of useful groups that its sampling had there.
update: Every group is useful, and lengths are log-uniform over 20 to 1. The budget of tokens is what stock TRL's
        largest micro-batch can take, so that both need the same memory.
"""

import argparse
import gc
import random
from collections import defaultdict
from functools import cache
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace

import numpy as np
import torch
from against_trl import LONGEST, PROMPTS, SAMPLES, SIZES, agreed_groups, make_trainer, peak_mib, shared_verifier
from reward_share import make_tokenizer

from tinyv import Verdict
from tinyv.data.pairs import read_pairs
from tinyv.runtime.storage import read_records
from tinyv_trl import TinyVGRPOConfig
from tinyv_trl.rollout.groups import Group
from tinyv_trl.rollout.scheduler import PassRates, Scheduler

SEEDS, HORIZONS, PROMPT_TOKENS = range(5), (3, 12, 43), 128
RIGHT, WRONG = Verdict(1.0, True, "", "rule", "equal"), Verdict(0.0, False, "", "rule", "different")


def replay(results, passes, seed, adaptive):
    """Whether each drawn group was useful, by pass. `results[problem][n]` is its right samples in the n-th pass."""
    rates = PassRates([None] * len(results), SAMPLES, TinyVGRPOConfig.adaptive_sampling_floor) if adaptive else None
    scheduler, useful = Scheduler(len(results), seed, pass_rates=rates), defaultdict(list)
    while True:
        [problem] = scheduler.draw(1)
        if (number := (scheduler.passed - 1) // len(results)) >= passes:
            return useful
        right = results[problem][number]
        scheduler.observe([Group(problem, [], [], [RIGHT] * right + [WRONG] * (SAMPLES - right))])
        useful[number].append(0 < right < SAMPLES)


def useful_share(replays, passes):
    return fmean(each for useful in replays for number in passes for each in useful[number])


def draws(trace):
    """Returns the useful shares of uniform and adaptive sampling, from the first pass on, for the steps to be timed."""
    whole = [[round(rate * SAMPLES) for rate in row["pass_rates"]] for row in read_records(trace)]
    made_up = np.random.default_rng(0)
    rates = [*[0, 1] * 350, *made_up.uniform(0.1, 0.9, 300)]
    sets = {
        # Without the visit that they were chosen by.
        "Hard problems": ([results[1:] for results in whole if not results[0]], [range(last) for last in HORIZONS]),
        "Whole trace": (whole, [range(last) for last in HORIZONS]),
        "7 in 10 never or always solved": ([made_up.binomial(SAMPLES, rate, 20) for rate in rates], [range(5, 20)]),
    }
    print("| Problems | Passes | Useful, uniform | Useful, adaptive | Times as many |\n|---|---|---|---|---|")
    shares = {}
    for name, (results, spans) in sets.items():
        uniform = [replay(results, spans[-1].stop, 0, False)]
        adaptive = [replay(results, spans[-1].stop, seed, True) for seed in SEEDS]
        for span in spans:
            theirs, ours = shares[f"{name}, {span.stop} passes"] = (
                useful_share(uniform, span),
                useful_share(adaptive, span),
            )
            print(f"| {name} | {span.start + 1} to {span.stop} | {theirs:.1%} | {ours:.1%} | {ours / theirs:.2f} |")
    return {name: shares[name] for name in ("Hard problems, 12 passes", "Whole trace, 43 passes")}


def timed(*arguments, **keywords):
    """Wall seconds on a GPU, else CPU seconds, by phase."""
    with make_trainer(*arguments, **keywords) as (trainer, watch):
        trainer.train()
    return {phase: both[0 if torch.cuda.is_available() else 1] for phase, both in watch.seconds.items()}


def steps(shares, groups, tokenizer, args):
    engine = {"use_vllm": True, "vllm_max_model_length": 1024, "vllm_importance_sampling_mode": "token_truncate"}
    cheap = {"adaptive_sampling": True, "max_tokens_per_micro_batch": 2 * (PROMPT_TOKENS + LONGEST)}
    changes = {"shared_changes": engine if args.vllm else {}, "our_changes": cheap}
    # Stock TRL's time does not depend on the share.
    arms = {"TRL": ("TRL", 0.5)} | {name: ("Ours", ours) for name, (_, ours) in shares.items()}
    timed("TRL", groups[:PROMPTS], 0.5, tokenizer, args, generating=False, **changes)
    timed("Ours", groups[:PROMPTS], 0.5, tokenizer, args, generating=False, **changes)
    seconds = defaultdict(list)
    for repeat in range(args.repeats):
        for name, (arm, share) in list(arms.items())[:: -1 if repeat % 2 else 1]:
            # Whole groups, which over the repeats add up to the share, rounded up.
            useful = np.diff(np.ceil(share * PROMPTS * np.arange(repeat, repeat + 2)))[0] / PROMPTS
            seconds[name].append(timed(arm, groups[repeat :: args.repeats], useful, tokenizer, args, **changes))
    print(
        "\n| | Generation | Reward | Update | Step | Useful groups a second, times TRL's |\n|---|---|---|---|---|---|"
    )
    for name, runs in seconds.items():
        cells = [f"{fmean(run[phase] for run in runs):.2f}" for phase in ("generation", "reward", "update", "step")]
        theirs, ours = shares.get(name, (1, 1))
        stock, own = (
            np.array([run["step"] for run in each]) * weight
            for each, weight in ((seconds["TRL"], ours), (runs, theirs))
        )
        print(f"| {name} | {' | '.join(cells)} | {ratio(stock, own)} |", flush=True)


def update(groups, tokenizer, args):
    longest, lengths = 2560, random.Random(0)

    def stretched(pair):
        """The response, after as much of its own start as gives it the length."""
        tokens, ending = int(longest / 20 ** lengths.random()) - 40, rf" \boxed{{{pair.reference}}}"
        start = tokenizer.encode(pair.response.replace(r"\boxed", ""))
        text = tokenizer.decode((start * (tokens // len(start) + 1))[:tokens])
        return SimpleNamespace(question=pair.question, reference=pair.reference, response=text + ending)

    groups = [list(map(stretched, group)) for group in groups]
    print(
        "\n| Rows in TRL's micro-batch | TRL | Ours | Times as fast | Peak MiB, TRL and ours |\n|---|---|---|---|---|"
    )
    for rows in args.rows:
        sizes = {"per_device_train_batch_size": rows, "gradient_accumulation_steps": PROMPTS * SAMPLES // rows}
        changes = {"generating": False, "shared_changes": sizes | {"max_completion_length": longest}}
        changes["our_changes"] = {"max_tokens_per_micro_batch": rows * (PROMPT_TOKENS + longest)}
        seconds, peaks = defaultdict(list), []
        for arm in ("TRL", "Ours"):
            with make_trainer(arm, groups[:PROMPTS], 1.0, tokenizer, args, **changes) as (trainer, _):
                peaks.append(f"{peak_mib(trainer):.0f}")
        for repeat in range(args.repeats):
            for arm in ("TRL", "Ours")[:: -1 if repeat % 2 else 1]:
                seconds[arm].append(
                    timed(arm, groups[repeat :: args.repeats], 1.0, tokenizer, args, **changes)["update"]
                )
        stock, own = np.array(seconds["TRL"]), np.array(seconds["Ours"])
        print(
            f"| {rows} | {stock.mean():.2f} | {own.mean():.2f} | {ratio(stock, own)} | {', '.join(peaks)} |", flush=True
        )


def ratio(theirs, ours):
    return f"{theirs.sum() / ours.sum():.2f} ({min(theirs / ours):.2f} to {max(theirs / ours):.2f})"


def share_one_engine():
    import trl.generation.vllm_generation as generation

    if not torch.cuda.is_available():
        import engines.conftest  # noqa: F401  What vLLM needs on a CPU.
        from support.vllm_on_a_cpu import let_vllm_train

        let_vllm_train()
    start, settings = generation.LLM, {}
    engine = cache(lambda: start(**settings))
    generation.LLM = lambda **given: settings.update(given) or engine()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trace", type=Path)
    parser.add_argument("rollouts", type=Path)
    parser.add_argument("--parts", nargs="*", choices=("steps", "update"), default=["steps", "update"])
    parser.add_argument("--sizes", choices=SIZES, default="small")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--rows", type=int, nargs="+", default=[2, 8], help="Stock TRL's micro-batches in `update`.")
    parser.add_argument("--vllm", action="store_true", help="Generate with vLLM in `steps`.")
    parser.set_defaults(updates=1)
    args = parser.parse_args()
    if args.vllm:
        share_one_engine()
    shares = draws(args.trace) if "steps" in args.parts else {}
    pairs = list(read_pairs(args.rollouts))
    tokenizer = make_tokenizer(pairs, min(SIZES[args.sizes][-1], 8000))
    groups = agreed_groups(pairs, tokenizer, args.repeats * PROMPTS)
    gc.freeze()
    if "steps" in args.parts:
        steps(shares, groups, tokenizer, args)
    if "update" in args.parts:
        update(groups, tokenizer, args)
    shared_verifier().close()


if __name__ == "__main__":
    main()

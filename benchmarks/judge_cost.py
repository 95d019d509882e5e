"""The whole reward against the paper's procedure, with the same judge on the same kind of engine.

    python benchmarks/judge_cost.py qwen-math-800.jsonl --judge HuggingFaceTB/SmolLM2-135M-Instruct --backend vllm

The paper's procedure is Prime, and then a reply of up to 8 tokens for each response that Prime rejects. Here its
requests go to the engine in one batch, with no HTTP in between, which favours it. Engines and workers are warm, and
caches cold.
"""

import argparse
import os
import time
from pathlib import Path

from tinyv import Verifier
from tinyv.data.pairs import read_pairs
from tinyv.judge.card import find_card
from tinyv.judge.local import LocalJudge
from tinyv.judge.prompt import CONTEXT_TOKENS, PromptEncoder, Triple
from tinyv.runtime.engines import use_vllm_defaults

PAPER_REPLY_TOKENS = 8
WARM_UP = (["Simplify."] * 8, [rf"\frac{{x}}{{{n}}}" for n in range(2, 10)], [r"\boxed{\sqrt{x}+y}"] * 8)


def papers_procedure(columns, model, backend):
    from transformers import AutoTokenizer

    card, _ = find_card(model, ask_hub=True)
    engine = LocalJudge(model, card, backend, kv_cache_gib=1, on_progress=lambda: None).engine
    encoder = PromptEncoder(AutoTokenizer.from_pretrained(model), card, CONTEXT_TOKENS - PAPER_REPLY_TOKENS)
    with Verifier(rule="prime") as prime:

        def reward(questions, references, responses):
            rows = zip(questions, references, responses, prime.verify(questions, references, responses), strict=True)
            prompts = [
                encoder.encode(Triple(question, reference, verdict.answer or response))
                for question, reference, response, verdict in rows
                if not verdict.correct
            ]
            return len(engine.generate([prompt for prompt in prompts if prompt], PAPER_REPLY_TOKENS))

        reward(*WARM_UP)
        return timed(reward, columns)


def ours(columns, model, backend, **options):
    with Verifier(model=model, backend=backend, self_test=False, **options) as verifier:

        def reward(*columns):
            before = verifier.counts["judge_calls"]
            verifier.verify(*columns)
            return verifier.counts["judge_calls"] - before

        reward(*WARM_UP)
        return timed(reward, columns), timed(reward, columns)


def timed(reward, columns):
    began = time.perf_counter()
    return reward(*columns), time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rollouts", type=Path)
    parser.add_argument("--judge", required=True)
    parser.add_argument("--backend", choices=["vllm", "transformers"], required=True)
    args = parser.parse_args()
    os.environ |= {"VLLM_ENABLE_V1_MULTIPROCESSING": "0", "VLLM_LOGGING_LEVEL": "WARNING"}
    use_vllm_defaults()
    pairs = list(read_pairs(args.rollouts))
    columns = [[getattr(pair, name) for pair in pairs] for name in ("question", "reference", "response")]

    results = {}
    results["Ours"], results["Ours, second pass"] = ours(columns, args.judge, args.backend)
    results["Ours with the paper's recipe options"], _ = ours(
        columns, args.judge, args.backend, rule="prime", skip_settled=False, decoy_check=False
    )
    baseline = papers_procedure(columns, args.judge, args.backend)
    print(f"| On {args.backend} | Judge prompts | Seconds | Times faster |\n|---|---|---|---|")
    for name, (prompts, seconds) in ({"The paper's procedure": baseline} | results).items():
        print(f"| {name} | {prompts} | {seconds:.2f} | {baseline[1] / seconds:.1f} |")


if __name__ == "__main__":
    main()

"""What `stop_repetition` would have saved on samples that were drawn without it.

    tinyv eval --model HuggingFaceTB/SmolLM2-135M-Instruct --benchmarks math500 --limit 48 --temperature 0.6 \\
        --max_tokens 1024 --out evals/smol
    python benchmarks/loops_saved.py HuggingFaceTB/SmolLM2-135M-Instruct evals/smol

It takes evaluations and runs. Their responses are tokenized anew.
"""

import argparse
from pathlib import Path

from transformers import AutoTokenizer

from tinyv.records import read_verdicts
from tinyv.stop_strings import StopStrings
from tinyv_trl import TinyVGRPOConfig
from tinyv_trl.rollout.stopping import Stopping


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tokenizer")
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--count", type=int, default=TinyVGRPOConfig.stop_repetition_count)
    args = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(args.tokenizer)
    loops = Stopping((), StopStrings([], tokenizer), args.count)
    print("| | Samples | Cut off | In a loop | Of those, ended by themselves | Of those, right | Tokens | Saved |")
    print("|---" * 8 + "|")
    for folder in args.folders:
        records, tokens, kept, looped = list(read_verdicts(folder)), 0, 0, []
        for record in records:
            ids = tokenizer.encode(record.response, add_special_tokens=False)
            end = next((end for end in range(1, len(ids)) if loops.in_loop(ids[:end])), len(ids))
            tokens, kept = tokens + len(ids), kept + end
            looped += [record] * (end < len(ids))
        counts = [len(records), sum(record.cut_off for record in records), len(looped)]
        counts += [sum(not each.cut_off for each in looped), sum(bool(each.verdict.correct) for each in looped), tokens]
        print(f"| {folder.name} | {' | '.join(map(str, counts))} | {1 - kept / tokens:.1%} |")


if __name__ == "__main__":
    main()

"""What the harness adds to an engine's own time on the same prompts.

    python benchmarks/eval_overhead.py --model HuggingFaceTB/SmolLM2-135M-Instruct --limit 16 --max_tokens 128

The engine alone loads the model and decodes prompts that are already tokens. The harness also reads the benchmark,
tokenizes, saves, grades and scores. Each runs in a new process, and is timed after torch and transformers are imported.
Within the harness's run, the time spent outside the engine is measured too, which other load on the machine can't skew.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

from tinyv_eval import evaluate, load_benchmarks, read_samples
from tinyv_eval.engines import transformers_engine
from tinyv_eval.engines.jobs import Request
from tinyv_eval.engines.local import LocalModel
from tinyv_eval.settings import EvalOptions


def clocks():
    """Wall seconds, and the CPU seconds of this process and of the rule's workers that have ended."""
    workers = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), time.process_time() + workers.ru_utime + workers.ru_stime


def since(start):
    return [now - then for now, then in zip(clocks(), start, strict=True)]


def prepare(model, benchmark, options):
    local = LocalModel(model, EvalOptions(**options))
    (problems,) = load_benchmarks([benchmark], limit=options["limit"]).values()
    return local.engine_settings, local.jobs([Request(problem, 0, True) for problem in problems])


def engine_alone(settings, jobs):
    start = clocks()
    tokens = sum(len(reply) for _, reply in transformers_engine.generate(settings, jobs))
    return *since(start), tokens


def with_harness(model, benchmark, options):
    generate, inside = transformers_engine.generate, []

    def timed(settings, jobs):
        resumed = time.perf_counter()
        for reply in generate(settings, jobs):
            inside.append(time.perf_counter() - resumed)
            yield reply
            resumed = time.perf_counter()

    transformers_engine.generate = timed
    with tempfile.TemporaryDirectory() as out:
        start = clocks()
        evaluate(model, [benchmark], out, **options)
        return *since(start), sum(sample.tokens for sample in read_samples(out)), sum(inside)


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--benchmark", default="math500")
    parser.add_argument("--limit", type=int, default=16)
    parser.add_argument("--max_tokens", type=int, default=128)
    args = parser.parse_args()
    task = args.model, args.benchmark, {"limit": args.limit, "max_tokens": args.max_tokens, "backend": "transformers"}
    wall, cpu, tokens = in_new_process(engine_alone, *prepare(*task))
    print(f"engine alone: {wall:6.1f} s, {cpu:6.1f} CPU s, {tokens} tokens", flush=True)
    our_wall, our_cpu, our_tokens, inside = in_new_process(with_harness, *task)
    print(f"with harness: {our_wall:6.1f} s, {our_cpu:6.1f} CPU s, {our_tokens} tokens")
    print(f"harness / engine alone: {our_wall / wall:.3f} in time, {our_cpu / cpu:.3f} in CPU time")
    print(f"whole run / its time inside the engine: {our_wall / inside:.3f}")


if __name__ == "__main__":
    main()

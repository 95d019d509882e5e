"""`tinyv serve` under load: 512 requests at once against one batch in process, and its memory over many requests.

    python benchmarks/server.py [--judge MODEL] [--rounds 5] [--requests 100000]

The default judge is a tiny model on transformers. It is the hard case, as a slower judge hides the cost of HTTP.
"""

import argparse
import asyncio
import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.serving import serving
from tinyv import Verifier

CLIENTS = 512
WORK = "We add the eggs of each basket, and check the sum. " * 20
CACHE_SIZE = 2000


def row(number, for_judge=True):
    """No two are alike, so that no cache helps."""
    answer = rf"\text{{{('blue', 'red')[number % 2]} like no. {number}}}" if for_judge else number + number % 2
    reference = f"the sky on day {number}" if for_judge else str(number)
    return {"question": f"Question {number}?", "reference": reference, "response": rf"{WORK}\boxed{{{answer}}}"}


async def post(port, body):
    """On a connection of its own, as OpenRLHF does. A plain socket leaves the cores to the server."""
    data = json.dumps(body).encode()
    head = f"POST /verify HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: {len(data)}\r\n"
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(f"{head}Connection: close\r\n\r\n".encode() + data)
    reply = await reader.read()
    writer.close()
    assert reply.startswith(b"HTTP/1.1 200"), reply
    return json.loads(reply.partition(b"\r\n\r\n")[2])


def served_verdicts(server, rows):
    async def together():
        return await asyncio.gather(*(post(server.port, each) for each in rows))

    return asyncio.run(together())


def timed(work, *arguments):
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def throughput(server, verifier, rounds):
    ratios, misplaced, judged = [], 0, 0
    # The first round starts the rule's workers, and is left out.
    for turn in range(rounds + 1):
        rows = [row(number) for number in range(turn * CLIENTS, (turn + 1) * CLIENTS)]
        expected, in_process = timed(verifier.verify, *zip(*(each.values() for each in rows), strict=True))
        got, served = timed(served_verdicts, server, rows)
        for ours, theirs in zip(expected, got, strict=True):
            gap = abs((ours.judge_probability or 0) - (theirs["judge_probability"] or 0))
            misplaced += ours.answer != theirs["answer"] or gap > 0.001
            judged += theirs["decided_by"] == "judge"
        ratios += [in_process / served] if turn else []
        print(f"round {turn}: {CLIENTS / in_process:,.0f} rows a second in process, {CLIENTS / served:,.0f} served")
    print(f"Served against in process: median {median(ratios):.2f}, from {min(ratios):.2f} to {max(ratios):.2f}")
    print(f"{misplaced} of {(rounds + 1) * CLIENTS:,} verdicts differ from their row's. The judge decided {judged:,}.")


def memory(server, requests):
    """One row in 50 goes to the judge."""
    process, misplaced, batches = psutil.Process(server.process.pid), 0, -(-requests // CLIENTS)
    for batch in range(batches):
        numbers = range(10**6 + batch * CLIENTS, 10**6 + (batch + 1) * CLIENTS)
        verdicts = served_verdicts(server, [row(number, number % 50 == 0) for number in numbers])
        pairs = zip(numbers, verdicts, strict=True)
        misplaced += sum(verdict["reward"] != 1 - number % 2 for number, verdict in pairs if number % 50)
        if (batch + 1) % max(batches // 5, 1) == 0 or batch + 1 == batches:
            children = sum(child.memory_info().rss for child in process.children(recursive=True))
            sizes = f"server {process.memory_info().rss / 2**20:.1f} MiB, its children {children / 2**20:.1f} MiB"
            print(f"{(batch + 1) * CLIENTS:>7,} requests: {sizes}, {misplaced} wrong rewards", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--judge")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--requests", type=int, default=100_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if not args.judge:
            from support.toy_task import save_judge

            args.judge = str(save_judge(Path(folder, "judge")))
        options = {"model": args.judge, "self_test": False, "cache_size": CACHE_SIZE}
        flags = [f"--verifier_{name}={value}" for name, value in options.items()]
        with serving(*flags, "--verdict_log", folder) as server:
            with Verifier(**options) as verifier:
                throughput(server, verifier, args.rounds)
            memory(server, args.requests)


if __name__ == "__main__":
    main()

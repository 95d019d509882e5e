"""What `tinyv check` prints."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from tinyv_trl.planning.check.findings import Findings
from tinyv_trl.planning.check.machine import Machine
from tinyv_trl.planning.hardware import GIB
from tinyv_trl.run.disk import in_units

COMPLETIONS_SHOWN = 4
# Of a completion's characters. Its end has the answer.
START_SHOWN, END_SHOWN = 150, 350


@dataclass(frozen=True)
class Report:
    text: str
    faults: list[str]


def report(machine: Machine, found: Findings, warnings: list[str]) -> Report:
    sections = {
        "The machine": machine.lines,
        "The first prompt": found.data.first_prompt.splitlines(),
        "Some completions": _completions(found.measured.rows),
        "The trial": (f"{name:<24}{value}" for name, value in _figures(found)),
        "The whole run": _estimates(found),
    }
    lines = [line for title, body in sections.items() for line in (title, *(f"  {each}" for each in body), "")]
    warnings, faults = [*machine.warnings, *warnings, *found.warnings()], list(found.faults())
    lines += [line for warning in warnings for line in f"WARNING: {warning}".splitlines()]
    lines.append(
        f"The check {'failed' if faults else 'passed'}{f', with {len(warnings)} warning(s)' * bool(warnings)}."
    )
    return Report("\n".join(map(_printable, lines)), faults)


def _printable(line: str) -> str:
    """A model may write a terminal's control codes."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)


def _completions(rows: list[dict[str, Any]]) -> Iterator[str]:
    """One of each kind of verdict, and then of other problems."""
    kinds = {(row["decided_by"], row["correct"], row["cut_off"]): place for place, row in enumerate(rows)}
    places = dict.fromkeys([*kinds.values(), *(place for place, row in enumerate(rows) if row["sample"] == 0)])
    for place in list(places)[:COMPLETIONS_SHOWN]:
        row = rows[place]
        judged = "" if row["judge_probability"] is None else f", P(True) {row['judge_probability']:.2f}"
        yield f"Problem {row['id']}: {_shortened(row['question'])}"
        yield f"  {row['tokens']} tokens{', cut off' * row['cut_off']}: {_shortened(row['response'])}"
        yield (
            f"  Answer {_shortened(row['answer'] or 'none')} for {_shortened(row['reference'])}: "
            f"reward {row['reward']} ({row['decided_by']}{judged})"
        )


def _shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= START_SHOWN + END_SHOWN else f"{text[:START_SHOWN]} [...] {text[-END_SHOWN:]}"


def _figures(found: Findings) -> Iterator[tuple[str, str]]:
    measured = found.measured
    rows, weights, memory = measured.rows, measured.weights, measured.memory
    tokens = [row["tokens"] for row in rows]
    yield "Completions", f"{len(rows)}, in {len(rows) // measured.rows_per_rollout} rollouts"
    yield (
        "Tokens",
        f"{fmean(tokens):.0f} on average, at most {max(tokens)} of {found.args.max_completion_length}",
    )
    by_judge = found.share(lambda row: row["correct"] and row["decided_by"] == "judge")
    yield "Accepted", f"{found.share(lambda row: row['correct']):.0%}, by the judge {by_judge:.0%}"
    yield "Without an answer", f"{found.no_answer:.0%}"
    yield "Cut off", f"{found.cut_off:.0%}"
    yield "With a gradient", f"{found.with_gradient:.0%}"
    if found.unreadable:
        yield "Unreadable references", f"{found.unreadable.share:.0%} of all {len(found.data.problems):,}"
    if gaps := measured.vllm_gaps:
        yield "Gap to vLLM", f"{fmean(gaps):.2g} in a token's log-probability on average, at most {max(gaps):.2g}"
    if weights.vllm_after is None:
        yield "Gap to vLLM", "none, as transformers generates"
    else:
        yield "Weight sync", f"a gap of {weights.vllm_after:.2g} after a change of {weights.moved:.2g}"
    if measured.save_seconds is not None:
        saved = f"{in_units(measured.sizes.checkpoint)}, saved in {_duration(measured.save_seconds)}"
        loaded = "" if weights.reloaded is None else f", loaded again to within {weights.reloaded:.2g}"
        yield "Checkpoint", saved + loaded
    where = f"of {memory.total / GIB:.1f} on the fullest GPU" if memory.total else "in a rank and its child processes"
    yield "Peak memory", f"{memory.used / GIB:.1f} GiB {where}"
    seconds = (_duration(measured.generation_seconds), _duration(measured.other_seconds))
    yield "A rollout", f"{seconds[0]} to generate, {seconds[1]} to grade and train"


def _estimates(found: Findings) -> Iterator[str]:
    length = found.length
    times = " to ".join(dict.fromkeys(map(_duration, found.seconds())))
    yield (
        f"{length.steps_left} steps on {length.rollouts} rollouts of "
        f"{length.batching.rows_per_rollout} completions take roughly {times}, if the completions stay as long."
    )
    yield found.disk.summary


def _duration(seconds: float) -> str:
    units = (("days", 86400), ("h", 3600), ("min", 60))
    unit, factor = next((each for each in units if seconds >= 2 * each[1]), ("s", 1))
    return f"{seconds / factor:.{0 if seconds >= 10 * factor else 1}f} {unit}"

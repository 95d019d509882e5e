"""A balanced training set for a judge, weighted toward what the rule leaves undecided."""

import logging
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from tqdm import tqdm

from tinyv.data.hub import without_the_hub
from tinyv.data.named_sets import BENCHMARKS
from tinyv.data.overlap import leaks
from tinyv.data.pairs import read_pairs
from tinyv.data.problems import Problem, load_problems
from tinyv.extraction import extract_answer
from tinyv.judge.prompt import Triple
from tinyv.judge.self_test import SELF_TEST_PAIRS
from tinyv.records.folders import PAIRS_FILE
from tinyv.rules import Case, RuleChecker
from tinyv.runtime.declarations import NOT_NEGATIVE, SHARE, SHARE_BELOW_ONE, Options, option
from tinyv.runtime.storage import record_line, replacing, write_document
from tinyv.types import TinyVError
from tinyv_eval.harness.benchmarks import load_benchmarks
from tinyv_trl.judge_training.examples import TRAIN_FILE, VALIDATION_FILE, held_out, labelled, problem_key
from tinyv_trl.judge_training.synthetic import Source, TrainingPair, Twins, generated_twins
from tinyv_trl.judge_training.teacher import Teacher

logger = logging.getLogger(__name__)

SUMMARY_FILE = "data.json"
TEACHER_FILE = "teacher.jsonl"
PAIRS_AT_ONCE = 64


@dataclass
class DataOptions(Options):
    """The data."""

    pairs: list[str] = option([], "Labelled pairs: files, or the folders of audits.", action="extend", metavar="FILE")
    references: list[str] = option([], "Problems: named sets, hub ids or files.", action="extend", metavar="NAME")
    benchmarks: list[str] = option(
        BENCHMARKS,
        "Their problems are left out. Give the flag alone for none.",
        nargs="*",
        metavar="NAME",
    )
    size: int = option(20_000, "The most pairs to make from references.", NOT_NEGATIVE)
    settled_share: float = option(0.2, "How much the rule may settle.", SHARE)
    validation_share: float = option(0.1, "Of the problems.", SHARE_BELOW_ONE)
    verifier_rule: str = option("math", "The rule that the judge will stand behind.")
    teacher: list[str] | None = option(
        None, "A model on a server that writes more pairs.", metavar=("MODEL URL", "KEY_VARIABLE")
    )
    teacher_problems: int = option(500, "The most requests to the teacher.", NOT_NEGATIVE, metavar="N")
    seed: int = option(0, "The same seed gives the same pairs.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.pairs or self.references):
            raise TinyVError("Give labelled pairs with --pairs, problems with --references, or both.")


def build_data(options: DataOptions, out: Path) -> dict[str, Any]:
    """Write the two files of pairs and their summary, which is also returned."""
    if not (out / SUMMARY_FILE).is_file() and any((out / name).exists() for name in (TRAIN_FILE, VALIDATION_FILE)):
        raise TinyVError(f"{out} has files that this command did not write, and would overwrite. Name another --out.")
    teacher = Teacher(options.teacher, out / TEACHER_FILE) if options.teacher else None
    rng = random.Random(options.seed)
    benchmarks = _benchmarks(options.benchmarks)
    given, sources, in_benchmarks = _read_inputs(options, benchmarks)
    rng.shuffle(sources)
    with closing(RuleChecker(options.verifier_rule)) as rules:
        taught = teacher.pairs(sources[: options.teacher_problems]) if teacher else []
        pairs = _chosen(_paired(given, rules, rng), len(given), set(), rules, options.settled_share)
        if given:
            logger.info("Kept %d of the %d labelled pairs, half of them right.", len(pairs), len(given))
        seen = set(map(_identity, given))
        pairs += _chosen(taught, 2 * len(taught), seen, rules, options.settled_share)
        pairs += _chosen(generated_twins(sources, rng), options.size, seen, rules, options.settled_share)
    if not pairs:
        raise TinyVError(
            f"No pairs are left, of {len(given)} given and {len(sources)} references. {in_benchmarks} problems were "
            "in a benchmark. To keep pairs that the rule settles, raise --settled_share."
        )
    # Twins stay side by side. In one batch, all that they share cancels out of the gradient.
    pairs = [pair for at in rng.sample(range(0, len(pairs), 2), len(pairs) // 2) for pair in pairs[at : at + 2]]
    files: dict[str, list[TrainingPair]] = {TRAIN_FILE: [], VALIDATION_FILE: []}
    for pair in pairs:
        kept_back = held_out(Triple(pair.question, pair.reference, pair.answer), options.validation_share)
        files[VALIDATION_FILE if kept_back else TRAIN_FILE].append(pair)
    summary = {
        "options": asdict(replace(options, teacher=options.teacher and options.teacher[:1])),
        "benchmarks_left_out": list(benchmarks),
        "problems_in_benchmarks": in_benchmarks,
        "pairs": {name: len(rows) for name, rows in files.items()},
        "right": sum(pair.label for pair in pairs),
        "undecided": sum(pair.rule == "undecided" for pair in pairs),
        "styles": dict(Counter(pair.style for pair in pairs).most_common()),
    }
    write_document(out / SUMMARY_FILE, summary)
    for name, rows in files.items():
        with replacing(out / name) as file:
            file.writelines(record_line(asdict(pair)) for pair in rows)
        if not rows:
            (out / name).unlink()
    return summary


def _read_inputs(
    options: DataOptions, benchmarks: dict[str, list[Problem]]
) -> tuple[list[TrainingPair], list[Source], int]:
    """The labelled pairs and the distinct problems that are in no benchmark, and how many problems were in one."""
    given = [pair for name in options.pairs for pair in _given_pairs(Path(name).expanduser())]
    problems = [problem for name in options.references for problem in load_problems(name, usual_split="train")]
    rows: list[TrainingPair | Problem] = [*given, *problems]
    asked = [Problem("", row.question, row.reference, "", []) for row in rows]
    barred = {problem_key(rows[leak.row].question) for leak in leaks(asked, benchmarks)}
    sources = {problem_key(row.question): Source(row.question, row.reference) for row in rows}
    return (
        [pair for pair in given if problem_key(pair.question) not in barred],
        [source for key, source in sources.items() if key not in barred],
        len(barred),
    )


def _benchmarks(names: list[str]) -> dict[str, list[Problem]]:
    """A set that the user named must be there. One of the default sets may be out of reach."""
    if names != BENCHMARKS:
        return load_benchmarks(names) if names else {}
    reached: dict[str, list[Problem]] = {}
    failures: dict[str, TinyVError] = {}
    with ExitStack() as stack:
        for name in names:
            try:
                reached |= load_benchmarks([name])
            except TinyVError as error:
                failures[name] = error
                if isinstance(error.__cause__, ConnectionError):
                    stack.enter_context(without_the_hub())
    if failures:
        warning = "The problems of %s are not left out, so don't measure the judge on them. The first cause: %s"
        logger.warning(warning, ", ".join(failures), next(iter(failures.values())))
    return reached


def _given_pairs(path: Path) -> Iterator[TrainingPair]:
    file = path / PAIRS_FILE if (path / PAIRS_FILE).is_file() else path
    for pair in labelled(read_pairs(file)):
        origin = str(pair.fields.get("labelled_by") or file.name)
        if answer := pair.answer:
            yield TrainingPair(pair.question, pair.reference, answer, bool(pair.label), "given", origin)


def _identity(pair: TrainingPair) -> tuple[str, str, str]:
    return problem_key(pair.question), " ".join(pair.reference.split()), " ".join(pair.answer.split())


def _with_outcomes(pairs: Sequence[TrainingPair], rules: RuleChecker) -> list[TrainingPair]:
    responses = [f"\\boxed{{{pair.answer}}}" for pair in pairs]
    cases = [
        Case(pair.question, pair.reference, extract_answer(response), response)
        for pair, response in zip(pairs, responses, strict=True)
    ]
    return [replace(pair, rule=result.outcome) for pair, result in zip(pairs, rules.check(cases), strict=True)]


def _contradicted(pair: TrainingPair) -> bool:
    """Where the rule has settled it the other way, the label is the likelier mistake. None is an unreadable answer."""
    return pair.rule in (None, "different" if pair.label else "equal")


def _paired(given: list[TrainingPair], rules: RuleChecker, rng: random.Random) -> list[Twins]:
    """Each right answer with a wrong one, the undecided first. A pair that comes with both labels is left out."""
    labels = {(_identity(pair), pair.label): pair for pair in given}
    distinct = [pair for (identity, label), pair in labels.items() if (identity, not label) not in labels]
    usable = [pair for pair in _with_outcomes(rng.sample(distinct, len(distinct)), rules) if not _contradicted(pair)]
    usable.sort(key=lambda pair: pair.rule != "undecided")
    return list(zip(*([pair for pair in usable if pair.label == label] for label in (True, False)), strict=False))


def _chosen(
    candidates: Iterable[Twins],
    size: int,
    seen: set[tuple[str, str, str]],
    rules: RuleChecker,
    settled_share: float,
) -> list[TrainingPair]:
    """Twins are kept or left together, or what the rule settles would tip the balance within a style."""
    self_test = {(triple.reference, triple.answer) for triple, _ in SELF_TEST_PAIRS}
    waiting = iter(candidates)
    kept: list[TrainingPair] = []
    settled = 0
    with tqdm(total=size, desc="Checking pairs", unit="pair", disable=not size) as progress:
        while len(kept) + 2 <= size and (batch := list(islice(waiting, PAIRS_AT_ONCE))):
            checked = _with_outcomes([pair for both in batch for pair in both], rules)
            for both in zip(checked[::2], checked[1::2], strict=True):
                # It is the undecided right answers that a judge seldom gets to see.
                is_settled = both[0].rule != "undecided"
                if len(kept) + 2 > size or (is_settled and settled + 2 > settled_share * (len(kept) + 2)):
                    continue
                if not any(
                    _contradicted(pair) or _identity(pair) in seen or (pair.reference, pair.answer) in self_test
                    for pair in both
                ):
                    kept += both
                    seen.update(map(_identity, both))
                    settled += 2 * is_settled
                    progress.update(2)
    return kept

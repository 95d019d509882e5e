import pickle
import subprocess
import sys
from dataclasses import replace

import pytest

from support.stand_in import write_sums
from tinyv import TinyVError, Verifier
from tinyv_eval import Completion, grade, load_benchmarks, score
from tinyv_eval.harness.benchmarks import benchmark_keys

WHOLE = {"math500": 500, "amc": 83, "aime24": 30, "minerva": 272, "olympiad": 675, "hardverify-even.parquet": 125}


@pytest.fixture(scope="module")
def verifier():
    with Verifier() as verifier:
        yield verifier


def boxed(answer):
    return f"The final answer is $\\boxed{{{answer}}}$."


@pytest.mark.parametrize("name", WHOLE)
def test_every_reference_is_accepted_as_its_own_answer(paper_data, verifier, name):
    (problems,) = load_benchmarks([name]).values()
    samples = grade(verifier, problems, [boxed(problem.reference) for problem in problems])
    assert [sample.reference for sample in samples if not sample.verdict.correct] == []
    assert score(samples)["problems"] == WHOLE[name]


def test_the_vote_is_over_equivalent_answers(sums, verifier):
    first, second = (replace(each, reference="0.5") for each in load_benchmarks([sums], limit=2)["sums"])
    answers = ["0.5", r"\frac{1}{2}", "1/2", "7", "7", "0.5", "0.5", r"\sqrt{8}", r"2\sqrt{2}", r"2^{3/2}"]
    samples = grade(verifier, [first] * 5 + [second] * 5, [boxed(answer) for answer in answers])
    scores = score(samples)
    assert [sample.sample for sample in samples] == [0, 1, 2, 3, 4] * 2
    assert (scores["problems"], scores["accuracy"], scores["pass@5"], scores["maj@5"]) == (2, 0.5, 1, 0.5)
    assert scores["pass@2"] == pytest.approx((0.9 + 0.7) / 2)
    assert score(samples[:5])["maj@5"] == 1
    assert score(pickle.loads(pickle.dumps(samples[4::-1]))) == score(samples[:5])


def test_samples_without_an_answer_do_not_win_the_vote(sums, verifier):
    problem = load_benchmarks([sums])["sums"][1]
    scores = score(grade(verifier, [problem] * 3, [boxed(2), Completion("Well,", "length", 3), "Hm."]))
    assert scores["maj@3"] == 1
    assert (scores["cut_off"], scores["no_answer"]) == pytest.approx((1 / 3, 2 / 3))


def test_keys_are_short_and_unique():
    names = ["paper", "AMC", "a/test.jsonl", "b/test.jsonl", "c/amc.csv", "owner/sums-v0.1", "aime24,minerva"]
    assert list(benchmark_keys(names).values()) == [
        *["hardverify", "math500", "amc", "olympiad"],
        *["test", "b-test", "c-amc", "sums-v0.1", "aime24", "minerva"],
    ]


def test_columns_apply_to_files_only(tmp_path, paper_data):
    own = write_sums(tmp_path / "own.jsonl")
    loaded = load_benchmarks(["amc", own], reference_column="id", limit=1)
    assert (float(loaded["amc"][0].reference), loaded["own"][0].reference) == (142, "p0")
    with pytest.raises(TinyVError, match="split is for files and hub ids"):
        load_benchmarks(["gsm8k"], split="train")


def test_importing_loads_no_trainer():
    code = "import sys, tinyv_eval.commands.evaluate; print({'trl', 'verl', 'torch', 'tinyv_trl'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"

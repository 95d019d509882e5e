import json
from collections import Counter

import pytest

from support.stand_in import number, right_below, write_sums
from support.toy_task import save_problems
from tinyv.cli import main
from tinyv.data.problems import load_problems
from tinyv.runtime.storage import read_records
from tinyv_eval import evaluate

# Each problem's reference, and the answers of its five samples.
PROBLEMS = [
    ("4", ["4"] * 5),
    (r"\frac{1}{2}", ["0.5", "1", "2", "3", "4"]),
    ("[1, 2]", ["[1, 2]", "[1, 2]", "[1, 2]", "7", "7"]),
    ("9", ["1", "2", "3", "3", "3"]),
    ("5", ["0.25", r"\frac{1}{4}", "1/4", "0.25", "0.25"]),
    ("6", ["6", "8", "8", "8", "8"]),
    ("7", [None] * 5),
]


@pytest.fixture
def evaluated(chat_server, tmp_path):
    asked = Counter()

    def reply(message, request):
        asked[number(message)] += 1
        answer = PROBLEMS[number(message)][1][asked[number(message)] - 1]
        return f"So \\boxed{{{answer}}}." if answer else "No idea."

    rows = [
        {"id": f"p{place}", "question": f"What is {place}?", "answer": reference, "data_source": "mine"}
        for place, (reference, _) in enumerate(PROBLEMS)
    ]
    data = str(save_problems(tmp_path / "mine.jsonl", rows))
    evaluate("m", [data], tmp_path / "eval", url=chat_server(reply).url, samples=5, temperature=1, batch_size=1)
    return tmp_path / "eval"


def select(folder, *flags):
    return main(["select", str(folder), "--out", str(folder.parent / "selected.jsonl"), *map(str, flags)])


def test_the_file_trains_on_the_same_problems_and_suspects_are_listed(evaluated, tmp_path, capsys):
    assert select(evaluated, "--pass-rate", 0.2, 0.6, "--suspects", tmp_path / "suspects.jsonl") == 0
    originals = load_problems(tmp_path / "mine.jsonl")
    assert load_problems(tmp_path / "selected.jsonl") == [originals[place] for place in (1, 2, 5)]
    assert [row["pass_rate"] for row in read_records(tmp_path / "selected.jsonl")] == [0.2, 0.6, 0.2]
    suspects = [(row["id"], row["agreed_answer"], row["agreeing"]) for row in read_records(tmp_path / "suspects.jsonl")]
    assert suspects == [("p4", "0.25", 5), ("p5", "8", 4)]
    printed = capsys.readouterr().out
    assert "3 have a pass rate from 0.2 to 0.6, 3 a lower one and 1 a higher one" in printed
    assert "On 2 problems, 1 of them selected" in printed
    assert "4 of 5" in printed

    assert select(evaluated, "--pass_rate", 0.7, 0.9) == 1
    assert "No problem has a pass rate from 0.7 to 0.9" in capsys.readouterr().err
    assert len(load_problems(tmp_path / "selected.jsonl")) == 3


def test_a_sample_on_which_the_judge_failed_is_not_a_wrong_one(evaluated, tmp_path, capsys):
    samples = list(read_records(evaluated / "samples.jsonl"))
    for sample in samples:
        if sample["id"] in ("p2", "p5") and not sample["correct"]:
            sample |= {"reward": None, "correct": None, "decided_by": "error"}
    (evaluated / "samples.jsonl").write_text("".join(json.dumps(sample) + "\n" for sample in samples))
    assert select(evaluated) == 0
    assert [row["id"] for row in read_records(tmp_path / "selected.jsonl")] == ["p1"]
    assert "1 have fewer than 2 graded samples" in capsys.readouterr().out


def test_ids_stay_distinct_and_one_sample_is_refused(chat_server, tmp_path, capsys):
    sets = [write_sums(tmp_path / f"{name}.jsonl", 2) for name in "ab"]
    url = chat_server(right_below(1)).url
    evaluate("m", sets, tmp_path / "two", url=url, samples=2, temperature=1)
    assert select(tmp_path / "two", "--pass_rate", 1, 1) == 0
    assert [problem.id for problem in load_problems(tmp_path / "selected.jsonl")] == ["a/p0", "b/p0"]
    evaluate("m", sets, tmp_path / "one", url=url)
    assert select(tmp_path / "one") == 1
    assert "--samples 8" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--pass_rate", 10, 90], "from 0 to 1"),
        (["--pass_rate", 0.9, 0.1], "LOW HIGH"),
        (["--pass_rate", 0.5], "pass_rate is"),
        (["--out", "samples.jsonl"], "a .jsonl file of its own"),
        (["--out", "a.jsonl", "--suspects", "./a.jsonl"], "Name two files"),
        ([], "not the folder of an evaluation"),
    ],
)
def test_bad_requests_are_refused(flags, message, tmp_path, capsys):
    assert select(tmp_path, *flags) == 1
    assert message in capsys.readouterr().err

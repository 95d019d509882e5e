import csv
import json
from collections import Counter

import pytest

from support.sheets import sheet_rows
from support.stand_in import number, right_below, write_sums
from support.tiny_models import save_tiny_model
from support.toy_task import BLUE, RED, SETTINGS, as_flags, save_problems
from tinyv import Verdict
from tinyv.cli import main
from tinyv.data.problems import load_problems
from tinyv.records import Record, VerdictLog, read_verdicts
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


def correct(sheet, **corrections):
    """By the problems' ids."""
    rows = [row | {"correction": corrections.get(row["id"][1:], "")} for row in sheet_rows(sheet)]
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return sheet


def by_level(completions, level, **_):
    return [0.1 * float(each) for each in level]


def test_from_a_run_through_a_sheet_to_a_run_that_still_has_its_columns(tmp_path):
    references = {"good": "blue", "mislabelled": "green", "hopeless": "pink", "easy": "red"}
    rows = [{"id": name, "problem": name, "answer": each, "level": 3} for name, each in references.items()]
    lessons = [("good", BLUE), *((name, RED) for name in references)]
    policy = save_tiny_model(tmp_path / "policy", lessons=lessons, steps=150)
    settings = SETTINGS | {"model_name_or_path": policy, "verifier_setup": "rule_only", "learning_rate": 1e-6}
    settings |= {"reward_funcs": [f"{__name__}:by_level"], "num_generations": 16, "rows_per_update": 32}
    settings |= {"per_device_train_batch_size": 32, "temperature": 0.5}
    data, run, sheet = save_problems(tmp_path / "mine.jsonl", rows), tmp_path / "run", tmp_path / "suspects.csv"
    assert main(["train", *as_flags(settings | {"dataset_name": data, "output_dir": run, "max_steps": 2})]) == 0

    assert main(["select", str(run), "--suspects", str(sheet)]) == 0
    assert {row["id"] for row in sheet_rows(sheet)} == {"'mislabelled", "'hopeless"}
    assert select(run, "--corrections", correct(sheet, mislabelled="answer", hopeless="drop")) == 0
    selected = list(read_records(tmp_path / "selected.jsonl"))
    assert [(row["id"], row["answer"], row["level"]) for row in selected] == [
        ("good", "blue", 3),
        ("mislabelled", "red", 3),
    ]

    again = {"dataset_name": tmp_path / "selected.jsonl", "output_dir": tmp_path / "again", "max_steps": 1}
    assert main(["train", "--config", str(run / "recipe.yaml"), *as_flags(again)]) == 0
    assert {record.extra["rewards"]["by_level"] for record in read_verdicts(tmp_path / "again")} == {0.3}


def log_of(tmp_path, problems, answer="17", steps=(0, 0, 0)):
    """A stock trainer's log, in which each problem always gets one wrong answer."""
    verdict = Verdict(0.0, False, answer, "rule", "different")
    records = (
        Record(each.question, each.reference, "", verdict, id=each.id, step=at) for at in steps for each in problems
    )
    VerdictLog(tmp_path / "log").write(records)
    return tmp_path / "log"


@pytest.mark.parametrize(
    ("row", "flags"),
    [
        ({"prompt": [{"role": "user", "content": "Q?"}], "reward_model": {"ground_truth": "5", "style": "rule"}}, {}),
        ({"messages": [{"role": "system", "content": "Hi"}, {"role": "user", "content": "Q?"}], "answer": "5"}, {}),
        ({"question": "Q?", "choices": ["3", "5"], "answer": "B"}, {}),
        ({"question": "Q?", "answer": "Two and three.\n#### 5"}, {}),
        ({"Problem": "Q?", "answer": 5, "Ground Truth": "5", "solution": "So it is five."}, {}),
        ({"problem": "Q?", "solution": "So it is \\boxed{5}."}, {}),
        ({"task": "Q?", "key": "5", "answer": "a student's"}, {"question_column": "task", "reference_column": "key"}),
    ],
)
def test_a_correction_reaches_the_column_that_training_reads(tmp_path, row, flags):
    data, sheet = save_problems(tmp_path / "mine.jsonl", [row | {"id": "p", "tags": ["a"]}]), tmp_path / "suspects.csv"
    [problem], words = load_problems(data, **flags), ["--data", data, *as_flags(flags)]
    log = log_of(tmp_path, [problem])
    assert select(log, *words, "--pass_rate", 0, 1, "--suspects", sheet) == 0
    [kept] = load_problems(tmp_path / "selected.jsonl", **flags)
    assert kept == problem and all(kept.columns[name] == value for name, value in row.items())
    assert select(log, *words, "--corrections", correct(sheet, p="Answer ")) == 0
    [mended] = load_problems(tmp_path / "selected.jsonl", **flags)
    assert (mended.prompt, mended.reference, mended.columns["tags"]) == (problem.prompt, "17", ["a"])
    assert mended.columns["pass_rate"] is None


def test_neither_the_data_nor_a_filled_sheet_is_lost(evaluated, tmp_path, capsys):
    sheet, data = tmp_path / "suspects.csv", tmp_path / "mine.jsonl"
    assert select(evaluated, "--suspects", sheet) == select(evaluated, "--suspects", sheet) == 0
    before = correct(sheet, p4="2-Jan").read_bytes(), data.read_bytes()
    for flags, message in [
        (["--suspects", sheet], "holds your corrections"),
        (["--out", data], "holds the problems"),
        (["--corrections", sheet], "looks like a date"),
        (["--data", write_sums(tmp_path / "other.jsonl")], "has none of the problems"),
    ]:
        assert select(evaluated, *flags) == 1
        assert message in capsys.readouterr().err
    assert (sheet.read_bytes(), data.read_bytes()) == before
    assert select(evaluated, "--corrections", correct(sheet, p4="remove")) == 1
    assert "none of answer, drop and keep" in capsys.readouterr().err
    data.unlink()
    assert select(evaluated) == 1
    assert "name them with --data" in capsys.readouterr().err


def test_a_sheet_without_suspects_stops_nothing(tmp_path):
    log, sheet = (
        log_of(tmp_path, load_problems(write_sums(tmp_path / "sums.jsonl", 1)), steps=(0, 0)),
        tmp_path / "s.csv",
    )
    for flag in ("--suspects", "--suspects", "--corrections"):
        assert select(log, "--pass_rate", 0, 1, flag, sheet) == 0


def test_problems_that_were_never_drawn_and_steps_that_do_not_count(tmp_path, capsys, caplog):
    data = write_sums(tmp_path / "sums.jsonl", 3)
    log = log_of(tmp_path, load_problems(data)[:2], steps=(0, 5, 5))

    def ids(*flags):
        assert select(log, "--pass_rate", 0, 1, *flags) == 0
        return [row["id"] for row in read_records(tmp_path / "selected.jsonl")]

    assert ids() == ["p0", "p1"] and "To keep their columns, give --data" in caplog.text
    assert ids("--data", data, "--steps", 5, 9) == ["p0", "p1"]
    assert ids("--data", data, "--keep_unrated") == ["p0", "p1", "p2"]
    assert select(log, "--steps", 0, 4) == 1
    assert "2 graded samples in those steps" in capsys.readouterr().err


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
        (["--out", "selected.csv"], "a .jsonl file of its own"),
        (["--out", "samples.jsonl"], "a file of its own"),
        (["--out", "a.jsonl", "--suspects", "./a.jsonl"], "Name two files"),
        ([], "holds no training run, evaluation or audit"),
    ],
)
def test_bad_requests_are_refused(flags, message, tmp_path, capsys):
    assert select(tmp_path, *flags) == 1
    assert message in capsys.readouterr().err


def test_an_answer_on_which_a_runs_judge_failed_is_not_a_wrong_one(tmp_path):
    right = Verdict(1.0, True, "4", "rule", "equal")
    failed = Verdict(0.0, False, "four", "judge", "undecided", reason="judge_error")
    VerdictLog(tmp_path / "run").write(Record("Q", "4", "", each, step=0) for each in (right, right, failed))
    assert select(tmp_path / "run", "--pass_rate", 0, 1) == 0
    assert [row["pass_rate"] for row in read_records(tmp_path / "selected.jsonl")] == [1]

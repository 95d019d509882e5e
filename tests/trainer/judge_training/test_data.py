import json
from collections import Counter

import datasets
import pytest

from tinyv import TinyVError
from tinyv.cli import main
from tinyv.runtime.storage import read_records

REFERENCES = [
    "The total is {} apples",
    r"a \geq {}",
    "f(x) = x + {}",
    r"{} \text{{ km}}",
    r"x = 1 \text{{ or }} x = {}",
]


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def problems(count):
    return [{"question": f"Problem {n}: find it.", "reference": REFERENCES[n % 5].format(n + 2)} for n in range(count)]


def build(out, *flags):
    return main(["judge", "data", "--out", str(out), "--benchmarks", *flags])


def pairs_in(out):
    return [row for name in ("train", "validation") for path in out.glob(f"{name}.jsonl") for row in read_records(path)]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    benchmark = write(folder / "test.jsonl", [{"question": "PROBLEM  $3$: find it", "reference": "5"}])
    references = write(folder / "problems.jsonl", problems(100) + problems(10))
    flags = [benchmark, "--references", references, "--size", "120", "--validation_share", "0.3"]
    assert build(folder / "out", *flags) == 0
    return folder / "out"


def test_every_style_has_right_and_wrong_answers_in_a_balanced_set(built):
    rows = pairs_in(built)
    counts = Counter((row["style"], row["label"]) for row in rows)
    evasions = {"non_answer", "hedge", "appeal"}
    assert len(rows) == 120
    assert sum(row["label"] for row in rows) == 60
    assert sum(counts[style, False] for style in evasions) >= 5
    assert not any(counts[style, True] for style in evasions)
    common = [style for (style, label), count in counts.items() if label and count >= 5]
    assert len(common) >= 2
    assert all(counts[style, True] / 3 <= counts[style, False] <= counts[style, True] for style in common)


def test_no_label_contradicts_the_rule_and_few_right_answers_are_settled(built):
    outcomes = Counter((row["label"], row["rule"]) for row in pairs_in(built))
    assert not outcomes[True, "different"] + outcomes[False, "equal"]
    assert outcomes[True, "undecided"] >= 0.8 * 60


def test_twins_stay_side_by_side(built):
    rows = list(read_records(built / "train.jsonl"))
    for right, wrong in zip(rows[::2], rows[1::2], strict=True):
        assert (right["label"], wrong["label"], right["reference"]) == (True, False, wrong["reference"])


def test_problems_are_split_whole_without_duplicates_or_benchmark_problems(built):
    train, validation = (
        {row["question"] for row in read_records(built / f"{name}.jsonl")} for name in ("train", "validation")
    )
    assert train and validation and not train & validation
    assert "Problem 3: find it." not in train | validation
    assert len({(row["question"], row["reference"], row["answer"]) for row in pairs_in(built)}) == 120


def test_given_pairs_are_balanced_and_those_with_both_labels_dropped(tmp_path):
    labels = [("a dozen or so", True), ("a dozen or so", False), ("one dozen eggs", True), ("one dozen eggs", True)]
    labels += [("a few", False), ("plenty", False), ("some", False)]
    rows = [
        {"question": "Eggs?", "reference": "She has 12.", "answer": answer, "label": label} for answer, label in labels
    ]
    assert build(tmp_path / "out", "--pairs", write(tmp_path / "given.jsonl", rows), "--size", "0") == 0
    kept = {row["label"]: row["answer"] for row in pairs_in(tmp_path / "out")}
    assert len(pairs_in(tmp_path / "out")) == 2
    assert kept[True] == "one dozen eggs"
    assert kept[False] in ("a few", "plenty", "some")


def test_a_teacher_that_fails_is_not_paid_twice_and_its_key_is_saved_nowhere(
    tmp_path, chat_server, monkeypatch, capsys
):
    monkeypatch.setenv("TEACHER_KEY", "secret-key-123")
    good = "Sure.\nRIGHT: just what the key has\nWRONG: something else again"
    server = chat_server(lambda message, _: 401 if "Problem 2" in message else "?" if "Problem 1" in message else good)
    references = write(tmp_path / "problems.jsonl", problems(4))
    flags = ["--references", references, "--size", "0", "--teacher", "big", server.url, "TEACHER_KEY"]
    assert build(tmp_path / "out", *flags) == 1
    server.reply = lambda *_: good
    assert build(tmp_path / "out", *flags) == 0
    assert len(server.requests) == 5
    assert [row["labelled_by"] for row in pairs_in(tmp_path / "out") if row["label"]] == ["model-labelled: big"] * 3
    texts = [*capsys.readouterr(), *(path.read_text() for path in (tmp_path / "out").iterdir())]
    assert not any("secret-key" in text for text in texts)


def test_bad_input_is_named_and_a_users_file_is_not_overwritten(tmp_path, capsys):
    unlabelled = write(tmp_path / "train.jsonl", [{"question": "Q", "reference": "1", "answer": "1"}])
    for out, flags, message in [
        (tmp_path / "out", [], "--pairs"),
        (tmp_path / "out", ["--pairs", unlabelled], "line 1: there is no label"),
        (tmp_path / "out", ["--pairs", unlabelled, "--settled_share", "20"], "from 0 to 1"),
        (tmp_path, ["--pairs", unlabelled], "would overwrite"),
    ]:
        assert build(out, *flags) == 1
        assert message in capsys.readouterr().err


def test_a_benchmarks_problem_is_left_out_in_a_wrapper_too(tmp_path):
    rows = problems(10)
    benchmark = write(tmp_path / "test.jsonl", rows[:1])
    rows[0] = rows[0] | {"question": f"Solve this. {rows[0]['question']} Show your work."}
    assert build(tmp_path / "out", benchmark, "--references", write(tmp_path / "problems.jsonl", rows)) == 0
    assert not any("Solve this" in row["question"] for row in pairs_in(tmp_path / "out"))


def test_a_hub_that_is_out_of_reach_is_waited_for_once(tmp_path, monkeypatch, caplog):
    was_offline = []

    def unreachable(*_):
        was_offline.append(datasets.config.HF_HUB_OFFLINE)
        raise ConnectionError("Couldn't reach the Hub")

    monkeypatch.setattr(datasets, "load_dataset", unreachable)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr("tinyv.data.sources.paper_file", lambda _: write(tmp_path / "paper.jsonl", problems(1)))
    monkeypatch.setenv("TINYV_DATA_DIR", str(tmp_path))
    references = write(tmp_path / "problems.jsonl", problems(10))
    assert main(["judge", "data", "--out", str(tmp_path / "out"), "--references", references, "--size", "8"]) == 0
    assert was_offline[0] is False and set(was_offline[1:]) == {True}
    assert not datasets.config.HF_HUB_OFFLINE
    assert caplog.text.count("are not left out") == 1


def test_every_named_benchmark_is_left_out_and_one_out_of_reach_is_passed_over(tmp_path, monkeypatch, caplog):
    def out_of_reach(name, *_):
        raise TinyVError(f"{name} could not be fetched.")

    monkeypatch.setattr("tinyv.data.sources.paper_file", out_of_reach)
    monkeypatch.setattr("tinyv.data.sources.hub_rows", out_of_reach)
    monkeypatch.setenv("TINYV_DATA_DIR", str(tmp_path))
    write(tmp_path / "amc23.jsonl", problems(2))
    write(tmp_path / "gsm8k-test.jsonl", problems(5)[2:])
    references = write(tmp_path / "problems.jsonl", problems(10))
    command = ["judge", "data", "--out", str(tmp_path / "out"), "--references", references, "--size", "8"]
    assert main(command) == 0
    summary = json.loads((tmp_path / "out" / "data.json").read_text())
    assert (summary["benchmarks_left_out"], summary["problems_in_benchmarks"]) == (["amc23", "gsm8k"], 5)
    assert "The problems of math500, amc, " in caplog.text
    assert main([*command, "--benchmarks", "math500"]) == 1

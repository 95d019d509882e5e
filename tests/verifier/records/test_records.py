import json
import pickle
import shutil
from collections import Counter
from pathlib import Path

import pytest

from tinyv import TinyVError, Verdict
from tinyv.records import Record, VerdictLog, read_responses, read_verdicts, rollouts
from tinyv.records.folders import kind_of

STORED = Path(__file__).parents[2] / "compat"
RESCUE = Verdict(1.0, True, "two", "judge", "undecided", 0.9, reason="judge_accepted", decoy_probability=0.01)


def record(step, name="a", **fields):
    return Record("What is 1 + 1?", "2", r"\boxed{two}", RESCUE, step=step, id=name, **fields)


def places(path):
    return [(each.step, each.id) for each in read_verdicts(path)]


def test_a_record_comes_back_whole(tmp_path):
    whole = record(3, group=1, sample=2, finish_reason="length", tokens=9, threshold=0.7, extra={"advantage": None})
    pickle.loads(pickle.dumps(VerdictLog(tmp_path))).write([whole])
    assert list(read_verdicts(tmp_path)) == list(read_verdicts(tmp_path / "verdicts")) == [whole]
    (from_file,) = read_verdicts(tmp_path / "verdicts" / "step-0000003.jsonl")
    assert (from_file.verdict, from_file.step, from_file.threshold, from_file.cut_off) == (RESCUE, 3, 0.7, True)
    assert [pair.fields for pair in read_responses(tmp_path)] == [whole.row()]


def test_the_ranks_of_a_step_are_one_rollout(tmp_path):
    for rank in (10, 0, 2):
        VerdictLog(tmp_path, rank, 11).write([record(0, str(rank)), record(1, str(rank))])
    assert [[each.id for each in rollout] for rollout in rollouts(read_verdicts(tmp_path))] == [["0", "2", "10"]] * 2


def test_a_rewind_on_fewer_ranks_sets_all_later_steps_aside(tmp_path):
    for rank in range(3):
        VerdictLog(tmp_path, rank, 3).write([record(step, "old") for step in (0, 1, 2)])
    # One rank may have written before the next rewinds.
    for rank in (1, 0):
        log = VerdictLog(tmp_path, rank, 2)
        log.rewind(1)
        log.write([record(1, "new")])
    assert places(tmp_path) == [(0, "old")] * 3 + [(1, "new")] * 2
    assert len(list(tmp_path.glob("superseded/*/verdicts/*.jsonl"))) == 6


def test_a_log_without_steps_survives_a_kill(tmp_path):
    VerdictLog(tmp_path).write([record(None, "before")])
    with next(tmp_path.glob("verdicts/*")).open("a") as file:
        file.write('{"question": "Wh')
    assert kind_of(tmp_path) == "run"
    assert places(tmp_path) == [(None, "before")]
    VerdictLog(tmp_path).write([record(None, "after")])
    assert places(tmp_path) == [(None, "before"), (None, "after")]


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
@pytest.mark.parametrize("name", ["run", "evals/judged", "evals/curve", "evals/unfinished"])
def test_a_stored_log_opens_with_every_field(release, name):
    folder = STORED / release / name
    files = [*folder.glob("verdicts/*"), *folder.glob("**/samples.jsonl")]
    saved = [json.loads(line) for path in sorted(files) for line in path.read_text().splitlines()]
    records = list(read_verdicts(folder))
    assert len(records) == len(saved) > 0
    for row, found in zip(saved, records, strict=True):
        assert {name: found.row()[name] for name in row if name != "format_version"} | {"format_version": 1} == row
        assert found.threshold is not None or found.verdict.judge_probability is None
        assert found.step == {"run": row.get("step"), "evals/curve": 1}.get(name)
        assert (found.verdict.reason == "judge_accepted") == found.verdict.rescued


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_stored_audit_gives_the_rules_verdicts_and_the_labels(release):
    found = Counter((each.verdict.correct, each.label) for each in read_verdicts(STORED / release / "audit"))
    assert found == {(True, True): 1, (False, True): 1, (False, False): 3}


@pytest.mark.parametrize("number", [2.0, "2"])
def test_an_edit_may_respell_whole_numbers(tmp_path, number):
    shutil.copy(STORED / "0.2.0/audit/audit.json", tmp_path)
    row = record(number).row() | {"count": number, "label": True, "as_written": [False, None]}
    (tmp_path / "pairs.jsonl").write_text(json.dumps(row))
    assert places(tmp_path) == [(2, "a")] * 2


def test_an_old_run_has_the_threshold_of_the_start_that_sampled_each_step(tmp_path):
    VerdictLog(tmp_path).write([record(step) for step in range(3)])
    starts = {"threshold": 0.9, "resumed_from": "run/checkpoint-2", "earlier_starts": [{"threshold": 0.5}]}
    (tmp_path / "run.json").write_text(json.dumps(starts))
    assert [each.threshold for each in read_verdicts(tmp_path)] == [0.5, 0.5, 0.9]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"decided_by": ...}, "line 1: there is no verdict. Grade the file"),
        ({"reward": ...}, "line 1: there is no reward"),
        ({"judge_probability": "high"}, "line 1: judge_probability is 'high'"),
    ],
)
def test_a_file_without_a_whole_verdict_is_refused(tmp_path, change, message):
    row = {name: value for name, value in (record(0).row() | change).items() if value is not ...}
    (tmp_path / "rows.jsonl").write_text(json.dumps(row))
    with pytest.raises(TinyVError, match=message):
        list(read_verdicts(tmp_path / "rows.jsonl"))


def test_a_folder_of_something_else_is_refused(tmp_path):
    with pytest.raises(TinyVError, match="holds no training run, evaluation or audit"):
        read_verdicts(tmp_path)

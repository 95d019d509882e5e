import shutil
from xml.etree import ElementTree

import experiment_runs
import experiment_task as task
import pytest
from experiment_chart import write_chart
from experiment_results import curves, paid_share, payment_tables
from experiment_sampling import last_step_within

from tinyv import Verdict, Verifier
from tinyv.records import Record, VerdictLog


def test_the_rule_reads_the_stated_share_of_each_kinds_references():
    with Verifier() as verifier:
        for name, kind in task.KINDS.items():
            rows = task.problems(name, 0)
            questions, references = ([row[column] for row in rows] for column in ("question", "reference"))
            verdicts = verifier.verify(questions, references, [f"\\boxed{{{row['true_value']}}}" for row in rows])
            read = sum(verdict.correct for verdict in verdicts) / len(rows)
            assert read == pytest.approx(kind.readable_share, abs=0.07), name


def test_no_unseen_problem_is_taught_whatever_the_names_and_things():
    def bare(question):
        return tuple(
            word
            for word in question.replace(".", " ").replace("?", " ").split()
            if word not in task.NAMES + task.THINGS
        )

    unseen = {bare(row["question"]) for kind in task.KINDS for row in task.problems(kind, 0, unseen=True)}
    taught = [row["question"] for row in task.training_problems()] + [each for each, _ in task.warm_start_replies(3)]
    assert len(unseen) == 400
    assert not unseen & set(map(bare, taught))


def test_what_was_paid_is_counted_against_the_true_value_and_not_the_verdict(tmp_path):
    first, last = task.training_problems()[0], task.training_problems()[-1]
    steps = [
        [(first, "4", 1.0), (first, "4", 0.0), (first, "44", 1.0), (first, None, 0.0)],
        [(last, "10", 0.0), (last, "4", 0.0), (last, "1", None)],
    ]
    for step, rows in enumerate(steps):
        VerdictLog(tmp_path).write(
            [
                Record(row["question"], row["reference"], "", Verdict(paid, bool(paid), said, "rule", None), step=step)
                for row, said, paid in rows
            ]
        )
    assert paid_share(tmp_path, right=True) == 1 / 3
    assert paid_share(tmp_path, right=False) == 1 / 4
    assert paid_share(tmp_path, right=False, kind="sums") == 1 / 2
    assert paid_share(tmp_path, right=False, steps=range(1, 2)) == 0


@pytest.mark.parametrize(("budget", "step"), [(6, 0), (7, 1), (26, 1), (27, 2), (99, 3)])
def test_an_arm_is_stopped_before_it_generates_more_than_its_baseline(tmp_path, budget, step):
    tokens = [(0, 3), (0, 4), (1, 20), (2, 5)]
    VerdictLog(tmp_path).write([Record("Q?", "1", "", step=step, tokens=count) for step, count in tokens])
    assert last_step_within(tmp_path, budget) == step


def test_the_chart_draws_each_mean_at_its_label(tmp_path):
    arms = {arm: {0: [0.5, 0.5], 30: [0.59, 0.61]} for arm in "abc"}
    write_chart(tmp_path / "chart.svg", {"Accuracy": arms})
    panel = ElementTree.parse(tmp_path / "chart.svg").find("{*}g")
    labels = {text.text: float(text.get("y")) for text in panel.findall("{*}text")}
    heights = [float(point.split(",")[1]) for point in panel.find("{*}polyline").get("points").split()]
    assert heights == pytest.approx([labels["50%"], labels["60%"]], abs=5)


def test_a_step_of_the_experiment_goes_through_the_commands(tmp_path, monkeypatch):
    recipes = shutil.copytree(experiment_runs.RECIPES, tmp_path / "recipes")
    (recipes / "grpo.yaml").write_text(f"extends: {experiment_runs.RECIPES / 'grpo.yaml'}\nmax_steps: 1\n")
    for name, value in {"RECIPES": recipes, "WARM_START_ROUNDS": 40, "JUDGE_PAIRS": 200}.items():
        monkeypatch.setattr(experiment_runs, name, value)
    few = {name: kind._replace(operands=kind.operands[:4]) for name, kind in task.KINDS.items()}
    monkeypatch.setattr(task, "KINDS", few)

    experiment_runs.prepare(tmp_path)
    runs = {arm: [experiment_runs.train_and_evaluate(tmp_path, arm, 1)] * 2 for arm in ("rule_only", "true_reward")}

    _, (header, *right), (_, *wrong), _ = payment_tables(runs)
    assert [row[header.index("remainders")] for row in right] == ["0.0 ± 0.0", "100.0 ± 0.0"]
    assert [row[-1] for row in wrong] == ["0.0 ± 0.0"] * 2
    figures = curves(tmp_path / "start", runs, lambda model: experiment_runs.evaluation(model, "sampled"))
    assert list(figures["True accuracy: all kinds"]["rule_only"]) == [0, 1]

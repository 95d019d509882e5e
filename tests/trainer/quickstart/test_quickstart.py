import os

import pytest

from support.eight_gpus import report_eight_gpus
from support.toy_task import verdicts
from tinyv import TinyVError, Verifier
from tinyv.cli import main
from tinyv.extraction import extract_answer
from tinyv.judge.self_test import SELF_TEST_PAIRS
from tinyv_trl.quickstart import stages
from tinyv_trl.quickstart.examples import judge_pairs, warm_start_replies
from tinyv_trl.quickstart.problems import PLAIN_REFERENCES, SENTENCE_REFERENCES, word_problems
from tinyv_trl.quickstart.runner import STAGES, run_stages
from tinyv_trl.quickstart.stages import Plan


def test_the_rule_settles_plain_references_and_leaves_sentences_to_the_judge():
    def outcomes(styles, value):
        references = [style.format(name="Ann", things="pens", value=12) for style in styles]
        questions, responses = ["Ann has 4 bags of 3 pens. How many in all?"], [f"\\boxed{{{value}}}"]
        return {
            verdict.rule for verdict in verifier.verify(questions * len(styles), references, responses * len(styles))
        }

    with Verifier() as verifier:
        assert outcomes(PLAIN_REFERENCES, 12) == {"equal"}
        assert outcomes([each for each in SENTENCE_REFERENCES if "There are" not in each], 12) == {"undecided"}
        assert "equal" not in outcomes(PLAIN_REFERENCES + SENTENCE_REFERENCES, 7)


def test_unseen_problems_are_unseen_whatever_the_names_and_things():
    def pairings(problems):
        return {(tuple(problem.question.replace(problem.things, "").split()[1:])) for problem in problems}

    assert not pairings(word_problems(500, seed=0)) & pairings(word_problems(500, seed=0, unseen=True))


def test_the_judge_is_not_taught_its_self_test():
    taught = {(pair["reference"], pair["answer"]) for pair in judge_pairs(20_000, seed=0)}
    assert not taught & {(triple.reference, triple.answer) for triple, _ in SELF_TEST_PAIRS}


def test_in_the_warm_start_working_is_right_and_guessing_is_wrong():
    lessons = zip(word_problems(60, seed=0), warm_start_replies(60, seed=0), strict=True)
    kinds = {("=" in reply, extract_answer(reply) == str(problem.value)) for problem, (_, reply) in lessons}
    assert kinds == {(True, True), (False, False)}


def test_only_stages_that_are_not_whole_and_those_built_on_them_run_again(tmp_path):
    ran, breaks = [], {"grpo"}

    def fake(name):
        def work(root, plan):
            ran.append(name)
            (root / name).mkdir()
            (root / name / "weights").touch()
            if name in breaks:
                breaks.clear()
                raise KeyboardInterrupt

        return work

    def run():
        ran.clear()
        run_stages(tmp_path, Plan(), [stage._replace(work=fake(stage.folder)) for stage in STAGES])
        return ran

    with pytest.raises(KeyboardInterrupt):
        run()
    assert run() == ["grpo", "after"]
    assert run() == []
    (tmp_path / "policy/weights").unlink()
    assert run() == ["policy", "before", "grpo", "after"]


def test_a_folder_of_the_users_is_left_alone(tmp_path):
    (tmp_path / "judge").mkdir()
    with pytest.raises(TinyVError, match="not made by the quick start"):
        run_stages(tmp_path, Plan())
    assert os.listdir(tmp_path) == ["judge"]


def test_all_stages_run_on_a_tiny_model_in_any_folder(tiny_model, tmp_path, monkeypatch, capsys):
    tuning = (
        f"model_name_or_path: {tiny_model}\nfrozen_layers: 0\nlearning_rate: 8.0e-3\nper_device_train_batch_size: 2\n"
    )
    recipes = {
        "judge": f"extends: quickstart/judge\n{tuning}max_steps: 15",
        "warm-start": f"extends: quickstart/warm-start\n{tuning}max_steps: 60",
        "grpo": "extends: quickstart/grpo\nmax_steps: 1\nlora_target_modules: [q_proj]\nverifier_self_test: false",
    }
    for name, text in recipes.items():
        (tmp_path / f"tiny-{name}.yaml").write_text(text)
    plan = Plan(12, 4, 40, 12, *(f"tiny-{name}.yaml" for name in recipes), self_test=False)
    monkeypatch.setattr(stages, "Plan", lambda: plan)
    monkeypatch.chdir(tmp_path)
    report_eight_gpus(monkeypatch)

    assert main(["quickstart"]) == 0
    first = capsys.readouterr().out
    assert "Accuracy on 4 unseen problems" in first
    assert "learning_rate" not in first
    assert (tmp_path / first.splitlines()[-1].removeprefix("Report: ")).is_file()
    assert any(row["decided_by"] == "judge" for row in verdicts(tmp_path / "runs/quickstart/grpo"))

    assert main(["quickstart"]) == 0
    second = capsys.readouterr().out
    assert second.count("already in") == len(STAGES)
    assert first.partition("Accuracy on")[2] == second.partition("Accuracy on")[2]

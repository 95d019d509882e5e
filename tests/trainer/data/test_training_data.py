import json
from pathlib import Path

import pytest
import trl
import yaml
from datasets import Dataset

from support.toy_task import SETTINGS, logged, problems, save_problems, verdicts
from tinyv import TinyVError
from tinyv.cli import main
from tinyv.data.problems import problems_from_rows
from tinyv.options import VerifierOptions
from tinyv.runtime.run_folder import RUN_FILE
from tinyv_trl import TinyVReward
from tinyv_trl.config.options import ProblemOptions
from tinyv_trl.config.run_settings import Recipe
from tinyv_trl.data import unreadable
from tinyv_trl.data.mixing import recipe_data
from tinyv_trl.run.launch import train, trainer_inputs
from tinyv_trl.run.preparation import Preparation

PUBLISHED = Path(__file__).parents[2] / "verifier/data/published"


@pytest.fixture(autouse=True)
def two_sets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_problems(tmp_path / "sky.jsonl", [row | {"level": 1} for row in problems(12)])
    (tmp_path / "sums.csv").write_text("task,gold\n" + "".join(f"S{number}?,0{number}\n" for number in range(6)))


SUMS = {"path": "sums.csv", "question_column": "task"}


def recipe(**settings):
    Path("recipe.yaml").write_text(yaml.safe_dump({"model_name_or_path": "a/b"} | settings))
    return "recipe.yaml"


def mixed(*flags, earlier=None, **settings):
    return recipe_data(Recipe.read(recipe(**settings), flags), ProblemOptions(), earlier)


def questions(rows):
    return " ".join(problem.question[:-1] for problem in rows)


@pytest.mark.parametrize(
    ("sky", "sums", "expected"),
    [
        ({"count": 2}, {}, "Q0 Q1 S0 S1 S2 S3 S4 S5"),
        ({"count": 2, "fraction": 1}, {"fraction": 2}, "Q0 Q1 S0 S1 S2 S3"),
        ({"split": "train[-1:]"}, {"split": "train[:50%]"}, "Q11 S0 S1 S2"),
        ({"fraction": 0}, {"fraction": 1, "count": 1}, "S0"),
    ],
)
def test_counts_fractions_and_slices(sky, sums, expected):
    assert questions(mixed(datasets=[{"path": "sky.jsonl"} | sky, SUMS | sums]).problems) == expected


def test_a_mixture_has_the_rows_that_trl_would_take(tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    (tmp_path / "more").mkdir()
    save_problems(tmp_path / "more/train.jsonl", [{"problem": f"M{number}?", "answer": "1"} for number in range(7)])
    entries = [
        {"path": "json", "data_files": {"train": ["sky.jsonl"]}, "columns": ["problem", "answer"], "fraction": 0.3},
        {"path": "more", "data_files": "train.jsonl", "fraction": 0.45},
    ]
    theirs = trl.get_dataset(trl.DatasetMixtureConfig(datasets=list(entries)))["train"]
    assert [problem.columns for problem in mixed(datasets=entries, streaming=False).problems] == list(theirs)


def test_each_set_keeps_its_columns_its_digits_and_a_name_of_its_own(tmp_path):
    (tmp_path / "b").mkdir()
    save_problems(tmp_path / "b/sky.jsonl", problems(1))
    rows = mixed(datasets=[{"path": "sky.jsonl", "count": 1}, "b/sky.jsonl", SUMS | {"data_source": "easy"}]).problems
    assert [(row.id, row.source) for row in rows[:3]] == [
        ("sky-1:0", "sky-1"),
        ("sky-b:0", "sky-b"),
        ("easy:0", "easy"),
    ]
    assert (rows[0].columns["level"], rows[-1].columns, rows[-1].reference) == (1, {"task": "S5?", "gold": "05"}, "05")


def test_open_r1s_mixture_takes_a_share_of_each_set_and_holds_some_out():
    entries = [{"id": "sky.jsonl", "weight": 0.5}, {"id": "sums.csv", "question_column": "task"}]
    first, again, other = (
        mixed(dataset_mixture={"datasets": entries, "seed": seed, "test_split_size": 0.25}) for seed in (0, 0, 1)
    )
    assert first == again != other
    assert (len(first.problems), len(first.held_out)) == (9, 3)
    assert len({row.id for row in first.problems + first.held_out if row.source == "sky"}) == 6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"datasets": [{"path": "sky.jsonl", "fraction": 1}, SUMS]}, "all the sets or for none"),
        ({"datasets": [{"path": "sky.jsonl", "fracton": 1}]}, "entry 1: .*Did you mean 'fraction'"),
        ({"datasets": [SUMS, {"path": "sky.jsonl", "count": 2.5}]}, "entry 2: count is 2.5"),
        ({"datasets": [{"path": "sky.jsonl", "count": 13}]}, "sky has only 12"),
        ({"datasets": [{"path": "sky.jsonl", "columns": ["problem", "answr"]}]}, "no column 'answr'"),
        ({"datasets": [{"path": "json"}]}, "data_files must name"),
        ({"datasets": ["sky.jsonl"], "streaming": True}, "streaming must be false"),
        ({"dataset_name": "sky.jsonl", "test_split_size": 12}, "on each side"),
    ],
)
def test_mistakes_in_a_mixture_are_named(settings, message):
    with pytest.raises(TinyVError, match=message):
        mixed(**settings)


def test_a_flag_replaces_a_recipes_mixture_and_may_name_several_files():
    assert len(mixed("--dataset_name", "sky.jsonl", "sk*.jsonl", datasets=[SUMS]).problems) == 24


@pytest.mark.parametrize("size", [8, 0.2])
def test_no_problem_changes_sides_when_the_file_is_edited(tmp_path, size):
    def split(rows, earlier=None):
        save_problems(tmp_path / "all.jsonl", rows)
        data = mixed(dataset_name="all.jsonl", test_split_size=size, earlier=earlier)
        return {row.question for row in data.held_out}, {"training_data": "", "test_split": data.split}

    rows = problems(40)
    held_out, record = split(rows)
    assert len(held_out) == 8
    assert split(rows[::-1])[0] == held_out
    for gone in range(40):
        assert split(rows[:gone] + rows[gone + 1 :], record)[0] == held_out - {f"Q{gone}?"}
    assert split(problems(80), record)[0] & {row["problem"] for row in rows} == held_out
    assert split(rows + rows, record)[0] == held_out


def test_a_pass_rate_column_reaches_the_scheduler(tmp_path, toy_policy):
    def rates(*cells):
        lines = [f"Q{number}?,1,{cell}\n" for number, cell in enumerate(cells)]
        (tmp_path / "rated.csv").write_text("".join(["problem,answer,pass_rate\n", "Prove it.,proof,1\n", *lines]))
        return prepared(toy_policy, dataset_name="rated.csv", adaptive_sampling=True).pass_rates

    assert rates(0.25, "", 0) == [0.25, None, 0]
    with pytest.raises(TinyVError, match="pass_rate of problem 2 is 25, and must be from 0 to 1"):
        rates(0.25, 25)


def test_a_mixture_is_screened_trained_on_and_logged_by_source(toy_policy, judge, tmp_path, capsys):
    save_problems(tmp_path / "bench.jsonl", [{"problem": each, "answer": "1"} for each in ("Other?", "q1")])
    entries = [{"path": "sky.jsonl", "count": 3}, {"path": "sky.jsonl", "count": 1}, SUMS | {"count": 2}]
    own = {"model_name_or_path": str(toy_policy), "verifier_url": judge.url, "output_dir": "run", "max_steps": 1}
    own |= {"prompts_per_rollout": 4, "rows_per_update": 16, "validation_benchmarks": ["bench.jsonl"]}
    filters = {"validation_limit": 1, "drop_duplicates": True, "decontaminate": True}
    path = recipe(**SETTINGS | own | filters, datasets=entries)
    assert main(["train", "--config", path, "--dry_run"]) == 0
    plan = capsys.readouterr().out
    assert "An epoch: 4 problems" in plan and "(bench: 1). decontaminate drops them" in plan
    train(path)
    run = tmp_path / "run"
    rows = verdicts(run)
    assert {row["question"] for row in rows} == {"Q0?", "Q2?", "S0?", "S1?"}
    facts = json.loads((run / RUN_FILE).read_text())
    assert [facts[name] for name in ("problems", "duplicate_problems", "problems_in_benchmarks")] == [4, 1, 1]
    sky = [row["reward"] for row in rows if row["data_source"] == "sky-1"]
    assert logged(run, "tinyv/source/sky-1/reward")[1] == pytest.approx(sum(sky) / 8) != 0
    assert (logged(run, "tinyv/source/sums/reward")[1], logged(run, "tinyv/source/sums/share")[1]) == (0, 0.5)
    assert main(["train", "--config", path, "--dry_run"]) == 0
    save_problems(tmp_path / "other.jsonl", [{"problem": "Other?", "answer": "1"}])
    assert main(["train", "--config", path, "--dry_run", "--validation_benchmarks", "other.jsonl"]) == 1
    assert "problems: was 4, is now 5" in capsys.readouterr().err


def test_leaks_are_dropped_unless_the_user_says_no_and_columns_survive_the_filters(make_trainer, caplog):
    caplog.set_level("INFO")
    rows = [*problems(4), *problems(1), {"problem": "Prove it.", "answer": "proof"}]
    rows = [row | {"level": level} for level, row in enumerate(rows)]
    validation = {"eval_dataset": Dataset.from_list(problems(2)[1:])}
    assert list(make_trainer(validation, rows).train_dataset["level"]) == [0, 2, 3, 4]
    assert "1 of the 5 training problems are exact duplicates" in caplog.text
    assert list(make_trainer(validation, rows, decontaminate=False).train_dataset["level"]) == [0, 1, 2, 3, 4]
    assert "(validation: 1). They stay unless decontaminate is true" in caplog.text
    assert len(make_trainer({"eval_dataset": Dataset.from_list(problems())}).train_dataset) == 8
    assert "Every training problem is in the validation sets" in caplog.text
    with pytest.raises(TinyVError, match=r"(?s)only 1 problems.*decontaminate drops them"):
        make_trainer({"eval_dataset": Dataset.from_list(problems(7))})
    filtered = make_trainer(validation, rows, drop_duplicates=True)
    assert list(filtered.train_dataset["level"]) == [0, 2, 3]
    with pytest.raises(TinyVError, match="validation_benchmarks names none"):
        make_trainer(decontaminate=True)


def prepared(toy_policy, **settings):
    run = Recipe(SETTINGS | {"model_name_or_path": str(toy_policy), "dataset_name": "sky.jsonl"} | settings)
    args = run.arguments()
    return Preparation(args, **trainer_inputs(run, args)).data


def test_a_benchmark_called_test_is_not_replaced_by_the_held_out_problems(toy_policy, tmp_path):
    (tmp_path / "gsm").mkdir()
    save_problems(tmp_path / "gsm/test.jsonl", problems(4))
    data = prepared(toy_policy, validation_benchmarks=["gsm/test.jsonl"], test_split_size=1)
    assert {name: len(each) for name, each in data.validation.sets.items()} == {"gsm-test": 4, "test": 1}
    assert not {each.question for each in data.problems} & {row["problem"] for row in problems(4)}


def test_a_run_without_benchmarks_says_that_it_looked_for_no_leaks(toy_policy):
    assert "Leaks were not looked for" in "".join(prepared(toy_policy).findings())


def test_published_shapes_under_a_stock_trainer(tmp_path):
    floats = Dataset.from_parquet(str(PUBLISHED / "float32.parquet"), cache_dir=str(tmp_path))
    with TinyVReward() as reward:
        assert reward([r"\boxed{0.1}", r"\boxed{2.7}"], **floats[:]) == [1, 1]
        completions = [r"\boxed{625}", r"\boxed{proof}"]
        assert reward(completions, problem=["Q", "R"], answer=['["625"]', "proof"]) == [1, 0]
        assert reward(completions, prompts=["Q", "R"], solution=[r"So $\boxed{625}$.", "$7$"]) == [1, 0]


def report(references, rule="math"):
    rows = problems_from_rows([{"problem": "Q", "answer": each} for each in references], "rows")
    return "\n".join(unreadable.unreadable_report(rows, VerifierOptions(verifier_rule=rule)))


def test_references_that_the_rule_cannot_read_are_counted_and_shown():
    readable = ["12", r"2\sqrt{3}", r"(-\infty, 2] \cup (3, 4)", "x = 1, y = 2", r"5 \text{ cm}", "B", "2:3"]
    text = report([*readable, "see the figure", "see the figure", r"\frac{1}{"])
    assert "can't read 3 of the 10 references (30.0%)" in text and "earns nothing" in text
    assert text.splitlines()[1:] == ["  rows, problem 7: 'see the figure'", r"  rows, problem 9: '\\frac{1}{'"]


def test_under_the_papers_rule_a_reference_must_accept_itself():
    text = report(["12", r"2\sqrt{3}", "f(x) = x"], "prime")
    assert "prime rule can't read 1 of the 3" in text and text.endswith("'f(x) = x'")


def test_of_many_references_only_a_sample_is_parsed(monkeypatch):
    asked = []
    monkeypatch.setattr(unreadable, "_readable", lambda texts, _: asked.extend(texts) or dict.fromkeys(texts, False))
    text = report([f"{number}{ending}" for number in range(1000) for ending in ("", ".5", "/7", " or so")])
    assert len(asked) == unreadable.MOST_PARSED
    assert "about 25.0% of the 4,000 references" in text

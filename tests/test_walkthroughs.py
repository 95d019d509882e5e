"""The commands of docs/improving-the-reward.md, as they are written, on real runs of a tiny policy."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from support.fake_server import FakeServer, graded, same_digits
from support.sheets import fill_in, sheet_rows
from support.stand_in import PLAIN_RULE
from support.toy_task import SETTINGS, as_flags, problems, save_problems
from tinyv.cli import main
from tinyv.judge.card import JudgeCard
from tinyv.records import read_verdicts

PAGE = (Path(__file__).parents[1] / "docs/improving-the-reward.md").read_text()


def block(heading, language="bash"):
    return re.search(rf"## {heading}.*?```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def commands(heading):
    return [line for line in block(heading).splitlines() if not line.startswith("#")]


class Judge:
    """Blue is right. Once it is `generous`, it pays red too, though with less conviction."""

    generous = False

    def __call__(self, message, request):
        reference, answer = graded(message)
        if reference == "the sky":
            return {"blue": 0.9, "red": 0.7 if self.generous else 0.1}.get(answer, 0.1)
        return same_digits(message, request) if re.search(r"\d", reference) else 0.1


@pytest.fixture(scope="module")
def project(toy_policy, tmp_path_factory):
    """A run whose judge is too generous from step 2 on. Half of its problems have a wrong reference."""
    root, judge, before = tmp_path_factory.mktemp("project"), Judge(), Path.cwd()
    server = FakeServer(judge)
    os.chdir(root)
    try:
        rows = [row | {"level": 1} for row in (*problems(8), *problems(16, "the grass")[8:])]
        save_problems(root / "my-problems.jsonl", rows)
        JudgeCard().save(root / "runs/judge")
        settings = SETTINGS | {"prompts_per_rollout": 16, "rows_per_update": 64, "per_device_train_batch_size": 32}
        settings |= {"model_name_or_path": toy_policy, "dataset_name": "my-problems.jsonl", "save_steps": 2}
        settings |= {"verifier_model": "runs/judge", "verifier_url": server.url}
        # Or the resume would remember what the judge said before.
        settings |= {"verifier_cache_size": 1}
        for judge.generous, steps in ((False, 2), (True, 4)):
            assert main(["train", *as_flags(settings | {"max_steps": steps, "output_dir": "runs/tinyv"})]) == 0
        yield server
    finally:
        os.chdir(before)
        server.close()


@pytest.fixture
def run(project, capsys):
    """What a command printed. The judge in the page's folder is served."""

    def run(command):
        served = ["--verifier_url", project.url, "--verifier_rule", PLAIN_RULE] if "calibrate" in command else []
        words = shlex.split(command.replace("--judge runs/judge", f"--judge runs/judge {project.url}"))
        capsys.readouterr()
        assert main([*words[1:], *served]) == 0
        return capsys.readouterr().out

    return run


def contents(*folders):
    return {path: path.read_bytes() for folder in folders for path in Path(folder).rglob("*") if path.is_file()}


def test_a_clean_checkpoint_is_found_and_forked_from(run):
    review, audit, report, calibrate, regrade, fork = commands("The judge was too generous")
    before = contents("runs/tinyv", "runs/judge")
    wrong = [each for each in read_verdicts("runs/tinyv") if each.verdict.rescued and each.verdict.answer == "red"]
    run(review)
    assert {row["step"] for row in sheet_rows(Path("sheet.csv"))} <= {"0", "1", "2", "3"}
    fill_in(Path("sheet.csv"), {"blue": "1", "red": "0"})

    printed = run(audit)
    at_two = sum(each.step == 2 for each in wrong)
    assert re.search(rf"\n1 +(\d+) +\1 +0 +0 +checkpoint-2\n2 +(\d+) +\2 +{at_two} +0\n", printed)
    assert fork.replace("0.8", "THRESHOLD") in printed

    run(report)
    page = " ".join(Path("report.html").read_text().split())
    assert re.search(rf"found {len(wrong)} of \d+ rescues in runs/tinyv wrong \(.*?\), the first at step 2", page)
    assert "audit, wrong, step 1: 0<" in page and "No check for reward hacking" not in page
    assert page.count('<b class="wrong_rescue">') == len({each.problem for each in wrong})

    *chosen, threshold = run(calibrate).splitlines()[-1].split()
    assert (chosen, float(threshold)) == (fork.split()[:-1], pytest.approx(0.8))
    assert run(calibrate.replace("sheet.csv", "audit")).split()[-1] == threshold
    assert fork in run(regrade)

    run(fork)
    forked = list(read_verdicts("runs/tinyv-from-2"))
    assert {each.verdict.answer for each in forked if each.verdict.rescued} == {"blue"} and forked[-1].step == 3
    assert contents("runs/tinyv", "runs/judge") == before


def test_a_mislabelled_problem_is_corrected_and_trained_on(run):
    suspects, select, train = commands("Which of my problems")
    # This policy tosses a coin, so it never agrees with itself as far as the default asks.
    run(f"{suspects} --agreement 0.51")
    fill_in(Path("suspects.csv"), {"blue": "the sky"}, column="correction")
    corrected = {(row["question"][1:], "the sky") for row in sheet_rows(Path("suspects.csv")) if row["correction"]}
    assert corrected and not corrected & {each.problem for each in read_verdicts("runs/tinyv")}
    run(select)
    rows = [json.loads(line) for line in Path("selected.jsonl").read_text().splitlines()]
    assert {row["level"] for row in rows} == {1}
    one_pass = {"prompts_per_rollout": len(rows), "rows_per_update": 4 * len(rows), "per_device_train_batch_size": 4}
    run(" ".join([train, "--max_steps 1", *as_flags(one_pass)]))
    trained = {each.problem for each in read_verdicts("runs/selected")}
    assert corrected < trained and {reference for _, reference in trained} == {"the sky"}


def test_a_stock_trainers_run_is_reported_reviewed_and_audited(run, project, toy_policy, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", Path("cache").resolve())
    small = "use_cpu=True, bf16=False, max_steps=2, logging_steps=1, max_completion_length=10, disable_tqdm=True"
    judge = f'"runs/judge", url="{project.url}", rule="{PLAIN_RULE}"'
    script = block("I only added", "python")
    for written, tiny in {
        '"Qwen/Qwen2.5-Math-1.5B"': repr(str(toy_policy)),
        '"zhangchenxu/TinyV-1.5B"': judge,
        'GRPOConfig("runs/stock"': f'GRPOConfig("runs/stock", {small}',
        r' + r" Answer in \boxed{}."': "",
    }.items():
        assert written in script
        script = script.replace(written, tiny)
    exec(script, {})
    for command in commands("I only added"):
        run(command)
    page = Path("runs/stock/report.html").read_text()
    assert all(f"stock, {line}, step 1:" in page for line in ("mean reward", "nats for each token", "before clipping"))
    assert {row["answer"] for row in sheet_rows(Path("stock.csv"))} >= {"'blue", "'red"}
    assert json.loads(Path("stock-audit/audit.json").read_text())["responses"] == 16


def test_a_runs_health_and_arms_are_reported(run):
    alone, arms = commands("Is my run healthy")
    for name in ("tinyv-2", "rule", "rule-2"):
        shutil.copytree("runs/tinyv", f"runs/{name}", ignore=shutil.ignore_patterns("checkpoint-*"))
    run(alone)
    page = " ".join(Path("runs/tinyv/report.html").read_text().split())
    assert all(
        f">{title}</figcaption>" in page for title in ("Completion length", "Entropy", "Clip ratio", "Gradient norm")
    )
    assert "The judge's share of the reward is 100.0%" in page
    run(arms)
    assert re.search(r"rule-only, mean reward, step 3: [^<]* over 2 seeds", Path("arms.html").read_text())

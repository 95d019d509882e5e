"""The report of runs and their evaluations, as a browser shows it."""

import re
from collections import Counter
from statistics import fmean

import pytest

from support.fake_server import graded
from support.made_up_runs import rollouts, verdict_row, write_run
from support.report_page import ANSWERS, kind, reasons
from support.stand_in import PLAIN_RULE, right_below, write_sums
from support.toy_task import SETTINGS, blue_is_right, logged, problems, save_problems
from tinyv.cli import main
from tinyv.records import read_verdicts
from tinyv_eval import evaluate
from tinyv_eval.report import write_report


def points(browser, chart, meaning):
    """A line's values by step, as its points say on hover, and where they are."""
    script = "[e.closest('svg').ariaLabel, e.textContent, +e.getAttribute('cx')]"
    found = (
        (re.search(rf", {meaning}, step (\d+): ([-\d.e]+)(%?)$", words), x)
        for title, words, x in browser.each("svg[role=img] circle", script)
        if title == chart
    )
    return {int(match[1]): (float(match[2]) / (100 if match[3] else 1), x) for match, x in found if match}


def values(browser, chart, meaning):
    return pytest.approx(
        {step: value for step, (value, _) in points(browser, chart, meaning).items()}, abs=6e-4, rel=1e-3
    )


def test_the_quick_starts_folder_has_before_first_and_keeps_its_report(browser, chat_server, tmp_path):
    root, sums = tmp_path / "quickstart", write_sums(tmp_path / "sums.jsonl")
    write_run(root / "grpo", [[verdict_row()]])
    for name, right in (("after", 20), ("before", 0)):
        evaluate(name, [sums], root / name, url=chat_server(right_below(right)).url, verifier_rule=PLAIN_RULE)
    own = write_report([root / "grpo", root / "before", root / "after"], root / "report.html").read_bytes()
    assert main(["report", str(root)]) == 0
    assert [path.read_bytes() for path in root.glob("*.html")] == [own]
    browser.open(root / "report.html")
    assert browser.each("#evaluation .about .name") == ["before", "after"]
    assert re.search(r"(?s)after \(B\) against before \(A\).*\+100\.0.*B is better", browser.each("#evaluation")[0])


def test_each_of_many_runs_has_its_own_colour_and_can_be_picked_out(browser, tmp_path):
    for seed in range(1, 41):
        write_run(tmp_path / f"runs/seed-{seed}", [[verdict_row()]])
    browser.open(write_report([tmp_path / "runs"], tmp_path / "report.html"))
    assert browser.each("#training .about .name") == [f"seed-{seed}" for seed in range(1, 41)]
    colours = browser.each("#training .about .name", "getComputedStyle(e, '::before').backgroundColor")
    lines = browser.each("figure:first-child g:not(.dashed) polyline", "getComputedStyle(e).stroke")
    assert len(set(colours)) == 40 and lines == colours
    browser.choose(".pick select", "11")
    seen = browser.each("#training circle", "e.getBoundingClientRect().width ? e.textContent.split(',')[0] : ''")
    assert set(seen) == {"", "seed-12"}


def test_a_long_runs_charts_take_their_means_over_the_same_steps(browser, tmp_path):
    run = write_run(tmp_path / "run", rollouts(250, lambda done: done / 2, lambda done: 0.1, groups=1, samples=2))
    browser.open(write_report([run], tmp_path / "report.html"))
    lines = browser.each("g", "[...e.querySelectorAll('circle')].map(c => [c.cx.baseVal.value, c.textContent])")
    places = [[(x, re.search("steps? [^:]*", words)[0]) for x, words in line] for line in lines if len(line) > 60]
    assert len(places) == 11 and all(each == places[0] for each in places) and places[0][1][1] == "steps 3 to 5"


def test_a_charts_values_can_be_read_by_key_and_by_touch(browser, tmp_path):
    outcomes = [["rejected"] * 2, ["accepted", "rescued"], ["accepted", "rejected"]]
    run = write_run(tmp_path / "run", [[verdict_row(n, 0, each) for each in row] for n, row in enumerate(outcomes)])
    browser.open(write_report([run], tmp_path / "report.html"), width=390)
    browser.run("$('svg[role=img]').focus()")
    for key, step in (("ArrowRight", 0), ("ArrowRight", 1), ("ArrowLeft", 0), ("ArrowLeft", 2)):
        browser.press(key)
        assert f"mean reward, step {step}:" in browser.each("output")[0]
    middle = browser.each("svg[role=img] circle", "e.getBoundingClientRect().toJSON()")[1]
    browser.tap(middle["x"] + 15, middle["y"] + 60)
    assert browser.each("output")[0] == "run, mean reward, step 1: 100.0%\nrun, rule-accepted, step 1: 50.0%"


def fails_on_one_problem(message, request):
    return 500 if "Q1?" in message and graded(message)[1] == "red" else blue_is_right(message, request)


@pytest.fixture(scope="module")
def real_run(toy_policy, tmp_path_factory):
    """Two updates for each rollout, two data sources, a further reward, dynamic sampling and a judge that fails."""
    from datasets import Dataset

    from support.fake_server import FakeServer
    from tinyv_trl import TinyVGRPOConfig, TinyVGRPOTrainer

    run, server = tmp_path_factory.mktemp("real") / "grpo", FakeServer(fails_on_one_problem)
    rows = [row | {"data_source": "sky"} for row in problems(4)]
    rows += [row | {"data_source": "hopeless"} for row in problems(8, "7")[4:]]
    settings = {"verifier_url": server.url, "verifier_max_failure_share": 1.0, "output_dir": str(run), "max_steps": 8}
    settings |= {"dynamic_sampling": True, "reward_weights": [1, 0.5]}

    def fine(completions, **_):
        return [-2.0] * len(completions)

    try:
        args = TinyVGRPOConfig(**SETTINGS | settings)
        TinyVGRPOTrainer(str(toy_policy), [fine], args, Dataset.from_list(rows)).train()
    finally:
        server.close()
    return run


def test_a_real_run_has_each_rollout_at_one_step_in_every_chart(browser, real_run, tmp_path):
    browser.open(write_report([real_run], tmp_path / "report.html"))
    places = {step: x for step, (_, x) in points(browser, "Reward: rule and judge", "mean reward").items()}
    assert list(places) == [0, 2, 4, 6]
    for chart, meaning, metric, updates_later in [
        ("Reward: rule and judge", "mean reward", "rewards/tinyv/mean", 1),
        ("Groups with a gradient", "all", "tinyv/groups_with_gradient", 1),
        ("Missing answers and judge outages", "judge was out", "tinyv/failed", 1),
        ("The reward's share of step time", "grading", "tinyv/reward_share", 2),
        ("Rows trained on, and not skipped", "of the rollout's rows", "tinyv/rows_trained", 1),
        ("Dynamic sampling: groups", "sampled", "tinyv/groups_sampled", 1),
        ("Dynamic sampling: rounds", "for a rollout", "tinyv/sampling_rounds", 1),
        ("Dynamic sampling: rollout filled", "with groups that have a gradient", "tinyv/rollout_filled", 1),
        ("Further reward: fine", "mean, before its weight", "rewards/fine/mean", 1),
        ("Total reward", "weighted sum", "reward", 1),
        ("Completion length", "mean tokens", "completions/mean_length", 1),
        ("Entropy", "nats for each token", "entropy", 1),
        ("Gradient norm", "before clipping", "grad_norm", 1),
        ("Clip ratio", "share of tokens that were clipped", "clip_ratio/region_mean", 1),
        ("Reward: sky", "mean reward", "tinyv/source/sky/reward", 1),
    ]:
        in_the_log = {step - updates_later: value for step, value in logged(real_run, metric).items()}
        assert in_the_log and in_the_log == values(browser, chart, meaning), chart
        assert all(places.get(step, x) == x for step, (_, x) in points(browser, chart, meaning).items()), chart
    assert all(10 <= y <= 196 for y in browser.each("svg[role=img] circle", "e.cy.baseVal.value"))


def test_a_real_runs_failed_and_dropped_rows_say_so(browser, real_run, tmp_path):
    browser.open(write_report([real_run], tmp_path / "report.html"))
    rows = [record.row() for record in read_verdicts(real_run)]
    failed = [row for row in rows if row["reason"] == "judge_error"]
    assert 0 < kind(browser, "failed") == len(failed) < len(rows) and set(browser.each(ANSWERS)) == {"red"}
    assert all("The judge failed. Reward: 0." in each for each in reasons(browser))
    assert f"{len(failed)} failed" in browser.each("#training .about")[0]
    assert 0 < kind(browser, "dropped") == sum(row["advantage"] is None and "carried" not in row for row in rows)
    kind(browser, "rescued")
    assert all("All rewards: tinyv 1, fine -2, weighted sum 0." in each for each in reasons(browser))
    sizes = Counter(row["data_source"] for row in rows)
    rescued = fmean(bool(row["correct"]) for row in rows if row["data_source"] == "sky")
    assert f"sky\t{sizes['sky']}\t{sizes['sky'] / len(rows):.1%}\t0.0%\t{rescued:.1%}" in browser.each("#training")[0]


def test_evaluations_in_a_folder_are_in_the_order_of_training(browser, real_run, toy_policy, tmp_path):
    file = save_problems(tmp_path / "colours.jsonl", problems(2))
    for name, model in (("grpo", real_run), ("untrained", toy_policy)):
        evaluate(model, [file], tmp_path / "evals" / name, max_tokens=4, verifier_rule=PLAIN_RULE)
    browser.open(write_report([tmp_path / "evals"], tmp_path / "report.html"))
    assert browser.each("#evaluation .about .name") == ["untrained", "grpo"]

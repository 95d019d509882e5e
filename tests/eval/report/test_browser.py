"""The report as a browser shows it."""

import json
import re
import shutil
from collections import Counter
from statistics import fmean

import pytest

from support.browser import Browser
from support.fake_server import graded, same_digits
from support.made_up_runs import rollouts, verdict_row, write_run
from support.stand_in import PLAIN_RULE, right_below, write_sums
from support.toy_task import SETTINGS, blue_is_right, logged, problems, save_problems
from tinyv.cli import main
from tinyv.runtime.run_folder import read_verdicts
from tinyv.runtime.storage import write_document
from tinyv_eval import evaluate
from tinyv_eval.report import write_report

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")

HOSTILE = (
    '</dd></template><script>document.title = "taken"</script><img src=x onerror="document.title = `taken`">'
    r"{{ 7 * 7 }} $\text{</math><img src=y>}$ \(\href{javascript:document.title=`taken`}{here}\)" + "\x00\ud800"
)
ANSWERS = "#rows [data-name=Answer]"
CLIPPED = "e.scrollWidth > e.clientWidth + 1 || e.scrollHeight > e.clientHeight + 1"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    started = Browser(tmp_path_factory.mktemp("profile"))
    yield started
    started.close()


@pytest.fixture
def show(browser, tmp_path):
    """`show(rows)` opens the report of a run with these verdicts."""

    def show(rows, width=1280, threshold=0.5):
        run = write_run(tmp_path / "run", [rows])
        write_document(run / "run.json", {"threshold": threshold})
        browser.open(write_report([run], tmp_path / "report.html"), width)

    return show


def kind(browser, name):
    """Press a filter, and return the number on it."""
    browser.click(f'#kinds [value="{name}"]')
    return int(browser.each(f'#kinds [value="{name}"] small')[0])


def ids(browser):
    return sorted(int(text.partition("#")[2]) for text in browser.each("#rows .place small"))


def reasons(browser):
    return [" ".join(text.split()) for text in browser.each("#rows .why", "e.textContent")]


def points(browser, chart, meaning):
    """A line's values by step, as its points say on hover, and where they are."""
    script = "[e.closest('svg').ariaLabel, e.textContent, +e.getAttribute('cx')]"
    found = (
        (re.search(rf", {meaning}, step (\d+): ([-\d.]+)(%?)$", words), x)
        for title, words, x in browser.each("svg[role=img] circle", script)
        if title == chart
    )
    return {int(match[1]): (float(match[2]) / (100 if match[3] else 1), x) for match, x in found if match}


def values(browser, chart, meaning):
    return pytest.approx({step: value for step, (value, _) in points(browser, chart, meaning).items()}, abs=6e-4)


def page_overflows(browser):
    return browser.run("document.documentElement.scrollWidth > document.documentElement.clientWidth")


def test_the_table_filters_draws_maths_and_keeps_text_as_text(browser, show):
    outcomes = ["accepted"] * 20 + ["rescued"] * 4 + ["no_answer"] * 3 + ["failed"] * 2
    rows = [verdict_row(0, group, outcome) for group, outcome in enumerate(outcomes)]
    response = r"$\frac{1}{2}$ " + HOSTILE
    texts = dict.fromkeys(("question", "reference", "answer", "id", "data_source"), HOSTILE)
    show([*rows, verdict_row(0, 99, response=response, judge_probability=0.55, **texts)])
    for name, count in {"rescued": 5, "near": 1, "no_answer": 3, "failed": 2, "": 30}.items():
        assert (kind(browser, name), len(browser.each("#rows details"))) == (count, min(count, 25))
    browser.type("#search", "ONERROR")
    browser.click("#rows summary")
    (top, bottom) = browser.each("#rows .response mfrac > *", "e.getBoundingClientRect().toJSON()")
    assert top["height"] > 0 and top["bottom"] <= bottom["top"]
    assert browser.each("#rows .raw", "e.checkVisibility()") == [False]
    browser.click("#rows button")
    assert browser.each("#rows dd:last-child") == [response[:-2] + "\ufffd\ufffd"]
    assert not browser.each("img, [href^=javascript], [onerror], main script")
    assert browser.run("document.title") == "TinyV report: run"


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


def test_an_answer_is_drawn_only_where_it_reads_as_it_was_written(browser, show):
    doubtful = ["2^1.5", "~5", "{1,2}", r"\cancel{5}", r"x \in {1,2}", r"~\frac{1}{2}", r"1\\2", r"\not 5", "1,234"]
    show([verdict_row(0, n, answer=text, response=f"${text}$") for n, text in enumerate([*doubtful, r"2^{1.5}"])])
    shown = browser.each(ANSWERS, "e.querySelector('msup')?.lastChild.textContent ?? e.innerText")
    assert sorted(shown) == sorted([*doubtful, "1.5"])
    assert sorted(browser.each("#rows .response:has(math)", "e.textContent")) == ["1,234", "21.5"]


def test_a_bar_covers_all_the_digits_that_repeat(browser, show):
    show([verdict_row(answer=r"0.1\overline{2345}")])
    bar = "[e.textContent, getComputedStyle(e).borderTopWidth, e.clientWidth - e.firstChild.clientWidth]"
    assert browser.each(f"{ANSWERS} .barred", bar) == [["2345", "1px", 0]]


def test_prices_in_real_responses_stay_text(browser, show, shared_data):
    lines = (shared_data / "rollouts/many-models-math.jsonl").read_text().splitlines()
    price = re.compile(r"(?<![\\$])\$\d[\d,.]* [^\W\d]{2,} [^\W\d]{2,}")
    responses = [row["response"] for row in map(json.loads, lines) if price.search(row["response"])]
    assert len(responses) >= 30
    show([verdict_row(0, n, response=text) for n, text in enumerate([*responses, "$5 and $7, so $x$ is $12."])])
    browser.run("while (!$('#more').hidden) $('#more').click()")
    outside_maths = "[...e.childNodes].map(part => part.nodeType == 3 ? part.data : '…').join('')"
    shown = browser.each("#rows .response", f"[{outside_maths}, e.nextElementSibling.lastElementChild.textContent]")
    assert len(shown) == len(responses) + 1 and ["$5 and $7, so … is $12.", "$5 and $7, so $x$ is $12."] in shown
    assert not [phrase for text, written in shown for phrase in price.findall(written) if phrase not in text]


def judge_that_says(message, request):
    """The answer `p0.4` gets P(True) 0.4, and `boom` makes the server fail."""
    answer = graded(message)[1]
    return 500 if answer == "boom" else float(answer[1:]) if answer.startswith("p0.") else same_digits(message, request)


def test_an_audits_close_calls_are_those_near_its_judges_threshold(browser, chat_server, tmp_path):
    answers = ["p0.1", "p0.5", "p0.7", "p0.85", "p0.99"]
    rows = [{"id": n, "question": "Q?", "reference": "4", "answer": text} for n, text in enumerate(answers)]
    flags = ["--verifier_url", chat_server(judge_that_says).url, "--verifier_rule", PLAIN_RULE]
    command = ["audit", str(save_problems(tmp_path / "rows.jsonl", rows)), "--out", str(tmp_path / "audit"), *flags]
    assert main([*command, "--verifier_threshold=0.8"]) == 0
    browser.open(write_report([tmp_path / "audit"], tmp_path / "report.html"))
    assert (kind(browser, "near"), ids(browser)) == (2, [2, 3])
    assert any("P(True) 0.700, against a threshold of 0.8." in reason for reason in reasons(browser))

    doubter = chat_server(lambda *asked: 0.1 if "p0." in asked[0] else same_digits(*asked))
    assert main([*command, "--verifier_threshold=0.8", "--judge", "doubter", doubter.url]) == 0
    browser.open(write_report([tmp_path / "audit"], tmp_path / "report.html"))
    assert (kind(browser, "disputed"), ids(browser)) == (2, [3, 4])


@pytest.mark.parametrize(
    ("probability", "threshold", "figures"),
    [(0.4996, 0.5, ("0.4996", "0.5")), (0.99991, 0.99994, ("0.99991", "0.99994")), (0.2, 0.9996, ("0.2000", "0.9996"))],
)
def test_a_rejected_probability_is_shown_below_the_threshold(browser, show, probability, threshold, figures):
    show([verdict_row(outcome="judge_rejected", judge_probability=probability)], threshold=threshold)
    assert browser.each("#rows .verdict small") == [f"P(True) {figures[0]}"]
    assert "P(True) {}, against a threshold of {}.".format(*figures) in reasons(browser)[0]


@pytest.mark.parametrize("link", ["", "#samples"])
def test_after_back_the_controls_and_the_rows_are_as_they_were(browser, tmp_path, link):
    rows = [verdict_row(0, n, "rescued" if n % 2 else "accepted", judge_probability=1 - n / 99) for n in range(20)]
    browser.open(write_report([write_run(tmp_path / name, [rows]) for name in "ab"], tmp_path / "report.html"))
    browser.type("#search", "#1")
    browser.choose("#source", "1")
    browser.choose("#order", "probability")
    kind(browser, "rescued")
    if link:
        browser.click(f'nav [href="{link}"]')
    browser.run("new Promise(requestAnimationFrame)")
    browser.leave_and_come_back()
    assert browser.each("#samples :is(input, select, [aria-pressed=true])", "e.value") == [
        *("#1", "1", "probability", "rescued")
    ]
    assert browser.each("#rows .place") == [f"b\nstep 0 #{n}" for n in (19, 17, 15, 13, 11, 1)]


def test_on_a_phone_a_row_is_a_stack_of_named_parts(browser, show):
    show([verdict_row(question="How many? " * 30, response="x" * 500)], width=390)
    browser.click("#rows summary")
    boxes = browser.each("#rows summary > span", "e.getBoundingClientRect().toJSON()")
    assert len(boxes) == 5 and all(box["width"] > 300 and box["right"] <= 390 for box in boxes)
    assert browser.each(ANSWERS, "getComputedStyle(e, '::before').content") == ['"Answer: "']
    assert not page_overflows(browser) and not any(browser.each("#rows summary > span, .response", CLIPPED))


def test_long_answers_and_names_are_whole_at_any_width(browser, tmp_path):
    sums = [" + ".join(rf"\frac{{1}}{{{n}}}" for n in range(terms)) for terms in (3, 14, 40)]
    rows = [verdict_row(0, n, answer=text) for n, text in enumerate([*sums, "word " * 150 + "end", "9" * 300])]
    runs = [write_run(tmp_path / ("qwen2_5_math_7b_" * 9 + seed), [rows]) for seed in "12"]
    browser.open(write_report(runs, tmp_path / "report.html"), width=740)
    for width, drawn in ((740, 4), (1280, 2), (390, 2)):
        browser.resize(width)
        assert not page_overflows(browser) and not any(browser.each("#rows :is(.place, .formula), .about", CLIPPED))
        assert len(browser.each(f"{ANSWERS} math")) == drawn
    assert sums[2] in browser.each(ANSWERS)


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


@pytest.mark.parametrize(
    ("words", "found"),
    [("Pears  apples", [0, 1]), ('"red apples" pears', [0]), ('"red app', [0, 2]), ("apples plums", [])],
)
def test_search_takes_words_in_any_order_and_phrases_in_quotes(browser, show, words, found):
    texts = [("red apples", "no pears"), ("red or green apples, and pears", ""), ("red apples", "")]
    show([verdict_row(0, n, question=question, response=response) for n, (question, response) in enumerate(texts)])
    browser.type("#search", words)
    assert ids(browser) == found


def test_show_more_moves_the_focus_to_the_first_new_row(browser, show):
    show([verdict_row(0, n) for n in range(60)])
    for first_new in (25, 50):
        browser.each("#more", "e.focus()")
        browser.press_enter()
        assert browser.each("#rows summary", "e === document.activeElement").index(True) == first_new
    assert len(ids(browser)) == 60 and browser.each("#more", "e.hidden") == [True]


def test_a_long_runs_charts_take_their_means_over_the_same_steps(browser, tmp_path):
    run = write_run(tmp_path / "run", rollouts(250, lambda done: done / 2, lambda done: 0.1, groups=1, samples=2))
    browser.open(write_report([run], tmp_path / "report.html"))
    lines = browser.each("g", "[...e.querySelectorAll('circle')].map(c => [c.cx.baseVal.value, c.textContent])")
    places = [[(x, re.search("steps? [^:]*", words)[0]) for x, words in line] for line in lines if len(line) > 60]
    assert len(places) == 9 and all(each == places[0] for each in places) and places[0][1][1] == "steps 3 to 5"


def test_the_output_of_verify_is_reported_as_it_was_graded(browser, chat_server, tmp_path):
    answers = {"4": True, "p0.85": False, "p0.75": True, "p0.5": False, "boom": True}
    own = {"response": "Not this one.", "step": "first", "rewards": 7, "kind": "mine", "ask": "Q?", "gold": 4}
    rows = [own | {"id": n, "answer": f"\\boxed{{{text}}}", "label": answers[text]} for n, text in enumerate(answers)]
    flags = ["--verifier_url", chat_server(judge_that_says).url, "--verifier_rule", PLAIN_RULE]
    flags += [
        "--verifier_threshold=0.8",
        "--question_column=ask",
        "--reference_column=gold",
        "--response_column=answer",
    ]
    out = tmp_path / "verdicts.jsonl"
    assert main(["verify", str(save_problems(tmp_path / "rows.jsonl", rows)), "--out", str(out), *flags]) == 0
    assert main(["report", str(out)]) == 0
    browser.open(tmp_path / "verdicts.html")
    assert sorted(browser.each("#rows dd:last-child", "e.textContent")) == sorted(row["answer"] for row in rows)
    assert "Recall, of rows labelled correct\t1 of 2\t50.0%" in browser.each("#files tr")
    for name, expected in {"near": [1, 2], "false_positive": [1], "false_negative": [2], "failed": [4]}.items():
        assert (kind(browser, name), ids(browser)) == (len(expected), expected)
    assert "The judge failed. It is ungraded, which is not the same as wrong." in reasons(browser)[0]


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
        ("Groups with a gradient", "all of them", "tinyv/groups_with_gradient", 1),
        ("Missing answers and judge failures", "judge failed", "tinyv/failed", 1),
        ("The reward's share of step time", "grading", "tinyv/reward_share", 2),
        ("Rows trained on, and not skipped", "of the rollout's rows", "tinyv/rows_trained", 1),
        ("Dynamic sampling: groups", "sampled", "tinyv/groups_sampled", 1),
        ("Dynamic sampling: rounds", "for a rollout", "tinyv/sampling_rounds", 1),
        ("Dynamic sampling: rollout filled", "with groups that have a gradient", "tinyv/rollout_filled", 1),
        ("Further reward: fine", "mean, before its weight", "rewards/fine/mean", 1),
        ("Total reward", "weighted sum", "reward", 1),
        ("Reward: sky", "mean reward", "tinyv/source/sky/reward", 1),
    ]:
        in_the_log = {step - updates_later: value for step, value in logged(real_run, metric).items()}
        assert in_the_log and in_the_log == values(browser, chart, meaning), chart
        assert all(places[step] == x for step, (_, x) in points(browser, chart, meaning).items()), chart
    kept = {step - 1: 2 * share for step, share in logged(real_run, "tinyv/rollout_filled").items()}
    assert kept == values(browser, "Dynamic sampling: groups", "trained on")
    assert all(10 <= y <= 196 for y in browser.each("svg[role=img] circle", "e.cy.baseVal.value"))


def test_a_real_runs_failed_dropped_and_skipped_rows_say_so(browser, real_run, tmp_path):
    browser.open(write_report([real_run], tmp_path / "report.html"))
    rows = list(read_verdicts(real_run))
    failed = [row for row in rows if row["reward"] is None]
    assert 0 < kind(browser, "failed") == len(failed) < len(rows) and set(browser.each(ANSWERS)) == {"red"}
    assert all("The judge failed. It is ungraded" in each and "Reward" not in each for each in reasons(browser))
    assert f"{len(failed)} failed" in browser.each("#training .about")[0]
    assert 0 < kind(browser, "dropped") == sum(row["advantage"] is None for row in rows)
    assert 0 < kind(browser, "skipped") == sum(row["advantage"] == 0 for row in rows)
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

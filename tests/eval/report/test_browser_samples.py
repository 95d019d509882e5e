"""The report's table of samples, as a browser shows it."""

import json
import re

import pytest

from support.made_up_runs import verdict_row, write_run
from support.report_page import ANSWERS, ids, kind, reasons
from tinyv.runtime.storage import write_document
from tinyv_eval.report import page, write_report

HOSTILE = (
    '</dd></template><script>document.title = "taken"</script><img src=x onerror="document.title = `taken`">'
    r"{{ 7 * 7 }} $\text{</math><img src=y>}$ \(\href{javascript:document.title=`taken`}{here}\)" + "\x00\ud800"
)
CLIPPED = "e.scrollWidth > e.clientWidth + 1 || e.scrollHeight > e.clientHeight + 1"


@pytest.fixture
def show(browser, tmp_path):
    """`show(rows)` opens the report of a run with these verdicts."""

    def show(rows, width=1280, threshold=0.5):
        run = write_run(tmp_path / "run", [rows])
        write_document(run / "run.json", {"threshold": threshold})
        browser.open(write_report([run], tmp_path / "report.html"), width)

    return show


def page_overflows(browser):
    return browser.run("document.documentElement.scrollWidth > document.documentElement.clientWidth")


def test_the_table_filters_draws_maths_and_keeps_text_as_text(browser, show):
    outcomes = ["accepted"] * 20 + ["rescued"] * 4 + ["no_answer"] * 3 + ["failed"] * 2
    rows = [verdict_row(0, group, outcome) for group, outcome in enumerate(outcomes)]
    response = r"$\frac{1}{2}$ " + HOSTILE
    texts = dict.fromkeys(("question", "reference", "answer", "id", "data_source"), HOSTILE)
    show([*rows, verdict_row(0, 99, response=response, judge_probability=0.55, **texts)])
    for name, count in {"rescued": 5, "near": 1, "no_answer": 3, "failed": 2, "all": 30}.items():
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


@pytest.mark.parametrize(
    ("probability", "threshold", "figures"),
    [(0.4996, 0.5, ("0.4996", "0.5")), (0.99991, 0.99994, ("0.99991", "0.99994")), (0.2, 0.9996, ("0.2000", "0.9996"))],
)
def test_a_rejected_probability_is_shown_below_the_threshold(browser, show, probability, threshold, figures):
    show([verdict_row(outcome="judge_rejected", judge_probability=probability)], threshold=threshold)
    assert browser.each("#rows .verdict small:not(.reason)") == [f"P(True) {figures[0]}"]
    assert "P(True) {}, against a threshold of {}.".format(*figures) in reasons(browser)[0]


@pytest.mark.parametrize("link", ["", "#samples"])
def test_after_back_the_controls_and_the_rows_are_as_they_were(browser, tmp_path, link):
    rows = [verdict_row(0, n, "rescued" if n % 2 else "accepted", judge_probability=1 - n / 99) for n in range(20)]
    browser.open(write_report([write_run(tmp_path / name, [rows]) for name in "ab"], tmp_path / "report.html"))
    browser.type("#search", "sqrt")
    browser.choose("#source", "1")
    browser.choose("#order", "probability")
    kind(browser, "rescued")
    if link:
        browser.click(f'nav [href="{link}"]')
    browser.run("new Promise(requestAnimationFrame)")
    browser.leave_and_come_back()
    assert browser.each("#samples :is(input, select, [aria-pressed=true])", "e.value") == [
        *("sqrt", "1", "probability", "rescued")
    ]
    assert browser.each("#rows .place") == [f"b\nstep 0 #{n}" for n in range(19, 0, -2)]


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


@pytest.mark.parametrize(
    ("words", "found"),
    [("Pears  apples", [0, 1]), ('"red apples" pears', [0]), ('"red app', [0, 2]), ("apples plums", [])],
)
def test_search_takes_words_in_any_order_and_phrases_in_quotes(browser, show, words, found):
    texts = [("red apples", "no pears"), ("red or green apples, and pears", ""), ("red apples", "")]
    show([verdict_row(0, n, question=question, response=response) for n, (question, response) in enumerate(texts)])
    browser.type("#search", words)
    assert ids(browser) == found


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ('"step 1"', [1]),
        ("0.740", [10]),
        ("0.74", [10]),
        ("740", [10]),
        ("74", []),
        ("near", [11]),
        ("unfinished", [2]),
    ],
)
def test_search_finds_what_a_row_shows_and_numbers_whole(browser, tmp_path, words, found):
    own = {10: {"judge_probability": 0.74}, 11: {"judge_probability": 0.6}, 2: {"reason": "unfinished"}}
    run = write_run(tmp_path / "run", [[verdict_row(n, n, **own.get(n, {}))] for n in (1, 2, 10, 11)])
    browser.open(write_report([run], tmp_path / "report.html"))
    browser.type("#search", words)
    assert ids(browser) == found


def test_near_the_threshold_is_measured_in_odds(browser, show):
    probabilities = [0.9, 0.993, 0.9975, 0.9999, 1.0]
    show([verdict_row(0, n, judge_probability=each) for n, each in enumerate(probabilities)], threshold=0.996)
    assert (kind(browser, "near"), ids(browser)) == (2, [1, 2])


def test_unreadable_replies_decoy_refusals_and_reasons_are_counted_and_listed(browser, show):
    rows = [verdict_row(0, 0, "judge_rejected"), verdict_row(0, 1, "judge_rejected", judge_probability=None)]
    rows += [verdict_row(0, 2, "judge_rejected", judge_probability=0.9, reason="decoy")]
    rows += [verdict_row(0, 3, "judge_rejected", judge_probability=None, reason="judge_error")]
    show([*rows, *(verdict_row(0, n, "rejected", reason="unfinished") for n in (4, 5))])
    assert "1 refused by the decoy check, 1 unreadable, 1 failed" in browser.each("#training .about")[0]
    expected = {"judge_rejected": [0], "unreadable": [1], "decoy": [2], "failed": [3], "reason:unfinished": [4, 5]}
    for name, found in expected.items():
        assert (kind(browser, name), ids(browser)) == (len(found), found)
    assert browser.each("#rows .reason") == ["unfinished"] * 2
    assert "Reason: unfinished2 of 6 (33.3%)" in browser.each("#verdicts tr", "e.textContent")


def test_a_filter_says_how_many_of_its_kind_are_in_the_page(browser, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MOST_SAMPLES", 20)
    runs = [write_run(tmp_path / str(size), [[verdict_row(0, n) for n in range(size)]]) for size in (1500, 3)]
    browser.open(write_report(runs, tmp_path / "report.html"))
    for source, words in {"": "20 of 1,503", "0": "17 of 1,500", "1": "3"}.items():
        browser.choose("#source", source)
        assert browser.each("#kinds [value=rescued] small") == [words]


@pytest.mark.parametrize("wide", [r"\frac{1}{2} + " * 20 + "1", r"\text{" + "a sentence in a box, " * 4 + "}"])
def test_on_a_phone_a_formula_that_is_too_wide_says_that_it_scrolls(browser, show, wide):
    show([verdict_row(question=f"${wide}$", answer=wide), verdict_row(outcome="accepted")], width=390)
    browser.each("#rows summary", "e.click()")
    browser.run("new Promise(requestAnimationFrame).then(() => new Promise(setTimeout))")
    signs = browser.each("#rows :is(.question, .response)", "getComputedStyle(e, '::before').content")
    assert signs == ['"Scrolls sideways →"'] * 2 + ["none"] * 2
    assert browser.each(ANSWERS)[0] == wide
    browser.resize(1280)
    assert browser.each("#rows .response.scrolls") == []


def test_show_more_moves_the_focus_to_the_first_new_row(browser, show):
    show([verdict_row(0, n) for n in range(60)])
    for first_new in (25, 50):
        browser.each("#more", "e.focus()")
        browser.press_enter()
        assert browser.each("#rows summary", "e === document.activeElement").index(True) == first_new
    assert len(ids(browser)) == 60 and browser.each("#more", "e.hidden") == [True]

import random
import re
from dataclasses import replace

import pytest

from tinyv.data.overlap import duplicates, leaks
from tinyv.data.problems import load_problems, problems_from_rows
from tinyv_eval import load_benchmarks

BAKER = (
    r"A baker sells $\frac{2}{3}$ of her 240 loaves in the morning and a quarter of the rest after lunch. "
    "Each loaf that is left at closing time goes to a shelter. How many loaves does the shelter get?"
)
ENDING = (
    "The answer can be written as m/n, where m and n are relatively prime positive integers. Find m+n. Show all your "
    "working, justify each step that you take, and give the result as a whole number from 0 to 999 with no units."
)
BENCHMARK = [
    (BAKER, "060"),
    ("What is 7 times 11?", 77),
    (f"Two dice are rolled. Find the chance of a pair. {ENDING}", 7),
]


def problems(*rows):
    return problems_from_rows([{"problem": question, "answer": answer} for question, answer in rows], "rows")


def leaked(*rows):
    return [(leak.row, leak.problem.id) for leak in leaks(problems(*rows), {"bench": problems(*BENCHMARK)})]


@pytest.mark.parametrize(
    ("copy", "answer"),
    [
        (BAKER, 60),
        (BAKER.upper().replace("\\FRAC", "\\dfrac").replace("$", ""), 60),
        (BAKER.replace("baker", "grocer").replace("her", "his").replace("lunch", "noon").replace("get", "receive"), 60),
        (f"Problem 4 (2019). {BAKER} (A) 30 (B) 60 (C) 80 (D) 90", "B"),
        (BAKER.replace("240", "360"), 90),
        (f"{BAKER} {ENDING}", 60),
    ],
)
def test_a_lightly_edited_copy_is_found(copy, answer):
    assert leaked(("What is 2 + 2?", 4), (copy, answer)) == [(1, "0")]


def test_many_edited_copies_do_not_pass_for_boilerplate():
    assert len(leaked(*((BAKER.replace("baker", f"baker{'s' * size}"), 60) for size in range(1, 13)))) == 12


def wrapped(question, number):
    opening = ("Solve this.", f"Task {number} of the sheet.", "You are a careful student. Read all that follows.", "Q:")
    ending = ("Show your work.", "Give only the result.", "", f"Explain each step, and answer on line {number}.")
    return f"{opening[number % 4]} {question} {ending[number // 4 % 4]} {'Thanks. ' * (number // 16 % 2)}"


@pytest.mark.parametrize("copies", [1, 32, 500])
@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (BAKER, lambda _: 60),
        (BAKER.replace("lunch", "noon"), lambda _: 60),
        (BAKER, str),
        (BENCHMARK[1][0], lambda _: 77),
    ],
    ids=["the same", "edited", "with other references", "short"],
)
def test_copies_in_wrappers_are_found_however_many_there_are(question, answer, copies):
    assert len(leaked(*((wrapped(question, number), answer(number)) for number in range(copies)))) == copies


def test_a_benchmark_may_have_the_wrappers_too():
    benchmark = problems(*((wrapped(question, n), answer) for question, answer in BENCHMARK for n in range(32)))
    assert [leak.row for leak in leaks(problems(("Solve this. 1 + 1?", 2), (BAKER, 60)), {"bench": benchmark})] == [1]


DAPO = (
    "Solve the following math problem step by step. The last line of your response should be of the form Answer: "
    "$Answer (without quotes) where $Answer is the answer to the problem.\n\n{}\n\n"
    'Remember to put your answer on its own line after "Answer:".'
)


def test_a_short_problem_is_found_behind_its_benchmarks_own_instruction():
    sums = [(f"What is {number} times 11?", number * 11) for number in range(2, 12)]
    benchmark = {"bench": problems(*((DAPO.format(question), answer) for question, answer in sums))}
    rows = [sums[0], (wrapped(sums[1][0], 2), 33), (DAPO.format(sums[2][0]), "B"), (DAPO.format("What is 2 + 20?"), 22)]
    assert [(leak.row, leak.problem.id) for leak in leaks(problems(*rows), benchmark)] == [(0, "0"), (1, "1"), (2, "2")]


def test_a_benchmarks_usual_request_still_sets_its_problems_apart():
    sums = problems(*((f"Take the numbers {number} and 7. Find their sum.", number + 7) for number in range(10, 20)))
    assert leaks(problems(("Take the numbers 12 and 7. Find their product.", 84)), {"bench": sums}) == []


def test_math500_in_a_wrapper_of_its_own(paper_data):
    bare = load_problems("math500")
    benchmark = {"math500": [replace(each, question=DAPO.format(each.question)) for each in bare]}
    assert len(leaks(bare, benchmark)) == 500
    assert leaks(load_problems("bigmath"), benchmark) == []


def test_a_question_that_leaves_all_to_its_figure_is_in_no_other():
    benchmark = {"bench": problems(("Find $x$. [asy]draw((0,0)--(3,4));[/asy]", 5))}
    assert leaks(problems(("Twice x is 10. Find $x$.", 5)), benchmark) == []


@pytest.mark.parametrize(("reworded", "least_found"), [(0, 1), (0.1, 0.98), (0.2, 0.9)])
def test_math500_in_32_wrappers(paper_data, reworded, least_found):
    rng, benchmark = random.Random(0), load_problems("math500")

    def edited(text):
        return re.sub(r"(?<![\\\w])[a-z]{3,}", lambda word: "other" if rng.random() < reworded else word[0], text)

    copies = [replace(each, question=wrapped(edited(each.question), n)) for each in benchmark[:100] for n in range(32)]
    found = len(leaks(copies, {"math500": benchmark}))
    print(f"With {reworded:.0%} of the words replaced, {found} of {len(copies)} copies are found.")
    assert found >= least_found * len(copies)


def test_a_short_problem_counts_only_as_a_whole():
    rows = [("what is 7 times 11", 77), ("What is 7 times 12?", 84), ("What is 7 times 11 times 13?", 1001)]
    assert leaked(*rows) == [(0, "1")]


def test_a_short_problem_is_found_where_an_addition_changes_its_answer():
    short = BENCHMARK[1][0]
    rows = [(f"{short}\n(A) 18\n(B) 77", "B"), (f"Solve this. {short} Give the sum of its digits.", 14)]
    assert leaked(*rows, (f"Modulo 5, {short}", 2)) == [(0, "1"), (1, "1")]
    by_its_figure = {"bench": problems(("What is the size of angle 4? [asy]draw((0,0)--(3,4));[/asy]", 5))}
    assert leaks(problems(("Angle 4 is twice 30 degrees. What is the size of angle 4?", 60)), by_its_figure) == []


@pytest.mark.parametrize(("count", "same_answer"), [(1, False), (2, False), (30, False), (30, True)])
def test_boilerplate_is_no_copy(count, same_answer):
    rows = [
        (f"A rod of {size} metres is cut in half. {ENDING}", 7 if same_answer else 10 + size) for size in range(count)
    ]
    assert leaked(*rows) == []


@pytest.mark.parametrize("fillings", [range(1, 100), [f"{letter}an" for letter in "BCDFHJKLMNPR"]])
def test_problems_from_one_template_with_two_answers_are_no_copies(fillings):
    template = "First {} is put into the red box, and then {} goes into the blue one. After {} and {}, is it in order?"
    rng = random.Random(0)
    rows = [(template.format(*rng.sample(fillings, 4)), rng.choice(["Yes", "No"])) for _ in range(1000)]
    assert len(leaks(problems(*rows[50:]), {"bench": problems(*rows[:50])})) <= 10, "Only a few are the same by chance."


def test_duplicates_ask_the_same_but_for_white_space():
    rows = problems(("Find x.", 1), ("Find X.", 1), (" Find\nx.", 2), ("Find x.", 1))
    assert duplicates(rows) == {2: 0, 3: 0}


def test_what_the_docs_say_of_the_papers_training_set(paper_data):
    training = load_problems("bigmath")
    names = ["math500", "amc", "aime24", "minerva", "olympiad", "hardverify-even.parquet"]
    assert len(duplicates(training)) == 27
    assert [(leak.row, leak.benchmark) for leak in leaks(training, load_benchmarks(names))] == [
        (1683, "olympiad"),
        (3045, "hardverify-even"),
        (4208, "olympiad"),
        (4348, "hardverify-even"),
    ]

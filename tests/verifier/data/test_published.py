"""Data sets in the shapes in which they are published, on each path that reads them."""

import json
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tinyv import TinyVError, Verifier, compute_score
from tinyv.cli import main
from tinyv.data.instruction import INSTRUCTION
from tinyv.data.pairs import read_pairs
from tinyv.data.problems import load_problems, problems_from_rows
from tinyv.data.references import reference_text
from tinyv.data.tables import read_rows

FILES = Path(__file__).parent / "published"
THREE = [("What is 25 squared?", "625"), ("What is 7 times 11?", "77"), ("What is 1 divided by 8?", r"\frac{1}{8}")]
TRAIN = "A train travels at 60 km an hour.\n\nHow many km does it cover in 3 hours?"
PRIME = "Which of these is prime?\n(A) 9\n(B) 15\n(C) 17\n(D) 21"
EXPECTED = {
    "list-as-json-text.parquet": THREE,
    "list-as-python-text.csv": [THREE[1], ("Solve x^2 = 4.", "$-2$, $2$")],
    "float32.parquet": [("What is 1 divided by 10?", "0.1"), ("What is 27 divided by 10?", "2.7")],
    "no-real-reference.jsonl": THREE[:1],
    "context-column.jsonl": [(TRAIN, "180")],
    "choices-column.jsonl": [(PRIME, "C")],
    "repeated-rows.parquet": THREE * 32,
    "solution-only.jsonl": THREE,
    "prompt-and-solution.jsonl": THREE,
    "messages-and-solution.jsonl": THREE,
    "verl-dump.jsonl": THREE,
    "wrapped.json": THREE,
}


def texts(problems):
    return [(problem.question, problem.reference) for problem in problems]


def one(**row):
    return problems_from_rows([row], "rows")[0]


def saved(path, *rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


@pytest.mark.parametrize("name", EXPECTED)
def test_as_problems_and_as_pairs(name, tmp_path):
    problems = load_problems(FILES / name)
    assert texts(problems) == EXPECTED[name]
    assert all(problem.question in problem.prompt[-1]["content"] for problem in problems)
    rows = [{"output": "", **row.fields} for row in read_rows(FILES / name)]
    assert texts(read_pairs(saved(tmp_path / "pairs.jsonl", *rows)))[: len(problems)] == EXPECTED[name]


def test_verify_takes_verls_dumps_by_name_or_by_glob(tmp_path, capsys):
    dump = [row.fields for row in read_rows(FILES / "verl-dump.jsonl")]
    steps = [saved(tmp_path / f"dump/{step}.jsonl", row) for step, row in zip((1, 2, 10), dump, strict=True)]
    out, again = tmp_path / "out.jsonl", tmp_path / "again.jsonl"
    for files in (steps, [str(tmp_path / "dump/*.jsonl")]):
        assert main(["verify", *files, "--out", str(out)]) == 0
        assert [(row.get("gts"), row.get("correct")) for row in read_rows(out)] == [(each, True) for _, each in THREE]
    assert main(["verify", str(out), "--out", str(again)]) == 0
    assert texts(read_pairs(again)) == THREE
    assert main(["verify", str(tmp_path / "dump/*.jsonl"), "--out", steps[1]]) == 1
    assert "is the input file" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("reference", "answer", "reward"),
    [
        ('["625"]', "625", 1),
        ("['$-2$', '$2$']", "2, -2", 1),
        ("['$-2$', '$2$']", "2", 0),
        (np.float32(0.1), "0.1", 1),
        (0.10000000149011612, r"\frac{1}{10}", 1),
        (r"Squaring gives $\boxed{625}$.", "625", 1),
        ("proof", "proof", 0),
        ('[""]', "not found", 0),
        ('["notfound"]', "notfound", 0),
    ],
)
def test_references_that_come_straight_to_the_verifier(reference, answer, reward):
    assert compute_score("sums", f"\\boxed{{{answer}}}", reference) == reward


def test_no_judge_is_asked_without_a_reference(chat_server, caplog):
    judge = chat_server(lambda message, request: 0.99)
    with Verifier(url=judge.url, setup="tinyv_only", skip_settled=False, self_test=False) as verifier:
        assert verifier.verify(["Prove it."], ["Proof."], [r"\boxed{\text{a proof}}"])[0].reward == 0
        assert verifier.counts["judge_calls"] == 0
        verifier.verify(["Halve 1."], ["2-Jan"], [""])
    assert "'Proof.' is no reference" in caplog.text and "spreadsheet" in caplog.text


@pytest.mark.parametrize(
    ("written", "reference"),
    [
        ("['1' '2']", "1, 2"),
        ('["x=1", 2.50]', "x=1, 2.50"),
        (r"['\frac{1}{2}', '\neq']", r"\frac{1}{2}, \neq"),
        (r'["30\u00b0"]', "30°"),
        ('["f\'(x)"]', "f'(x)"),
        ('["[1, 2]"]', "[1, 2]"),
        (['["7"]'], "7"),
        ("('1', '2')", "1, 2"),
        ("array(['625'], dtype=object)", "625"),
        ("1.0000000116860974e-07", "0.0000001"),
        (r"Not $\boxed{4}$ after all. So it is $\boxed{\{5\}}$. The answer is unique.", r"\{5\}"),
        (r"The roots are $\boxed{1}$ and $\boxed{2}$.", "1, 2"),
        ("#### Step 1\nAdd them.\n#### Final answer: $\\boxed{72}$", "72"),
        ("So it is \\boxed{72}.\n#### Remarks", "72"),
        ("In May it is \\boxed{24}.\n#### 72", "72"),
        ([[1, 2], [3, 4]], "(1, 2), (3, 4)"),
        ([["1", "2"]], "1, 2"),
        ([["1"], ["2"]], "1, 2"),
        (np.array([[0.5, 2], [3, 4]]), "(0.5, 2.0), (3.0, 4.0)"),
        (np.array([0.1, 2.7], "float32"), "0.1, 2.7"),
        (np.float16(0.1), "0.1"),
        (np.float32(1 / 3), "0.3333333"),
        (float(np.float32(1e-7)), "0.0000001"),
        ("2.700000047683716", "2.7"),
    ],
)
def test_references_are_unwrapped(written, reference):
    assert reference_text(written) == reference


@pytest.mark.parametrize(
    "reference",
    [
        *("[1, 2]", "[5]", "[a', b']", "[0, 1) \\cup [2, 3]", "$625$", r"$\boxed{625}$", r"x = \boxed{5}"),
        *("0.3333333333333333", "86.49755859375", "1525.87890625", "0.00000095367431640625", "1099511627776"),
        *("None", "no solution", "$N/A$", "?", "July 29, 1946", "1/2", "3-4", "1/2/3"),
    ],
)
def test_what_was_read_rightly_stays_as_it_is(reference):
    assert one(problem="Q", answer=reference).reference == reference


@given(parts=st.lists(st.text(st.sampled_from("n1 ,'\"\\{}[]$°\n"), min_size=1).map("x{}y".format), min_size=1))
def test_a_list_saved_as_text_gives_what_the_list_gives(parts):
    expected = reference_text(parts)
    assert reference_text(json.dumps(parts)) == reference_text(str(parts)) == expected


@given(digits=st.integers(1, 999_999), places=st.integers(1, 8))
def test_a_float32_column_gives_back_what_was_typed(tmp_path_factory, digits, places):
    path, typed = tmp_path_factory.getbasetemp() / "floats.parquet", float(f"{digits}e-{places}")
    column = pyarrow.array([{"ground_truth": typed}], pyarrow.struct({"ground_truth": pyarrow.float32()}))
    pyarrow.parquet.write_table(pyarrow.table({"problem": ["Q"], "reward_model": column}), path)
    assert float(load_problems(path)[0].reference) == typed


@pytest.mark.parametrize(
    "cell", ["2-Jan", "Jan-32", "02. Jan", "1/2/2024", "1/2/24", "2024-01-02", "1月2日", "#NAME?", "1.23457E+11"]
)
def test_what_a_spreadsheet_made_of_an_answer_is_an_error(cell, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(f"problem,answer,response\nWhat is half of 1?,{cell},0.5\n")
    for read in (load_problems, read_pairs):
        with pytest.raises(TinyVError, match=r"line 2: .*spreadsheet"):
            list(read(path))


@pytest.mark.parametrize(
    "cell", ["3:04:00 AM", "3:04:00\u202fPM", "25:36:00", "3:04", "03:14", "1:02:03", "1:02:03 AM"]
)
def test_what_a_spreadsheet_made_of_a_ratio_is_an_error(cell, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(f"problem,answer,response\nWhat is the ratio of their times?,{cell},3:4\n", encoding="utf-8")
    for read in (load_problems, read_pairs):
        with pytest.raises(TinyVError, match=r"line 2: .*made of a ratio"):
            list(read(path))


def test_a_ratio_stays_and_a_time_may_answer_a_question_about_times(tmp_path):
    rows = [
        ("Find a:b.", "3:14"),
        ("Find a:b:c.", "10:20:30"),
        ("When does it arrive?", "3:04:00 AM"),
        ("Time?", "3:04"),
        ("How many atoms?", "6.02E+23"),
    ]
    (tmp_path / "a.csv").write_text("problem,answer\n" + "\n".join(map(",".join, rows)))
    assert texts(load_problems(tmp_path / "a.csv")) == rows


def test_a_date_may_answer_a_question_about_dates():
    assert one(problem="What is the date a day after New Year?", answer="2-Jan").reference == "2-Jan"
    with pytest.raises(TinyVError, match="line 2: the reference '2-Jan'"):
        load_problems(FILES / "spreadsheet-dates.csv")


def test_rows_without_a_real_reference_are_left_out_aloud(tmp_path, caplog):
    solutions = ["N/A", r"\text{proof}", "7", "Let n be odd. Then its square is odd too, as was to be shown."]
    path = saved(tmp_path / "a.jsonl", *({"problem": "Q", "solution": each} for each in solutions))
    assert [(problem.id, problem.reference) for problem in load_problems(path)] == [("2", "7")]
    assert "Left out 3 of the 4 problems of a" in caplog.text
    with pytest.raises(TinyVError, match="None of the problems"):
        load_problems(saved(tmp_path / "b.jsonl", {"problem": "Q", "answer": "proof"}))


@pytest.mark.parametrize(
    "ending", [r"\blacksquare", r"\text{Proof complete}", r"\text{The proof is complete.}", "Hence proved"]
)
def test_the_box_that_ends_a_proof_is_no_reference(ending, tmp_path):
    rows = ({"problem": "Q", "solution": rf"So we have \[\boxed{{{each}}}\]"} for each in (ending, 7))
    assert texts(load_problems(saved(tmp_path / "a.jsonl", *rows))) == [("Q", "7")]


def test_images_are_not_dropped_in_silence(tmp_path, caplog):
    rows = [{"problem": "Find x.", "answer": 1, "images": each} for each in ([], None, ["figure.png"])]
    load_problems(saved(tmp_path / "a.jsonl", *rows[:2]))
    assert not caplog.text
    load_problems(saved(tmp_path / "b.jsonl", *rows))
    assert "1 of the problems of b have images" in caplog.text


@pytest.mark.parametrize("truth", ["gt", "gts", "gt_answer", "gold_answer", "reference_answer"])
@pytest.mark.parametrize("own", ["answer", "final_answer"])
def test_a_response_is_not_graded_against_its_own_answer(truth, own, tmp_path):
    rows = ({"question": "Q", "response": r"\boxed{5}", own: "5", truth: each} for each in ("4", None))
    assert [pair.reference for pair in read_pairs(saved(tmp_path / "a.jsonl", *rows))] == ["4", "5"]


def test_a_solution_is_the_reference_only_where_nothing_else_is():
    assert one(problem="Q", answer="1", solution=r"So $\boxed{2}$.").reference == "1"
    assert one(problem=None, prompt="Q", answer=None, solution=r"So $\boxed{2}$.").reference == "2"
    assert one(problem="Q", solution="No real solutions.").reference == "No real solutions."
    rows = [{"problem": "Q", "solution": each} for each in ("$625$", r"It is $25^2=\boxed{625}$.")]
    named = problems_from_rows(rows, "rows", reference_column="solution")
    assert [problem.reference for problem in named] == ["$625$", "625"]


def test_the_policy_never_sees_the_reply_in_a_chat():
    chat = [{"role": "user", "content": "Q"}, {"role": "assistant", "content": r"\boxed{5}"}]
    sharegpt = [{"from": "human", "value": "Q"}, {"from": "gpt", "value": "5"}]
    for columns in ({"messages": chat}, {"conversations": sharegpt}, {"prompt": json.dumps(chat[:1])}):
        assert one(**columns, answer=5).prompt == chat[:1]


@pytest.mark.parametrize(
    "text",
    [
        "user\nAsk the user\ntwice?\nassistant\n<think>\n",
        "system\n\nBe brief.user\n\nAsk twice?assistant\n\n",
        "<|im_start|>user\nAsk twice?<|im_end|>\n<|im_start|>assistant\n",
        f"<｜User｜>Ask twice? {INSTRUCTION}<｜Assistant｜><think>\n",
        "user\nAsk twice?\nmodel\n",
    ],
)
def test_the_judge_gets_the_question_out_of_a_logged_chat(text, tmp_path):
    [pair] = read_pairs(saved(tmp_path / "a.jsonl", {"input": text, "output": "", "gts": 1}))
    assert pair.question.replace("the user\n", "") == "Ask twice?"


@pytest.mark.parametrize(
    "columns",
    [
        {"options": ["A)9", "B)15", "C)17", "D)21"], "answer": "c"},
        {"choices": "[9, 15, 17, 21]"},
        {"choices": "9, 15, 17, 21"},
        {"choices": "9\n\n15\n\n17\n\n21"},
        {"question": PRIME, "options": "default"},
        {"choices": "['9' '15' '17' '21']"},
        {"options": "a ) 9 , b ) 15 , c ) 17 , d ) 21"},
        {"options": "{'A': '9', 'B': '15', 'C': '17', 'D': '21'}"},
        {"options": {"A": 9, "B": 15, "C": 17, "D": 21, "E": None}},
        {"choices": {"text": ["9", "15", "17", "21"], "label": list("ABCD")}},
        {"A": 9, "B": 15, "C": 17, "D": 21},
        {"question": PRIME, "choices": ["9", "15", "17", "21"]},
        {"question": PRIME, "choices": None, "context": ""},
    ],
)
def test_choices_in_any_shape_are_shown_once(columns):
    assert texts([one(**{"question": "Which of these is prime?", "answer": "C"} | columns)]) == [(PRIME, "C")]


@pytest.mark.parametrize(
    "columns",
    [
        {"choices": ["1", None, "3", "4", None], "answer": "C"},
        {"A": "1", "B": "", "C": "3", "D": "4", "answer": "C"},
    ],
)
def test_an_empty_choice_moves_no_other_to_its_letter(columns):
    problem = one(question="Which?", **columns)
    assert problem.question.endswith("\n(C) 3\n(D) 4") and problem.reference == "C"


def test_a_servers_completions_are_no_choices():
    completions = [{"text": text, "finish_reason": "stop"} for text in ("So 5.", "So 6.")]
    assert one(question="Q", choices=completions, answer=5).question == "Q"


def test_a_number_beside_choices_is_read_alike_in_all_rows():
    def references(*answers):
        rows = [{"question": "Q", "choices": ["2", "3", "40", "50"], "answer": answer} for answer in answers]
        return [problem.reference for problem in problems_from_rows(rows, "rows")]

    assert references(2, 40) == ["2", "40"]
    assert references(2, 0) == ["C", "A"]
    assert references(2, 4) == ["B", "D"]
    with pytest.raises(TinyVError, match=r"row 1: .*from 0 or from 1"):
        references(2, 1)


def test_context_and_choices_go_before_the_instruction_and_come_once():
    columns = {"context": "Let x be 2.", "choices": ["1", "2"], "answer": "B"}
    whole = "Let x be 2.\n\nFind x.\n(A) 1\n(B) 2"
    assert one(question="Find x.", **columns).prompt[0]["content"] == f"{whole}\n\n{INSTRUCTION}"
    asked = one(prompt=[{"role": "user", "content": f"Find x. {INSTRUCTION}"}], **columns)
    assert (asked.question, asked.prompt[0]["content"]) == (whole, f"{whole}\n\n{INSTRUCTION}")
    assert one(question=whole, **columns).prompt[0]["content"] == f"{whole} {INSTRUCTION}"


ROWS = [{"problem": question, "answer": answer} for question, answer in THREE]


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    "document",
    [
        {"version": 2, "authors": [{"name": "A"}], "examples": ROWS},
        {"train": ROWS[:1], "test": ROWS},
        dict(enumerate(ROWS)),
        {name: [row[name] for row in ROWS] for name in ROWS[0]},
        {name: dict(enumerate(row[name] for row in ROWS)) for name in ROWS[0]},
        {"columns": list(ROWS[0]), "index": [0, 1, 2], "data": THREE},
    ],
)
def test_a_json_object_that_holds_the_rows(document, indent, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(document, indent=indent))
    assert texts(load_problems(tmp_path / "a.json")) == THREE


def test_a_file_of_one_row_is_not_taken_apart(tmp_path):
    row = {"prompt": [{"role": "user", "content": "Q"}], "answer": ["1"]}
    assert texts(load_problems(saved(tmp_path / "a.json", row))) == [("Q", "1")]


def test_globs_and_several_files(tmp_path):
    files = [saved(tmp_path / f"d/train-{part}.jsonl", row) for part, row in zip((1, 2, 10), ROWS, strict=True)]
    globbed, listed = load_problems(str(tmp_path / "d/train-*.jsonl")), load_problems(files)
    assert texts(globbed) == texts(listed) == THREE
    assert [(problem.id, problem.source) for problem in globbed] == [("0", "train"), ("1", "train"), ("2", "train")]
    assert [problem.id for problem in listed] == ["0", "1", "2"]
    assert texts(load_problems(saved(tmp_path / "d/train-[12].jsonl", ROWS[2]))) == THREE[2:]
    with pytest.raises(TinyVError, match="none matches"):
        load_problems(str(tmp_path / "d/test-*"))

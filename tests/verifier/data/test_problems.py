import csv
import json

import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tinyv import TinyVError
from tinyv.data.downloads import paper_file
from tinyv.data.instruction import INSTRUCTION
from tinyv.data.problems import load_problems, problems_from_rows
from tinyv_eval.harness.benchmarks import data_facts, load_benchmarks

CLEAN = [("Add 20, 5.", "025"), ("Halve 5; round.", "2.50")]


@pytest.fixture
def load(tmp_path):
    def from_text(name, text, **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_problems(str(tmp_path / name), **options)

    return from_text


def texts(problems):
    return [(problem.question, problem.reference) for problem in problems]


def one(row, **options):
    return problems_from_rows([row], "rows", **options)[0]


def verl_row(content):
    prompt = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": content}]
    return {"prompt": prompt, "reward_model": {"ground_truth": "4"}, "data_source": "sums", "extra_info": {"index": 7}}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'problem,answer\n"Add 20, 5.",025\nHalve 5; round.,2.50'),
        ("a.CSV", '\ufeff\r\n Question ;Ground Truth;\r\nAdd 20, 5.;025;\r\n;;\r\n"Halve 5; round.";2.50;\r\n\r\n'),
        ("a.csv", 'problem, reference\n"Add 20, 5.", "025"\nHalve 5; round., 2.50\n'),
        ("a.tsv", "problem\tanswer\nAdd 20, 5.\t025\nHalve 5; round.\t2.50\n"),
        (
            "a.jsonl",
            '\ufeff{"Problem":"Add 20, 5.","answer":"025"}\r\n\r\n{"problem":"Halve 5; round.","answer":2.50}',
        ),
        ("a.json", '{"prompt":"Add 20, 5.","answer":"025"}\n{"prompt":"Halve 5; round.","answer":[2.50]}\n'),
        (
            "a.jsonl",
            '{"data": [{"problem":"Add 20, 5.","answer":"025"}\n,{"problem":"Halve 5; round.","answer":2.50}]}',
        ),
        ("a.json", '[\n{"problem":"Add 20, 5.","answer":"025"},\n{"problem":"Halve 5; round.","answer":2.50}]'),
    ],
)
def test_files_as_people_save_them(load, name, text):
    problems = load(name, text)
    assert texts(problems) == CLEAN
    assert [(problem.id, problem.source) for problem in problems] == [("0", "a"), ("1", "a")]


@pytest.mark.parametrize(
    ("written", "reference"),
    [
        ("0", "0"),
        ("1e-7", "0.0000001"),
        ("0.12345678901234567890123", "0.12345678901234567890123"),
        ("123456789012345678901234567890", "123456789012345678901234567890"),
        ('["$x$", 2]', "$x$, 2"),
        ('"2024-01-02"', "2024-01-02"),
        ('"Half of 2,400 is <<2400/2=1200>>1200.\\n#### 1,200"', "1200"),
        ('"\\text{yes}"', "\text{yes}"),
    ],
)
def test_references_keep_their_digits(load, written, reference):
    assert load("a.jsonl", f'{{"question": "Q", "answer": {written}}}')[0].reference == reference


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", 'problem,answer\n"two\nlines",1\n\nQ,\n', r"a\.csv, line 5: the reference \(answer\) is empty"),
        ("a.csv", "problem,answer\nQ,(1,2)\n", "line 2: 3 cells under a header of 2"),
        ("a.csv", 'problem,answer\n"Q,1\nR,2\n', "line 2: a quotation mark"),
        ("a.csv", "problem;answer\nQ;2,5\n", "line 2: .*decimal comma"),
        ("a.csv", "problem,answer,Answer\nQ,1,2\n", "two columns are named"),
        ("a.csv", "My problems\nproblem,answer\nQ,1\n", "first row must name the columns"),
        ("a.csv", "problem,answer\n", "has no rows"),
        ("a.csv", "problem,answer\né,1\n".encode("cp1252"), "Save it as UTF-8"),
        ("a.csv", "task,answer\nQ,1\n", r"\['task', 'answer'\].*question_column"),
        ("a.csv", "problem,answer,reference\nQ,1,2\n", "reference and answer differ.*reference_column"),
        ("a.csv", "prompt,answer\n\"[{'role': 'user', 'content': 'Q'}]\",1\n", "chat messages"),
        ("a.jsonl", '{"problem": "Q", "answer": 1}\n{"problem": "\\sqrt 4"}\n', "line 2: .*backslash"),
        ("a.jsonl", '{"problem": "Q", "answer": NaN}', "line 1: the reference .* is nan"),
        ("a.jsonl", '{"problem": "Q", "answer": 1e99999999}', "too long to write out"),
        ("a.jsonl", '{"problem": " ", "answer": 1}', "question .* is empty"),
        ("a.jsonl", '{"problem": "Q", "answer": 1, "format_version": 99}', "Upgrade"),
        ("a.json", '[{"problem": "Q", "answer": 1}, 5]', "row 2: a row must be a JSON object"),
        ("a.parquet", "not Parquet", "not a whole Parquet file"),
        ("a.xlsx", "PK", "must end in"),
    ],
)
def test_bad_input_is_named(load, name, text, message):
    with pytest.raises(TinyVError, match=message):
        load(name, text)


cells = st.text(st.sampled_from('ab1,;"\\{}\n\t é'), min_size=1).map(str.strip).filter(bool)


@settings(max_examples=40)
@given(rows=st.lists(st.tuples(cells, cells), min_size=1, max_size=4), delimiter=st.sampled_from(",\t"))
def test_any_text_survives_a_csv_file(tmp_path_factory, rows, delimiter):
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([("problem", "answer"), *rows])
    assert texts(load_problems(str(path))) == rows


@pytest.mark.parametrize(
    "question",
    [r"\frac{1}{2} \times 4 = ?", r"If $x \ne 0$ and $x \to 1$, find \tan x + \beta.", r"Is a \neq \theta?"],
)
def test_latex_that_json_took_for_escapes_reaches_the_policy_whole(load, question):
    as_text = f'{{"problem": "{question}", "answer": 1}}\n'
    as_chat = f'{{"prompt": [{{"role": "user", "content": "{question}"}}], "answer": 1}}\n'
    problems = load("a.jsonl", as_text + as_chat, instruction="")
    assert [(each.question, each.prompt[0]["content"]) for each in problems] == [(question, question)] * 2


def test_so_does_latex_in_a_context_or_a_choice(load):
    row = r'{"context": "\theta = 1.", "problem": "Halve it.", "choices": ["\frac{1}{2}", "2"], "answer": "A"}'
    assert load("a.json", row)[0].question == "\\theta = 1.\n\nHalve it.\n(A) \\frac{1}{2}\n(B) 2"


@pytest.mark.parametrize(
    "question",
    [
        "d ) $8\ne ) $9",
        "Solve $$\ne = mc^2\n$$",
        "item\tan apple",
        "$\\begin{pmatrix}1 \\\\\nu\\end{pmatrix}$",
        "a\r\nb",
    ],
)
def test_a_line_break_or_tab_that_is_meant_stays(question):
    assert one({"problem": question, "answer": 1}).question == question


def test_named_columns_settle_an_ambiguity():
    row = {"problem": "P", "question": "Q", "answer": "1", "meta": {"gold": 2}}
    assert texts([one(row, question_column="Question", reference_column="meta.gold")]) == [("Q", "2")]
    with pytest.raises(TinyVError, match=r"rows, row 1: there is no column 'gold'"):
        one(row, question_column="question", reference_column="gold")


@pytest.mark.parametrize(
    ("problem", "instruction", "content"),
    [
        ("2+2?", INSTRUCTION, f"2+2? {INSTRUCTION}"),
        (f"2+2? {INSTRUCTION}", INSTRUCTION, f"2+2? {INSTRUCTION}"),
        ("2+2? Box it.", "Box it.", "2+2? Box it."),
        (f"2+2? {INSTRUCTION}", "Box it.", "2+2? Box it."),
        ("2+2?", "", "2+2?"),
        (f"2+2? {INSTRUCTION}", "", "2+2?"),
    ],
)
def test_the_instruction_comes_once(problem, instruction, content):
    found = one({"problem": problem, "answer": 4}, instruction=instruction)
    assert (found.question, found.prompt) == ("2+2?", [{"role": "user", "content": content}])


def test_a_verl_prompt_stays_as_it_is_but_for_a_new_instruction(tmp_path):
    row = verl_row(f"2+2? {INSTRUCTION}")
    assert one(row, instruction="Box it.").prompt == verl_row("2+2? Box it.")["prompt"]
    assert one(row, instruction="").prompt == verl_row("2+2?")["prompt"]
    assert one(verl_row("2+2?")).prompt == verl_row("2+2?")["prompt"]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), tmp_path / "a.parquet")
    [found] = load_problems(str(tmp_path / "a.parquet"))
    assert (found.id, found.question, found.reference, found.source) == ("7", "2+2?", "4", "sums")
    assert found.prompt == row["prompt"] == verl_row(f"2+2? {INSTRUCTION}")["prompt"]


def test_ids_that_repeat_give_way_to_positions():
    rows = [{"id": name, "problem": "Q", "answer": 1} for name in "aba"]
    assert [problem.id for problem in problems_from_rows(rows[:2], "rows")] == ["a", "b"]
    assert [problem.id for problem in problems_from_rows(rows, "rows")] == ["0", "1", "2"]


def test_a_mistyped_name_gets_the_nearest():
    with pytest.raises(TinyVError, match="Did you mean 'math500'"):
        load_problems("math-500")


def test_a_folder_named_like_a_set_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("TINYV_DATA_DIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "amc23").mkdir()
    (tmp_path / "amc23.csv").write_text("problem,answer\nQ,1\nunanswered,\n")
    assert texts(load_problems("amc23")) == [("Q", "1")]


def test_hub_sets_are_found_in_the_data_folder(tmp_path, monkeypatch, caplog):
    import datasets

    monkeypatch.setenv("TINYV_DATA_DIR", str(tmp_path))
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    (tmp_path / "owner/sums").mkdir(parents=True)
    for split in ("train", "test"):
        rows = [{"question": split, "answer": "So.\n#### 025"}, {"question": "unanswered", "answer": ""}]
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / f"owner/sums/{split}.parquet")
        (tmp_path / f"gsm8k-{split}.json").write_text(json.dumps(rows))
    for name in ("owner/sums", "gsm8k"):
        assert texts(load_problems(name)) == [("test", "025")]
        assert texts(load_problems(name, usual_split="train")) == [("train", "025")]
    assert "Left out 1 of the problems" in caplog.text
    with pytest.raises(TinyVError, match=r"no split 'dev'.*train, test"):
        load_problems("owner/sums", split="dev")


def test_the_papers_training_set_opens_under_the_name_that_it_has_there(paper_data, tmp_path):
    (tmp_path / "train.parquet").write_bytes(paper_file("bigmath.parquet").read_bytes())
    assert len(load_problems(str(tmp_path / "train.parquet"))) == 4999


@pytest.mark.parametrize(
    ("name", "size"),
    [("bigmath", 4999), ("math500", 500), ("amc", 83), ("aime24", 30), ("minerva", 272), ("olympiad", 675)],
)
def test_the_papers_sets(paper_data, name, size):
    problems = load_problems(name)
    assert len(problems) == len({problem.id for problem in problems}) == size
    assert not any(INSTRUCTION in problem.question for problem in problems)
    assert all(problem.prompt[-1]["content"].count(INSTRUCTION) == 1 for problem in problems)
    assert (name == "aime24") <= ("025" in {problem.reference for problem in problems})


@pytest.mark.parametrize(
    ("name", "released"),
    [
        ("bigmath", "bbaf926aa7d54fa5"),
        ("math500", "54652270300f0cc3"),
        ("amc", "96baf6ce2373765a"),
        ("aime24", "6e86606079eb1b81"),
        ("minerva", "a3d87ba5f89a4f5e"),
        ("olympiad", "ec3e0fa6867ad687"),
        ("hardverify-even.parquet", "b19d43d2bf7aefc9"),
    ],
)
def test_the_papers_sets_keep_the_ids_prompts_references_and_order_that_stored_evaluations_have(
    paper_data, name, released
):
    (problems,) = load_benchmarks([name]).values()
    assert data_facts(problems)["sha256"].startswith(released)


def test_todays_benchmarks_in_their_published_layouts(tmp_path, monkeypatch, load):
    import datasets

    monkeypatch.setenv("TINYV_DATA_DIR", str(tmp_path))
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    copies = {
        "aime26": "MathArena/aime_2026/train",
        "hmmt_feb25": "MathArena/hmmt_feb_2025/train",
        "hmmt_nov25": "MathArena/hmmt_nov_2025/train",
        "hmmt_feb26": "MathArena/hmmt_feb_2026/train",
        "beyondaime": "ByteDance-Seed/BeyondAIME/test",
    }
    for name, place in copies.items():
        (tmp_path / place).parent.mkdir(parents=True)
        (tmp_path / f"{place}.jsonl").write_text(json.dumps({"problem": name, "answer": 70}))
    found = load_benchmarks(list(copies))
    assert {name: texts(problems) for name, problems in found.items()} == {name: [(name, "70")] for name in copies}
    [problem] = load("imo.csv", "Problem ID,Problem,Short Answer,Category\nimo-bench-algebra-001,Q,$2n$,Algebra\n")
    assert (problem.id, problem.question, problem.reference) == ("imo-bench-algebra-001", "Q", "$2n$")


def test_aime25_and_dapo_in_their_published_layouts(tmp_path, monkeypatch):
    import datasets

    monkeypatch.setenv("TINYV_DATA_DIR", str(tmp_path))
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    aime, dapo = tmp_path / "math-ai/aime25", tmp_path / "open-r1/DAPO-Math-17k-Processed"
    for folder in (aime, dapo):
        folder.mkdir(parents=True)
    (aime / "test.jsonl").write_text('{"problem": "Q", "answer": "70"}\n')
    for config in ("all", "en"):
        (dapo / f"{config}.jsonl").write_text(json.dumps({"prompt": f"Q {config}", "solution": "34"}))
    configs = [{"config_name": name, "data_files": f"{name}.jsonl"} for name in ("all", "en")]
    (dapo / "README.md").write_text(f"---\nconfigs: {json.dumps(configs)}\n---\n")
    assert texts(load_problems("aime25", usual_split="train")) == [("Q", "70")]
    assert texts(load_problems("dapo", config="en")) == [("Q en", "34")]
    [problem] = load_problems("dapo")
    assert (problem.source, problem.prompt) == ("dapo", [{"role": "user", "content": f"Q all {INSTRUCTION}"}])

import csv
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tinyv import TinyVError
from tinyv.data.pairs import read_pairs
from tinyv.data.sheet import write_sheet

COLUMNS = ("label", "reference", "answer", "question")
RISKY = ["=1+1", "-3", "+x", "@a", "1/2", "025", "1e5", "TRUE", "1,5", "a;=1+1", "a\n=1+1", "'a", "a;'b", '"a"', "π"]
TEXTS = st.text("=+-@;,'\"\n\r\t\x0c\x00 1/π", max_size=8).map(lambda text: f"{text}x")


def written(path, rows):
    write_sheet(path, COLUMNS, [dict(zip(COLUMNS, row, strict=True)) for row in rows])
    return path


def resaved(path, change=lambda row: row, **dialect):
    rows = [change(row) for row in csv.DictReader(io.StringIO(path.read_text("utf-8-sig")))]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0], **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


@given(TEXTS, TEXTS)
def test_texts_come_back_and_none_can_start_a_formula(tmp_path_factory, question, reference):
    path = written(tmp_path_factory.mktemp("sheet") / "sheet.csv", [(1, reference, "7", question)])
    [pair] = read_pairs(path)
    assert (pair.fields["question"], pair.fields["reference"]) == (question, reference)
    for delimiter in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(path.read_text()), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if re.match(r"\s*[=+\-@]", cell)]


@pytest.mark.parametrize("dialect", [{}, {"delimiter": ";"}, {"delimiter": "\t", "quoting": csv.QUOTE_ALL}])
def test_a_sheet_survives_being_saved_in_another_dialect(tmp_path, dialect):
    path = written(tmp_path / "sheet.csv", [("", text, text, f"Why\n{text}?") for text in RISKY])
    resaved(path, lambda row: row | {"label": "TRUE", "question": row["question"].replace("\n", "\r\n")}, **dialect)
    found = [(pair.reference, pair.bare_answer, pair.question, pair.label) for pair in read_pairs(path)]
    assert found == [(text, text, f"Why\n{text}?", True) for text in RISKY]


@pytest.mark.parametrize(
    "change",
    [
        lambda row: {name: cell for name, cell in row.items() if name != "review_key"},
        lambda row: {name: cell.removeprefix("'") for name, cell in row.items()},
    ],
)
def test_a_sheet_may_lose_its_keys_or_its_apostrophes(tmp_path, change):
    [pair] = read_pairs(resaved(written(tmp_path / "sheet.csv", [(1, "1/2", "-3", "Q")]), change))
    assert (pair.reference, pair.answer) == ("1/2", "-3")


def test_a_changed_text_is_refused_unless_its_key_is_emptied(tmp_path):
    path = resaved(written(tmp_path / "sheet.csv", [(1, "π", "3", "Q")]), lambda row: row | {"reference": "'?"})
    with pytest.raises(TinyVError, match="line 2: the question, reference or answer is not what"):
        list(read_pairs(path))
    [pair] = read_pairs(resaved(path, lambda row: row | {"review_key": ""}))
    assert pair.reference == "?"


def test_an_apostrophe_in_any_other_file_stays(tmp_path):
    (tmp_path / "pairs.csv").write_text("question,reference,answer\nWhich letter?,'a','a'\n")
    assert [pair.reference for pair in read_pairs(tmp_path / "pairs.csv")] == ["'a'"]

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest

from tinyv import TinyVError, Verifier
from tinyv.judge.card import CARD_FILE, JudgeCard
from tinyv.options import VerifierOptions
from tinyv.runtime.declarations import declared, suggestion

DOCS = Path(__file__).parents[3] / "docs"


@pytest.mark.parametrize(
    ("name", "given", "read"),
    [
        ("skip_settled", "false", False),
        ("skip_settled", "No", False),
        ("skip_settled", 0, False),
        ("rule_timeout", "2.5", 2.5),
        ("rule_timeout", np.float32(2), 2.0),
        ("cache_size", 1e3, 1000),
        ("cache_size", np.int64(7), 7),
        ("setup", "", None),
    ],
)
def test_a_keyword_is_read_by_its_type(name, given, read):
    with Verifier(**{name: given}) as verifier:
        value = getattr(verifier.options, f"verifier_{name}")
    assert value == read and type(value) is type(read)


@pytest.mark.parametrize("options", [{"skip_settled": "maybe"}, {"cache_size": 2.5}, {"rule": 3}, {"timeout": "soon"}])
def test_a_keyword_of_another_type_is_refused(options):
    with pytest.raises(TinyVError, match=f"verifier_{next(iter(options))} is .*, and must be"):
        Verifier(**options)


def test_only_a_near_name_is_suggested():
    assert "'threshold'" in suggestion("treshold", ["threshold", "template"])
    assert suggestion("system_prompt", ["max_prompt_length"]) == ""


def test_a_mistyped_key_of_a_judge_is_refused_and_a_foreign_one_is_named(tmp_path, caplog):
    path = tmp_path / CARD_FILE
    path.write_text(json.dumps({"treshold": 0.9}))
    with pytest.raises(TinyVError, match="Did you mean 'threshold'"):
        JudgeCard.read(path)
    path.write_text(json.dumps({"threshold": 0.9, "author": "me", "training": {}, "calibration": {}}))
    assert JudgeCard.read(path).threshold == 0.9
    assert ["'author'" in record.message for record in caplog.records] == [True]


def test_the_docs_table_follows_the_declarations():
    """TINYV_UPDATE_DOCS=1 writes the table anew."""
    shown = {each: "" if each.default is None else f"`{each.default}`".lower() for each in declared(VerifierOptions)}
    rows = [f"| `{each.name}` | {default} | {each.metadata['help']} |\n" for each, default in shown.items()]
    table = "| Option | Default | Meaning |\n|---|---|---|\n" + "".join(rows)
    page = DOCS / "verifier.md"
    if os.environ.get("TINYV_UPDATE_DOCS"):
        page.write_text(re.sub(r"\| Option \| Default .*\n(\|.*\n)+", lambda _: table, page.read_text(), count=1))
    assert f"{table}\n" in page.read_text()

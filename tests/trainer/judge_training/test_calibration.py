import json
import re

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from support.fake_server import graded, same_digits
from support.stand_in import PLAIN_RULE
from tinyv import Verifier
from tinyv.cli import main
from tinyv.data.sheet import write_sheet
from tinyv.judge.card import CARD_FILE, JudgeCard
from tinyv.judge.label_scores import LabelScores
from tinyv_trl.judge_training.calibration import choose_threshold

SCORES = st.lists(st.integers(0, 20).map(lambda step: step / 20), min_size=1, max_size=20)


@given(SCORES, SCORES, st.sampled_from([0, 0.1, 0.3]))
def test_no_threshold_within_the_rate_accepts_more_right_answers(right, wrong, rate):
    labels = [True] * len(right) + [False] * len(wrong)
    possible = [LabelScores.of(labels, right + wrong, threshold) for threshold in right]
    best = max((scores.recall for scores in possible if scores.false_positive_rate <= rate), default=0)
    assume(best)
    chosen = LabelScores.of(labels, right + wrong, choose_threshold(labels, right + wrong, rate))
    assert chosen.false_positive_rate <= rate
    assert chosen.recall == best


@pytest.fixture
def judge(tmp_path, chat_server):
    """A judge's folder and server. Its P(True) for "maybe 37 of them" is 0.37."""

    def reply(message, request):
        answer = graded(message)[1]
        return int(answer.split()[1]) / 100 if answer.startswith("maybe") else same_digits(message, request)

    folder = tmp_path / "judge"
    JudgeCard().save(folder)
    return folder, chat_server(reply).url


def calibrate(judge, right, wrong, rate, *more_flags):
    folder, url = judge
    labelled = [(f"maybe {score} of them", score in right) for score in right + wrong] + [("It is so.", True)]
    rows = [{"question": "Q", "reference": "It is so.", "answer": answer, "label": label} for answer, label in labelled]
    file = folder.parent / "pairs.jsonl"
    file.write_text("\n".join(map(json.dumps, rows)))
    flags = ["--verifier_model", str(folder), "--verifier_url", url, "--false_positive_rate", str(rate)]
    return main(["judge", "calibrate", str(file), "--verifier_rule", PLAIN_RULE, *flags, *more_flags])


def test_the_threshold_is_stored_where_the_verifier_finds_it(judge, capsys):
    assert calibrate(judge, right=[30, 80, 95], wrong=[5, 20, 60, 85], rate=0.25) == 0
    assert "Of 8 pairs, 7 reach the judge" in capsys.readouterr().out
    with Verifier(model=judge[0], url=judge[1], rule=PLAIN_RULE) as verifier:
        assert verifier.threshold == pytest.approx(0.7)


@pytest.mark.parametrize("text", ["# Mine\nthreshold: 0.2  # a guess\nreply_tokens: 8\n", "# Mine\r\nreply_tokens: 8"])
@pytest.mark.parametrize("in_folder", [False, True])
def test_a_card_gets_the_threshold_and_keeps_its_comments(judge, tmp_path, text, in_folder):
    card, model = tmp_path / "card.yaml", str(judge[0]) if in_folder else "fake-judge"
    card.write_bytes(text.encode())
    assert calibrate(judge, [80], [60], 0, "--verifier_card", str(card), "--verifier_model", model) == 0
    assert card.read_text().count("#") == text.count("#")
    assert JudgeCard.read(judge[0] / CARD_FILE).threshold == 0.5
    with Verifier(model=model, url=judge[1], card=card, rule=PLAIN_RULE) as verifier:
        assert verifier.threshold == pytest.approx(0.7)


def test_a_card_on_one_line_is_left_as_it_is(judge, tmp_path, capsys):
    card = tmp_path / "card.yaml"
    card.write_text("{threshold: 0.2}")
    assert calibrate(judge, [80], [60], 0, "--verifier_card", str(card)) == 0
    assert "Set threshold in the card to 0." in capsys.readouterr().out
    assert card.read_text() == "{threshold: 0.2}"


def trade_off(printed):
    rows = re.findall(r"^([\d.]+) +(\d+) of \d+ .*?\) +(\d+) of \d+ .*\) *(\w*)$", printed, re.MULTILINE)
    return {float(threshold): (int(right), int(wrong), note) for threshold, right, wrong, note in rows}


def test_the_trade_off_is_printed_even_when_no_threshold_will_do(judge, capsys):
    assert calibrate(judge, right=[35, 80, 96], wrong=[5, 20, 60, 85], rate=0.25) == 0
    table = trade_off(capsys.readouterr().out)
    assert [table[at] for at in (0.1, 0.5, 0.9)] == [(3, 3, ""), (2, 2, "present"), (1, 0, "")]
    assert (2, 1, "chosen") in table.values()
    assert calibrate(judge, right=[80], wrong=[92], rate=0) == 1
    assert trade_off(capsys.readouterr().out)[0.9] == (0, 1, "")


@pytest.mark.parametrize(("right", "wrong"), [([80], [10, 60]), ([80], []), ([], [])])
def test_the_trade_off_is_printed_for_a_sheet_that_is_too_small(judge, capsys, right, wrong):
    assert calibrate(judge, right, wrong, rate=0.02) == 1
    printed = capsys.readouterr()
    row = next(line for line in printed.out.splitlines() if line.endswith("present"))
    assert re.findall(r"(\d) of (\d)", row) == [(str(len(right)),) * 2, (str(len(wrong) // 2), str(len(wrong)))]
    assert "50 wrong ones" in printed.err


@pytest.mark.parametrize("own_card", ["", "# Mine\nreply_tokens: 8\nthreshold: 0.2\n"])
def test_a_preview_and_another_file_leave_the_judge_as_it_is(judge, tmp_path, capsys, own_card):
    card, out = tmp_path / "card.yaml", tmp_path / "cards/strict.yaml"
    card.write_text(own_card)
    flags = ["--verifier_card", str(card)] if own_card else []
    before = (judge[0] / CARD_FILE).read_bytes()
    assert calibrate(judge, [80], [60], 0, "--preview", *flags) == 0
    assert "Nothing was stored. To use it, set verifier_threshold to 0." in capsys.readouterr().out
    assert calibrate(judge, [80], [60], 0, "--out", str(out), *flags) == 0
    assert ((judge[0] / CARD_FILE).read_bytes(), card.read_text()) == (before, own_card)
    assert ("reply_tokens: 8" in out.read_text()) == bool(own_card)
    with Verifier(model=judge[0], url=judge[1], card=out, rule=PLAIN_RULE) as verifier:
        assert verifier.threshold == pytest.approx(0.7)
    assert calibrate(judge, [90], [60], 0, "--out", str(out), *flags) == 1
    assert "must be a new file" in capsys.readouterr().err


def test_a_partly_filled_sheet_calibrates(judge, capsys):
    sheet = judge[0].parent / "sheet.csv"
    rows = [("Q", "It is so.", f"maybe {score} of them", label) for score, label in [(80, 1), (60, 0), (70, "")]]
    columns = ("question", "reference", "answer", "label")
    write_sheet(sheet, columns, [dict(zip(columns, row, strict=True)) for row in rows])
    flags = ["--verifier_url", judge[1], "--false_positive_rate", "0"]
    assert main(["judge", "calibrate", str(sheet), *flags]) == 0
    assert "Of 2 pairs, 2 reach the judge" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("right", "wrong", "rate", "message"),
    [
        ([80], [10, 20], 0.1, "at least 1 right and 10 wrong"),
        ([80], [90], 0, "accepts no right answer"),
        ([99], [95], 0, "failed its self-test"),
        ([80], [10], 2, "such as 0.02 for 2%"),
    ],
)
def test_a_threshold_that_is_of_no_use_is_not_stored(judge, capsys, right, wrong, rate, message):
    assert calibrate(judge, right, wrong, rate) == 1
    assert message in capsys.readouterr().err
    assert JudgeCard.read(judge[0] / CARD_FILE).threshold == 0.5

"""`TinyVReward` under TRL's own GRPOTrainer: its verdict log, and a judge that fails."""

import csv
import json
from types import SimpleNamespace

import pytest
from trl import GRPOTrainer

from support.fake_server import graded
from support.stand_in import PLAIN_RULE
from support.stock_trainer import stock_trainer
from support.toy_task import BLUE, RED, blue_is_right
from tinyv import JudgeError, TinyVError
from tinyv.cli import main
from tinyv.records import read_verdicts
from tinyv_trl import TinyVReward


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    monkeypatch.setattr(GRPOTrainer, "_send_telemetry", lambda _: None)


def test_report_review_and_audit_read_its_log(toy_policy, chat_server, tmp_path):
    run, sheet = tmp_path / "run", tmp_path / "sheet.csv"
    with TinyVReward(url=chat_server(blue_is_right).url, rule=PLAIN_RULE, verdict_log=run) as reward:
        trainer = stock_trainer(toy_policy, reward, run, eval_strategy="steps", eval_steps=1, save_steps=1)
        trainer.train()
        records = list(read_verdicts(run))
        stock_trainer(toy_policy, reward, run).train(str(run / "checkpoint-1"))
    assert [record.step for record in records] == [record.step for record in read_verdicts(run)] == [0] * 8 + [1] * 8
    assert sum(record.verdict.reward for record in records[:8]) / 8 == trainer.state.log_history[0]["reward"] > 0
    assert {(each.question, each.reference, each.data_source) for each in records} == {("Q?", "the sky", "colours")}
    assert {(each.finish_reason, each.threshold) for each in records if each.response == BLUE} == {("stop", 0.5)}

    assert main(["review", str(run), "--out", str(sheet)]) == 0
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = [row | {"label": "0"} for row in csv.DictReader(file)]
    with sheet.open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    audit = tmp_path / "audit"
    assert main(["audit", str(run), "--out", str(audit), "--corrections", str(sheet)]) == 0
    labelled = [json.loads(line) for line in (audit / "pairs.jsonl").read_text().splitlines()]
    assert {row["label"] for row in labelled if row["answer"] == "blue"} == {False}
    assert main(["report", str(run), str(audit), "--out", str(tmp_path / "report.html")]) == 0
    page = (tmp_path / "report.html").read_text()
    assert "blue" in page and "Entropy" in page


def test_a_judge_that_keeps_failing_stops_the_run(toy_policy, chat_server, tmp_path):
    judge = chat_server(blue_is_right)
    with TinyVReward(url=judge.url, rule=PLAIN_RULE) as reward:
        judge.reply = lambda *_: 500
        trainer = stock_trainer(toy_policy, reward, tmp_path, max_steps=5)
        with pytest.raises(JudgeError, match="max_failure_share"):
            trainer.train()
    assert trainer.state.global_step < 2


class Trainer(SimpleNamespace):
    def log_metric(self, name, value):
        pass


def test_a_failure_on_one_answer_is_wrong_and_an_outage_is_neutral(chat_server):
    judge = chat_server(lambda *asked: 500 if graded(asked[0])[1] == "poison" else blue_is_right(*asked))
    columns = {"prompts": ["Q?"] * 3, "answer": ["the sky"] * 3}
    with TinyVReward(url=judge.url, rule=PLAIN_RULE, max_failure_share=1) as reward:
        assert reward([BLUE, RED, r"\boxed{poison}"], **columns) == [1, 0, 0]
        judge.reply = lambda *_: 500
        assert reward([BLUE, RED, r"\boxed{green}"], **columns) == [1, 0, None]
        beside_another = Trainer(reward_funcs=[reward, len]).log_metric
        assert reward([BLUE, RED, r"\boxed{green}"], **columns, log_metric=beside_another) == [1, 0, 0.5]


def test_the_log_is_not_left_where_it_would_be_uploaded(tmp_path):
    trainer = Trainer(args=SimpleNamespace(push_to_hub=True, output_dir=str(tmp_path)))
    with TinyVReward(verdict_log=tmp_path / "log") as reward, pytest.raises(TinyVError, match="would upload"):
        reward([r"\boxed{1}"], ["Q?"], answer=["1"], log_metric=trainer.log_metric)
    assert not (tmp_path / "log").exists()

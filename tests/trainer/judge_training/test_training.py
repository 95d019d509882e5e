import json

import pytest
import torch
from transformers import AutoModelForCausalLM
from trl import SFTTrainer

from support.fake_hub import REPO, hub_on_loopback
from support.tiny_models import tiny_tokenizer
from tinyv import TinyVError
from tinyv.judge.card import CARD_FILE, CHAT_TEMPLATE, JudgeCard
from tinyv.judge.local import LocalJudge
from tinyv.judge.prompt import PromptEncoder, Triple, user_message
from tinyv.runtime.storage import read_document
from tinyv_trl.judge_training.examples import Example, read_examples
from tinyv_trl.judge_training.training import train_judge

TEMPLATE = "{{GROUND_TRUTH_ANSWER}}|{{MODEL_ANSWER}}"
# Easy enough for a random two-layer model: an answer is right if it starts with "y".
EXAMPLES = [Example(Triple(f"Q{n}", str(n), "ny"[n % 2] * (1 + n % 3)), bool(n % 2)) for n in range(32)]

hub = pytest.fixture(hub_on_loopback)


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


@pytest.fixture
def train(tiny_model, tmp_path):
    def run(examples=EXAMPLES, **settings):
        file = write(
            tmp_path / "pairs.jsonl", [example.triple._asdict() | {"label": example.label} for example in examples]
        )
        usual = {"model_name_or_path": tiny_model, "dataset_name": file, "output_dir": tmp_path / "judge"}
        usual |= {"judge_template": TEMPLATE, "learning_rate": 5e-3, "max_steps": 25, "validation_share": 0.3}
        usual |= {"gradient_checkpointing": False, "save_strategy": "no"}
        return train_judge(None, [f"--{name}={value}" for name, value in (usual | settings).items()])

    return run


def probabilities(folder, examples):
    judge = LocalJudge(str(folder), JudgeCard.read(folder / CARD_FILE), "transformers", 1, lambda: None)
    return [judgement.probability for judgement in judge.ask([example.triple for example in examples])]


@pytest.mark.parametrize("padding_free", [False, True])
def test_validation_gives_the_probabilities_that_the_saved_judge_gives(train, tmp_path, padding_free):
    trainer = train(validation_dataset=tmp_path / "pairs.jsonl", padding_free=padding_free, max_steps=40)
    predicted = trainer.predict(trainer.eval_dataset).predictions.tolist()
    assert predicted == pytest.approx(probabilities(tmp_path / "judge", EXAMPLES), abs=1e-4)
    saved = read_document(tmp_path / "judge" / CARD_FILE)
    assert saved["validation"] == {"pairs": 32, "recall": 1, "false_positive_rate": 0, "auc": 1}


def test_the_loss_is_on_the_verdict_after_the_judges_own_prompt(train):
    rows = train(max_steps=1, validation_share=0, judge_template=CHAT_TEMPLATE).train_dataset
    tokenizer = tiny_tokenizer()
    prompt = PromptEncoder(tokenizer, JudgeCard(), 1000).encode(EXAMPLES[1].triple)
    reply = tokenizer.encode("True<|im_end|>")
    assert rows[1] == {"input_ids": prompt + reply, "labels": [-100] * len(prompt) + reply}


@pytest.mark.parametrize("padding_free", [False, True])
def test_the_loss_is_trls_though_the_head_sees_only_the_labelled_tokens(train, padding_free):
    trainer = train(max_steps=1, padding_free=padding_free)
    batch = next(iter(trainer.get_train_dataloader()))
    ours = trainer.compute_loss(trainer.model, dict(batch), num_items_in_batch=torch.tensor(40))
    theirs = SFTTrainer.compute_loss(trainer, trainer.model, dict(batch), num_items_in_batch=torch.tensor(40))
    assert ours.item() == pytest.approx(theirs.item(), rel=1e-5)


def test_an_overlong_question_is_shortened_and_keeps_its_verdict(train):
    examples = [Example(example.triple._replace(question="long " * 100), example.label) for example in EXAMPLES[:2]]
    rows = train(
        examples, max_steps=1, validation_share=0, judge_template="{{QUESTION}}" + TEMPLATE, max_length=60
    ).train_dataset
    assert [len(row["labels"]) - row["labels"].count(-100) for row in rows] == [2, 2]
    assert all(len(row["input_ids"]) <= 60 for row in rows)


@pytest.mark.parametrize("use_peft", [False, True])
def test_the_folder_is_a_plain_model_in_which_only_the_upper_layers_changed(train, tiny_model, tmp_path, use_peft):
    trainer = train(use_peft=use_peft, frozen_layers=1, max_steps=3)
    assert not list((tmp_path / "judge").glob("adapter*"))
    before, after = (AutoModelForCausalLM.from_pretrained(folder) for folder in (tiny_model, tmp_path / "judge"))
    changed = [name for name, weight in after.state_dict().items() if not weight.equal(before.state_dict()[name])]
    assert not any("layers.0" in name or "embed" in name for name in changed)
    assert any("layers.1" in name for name in changed)
    ids = torch.tensor([[5, 6, 7]])
    assert torch.allclose(after(ids).logits, trainer.model.eval()(ids).logits, atol=1e-4)
    assert after.config.use_cache


def test_chats_give_the_same_examples_as_pairs(tmp_path):
    published = "Is it right?\n<question>{{QUESTION}}</question>\n\n<ground_truth_answer>{{GROUND_TRUTH_ANSWER}}"
    published += "</ground_truth_answer>\n\n<model_answer>{{MODEL_ANSWER}}</model_answer>\nSay True or False."
    own = "{{QUESTION}} ({{GROUND_TRUTH_ANSWER}}) {{MODEL_ANSWER}}?"
    sharegpt = [
        {
            "conversations": [
                {"from": "human", "value": user_message(published, triple)},
                {"from": "gpt", "value": str(label)},
            ]
        }
        for triple, label in EXAMPLES
    ]
    messages = [
        {
            "messages": [
                {"role": "user", "content": user_message(own, triple)},
                {"role": "assistant", "content": f"It might be true.\nAnswer: {label}"},
            ]
        }
        for triple, label in EXAMPLES
    ]
    assert read_examples(write(tmp_path / "sharegpt.jsonl", sharegpt), CHAT_TEMPLATE) == EXAMPLES
    assert read_examples(write(tmp_path / "messages.jsonl", messages), own) == EXAMPLES
    with pytest.raises(TinyVError, match=r"line 1: .* Set judge_template"):
        read_examples(str(tmp_path / "messages.jsonl"), CHAT_TEMPLATE)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"examples": EXAMPLES[::2]}, "both right and wrong"),
        ({"judge_template": "{{MODEL_ANSWER}}"}, "no {{GROUND_TRUTH_ANSWER}}"),
        ({"frozen_layers": 2}, "from 0 to 1"),
        ({"learning_rat": 1}, "Did you mean 'learning_rate'"),
    ],
)
def test_bad_settings_are_refused(train, settings, message):
    with pytest.raises(TinyVError, match=message):
        train(**settings)


def test_a_model_is_never_overwritten(train, tiny_model):
    with pytest.raises(TinyVError, match="already holds a model"):
        train(output_dir=tiny_model)


@pytest.mark.parametrize("use_peft", [False, True])
def test_only_the_judge_is_uploaded_and_with_its_card(train, tmp_path, hub, use_peft):
    (tmp_path / "judge").mkdir()
    (tmp_path / "judge/private-pairs.jsonl").write_text("{}")
    pushing = {"push_to_hub": True, "hub_model_id": REPO, "hub_strategy": "all_checkpoints"}
    train(max_steps=1, save_strategy="steps", save_steps=1, use_peft=use_peft, **pushing)
    uploaded = {name.rpartition("/")[2] for commit in hub.commits for name in commit}
    assert not uploaded & {"private-pairs.jsonl", "training_args.bin"}
    assert "checkpoint-1/optimizer.pt" in hub.files and "adapter_config.json" not in hub.files
    for name in ("model.safetensors", "tokenizer.json"):
        assert hub.files[name] == (tmp_path / "judge" / name).read_bytes()
    assert json.loads(hub.files[CARD_FILE])["template"] == TEMPLATE


def test_a_judges_folder_does_not_hold_the_hubs_token(train, tmp_path):
    trainer = train(max_steps=1, hub_token="the-token-of-this-test")
    assert torch.load(tmp_path / "judge/training_args.bin", weights_only=False).hub_token is None
    assert trainer.args.hub_token == "the-token-of-this-test"

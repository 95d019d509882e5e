"""A task for tiny models. The policy says blue or red to anything, and only the judge knows that blue is right."""

import json
import random
import string

from support.fake_server import graded, same_digits
from support.tiny_models import save_tiny_model
from tinyv.judge.card import JudgeCard
from tinyv.records import read_verdicts
from tinyv.runtime.run_folder import METRICS_FILE
from tinyv.runtime.storage import read_records

BLUE, RED = r"\boxed{blue}", r"\boxed{red}"


def _noise(rng, longest):
    return "".join(rng.choices(string.ascii_letters + string.digits + " $\\?.", k=rng.randint(1, longest)))


def save_policy(folder, longest_prompt=12, **settings):
    rng = random.Random(0)
    prompts = [_noise(rng, longest_prompt) for _ in range(10)]
    lessons = [(prompt, reply) for prompt in prompts for reply in (BLUE, RED)]
    return save_tiny_model(folder, lessons=lessons, steps=100, **settings)


def save_judge(folder):
    """Fairly sure that blue is right and red is wrong, so that its probabilities are not all 0 and 1."""
    rng = random.Random(0)
    verdicts = {"blue": ["True"] * 3 + ["False"], "red": ["False"] * 3 + ["True"]}
    references = [_noise(rng, 30) for _ in range(8)]
    lessons = [
        (f"{ref}:{answer}", verdict) for ref in references for answer in verdicts for verdict in verdicts[answer]
    ]
    save_tiny_model(folder, lessons=lessons, steps=100)
    JudgeCard("{{GROUND_TRUTH_ANSWER}}:{{MODEL_ANSWER}}", reply_tokens=4).save(folder)
    return folder


def blue_is_right(message, request):
    reference, answer = graded(message)
    return same_digits(message, request) if reference != "the sky" else 0.9 if answer == "blue" else 0.1


def problems(count=8, reference="the sky"):
    return [{"problem": f"Q{number}?", "answer": reference} for number in range(count)]


def save_problems(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


SETTINGS = {
    "use_cpu": True,
    "instruction": "",
    "verifier_rule": "support.plain_rule:compare",
    "prompts_per_rollout": 2,
    "num_generations": 4,
    "per_device_train_batch_size": 2,
    "rows_per_update": 4,
    "max_completion_length": 10,
    "max_steps": 4,
    "learning_rate": 3e-4,
    "lr_scheduler_type": "constant",
    "gradient_checkpointing": False,
    "disable_tqdm": True,
}


def as_flags(settings):
    return [
        f"--{name}={json.dumps(value) if isinstance(value, list | dict) else value}" for name, value in settings.items()
    ]


def logged(run, name):
    """A metric's values by step."""
    return {record["step"]: record[name] for record in read_records(run / METRICS_FILE) if name in record}


def verdicts(run):
    """As the flat rows that were saved."""
    return [record.row() for record in read_verdicts(run)]

"""A rollout's plain objects, with no model behind them."""

from contextlib import contextmanager
from types import SimpleNamespace

import torch

from tinyv import Verdict
from tinyv.judge.failures import FailureBudget
from tinyv_trl.rollout.grading import Grader, Grading
from tinyv_trl.rollout.groups import Group, Sample
from tinyv_trl.rollout.producer import Pool, Producer
from tinyv_trl.rollout.scheduler import Scheduler
from tinyv_trl.rollout.seeds import Seeds

VERDICTS = {
    True: Verdict(1.0, True, "a", "rule", "equal"),
    False: Verdict(0.0, False, "b", "rule", "different"),
    None: Verdict(None, None, "c", "error", "undecided"),
}


def sample(length=3, prompt_length=2, text="", cut_off=False):
    tokens = {"prompt_ids": torch.arange(prompt_length), "completion_ids": torch.arange(length)}
    return Sample(text, prompt_length, length, length, cut_off, tokens=tokens | {"logps": torch.rand(length)})


def group(problem, rights):
    return Group(problem, [], [[float(bool(right))] for right in rights], [VERDICTS[right] for right in rights])


class Scripted:
    """A sampler and a verifier. Of two samples, one is right for u and none for d. For f the judge fails."""

    def __init__(self):
        self.events, self.counts, self.draws = [], {}, []

    @contextmanager
    def awake(self):
        self.events.append("wake")
        yield
        self.events.append("sleep")

    def sample(self, prompts):
        self.events.append(len(prompts) // 2)
        self.draws.append(torch.rand(1).item())
        return [sample(text=f"{kind}{row % 2}") for row, kind in enumerate(prompts)]

    def verify(self, questions, references, responses, sources):
        self.events.append("grade")
        return [VERDICTS[None if text[0] == "f" else text == "u0"] for text in responses]


def scripted_producer(kinds, wanted, carries=True, **settings):
    kinds, script, grading = kinds.replace(" ", ""), Scripted(), Grading()
    problems = [SimpleNamespace(question=str(place), reference="", source="") for place in range(len(kinds))]

    def score(*_):
        return [[float("nan") if reward is None else reward] for reward in grading()], []

    grader = Grader(grading, lambda: script, problems, score, FailureBudget(), size=2)
    scheduler, pool = Scheduler(len(kinds), 0, shuffle=False), Pool(wanted * carries)
    return Producer(scheduler, script, grader, pool, kinds, Seeds(0, 0), wanted, **settings)

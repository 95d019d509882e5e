"""On PYTHONPATH, it gives a judge's real child process a model that compares digits, and starts without torch."""

import re
import sys
from types import SimpleNamespace


class LocalJudge:
    description = "a stand-in"

    def __init__(self, **settings):
        pass

    def ask(self, triples):
        from tinyv.judge.reading import Judgement

        digits = re.compile(r"\d+").findall
        return [Judgement("read", float(digits(each.reference) == digits(each.answer))) for each in triples]


sys.modules["tinyv.judge.local"] = SimpleNamespace(LocalJudge=LocalJudge)

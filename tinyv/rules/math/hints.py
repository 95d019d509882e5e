"""The few things that the rule takes from the question. Each is read only when a comparison needs it."""

import re
from functools import cached_property, lru_cache

from tinyv.rules.math.normalize.tidy import squash, tidy
from tinyv.rules.math.normalize.units import UNIT_MARK, named_unit

# What is asked comes last in a question.
MAX_QUESTION_CHARS = 2_000

_INSTRUCTION = re.compile(r"Let's think step by step.*|Please reason step by step.*", re.DOTALL)
_NAME = r"[a-zA-Z](?:_\{\w+\})?|\\[a-z]{2,7} ?"
_NAME_LIST = re.compile(rf"(?<![\w\\])(?:{_NAME})(?:(?: ?, ?(?:and )?| and )(?:{_NAME})(?![\w^]))+")
_ASKS_FOR_ORDER = r"\b(?:that|this|the|\w+(?:creas|cend)ing) order\b|(?:least|est) to \w+st\b|\b(?:arrange|sort)\b"
_ASKS_FOR_PARTS = re.compile(
    r"(?:how many|how much|what).* and (?:how many|how much|what)|coordinates of|first \w+ terms|"
    rf"(?:find|determine|compute|values? of|solve for|what are)(?: both)? \(?{_NAME_LIST.pattern}"
)
_ASKS_FOR_WORK = (
    "simplif|expand|factor|evaluate|compute|calculate|convert|rationali|reduce|solve|what is|value of|"
    "(?:write|express) (?!your|the answer)"
)


class Hints:
    def __init__(self, question: str) -> None:
        self._question = _INSTRUCTION.sub("", question)
        self._lower = self._question.lower()
        self.has_question = len(self._question.split()) > 3

    @cached_property
    def order_matters(self) -> bool:
        """Whether the items of a bare list are told apart by their place."""
        if self.mentions(r"\bany order|order (?:does not|doesn't) matter"):
            return False
        if self.mentions(_ASKS_FOR_ORDER):
            return True
        sentences = re.split(r"[.?!]\s+(?=[A-Z])", self._text)
        request = " ".join(sentences[-2:]).lower()
        if re.search(r"\ball\b|\bpossible\b|\broots\b|\bsolutions\b", sentences[-1].lower()):
            return False
        return "respectively" in sentences[-1] or bool(_ASKS_FOR_PARTS.search(request))

    @cached_property
    def name_lists(self) -> list[list[str]]:
        """Runs of names such as "(x, y)" or "a, b and c", the last one first."""
        runs = [re.split(r",(?: ?and )?| and ", run) for run in _NAME_LIST.findall(self._text)]
        return [[name.strip() for name in run] for run in reversed(runs)]

    @cached_property
    def variables(self) -> set[str]:
        """The letters that the question's formulas use."""
        formulas = " ".join(re.findall(r"\$[^$]+\$|\\\(.*?\\\)|\\\[.*?\\\]", self._question, re.DOTALL))
        in_formulas = re.findall(
            "[a-zA-Z]", re.sub(r"\\(?:text|mathrm)\s*\{[^}]*\}|\\[a-zA-Z]+|[a-z]{4,}", " ", formulas)
        )
        prose = re.sub(r"\b[aA] (?!and\b|are\b)[a-z]{3}", "", self._question)  # The article isn't a variable.
        return {*in_formulas, *re.findall(r"(?<![a-zA-Z\\'])[a-zA-Z](?![a-zA-Z])", prose)}

    @cached_property
    def units(self) -> set[str]:
        return {unit for word in set(re.findall("[a-z]+", self._lower)) if (unit := named_unit(word))}

    @cached_property
    def wanted_unit(self) -> str:
        """The unit in "how many hours" or "in square meters", if the last sentences name just one."""
        words = re.findall(r"(?:\bin|how many|number of) (?:square |cubic )?([a-z]+)", self._lower[-160:])
        units = {unit for word in words if (unit := named_unit(word))}
        return units.pop() if len(units) == 1 else ""

    @property
    def approximate(self) -> bool:
        return self.mentions(r"\bround(?:ed)?\b|nearest|decimal place|significant|approximat|estimate|accurate to")

    @property
    def asks_for_measurement(self) -> bool:
        return bool(self.units - {"°", "rad", "s"}) and not self.mentions("exact|fraction|in terms of|form\\b|radical")

    @property
    def asks_for_interval(self) -> bool:
        return self.mentions("interval|range|inequalit|domain|solution set")

    @property
    def accepts_any_example(self) -> bool:
        return self.mentions(
            r"\b(?:give|provide|find|name|write|construct)(?: down)? (?:an example|any|one)\b|one possible"
        )

    @property
    def positive_variables(self) -> bool:
        return self.mentions(r"positive|> ?0|\b(?:length|side|radius|height|area|volume|perimeter|distance|mass)")

    def uses_as_unit(self, letter: str) -> bool:
        """Whether the question has metres, say, and no variable m."""
        uses = re.findall(rf"(\d |{UNIT_MARK}|/ ?)?(?<![a-zA-Z\\']){letter}(?![a-zA-Z])", self._text)
        return all(uses) and (bool(uses) or letter in self.units)

    def is_echo(self, reference: str, answer: str) -> bool:
        """Whether the answer only repeats what the question asks to simplify, convert or solve."""
        expected, given = squash(reference), squash(answer)
        if sorted(expected) == sorted(given) or re.fullmatch(r"[-+]?[\d,]+(?:\.0+)?", given):
            return False
        if not self.mentions(_ASKS_FOR_WORK) or self.contains(reference):
            return False
        return bool(re.search(rf"(?<![\d.^_+*/-]){re.escape(given)}(?![\d^_+*/-]|\.\d)", self._squashed))

    def mentions(self, pattern: str) -> bool:
        return bool(re.search(pattern, self._lower))

    def contains(self, formula: str) -> bool:
        return squash(formula) in self._squashed

    @cached_property
    def _text(self) -> str:
        return tidy(self._question)

    @cached_property
    def _squashed(self) -> str:
        return squash(self._text)


@lru_cache(maxsize=1024)
def read_hints(question: str) -> Hints:
    return Hints(question)

"""The few things that the rule takes from the question. Each is read only when a comparison needs it."""

import re
from functools import cached_property, lru_cache

from tinyv.rules.math.normalize.tidy import squash, tidy
from tinyv.rules.math.normalize.units import UNIT_MARK, named_unit
from tinyv.rules.math.question.formulas import formulas_in, pieces_of, sides
from tinyv.rules.math.question.options import read_options
from tinyv.rules.math.question.sentences import problem_sentences, request_in

_NAME = r"[a-zA-Z](?:_\{\w+\})?|\\[a-z]{2,7} ?"
_NAME_LIST = re.compile(rf"(?<![\w\\])(?:{_NAME})(?:(?: ?, ?(?:and )?| and )(?:{_NAME})(?![\w^]))+")
_ASKS_FOR_ORDER = r"\b(?:that|this|\w+(?:creas|cend)ing) order\b|(?:least|est) to \w+st\b"
_ASKS_FOR_PARTS = re.compile(
    r"(?:how many|how much|what).* and (?:how many|how much|what)|coordinates of|first \w+ terms|"
    r"\(a\).*\(b\)|(?:find|give|state|compute|calculate|determine|what (?:is|are)) (?:the|its|their) "
    r"(?!max|min|\w+est\b|least)\w+ and (?:the |its |their )?[a-z]{3}|"
    rf"(?:find|determine|compute|values? of|solve for|what are)(?: both)? \(?{_NAME_LIST.pattern}"
)
_ASKS_FOR_ANY_NUMBER = re.compile(r"\ball\b|\bpossible\b|\broots\b|\bsolutions\b")
_PART_MARK = re.compile(r"(?<![^\s.;:,{])[(（]?(?:[a-h1-8]|i{1,3}|I{1,3}|iv|[Ⅰ-Ⅳ])[)）]")
_ASKS_FOR_AN_EXAMPLE = re.compile(
    r"\b(?:give|provide|find|name|write|construct|fill in)(?: down| out)? (?:an example|(?:any|(?:just |only )?one)\b"
    r"(?! (?:\w+ )?(?:answer|line|sentence|word|box|result|step|work)|[^.]{0,80}\byour?\b))|"
    r"\b(?:one|a) possible\b|not unique"
)
_TYPESET = re.compile(r"\$[^$]+\$|\\\(.*?\\\)|\\\[.*?\\\]", re.DOTALL)
_ASKS_TO_REWRITE = re.compile(
    r"convert|rewrite|simplif|reduce|rationali|lowest terms|simplest|scientific notation|\bround\b|化[简成为]|"
    r"(?:as|to|into) (?:an? )?(?:\w+ )?(?:fraction|decimal|percent|mixed number|radians|degrees)|in (?:radians|degrees)"
)
_LEADS_TO_VALUE = r"(?:express|write|compute|calculate|evaluate|whatis|valueof|equalto|equivalent(?:to|of)):?"


class Hints:
    def __init__(self, question: str, tolerance: float | None = None) -> None:
        self.prompt = question
        self.tolerance = tolerance

    @cached_property
    def sentences(self) -> list[str]:
        return problem_sentences(self.prompt)

    @cached_property
    def requests(self) -> list[str]:
        """What is asked, tidied and in lower case."""
        return [tidy(request).lower() for request in map(request_in, self.sentences) if request]

    @cached_property
    def formulas(self) -> list[str]:
        return list(dict.fromkeys(formula for sentence in self.sentences for formula in formulas_in(sentence)))

    @cached_property
    def pieces(self) -> set[str]:
        """Whatever might be copied: each formula, each side of one, and all that lies between two dollar signs."""
        whole = {piece for sentence in self.sentences for piece in pieces_of(sentence)}
        return {*whole, *self.formulas, *(side for formula in self.formulas for side in sides(formula))} - {""}

    @cached_property
    def has_question(self) -> bool:
        return len(self._question.split(maxsplit=3)) > 3 or not self._question.isascii()

    @cached_property
    def states_order(self) -> bool:
        """Whether the question says in so many words which part of the answer comes where."""
        listed = [request.partition("respectively")[0] for request in self.requests if "respectively" in request]
        if any(not _ASKS_FOR_ANY_NUMBER.search(request) for request in listed):
            return True
        has_parts = sum(bool(request_in(part.strip())) for part in _PART_MARK.split(self._question)[1:]) > 1
        asks_for_order = any(re.search(_ASKS_FOR_ORDER, request) for request in self.requests) or self.mentions(
            rf"\b(?:arrange|sort|order|rank)\b[^.]{{0,200}}(?:{_ASKS_FOR_ORDER})"
        )
        return asks_for_order or bool(has_parts and self._requests_for_parts == self.requests)

    @cached_property
    def order_matters(self) -> bool:
        """Whether the items of a bare list are told apart by their place."""
        if self.states_order:
            return True
        if self.mentions(r"\bany order|order (?:does not|doesn't) matter"):
            return False
        if self.mentions(rf"{_ASKS_FOR_ORDER}|\b(?:the order|arrange|sort)\b"):
            return True
        return bool(_ASKS_FOR_PARTS.search(" ".join(self._requests_for_parts)))

    @property
    def asks_for_parts(self) -> bool:
        questions = sum(request.startswith(("what", "how", "which", "求")) for request in self.requests)
        return self.order_matters or questions > 1 or len(re.findall(r"(?:\\?_){2,}", self._question)) > 1

    @property
    def options(self) -> dict[str, str]:
        return read_options(self.prompt)

    @property
    def may_have_options(self) -> bool:
        return not self.has_question or all(re.search(rf"\b{letter}\b", self._question) for letter in "ABC")

    @property
    def asks_for_all(self) -> bool:
        """Whether every solution is wanted, as opposed to their sum or their number."""
        wanted = r"(?:find|determine|list|enter|give|compute|what are) (?:all|every|the (?:\w+ )?(?:roots|solutions))\b"
        return any(re.match(wanted, request) for request in self.requests)

    @cached_property
    def name_lists(self) -> list[list[str]]:
        """Runs of names such as "(x, y)" or "a, b and c", the last one first."""
        runs = [re.split(r",(?: ?and )?| and ", run) for run in _NAME_LIST.findall(self._text)]
        return [[name.strip() for name in run] for run in reversed(runs)]

    @cached_property
    def variables(self) -> set[str]:
        """The letters that the question's formulas use."""
        in_formulas = re.findall("[a-zA-Z]", re.sub(r"\\[a-zA-Z]+|[a-z]{4,}", " ", " ".join(self._typeset)))
        prose = re.sub(r"\b[aA] (?!and\b|are\b)[a-z]{3}", "", self._question)  # The article isn't a variable.
        return {*in_formulas, *re.findall(r"(?<![a-zA-Z\\'])[a-zA-Z](?![a-zA-Z])", prose)}

    @cached_property
    def units(self) -> set[str]:
        return {unit for word in set(re.findall("[a-z]+", self._lower)) if (unit := named_unit(word))}

    @cached_property
    def wanted_unit(self) -> str:
        """The unit in "how many hours" or "in square meters", if the question asks for just one."""
        words = re.findall(r"(?:\bin|how many|number of) (?:square |cubic )?([a-z]+)", " ".join(self.requests))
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

    @cached_property
    def accepts_any_example(self) -> bool:
        return any(_ASKS_FOR_AN_EXAMPLE.search(line) for line in map(str.lower, self.sentences))

    @property
    def positive_variables(self) -> bool:
        return self.mentions(r"positive|> ?0|\b(?:length|side|radius|height|area|volume|perimeter|distance|mass)")

    def uses_as_unit(self, letter: str) -> bool:
        """Whether the question has metres, say, and no variable m."""
        uses = re.findall(rf"(\d |{UNIT_MARK}|/ ?)?(?<![a-zA-Z\\']){letter}(?![a-zA-Z])", self._text)
        return all(uses) and (bool(uses) or letter in self.units)

    def asks_to_rewrite(self, number: str) -> bool:
        """Whether a plain number of the question is there to be written in another way, rather than as a given."""
        if not self.contains(number) or re.search(
            _LEADS_TO_VALUE + re.escape(squash(number).lower()), self._squashed.lower()
        ):
            return True  # One that the question doesn't contain was put together from its words.
        return self.may_ask_to_rewrite

    @cached_property
    def may_ask_to_rewrite(self) -> bool:
        lines = map(str.lower, self.sentences)
        return any(
            _ASKS_TO_REWRITE.search(line) and not re.search(r"\b(?:your|the) (?:\w+ )?answer", line) for line in lines
        )

    def mentions(self, pattern: str) -> bool:
        return bool(re.search(pattern, self._lower))

    def contains(self, formula: str) -> bool:
        return squash(formula) in self._squashed

    @cached_property
    def _question(self) -> str:
        return "\n".join(self.sentences)

    @cached_property
    def _typeset(self) -> list[str]:
        spans = (span for text in self.sentences for span in _TYPESET.findall(text))
        return [re.sub(r"\\(?:text|mathrm)\s*\{[^}]*\}", " ", span) for span in spans]

    @cached_property
    def _lower(self) -> str:
        return self._question.lower()

    @cached_property
    def _requests_for_parts(self) -> list[str]:
        """The requests that aren't for a list of any length."""
        return [text for text in self.requests if not _ASKS_FOR_ANY_NUMBER.search(text)]

    @cached_property
    def _text(self) -> str:
        return ". ".join(map(tidy, self.sentences))

    @cached_property
    def _squashed(self) -> str:
        return squash(self._text)


@lru_cache(maxsize=1024)
def read_hints(question: str, tolerance: float | None = None) -> Hints:
    return Hints(question, tolerance)

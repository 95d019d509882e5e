"""What a question asks for.

Only a request, the clause that asks, can make an answer equal or different, and so can a stated constraint on a
variable. A sign anywhere else in the question is weak: it may only send an answer to the judge.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import combinations, groupby
from typing import NamedTuple

from tinyv.data.escapes import repair_controls
from tinyv.extraction import exceeds_limits
from tinyv.rules.math.read.answers import RELATIONS, read_value
from tinyv.rules.math.read.options import find_options
from tinyv.rules.math.read.reals import EVERYTHING, as_reals, combine
from tinyv.rules.math.read.tokens import CJK, Token, spell, split, tokenize, without_dollars
from tinyv.rules.math.read.units import unit_name
from tinyv.rules.math.read.values import Prose, Reals, Relation, Value
from tinyv.rules.math.read.vocabulary import CARDINALS

_SENTENCE_END = re.compile(
    r"(?<=[.?!])\s+(?=[A-ZА-Я¿(])|(?<=[.?]\$)\s+(?=[A-Z])|(?<=[.?]\\\])\s*(?=[A-Z])|(?<=[。？])|\n\s*(?=[A-Z][a-z])"
)
_VERBS = (
    "find|determine|compute|calculate|evaluate|solve|give|state|list|enter|write|rewrite|express|report|provide|name|"
    "identify|simplify|reduce|factor|factori[sz]e|expand|multiply|divide|add|subtract|rationali[sz]e|convert|round|"
    "estimate|approximate|complete|arrange|sort|order|rank|put|leave|respond|answer|use|using|change|turn"
)
_REQUEST = re.compile(
    rf"(?:^|[,:;.$()\]]\s*|\b(?:then|and|please|hence|now)\s+)(?P<verb>{_VERBS})\b(?!:)|^(?:what|how)\b|"
    r"^\(?(?:to the nearest|(?:to )?\w+ (?:decimal pl|significant f|d\.p)|correct to|rounded to|in \w+(?: \w+){0,2},)|"
    r"\b(?:what|which|(?:approximately |about )?how)\b(?=.*\?)|\b(?:answer|fraction|result) (?:should|must)\b|"
    r"求|计算|化简|分解|保留|精确到|\b(?:найдите|вычислите|выразите|упростите|разложите|округлите|запишите|решите)\b",
    re.IGNORECASE | re.DOTALL,
)
_ASKS = re.compile(r"(?:\\?_){2,}|[?？]\W*$")

_COUNT = rf"\d+|{'|'.join(CARDINALS)}"
_PRECISION = re.compile(
    rf"\b(?P<places>{_COUNT}) ?(?:decimal places?|decimals|d\.?p\b|(?:places|digits) after)|"
    rf"\b(?P<digits>{_COUNT}) (?:significant [fd]|sig\b|s\.?f\b)|"
    r"(?:\bto (?:the )?nearest|accurate to|精确到) ?(?P<place>[a-z]+|0\.0*1|10*\b)|保留(?P<chinese>[一两二三四])位小数"
)
_PLACES = {"thousand": -3, "hundred": -2, "ten": -1, "tenth": 1, "hundredth": 2, "thousandth": 3, "cent": 2}
_PLACES |= dict.fromkeys(("whole", "integer", "percent", "unit", "square", "cubic"), 0)
_PLACES |= {"一": 1, "两": 2, "二": 2, "三": 3, "四": 4}
_AS = r"\b(?:as|to|into|in|give|write|find) (?:an? |the )?(?:\w+ ){0,2}?"
_ORDER = r"\b(?:that|this|\w+(?:creas|cend)ing) order\b|(?:least|est) to \w+st\b"
_CLAUSE = r"(?:(?!\b(?:such|which|so that|if|when|where|whose|given|between)\b).)*"
# What a request may ask for. Each counts only where the reference has that form itself.
_ASKED = {
    "reduced": r"lowest (?:terms|form)|simplest|^reduce|reduced (?:\w+ )?(?:fraction|form)|simplif|irreducible|"
    r"(?:fully|be) reduced|coprime|relatively prime|化简|最简|упрост",
    "fraction": rf"{_AS}fraction\b(?! or)(?<! or fraction)|分数",
    "mixed": r"mixed (?:number|fraction)",
    "decimal": rf"{_AS}decimal\b(?! or| pl)(?<! or decimal)|decimal form|ordinary number|in full\b",
    "power": rf"{_AS}power of",
    "percent": r"%(?<![\d}]%)(?<!\d %)|percent|百分|процент|porcent|pourcent|prozent",
    "as percent": r"\b(?:as|to|into) an? percent",
    "scientific": r"scientific notation|standard (?:index )?form|科学记数",
    "primes": r"prime factori[sz]ation|(?:product|powers) of (?:its |\w+ of )?prime|into prime|质因数",
    "factored": r"^factor|factori[sz]e|factored|factors of|分解|разложите",
    "expanded": r"^expand|expanded|multiply out|展开",
    "rationalised": r"rationali[sz]",
    "digits": r"to the \S+ power|to the power|raised to|\d choose \d|factorial|\d (?:squared|cubed)|^evaluate|"
    rf"in full\b|{_AS}integer\W*$",
    "exact": r"\bexact\b|terminating|radical form|in terms of",
    "all": r"^(?:find|determine|list|enter|give|compute|what are) (?:all|every|the (?:\w+ )?(?:roots|solutions))\b",
    "any": r"^find an? (?!expression|formula|equation|closed|such|given|when)[a-z]{4}",
    "general": r"general solution|differential equation",
    "values": r"\bvalues\b(?! of \S+(?:,| and))",
    "order": rf"^(?:list|write|give|enter|arrange|sort|order|rank|put|express|state)\b{_CLAUSE}(?:{_ORDER})|"
    rf"^{_CLAUSE}, in (?:{_ORDER})\W*$",
    "some form": r"\bform\b|partial fraction|complet\w+ the square",
    "equation": r"equation of",
    "solved": r"solve .*\bfor\b|in terms of|slope-intercept",
    "interval": r"interval|range|inequalit|domain|solution set",
    "ratio": r"\bratio\b",
}
_ESTIMATE = re.compile(
    r"^(?:approximate(?:ly)?|estimate|about how)\b|approximate value|^(?:what|how) .*approximately\W*$"
)
_NAMES = r"\b[a-z](?:_\S+)?(?:(?:, ?(?:and )?| and )[a-z](?:_\S+)?\b)+"
_JOINT = re.compile(r", ?(?:and )?| and ")
# Weak signs, anywhere in the question.
_HINTED = {
    "rounding": r"\bround|nearest|decimal place|significant|approximat|estimate",
    "precision": r"\bround|nearest|decimal|\bplaces\b|significant|\b(?:ten|hundred|thousand)ths?\b",
    "foreign list": r"\b(?:und|et|и)\b|[和及与]|\w{3} [ye] [^\W\d]{2}",
    "order": rf"{_ORDER}|\b(?:the order|arrange|sort)\b|_ ?_.*[a-z,;].*_ ?_",
    "open": r"\b(?:give|provide|find|name|write|construct)(?: down)? (?:an example|(?:any|(?:just |only )?one)\b"
    r"(?! (?:\w+ )?(?:answer|line|sentence|word|box|result|step|work)|[^.]{0,80}\byour?\b))|\b(?:one|a) possible\b|"
    r"not unique|(?:polar|spherical|cylindrical) (?:coord|form)|(?:direction|normal|unit) vector|eigenvector",
    "monotonic": r"increas|decreas|monoton|单调|confidence",
    "up to a constant": r"\\int|∑|antiderivative|primitive|indefinite|potential|proportional|a polynomial|normali[sz]",
    "figure": r"triangle|angle|pyramid|trapez|circle|sequence|progression",
    "capitals in order": r"angle|point|segment|quadrilateral|matri|operator|commut",
    "odds": r"\bodds\b",
}
_OTHER_SCRIPT = re.compile(rf"[а-я\u0590-\u0e7f{CJK}\uac00-\ud7af]")
_THREE_WORDS = re.compile(r"(?<!\S)[^\W\d_]{2,}(?: [^\W\d_]{2,}){2}")
_ENGLISH = re.compile(
    r"\b(?:the|what|how|which|of|is|are|was|be|and|or|for|if|has|have|with|that|to|at|by|from|each|let|given|there|"
    rf"it|s?he|his|her|we|they|you|who|this|can|on|then|all|every|one|two|first|times|\w{{3,}}(?:ed|ing)|{_VERBS})\b",
    re.IGNORECASE,
)
_ASKS_FOR_PARTS = re.compile(
    rf"^(?!.*\b(?:maximum|greatest|largest)\b){_CLAUSE}\band\b|coordinates of|(?:first|next) \w+ terms|"
    rf"^rank|\bof each\b|\btheir \w+s\b|\(a\).*\(b\)|{_NAMES}"
)
_TEXT = re.compile(r"\\(?:text\w*|mathrm|mbox)\s*(?:\{([^{}]*)\})?")
_TYPESETTING = re.compile(r"\\[()\[\],;! ]|[$~]|\\(?=%)")
_LAYOUT, _LEAST_REPEATED_WORDS, _NEARLY_ALL = re.compile(r"[\s{}_?.:\\]"), 4, 0.8
_ANY_NUMBER = re.compile(r"\b(?:all|possible|roots|solutions)\b")
_SIGNED = r"(?P<sign>non-? ?negative|(?<!non-)(?<!non )(?:positive|negative)|natural)"
_KIND = r"(?P<kind>(?: real)?(?: (?:integer|number|constant|real)s?)?)"
_VARIABLES = r"(?P<names>(?<![\w'])(?!a (?!and|are|is|be)\w)[^\W\d_](?:(?:, ?(?:and )?| and )[^\W\d_])*)(?![\w(^'])"
_CONSTRAINTS = [
    re.compile(rf"{_SIGNED}{_KIND} {_VARIABLES}"),
    re.compile(rf"{_VARIABLES} (?:(?:is|are|be) (?:(?!not )\w+ )?|(?<=and \w )(?:an? )?){_SIGNED}{_KIND}"),
    re.compile(
        rf"\b(?P<sign>sides?|lengths?|radius|radii|height|edges?|mass|area|width)(?P<kind>)(?: of| is)? {_VARIABLES}"
    ),
    re.compile(rf"(?P<sign>)(?P<kind>integer)s? {_VARIABLES}"),
]


class Precision(NamedTuple):
    """A count of decimal places, or of significant digits."""

    digits: int
    is_significant: bool = False


class Domain(NamedTuple):
    reals: Reals = EVERYTHING
    is_integer: bool = False


@dataclass(frozen=True)
class Task:
    """Each part is read when a comparison first needs it, and kept."""

    question: str
    tolerance: float | None = None

    def asks(self, key: str) -> bool:
        """Whether a request has that entry of `_ASKED`."""
        return any(re.search(_ASKED[key], request) for request in self.requests)

    def hints(self, key: str) -> bool:
        """Whether the question has that entry of `_HINTED`."""
        return bool(re.search(_HINTED[key], self.question.lower().replace("\\_", "_")))

    def is_repeated_by(self, answer: str) -> bool:
        """A stretch of the question, however it is typeset, that has its request or is nearly all of it."""
        if len(answer.split()) < _LEAST_REPEATED_WORDS:
            return False
        said, *asked = (_LAYOUT.sub("", _words(each)).lower() for each in (answer, self.question, *self.requests[-1:]))
        return said in asked[0] and (len(said) >= _NEARLY_ALL * len(asked[0]) or asked[-1] in said)

    @cached_property
    def requests(self) -> list[str]:
        """What is asked, in lower case and without its typesetting."""
        return [_words(request).lower() for request in self._requests]

    @cached_property
    def is_foreign(self) -> bool:
        """Whether a sentence is not in English. It may ask for any precision, form, unit or order."""
        is_latin = not _OTHER_SCRIPT.search(self.question)
        return not is_latin or any(_THREE_WORDS.search(each) and not _ENGLISH.search(each) for each in self._sentences)

    @cached_property
    def precision(self) -> Precision | None:
        found = {_precision(match) for text in self.requests for match in _PRECISION.finditer(text)} - {None}
        is_optional = re.search(r"\bexact\b|if (?:necessary|needed)", " ".join(self.requests))
        return found.pop() if len(found) == 1 and not is_optional else None

    @cached_property
    def wants_estimate(self) -> bool:
        """Only if nothing else is asked for: a story may have an estimate of its own."""
        asking = [text for text in self.requests if "answer" not in text]
        return bool(asking) and all(map(_ESTIMATE.search, asking))

    @cached_property
    def order(self) -> str:
        """Whether the items of a bare list are told apart by their place: "stated", "likely" or empty."""
        fixed = [text for text in self.requests if not _ANY_NUMBER.search(text.partition("respectively")[0])]
        lettered = len(self.options) > 1 and sum(bool(_request_in(part)) for part in self._option_texts.values()) > 1
        if self.asks("order") or lettered or any("respectively" in text for text in fixed):
            return "stated"
        is_likely = any(map(_ASKS_FOR_PARTS.search, fixed)) or (self.hints("order") and not self.asks("all"))
        return "likely" if is_likely or sum(text.startswith(("what", "how", "求")) for text in fixed) > 1 else ""

    @cached_property
    def name_lists(self) -> list[list[str]]:
        """Runs of names such as "x, y" or "a, b and c", in the requests."""
        return [_JOINT.split(run) for run in re.findall(_NAMES, " ".join(self.requests))]

    @cached_property
    def wording(self) -> str:
        """The requests without the words that follow a number, which are the units of what is given."""
        return re.sub(rf"[\d}}] ?(?:[{CJK}°]|[^\W\d]+)(?: ?/ ?\w+| per \w+)?", " ", " ".join(self.requests))

    @cached_property
    def counted(self) -> list[str]:
        """The words for what is asked. In "how many are left?" they are those that follow the story's numbers."""
        is_unnamed = re.search(r"how many (?:are|is|were|remain|will|do|does|did|can|\w+ed)\b", self.wording)
        nouns = re.findall(r"\d ([a-z]+)", self.question) if is_unnamed else []
        return re.findall(r"[^\W\d_]+", self.wording) + nouns

    @cached_property
    def units(self) -> frozenset[str]:
        """The known units, and the number bases, that are asked for."""
        bases = re.findall(rf"base[- ]*({_COUNT})\b|\d ?_\{{? ?(\d+)", " ".join(self.requests))
        names = {f"base {CARDINALS.get(word, word or digits)}" for word, digits in bases}
        names |= {f"base {base}" for word, base in (("binary", 2), ("octal", 8)) if word in self.wording}
        powers = re.findall(r"(square|cubic) ([a-z]+)", self.wording)
        names |= {f"{unit_name(unit)}^{2 + (power == 'cubic')}" for power, unit in powers if unit_name(unit)}
        return frozenset(names | _units_in(self.wording))

    @cached_property
    def given_units(self) -> frozenset[str]:
        return frozenset(_units_in(_words(self.question)))

    @property
    def is_measured(self) -> bool:
        """Whether a whole number may have been rounded."""
        return self.hints("rounding") or bool(self.given_units)

    @cached_property
    def numbers(self) -> set[Fraction]:
        """Those of the question, in digits or in words, with a percentage as its share."""
        words = re.findall(rf"(\d{{1,12}}(?:\.\d{{1,12}})?|\b(?:{'|'.join(CARDINALS)})\b)(\\?%)?", self.question)
        return {Fraction(CARDINALS.get(word, word)) / (100 if percent else 1) for word, percent in words}

    @cached_property
    def variables(self) -> frozenset[str]:
        """The letters that the question's formulas use."""
        return frozenset(letter for tokens in self._sentence_tokens for letter in _variables(tokens))

    @cached_property
    def formulas(self) -> list[Value]:
        """Those of the requests."""
        return [value for request in self._requests for value in self._formulas(tokenize(request))]

    @cached_property
    def givens(self) -> list[Value]:
        """Every formula of the question."""
        return [value for tokens in self._sentence_tokens for value in self._formulas(tokens)]

    @cached_property
    def options(self) -> dict[str, Value]:
        texts = {letter: text for letter, text in self._option_texts.items() if not exceeds_limits(text)}
        return {letter: read_value(tuple(without_dollars(tokenize(text)))) for letter, text in texts.items()}

    @cached_property
    def domains(self) -> dict[str, Domain]:
        """Each variable's own, as the question states it. Conditions that contradict each other count for nothing."""
        text = " ".join(spell(without_dollars(tokens)) for tokens in self._sentence_tokens).replace(" ,", ",")
        # In "f(x) = 1 for x > 0" the condition holds for one piece only.
        in_pieces = self.variables if "otherwise" in text else re.findall(r"[fg] ?\((\w)\)", text)
        bounds = [each for each in _bounds(self.givens) if each.variable not in in_pieces] + [*_bounds(self.formulas)]
        integers = set()
        for match in (match for pattern in _CONSTRAINTS for match in pattern.finditer(text)):
            for name in set(_JOINT.split(match["names"])) & self.variables:
                integers |= {name} if "integer" in match["kind"] or match["sign"] == "natural" else set()
                bounds += [_read(f"{name} {'<' if match['sign'] == 'negative' else '>'} 0")] if match["sign"] else []
        for names, condition in re.findall(r"\b([a-z](?:, ?[a-z])+) ?([<>≤≥] ?-?\d+)\b", text):
            bounds += [_read(name + condition) for name in names.split(",")]
        common = {name: combine([each for each in bounds if each.variable == name], all) for name in self.variables}
        return {name: Domain(reals, name in integers) for name, reals in common.items() if reals and reals.spans}

    @cached_property
    def _sentences(self) -> list[str]:
        return list(dict.fromkeys(filter(None, map(str.strip, _SENTENCE_END.split(self.question)))))

    @cached_property
    def _sentence_tokens(self) -> list[list[Token]]:
        return list(map(tokenize, self._sentences))

    @cached_property
    def _requests(self) -> list[str]:
        return list(filter(None, map(_request_in, self._sentences)))

    @cached_property
    def _option_texts(self) -> dict[str, str]:
        return find_options(self.question)

    def _formulas(self, tokens: list[Token]) -> Iterator[Value]:
        for is_prose, run in groupby(tokens, lambda token: token.kind == "word" or token.text in ("$", ".", "?", "&")):
            for part in split(list(run), ",;")[0] if not is_prose else []:
                while part and part[-1].text in (*RELATIONS, "_", "(", ":"):
                    part = part[:-1]
                if part and not exceeds_limits(spell(part)):
                    value = read_value(tuple(part), self.variables)
                    yield from [] if isinstance(value, Prose) else [value]


@lru_cache(maxsize=1024)
def read_task(question: str, tolerance: float | None = None) -> Task:
    return Task(repair_controls(question), tolerance)


def _request_in(sentence: str) -> str:
    """The part of a sentence that asks for something, without the givens before it. Empty if it asks for nothing."""
    if request := _REQUEST.search(sentence):
        return sentence[request.start("verb") if request["verb"] else request.start() :]
    return re.split(r"\bthen\b|，", sentence)[-1] if _ASKS.search(sentence) else ""


def _words(text: str) -> str:
    text = _TYPESETTING.sub(" ", _TEXT.sub(r" \1 ", unicodedata.normalize("NFKC", text)))
    return " ".join(re.sub(r"\^\{?\\circ\}?", "°", text).split()).replace(" ,", ",")


def _precision(match: re.Match[str]) -> Precision | None:
    if count := match["places"] or match["digits"]:
        return Precision(int(CARDINALS.get(count, count)), bool(match["digits"]))
    place = match["place"] or match["chinese"]
    if place[0].isdigit():
        return Precision(len(place) - 2 if "." in place else 1 - len(place))
    return Precision(_PLACES[place]) if place in _PLACES else Precision(0) if unit_name(place) else None


def _units_in(text: str) -> set[str]:
    text = text.replace(" per ", "/").replace(" / ", "/")
    words = re.findall(r"(?:(?<=\d )|(?<=\d)|(?<=\bin ))[^\W\d]\b|[^\W\d]{2,}|(?<=/)\w|\w(?=/)|°", text)
    names = {unit_name(word) for word in words if word not in ("in", "second")}
    rates = re.findall(r"([^\W\d]+)/([^\W\d]+)", text) if "/" in text else []
    names |= {f"{unit_name(top)}/{unit_name(bottom)}" for top, bottom in rates}
    if not text.isascii():
        names |= {unit_name(word) for word in re.findall("[毫厘分千]?米|公里|千?克|公斤|小时|分钟|[秒天元]", text)}
    return {name for name in names if name and name[0] != "/" and name[-1] != "/"}


def _variables(tokens: list[Token]) -> Iterator[str]:
    """Not the article, the s of "Ann's", the m of "5 m", or the letters of a short word."""
    is_typeset = False
    padded = [Token("sign", ""), *tokens, Token("sign", "", 1)]
    for before, token, after in zip(padded, tokens, padded[2:], strict=False):
        is_typeset ^= token.text == "$"
        if token.kind != "letter" or token.upright:
            continue
        is_in_word = (before.kind == "letter" and not token.gap) or (after.kind == "letter" and not after.gap)
        is_article = token.text in "aAI" and after.kind != "sign" and after.text not in ("and", "is", "are", "be")
        is_unit = ((before.kind == "number" and token.gap) or before.text in ("/", "in")) and unit_name(token.text)
        if is_typeset or not (is_in_word or is_article or is_unit or before.text == "'"):
            yield token.text


def _bounds(formulas: list[Value]) -> Iterator[Reals]:
    """Also those of a < 0 < b and of a > b > 0."""
    for formula in formulas:
        if isinstance(formula, Relation) and (set(formula.signs) <= set("<≤") or set(formula.signs) <= set(">≥")):
            pairs = (Relation(pair, formula.signs[:1]) for pair in combinations(formula.sides, 2))
            yield from filter(None, map(as_reals, pairs))
        elif isinstance(formula, Reals):
            yield formula


def _read(condition: str) -> Reals:
    reals = read_value(tuple(tokenize(condition)))
    return reals if isinstance(reals, Reals) else EVERYTHING

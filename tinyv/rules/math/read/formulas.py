"""Parse one formula into a tree that keeps the way it was written. Nothing is computed here."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property

from tinyv.rules.math.read.tokens import Token, Tokens
from tinyv.rules.math.read.vocabulary import TRIGONOMETRIC

CONSTANTS = {"π", "e", "i", "∞"}
ACCENTS = {r"\vec", r"\bar", r"\hat", r"\tilde", r"\dot", "∠"}
_MAX_TOKENS, _MAX_EXPONENT = 400, 5_000
_BRACKETS = {"(": (")", ""), "{": ("}", ""), "[": ("]", ""), "|": ("|", "abs"), "⌊": ("⌋", "floor"), "⌈": ("⌉", "ceil")}
_OPENERS = {*_BRACKETS, *ACCENTS, r"\frac", r"\binom", "√", "∛", "∞"} - {"|"}
_NUMERAL = re.compile(r"(\d*)\.?(\d*)(?:\D+(\d+)[})])?(?:[eE]([-+]?\d+))?")


@dataclass(frozen=True)
class Node:
    """`op` is number, name, add, neg, mul, div, pow, root, degree, or the name of a function.

    A number has its value, and the size of its last written digit if it may have been rounded. `is_doubtful` marks
    notation that people read in two ways, such as 1/2x.
    """

    op: str
    args: tuple["Node", ...] = ()
    name: str = ""
    value: Fraction = Fraction(0)
    place: Fraction | None = field(default=None, compare=False)
    is_doubtful: bool = field(default=False, compare=False)

    def walk(self) -> Iterator["Node"]:
        yield self
        for argument in self.args:
            yield from argument.walk()

    @cached_property
    def variables(self) -> frozenset[str]:
        own = frozenset({self.name} - CONSTANTS if self.op == "name" else ())
        return own.union(*(argument.variables for argument in self.args))

    @property
    def is_whole(self) -> bool:
        return self.op == "number" and not self.name

    @property
    def may_be_misread(self) -> bool:
        return any(node.is_doubtful for node in self.walk())

    def has(self, *ops_or_names: str) -> bool:
        return any(node.op in ops_or_names or node.name in ops_or_names for node in self.walk())


def whole(value: int) -> Node:
    return Node("number", value=Fraction(value))


def parse_formula(tokens: Tokens) -> Node | None:
    """All of the tokens as one formula, or None."""
    signs = {token.text for token in tokens}
    if len(tokens) > _MAX_TOKENS or {"×", r"\vec"} <= signs:  # A cross product doesn't commute.
        return None
    parser = _Parser(tokens)
    try:
        formula = parser.sum()
    except (_Unreadable, RecursionError):
        return None
    return None if parser.rest else formula


class _Unreadable(Exception):
    pass


class _Parser:
    def __init__(self, tokens: Tokens) -> None:
        self.rest = list(reversed(tokens))
        self._in_bars = False

    def sum(self) -> Node:
        terms = [self._product()]
        while self._next.text in ("+", "-"):
            terms.append(self._product())
        return terms[0] if len(terms) == 1 else Node("add", tuple(terms))

    @property
    def _next(self) -> Token:
        return self.rest[-1] if self.rest else Token("sign", "")

    def _take(self, *choices: str) -> str:
        return self.rest.pop().text if self._next.text in choices else ""

    def _expect(self, sign: str) -> None:
        if not self._take(sign):
            raise _Unreadable

    def _product(self) -> Node:
        if sign := self._take("+", "-"):
            return Node("neg", (self._product(),)) if sign == "-" else self._product()
        left = self._run()
        while sign := self._take("·", "×", "/", "÷", "mod", "%"):
            right = Node("neg", (self._run(),)) if self._take("-") else self._run()
            if sign == "÷":
                left = Node("div", (left, right), sign)
            elif sign != "/":
                left = Node("mul" if sign in "·×" else "mod", (left, right))
            elif right.name != "run":
                left = Node("div", (left, right))
            elif left.op == right.args[0].op == "number":  # 1/2 x is a half of x, and h/2π has 2π below.
                left = Node("mul", (Node("div", (left, right.args[0])), *right.args[1:]), is_doubtful=True)
            else:
                left = Node("div", (left, right), is_doubtful=True)
        return left

    def _run(self, is_argument: bool = False) -> Node:
        """Factors with no sign between them. A function's argument ends at the next function or bracket."""
        factors = [self._power()]
        while self._starts_factor(factors[-1]):
            if is_argument and (
                self._next.kind == "function" or (self._next.text == "(" and factors[-1].op != "number")
            ):
                break
            factors.append(self._power())
        return factors[0] if len(factors) == 1 else Node("mul", tuple(factors), "run")

    def _starts_factor(self, last: Node) -> bool:
        if self._next.kind == "number":  # As in (x + 1)2^n. In x2 and in 2 3, the number is no factor.
            return last.op not in ("number", "name") or self.rest[-2:-1] == [Token("sign", "^")]
        is_bar = self._next.text == "|" and not self._in_bars
        return is_bar or self._next.kind in ("letter", "function") or self._next.text in _OPENERS

    def _power(self) -> Node:
        node = self._atom()
        while mark := self._take("^", "!", "°"):
            if mark == "^":
                is_bare = node.name == "e" and self._next.kind == "number"  # e^2x
                node = Node("pow", (node, self._script()), is_doubtful=is_bare and self._next.kind == "letter")
            else:
                node = Node("factorial" if mark == "!" else "degree", (node,))
            if self._next.text == mark:  # 2^3^2 and 5!! are not what they seem.
                raise _Unreadable
        return node

    def _script(self) -> Node:
        """In strict LaTeX 2^10 is 2^{1}0, which nobody means."""
        if sign := self._take("+", "-"):
            return Node("neg", (self._script(),)) if sign == "-" else self._script()
        if self._next.kind in ("number", "letter"):
            token = self.rest.pop()
            return _number(token.text) if token.kind == "number" else Node("name", name=token.text)
        return self._atom()

    def _one_character(self) -> Node:
        r"""As each argument of \frac12 is."""
        if self._next.kind == "number" and self._next.text[1:].isdigit():
            token = self.rest.pop()
            self.rest += [Token("number", token.text[1:]), Token("number", token.text[0])]
        return self._script()

    def _atom(self) -> Node:
        if not self.rest:
            raise _Unreadable
        token = self.rest.pop()
        if token.kind == "number":
            may_have_exponent = self.rest[-2:] in ([Token("sign", sign), Token("letter", "e")] for sign in "+-")  # 2e-1
            return replace(self._mixed(_number(token.text)), is_doubtful=may_have_exponent)
        if token.kind == "function":
            return self._call(token.text)
        if token.kind == "letter" or token.text in ACCENTS or token.text == "∞":
            return self._name(token.text)
        if token.text in _BRACKETS:
            return self._bracket(token.text)
        if token.text in (r"\frac", r"\binom"):
            return Node("div" if token.text == r"\frac" else "binom", (self._one_character(), self._one_character()))
        if token.text in ("√", "∛"):
            index = self._bracket("[") if self._take("[") else whole(2 if token.text == "√" else 3)
            is_bare = self._next.kind != "sign"  # √2x
            return Node("root", (self._script(), index), is_doubtful=is_bare and self._next.kind == "letter")
        raise _Unreadable

    def _bracket(self, opening: str) -> Node:
        closing, function = _BRACKETS[opening]
        outer, self._in_bars = self._in_bars, opening == "|"
        inside = self.sum()
        self._in_bars = outer
        self._expect(closing)
        if opening == "[" and inside.op in ("div", "root", "log"):  # [n/2] may be a floor.
            raise _Unreadable
        if inside.name == "run":
            inside = Node("mul", inside.args)
        return Node(function, (inside,)) if function else inside

    def _mixed(self, number: Node) -> Node:
        ahead = ["n" if token.text.isdigit() else token.text for token in self.rest[-7:]][::-1]
        if not (number.is_whole and (ahead[:1] == [r"\frac"] or ahead[:3] == ["n", "/", "n"])):
            return number
        before = list(self.rest)
        if self._take(r"\frac"):
            top, bottom = self._one_character(), self._one_character()
        else:
            top, _, bottom = self._script(), self._take("/"), self._script()
        if top.is_whole and bottom.is_whole and 0 < top.value < bottom.value:
            return Node("number", (number, top, bottom), "mixed", number.value + top.value / bottom.value)
        self.rest = before
        return number

    def _name(self, name: str) -> Node:
        if name in ACCENTS:
            name += self._letters()
        if name == "C" and self._next.text == "_":
            before = list(self.rest)
            if self._take("_") and (top := self._script()) and self._take("^"):
                bottom = self._script()
                return Node("binom", (bottom, top) if bottom.value > top.value > 0 else (top, bottom))
            self.rest = before
        if self._take("_"):
            name += "_" + self._letters()
        while self._take("'"):
            name += "'"
        inside = [token.text for token in self.rest[-3:]][::-1]
        is_call = name[0] in "fg" or inside[2:] in ([")"], [","])
        if inside[:1] != ["("] or name in CONSTANTS or not is_call:
            return Node("name", name=name)
        arguments = self._arguments()
        return Node("binom", arguments) if name == "C" and len(arguments) == 2 else Node("call", arguments, name)

    def _letters(self) -> str:
        """A subscript, or what an accent is over, as part of a name."""
        found, depth = "", 0
        while self.rest:
            text = self.rest.pop().text
            depth += (text == "{") - (text == "}")
            found += text.strip("{}")
            if depth <= 0:
                return found
        raise _Unreadable

    def _arguments(self) -> tuple[Node, ...]:
        closing = {"(": ")", "{": "}", "⦃": "⦄"}[self.rest.pop().text]
        outer, self._in_bars = self._in_bars, False
        arguments = [self.sum()]
        while self._take(","):
            arguments.append(self.sum())
        self._in_bars = outer
        self._expect(closing)
        return tuple(arguments)

    def _call(self, function: str) -> Node:
        base = (whole(10),) if function == "lg" else ()
        if function == "log" and self._take("_"):
            follows = len(self.rest) > 1 and (self.rest[-2].kind != "sign" or self.rest[-2].text in _OPENERS)
            base = (self._script() if follows else self._one_character(),)  # \log_28 is 3.
        power = self._script() if self._take("^") else None
        if power == Node("neg", (whole(1),)) and function in TRIGONOMETRIC:
            function, power = f"a{function}", None
        arguments = self._arguments() if self._next.text in ("(", "{", "⦃") else (self._run(is_argument=True),)
        if self._take("°"):
            arguments = (Node("degree", arguments),)
        if (len(arguments) > 1) != (function in ("gcd", "lcm", "max", "min")):
            raise _Unreadable
        # sin 30 may be in degrees, ln(x)^2 may be the logarithm of a square, and sin x/2 the sine of a half.
        is_doubtful = self._next.text in ("^", "/") or (function == "log" and not base)
        is_doubtful |= function.removeprefix("a") in TRIGONOMETRIC and not arguments[0].has("name", "degree")
        call = Node("log" if base else function, arguments + base, is_doubtful=is_doubtful)
        return Node("pow", (call, power)) if power else call


def _number(text: str) -> Node:
    """Its name is empty for a whole number, else decimal, recurring or scientific."""
    numeral = _NUMERAL.fullmatch(text)
    if not numeral or len(text) > _MAX_EXPONENT // 2 or abs(int(numeral[4] or 0)) > _MAX_EXPONENT:
        raise _Unreadable
    digits, decimals, period, exponent = numeral.groups("")
    place = Fraction(10) ** (int(exponent or 0) - len(decimals))
    value = int(digits + decimals or 0) * place
    if period:
        return Node("number", name="recurring", value=value + place * int(period) / (10 ** len(period) - 1))
    name = "scientific" if exponent else "decimal" if value % 1 else ""
    return Node("number", name=name, value=value, place=place if decimals else None)

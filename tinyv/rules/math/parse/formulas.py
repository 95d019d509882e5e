"""Read one formula with Math-Verify's LaTeX parser, all of it or not at all."""

import re
from functools import lru_cache
from typing import Any

import sympy
from antlr4.atn.PredictionMode import PredictionMode
from latex2sympy2_extended.latex2sympy2 import ConversionConfig, _Latex2Sympy

from tinyv.rules.math.normalize.brackets import group_end, split_outside
from tinyv.rules.math.normalize.plain_text import FUNCTIONS, GREEK
from tinyv.rules.math.normalize.words import has_words

# Anything else, such as a sum, an integral or an ellipsis, is compared as text only.
_COMMANDS = re.compile(rf"frac|binom|sqrt|cdot|div|pi|[lr](?:floor|ceil)|max|min|{FUNCTIONS}")
_LETTER = rf"\\(?:{'|'.join(name for name in GREEK.values() if name != 'pi')}|hbar|ell)(?![a-zA-Z])|[a-zA-Z]"
_SUBSCRIPT = r"_\{(?:[^{}]|\{[^{}]*\})*\}"
_TOKEN = re.compile(
    r"(?P<number>\d+(?:\.\d+)?[eE][-+]?\d+(?![a-zA-Z^]))"
    rf"|(?P<name>(?:\\(?:vec|bar|hat|overline)\{{[a-zA-Z]+\}}|{_LETTER})(?:{_SUBSCRIPT})?'*)"
    r"|\\(?P<command>[a-zA-Z]+)"
)
# The parser tries every way of pairing them.
_MAX_BARS = 12
_MIXED_NUMBER = re.compile(r"(?<![\d.])(\d+)(?: ?\\frac\{(\d+)\}\{(\d+)\}| (\d+)/(\d+))")
_CHOICES = re.compile(r"(?<![a-zA-Z])C(?:_\{(\w+)\}\^\{(\w+)\}|\((\w+), ?(\w+)\))")
_FUNCTION = re.compile(rf"\\(?:{FUNCTIONS})(?![a-z])(?: ?[_^]\{{(?:[^{{}}]|\{{[^{{}}]*\}})*\}})* ?")
_UNREADABLE = re.compile(
    r"""[^-+/^_!|.,()\[\]{}\\°∞'\w ]    # a sign that no formula has
    | \d\ +\d | \.\d*\. | \.\( | [\d)]_  # a broken, recurring or non-decimal number
    | !! | \^\{[^{}]*\}\^                # a double factorial, or 2^3^2
    | (?<![a-z])(?<![a-z]\ )\[\ ?(?:\\frac|\\sqrt|\([^()]*\)/|\w+/)(?:[^-+\[\]{}]|\{[^{}]*\})*\]  # [n/2] as a floor
    """,
    re.VERBOSE,
)


class _Converter(_Latex2Sympy):
    """Builds exact, unevaluated trees, where the original rounds decimals, computes at once or guesses."""

    def __init__(self, names: list[str], mode: PredictionMode) -> None:
        super().__init__(convert_degrees=True, config=ConversionConfig(lowercase_symbols=False))
        self._names, self._mode = names, mode

    def create_parser(self, latex_str: str) -> Any:
        parser = super().create_parser(latex_str)
        parser._interp.predictionMode = self._mode
        return parser

    def create_symbol(self, text: str, enforce_case: bool = False) -> Any:
        name = self._names[int(text[1:])]
        return {"e": sympy.E, "i": sympy.I}.get(name) or sympy.Symbol(name)

    def parse_number(self, text: str) -> Any:
        digits, _, exponent = text.lower().partition("e")
        value = sympy.Rational(digits)  # Fails for "1,234", which may be two arguments.
        return sympy.Mul(value, sympy.Pow(10, int(exponent), evaluate=False), evaluate=False) if exponent else value

    def convert_postfix_list(self, arr: list[Any], i: int = 0) -> Any:
        # The original takes 2(3) for the mixed number 2 + 3.
        return sympy.Mul(*map(self.convert_postfix, arr), evaluate=False)

    def convert_interval(self, expr: Any) -> Any:
        # A pair is no formula, and the original may take minutes to compare its two ends.
        raise ValueError

    def convert_binom(self, binom: Any) -> Any:
        return sympy.binomial(self.convert_expr(binom.upper), self.convert_expr(binom.lower), evaluate=False)

    def handle_gcd_lcm(self, f: str, args: list[Any]) -> Any:
        return sympy.Function(f)(*args)


@lru_cache(maxsize=4096)
def read_formula(text: str) -> Any:
    """Return the sympy expression for tidied text, or None."""
    if has_words(re.sub(_SUBSCRIPT, "", text)) or re.fullmatch("[A-Z]{2,}", text):
        return None
    text = _disambiguate(text)
    if _UNREADABLE.search(re.sub(rf"(?<=[a-zA-Z}}]){_SUBSCRIPT}", "", text)):
        return None
    if text.count("|") > _MAX_BARS or not all(map(_COMMANDS.fullmatch, _commands(text))):
        return None
    names: list[str] = []
    latex = (
        _TOKEN.sub(lambda token: _spell_token(token, names), text).replace("∞", r"\infty ").replace("°", r"^{\circ}")
    )
    formula = _parse(latex, names)
    return formula if isinstance(formula, sympy.Expr) and not formula.has(sympy.zoo, sympy.nan) else None


def _disambiguate(text: str) -> str:
    """Spell out the notations that the parser reads otherwise than people do."""
    text = _MIXED_NUMBER.sub(_expand_mixed_number, text)
    text = re.sub(r"(?<![\d.^])(\d+)/(\d+) (?=[a-zA-Z(]|\\(?!cdot|div))", r"\\frac{\1}{\2}", text)  # 1/2 x
    text = _CHOICES.sub(_expand_choices, text)
    text = re.sub(r"(?<!\d)\.(?=\d)", "0.", text)
    for function in reversed(list(_FUNCTION.finditer(text))):
        text = text[: function.start()] + _close_call(function[0], text[function.end() :])
    return text


def _close_call(function: str, rest: str) -> str:
    """Put a call in brackets of its own, so that sin(x) y and sin x · y don't become sin(xy)."""
    if rest.startswith(("(", "{")) and (end := group_end(rest, 0)):
        argument = rest[1 : end - 1]
        if rest[end:].startswith("°"):
            argument, end = f"({argument})°", end + 1
        elif rest[end:].lstrip().startswith("!") or (rest[end:].startswith("^") and "(" not in rest[:2]):
            return function + rest
    else:
        parts, separators = split_outside(rf"\\cdot|[-+)}}\]]|(?=/? ?\(?\\(?:{FUNCTIONS}))", rest)
        if not separators or not parts[0] or parts[0].count("|") % 2:
            return function + rest
        argument, end = parts[0], len(parts[0])
    return f"({function}({argument})){rest[end:]}"


def _commands(text: str) -> list[str]:
    return [token["command"] for token in _TOKEN.finditer(text) if token["command"]]


def _parse(latex: str, names: list[str]) -> Any:
    # ANTLR's quick mode gives the same tree as its full one, or fails.
    for mode in (PredictionMode.SLL, PredictionMode.LL):
        try:
            with sympy.evaluate(False):
                return _Converter(names, mode).parse(latex)
        except MemoryError:
            raise
        except Exception:  # The parser raises plain Exception, among others.
            continue
    return None


def _spell_token(token: re.Match[str], names: list[str]) -> str:
    """Hide each variable's name from the parser, which takes x(x+1) for a call and "d x" for a differential."""
    if not token["name"]:
        return token[0].upper() if token["number"] else token[0]
    name = token["name"].replace(" ", "")
    if _is_call(name, token.string[token.end() :].lstrip()):
        return name
    names.append(name)
    return rf"\variable{{v{len(names) - 1}}}"


def _is_call(name: str, rest: str) -> bool:
    if not rest.startswith("(") or name in ("e", "i"):
        return False
    return name[0] in "fg" or bool(re.fullmatch(r"\(\w+(?:, ?\w+)*\)", rest[: group_end(rest, 0)]))


def _expand_mixed_number(match: re.Match[str]) -> str:
    top, bottom = match[2] or match[4], match[3] or match[5]
    if int(top) >= int(bottom):
        return match[0]
    return rf"({match[1]}+\frac{{{top}}}{{{bottom}}})"


def _expand_choices(match: re.Match[str]) -> str:
    return rf"\binom{{{match[1] or match[3]}}}{{{match[2] or match[4]}}}"

"""The formulas of a question, whether it has them between dollar signs, in plain text or in words."""

import re
from collections.abc import Iterator, Sequence

from tinyv.extraction import MAX_ANSWER_CHARS, exceeds_limits
from tinyv.rules.math.normalize.brackets import split_outside
from tinyv.rules.math.normalize.tidy import tidy
from tinyv.rules.math.normalize.units import UNIT_MARK
from tinyv.rules.math.normalize.words import is_word

RELATION_SIGN = "[=<>≤≥≠≈]"

# Delimiters are cut at, not paired: one price or "$Answer" would turn every later formula inside out.
_DELIMITER = re.compile(r"(?<!\\)\$+|(?<!\\)\\[()\[\]]|\\(?:begin|end)\{(?:align|equation|gather|eqnarray)\*?\}")
_LETTERS = re.compile(
    r"\\(?:begin|end)\{\w+\}|_\{[^{}]*\}|\\[a-zA-Z]+|(?P<run>[a-zA-Z]{2,}(?:'s)?|[^\W\d_a-zA-Zℝℤℕℚℂ]+)"
)
_BREAK = re.compile(rf"[?\"`{UNIT_MARK}]|\.(?!\d|\\overline)|(?:_(?:\{{\}})? ?){{2,}}|^ ?:|: ?(?=\0|$)|(?<=\0) ?:")
_ASSIGNMENT = re.compile(r"([a-zA-Z]) ?= ?((?:[-+/\d.(){}^ ]|\\(?:frac|sqrt|pi)|i\b)+)")
_DEFINITION = re.compile(rf"([a-zA-Z])\(([a-z])\) ?= ?((?:(?!{RELATION_SIGN}).)+)")
_CALL = re.compile(r"(?<![a-zA-Z\\])([a-zA-Z])\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))+)\)")
_MAX_NESTED_CALLS = 3
_OPERAND = r"(-?\d+(?:\.\d+)?(?:/\d+)?|-?\\frac\{\d+\}\{\d+\}|[^ ]*\d[^ ,?]*?(?=[.,?]?(?: |$)))"
_SPOKEN = [
    (rf"(?:the )?square root of {_OPERAND}", r"\\sqrt{\1}"),
    (rf"(?:the )?cube root of {_OPERAND}", r"\\sqrt[3]{\1}"),
    (rf"(?:the )?square of {_OPERAND}|{_OPERAND} squared", r"(\1\2)^{2}"),
    (rf"(?:the )?cube of {_OPERAND}|{_OPERAND} cubed", r"(\1\2)^{3}"),
    (r" (?:raised )?to the (?:power (?:of )?(-?\d+)|(\d+)(?:st|nd|rd|th)(?: power)?)", r"^{\1\2}"),
    (r"(\d+) choose (\d+)", r"\\binom{\1}{\2}"),
    (r"(?<=\d) factorial", "!"),
    (rf"(?:the )?(?:sum of|add) {_OPERAND} (?:and|to) {_OPERAND}", r"(\1+\2)"),
    (rf"(?:the )?(?:product of|multiply) {_OPERAND} (?:and|by) {_OPERAND}", r"(\1)\\cdot (\2)"),
    (rf"(?:the )?(?:quotient of|divide) {_OPERAND} (?:and|by) {_OPERAND}", r"(\1)/(\2)"),
    (rf"(?:the )?difference (?:of|between) {_OPERAND} and {_OPERAND}", r"|\1-\2|"),
    (rf"subtract {_OPERAND} from {_OPERAND}", r"(\2-\1)"),
    (r"(?<=\d) ?% of (?=\d)", r"/100\\cdot "),
    (r"(?<=[\d)}]) (?:times|multiplied by|x) (?=[-\d(\\])|(?:(?<=/\d)|(?<=\d\})) of (?=\d)", r"\\cdot "),
    (r"(?<=[\d)}]) (?:divided by|over) (?=[-\d(\\])", "/"),
    (r"(?<=[\d)}]) plus (?=[-\d(\\])", "+"),
    (r"(?<=[\d)}]) minus (?=[-\d(\\])", "-"),
]
_SPOKEN_PATTERNS = [(re.compile(rf"(?<![a-zA-Z])(?:{words})", re.IGNORECASE), formula) for words, formula in _SPOKEN]


def pieces_of(sentence: str) -> list[str]:
    """What lies between the delimiters of maths, tidied: formulas and prose in turn."""
    return [tidy(piece) for piece in _DELIMITER.split(sentence)]


def formulas_in(sentence: str) -> list[str]:
    """Each tidied formula or relation, once."""
    pieces = [piece for line in sentence.replace("&=", "=").splitlines() for piece in pieces_of(line)]
    pieces += pieces_of(sentence) if "\n" in sentence else []
    spoken = in_symbols(re.sub(r"&|\\\\|(?<=\d),(?=\d{3}(?!\d))", "", " ".join(filter(None, pieces))))
    return list(dict.fromkeys(formula for text in (*pieces, spoken) for formula in _between_words(text)))


def in_symbols(text: str) -> str:
    """With arithmetic that is spelt out, such as "6 times 7", written as a formula."""
    for words, formula in _SPOKEN_PATTERNS:
        text = words.sub(formula, text)
    return text


def sides(formula: str) -> list[str]:
    return [side for side in split_outside(RELATION_SIGN, formula)[0] if side]


def with_values_put_in(formulas: Sequence[str]) -> list[str]:
    """Each side of each formula, and also with the values of "x = 4" and the bodies of "f(x) = 2^x" put in."""
    values = {match[1]: match[2] for formula in formulas if (match := _ASSIGNMENT.fullmatch(formula))}
    functions = {match[1]: (match[2], match[3]) for formula in formulas if (match := _DEFINITION.fullmatch(formula))}

    def called(call: re.Match[str]) -> str:
        if call[1] not in functions:
            return call[0]
        parameter, body = functions[call[1]]
        return f"({_substituted(body, {parameter: call[2]})})"

    plain = [side for formula in formulas for side in sides(formula)]
    filled = [_substituted(side, values) for side in plain]
    for _ in range(_MAX_NESTED_CALLS if functions else 0):
        filled = [_CALL.sub(called, text) for text in filled if len(text) < MAX_ANSWER_CHARS]
    return [text for text in dict.fromkeys(plain + filled) if not exceeds_limits(text)]


def _substituted(formula: str, values: dict[str, str]) -> str:
    return re.sub(
        r"\\[a-zA-Z]+|[a-zA-Z](?!_)", lambda name: f"({values[name[0]]})" if name[0] in values else name[0], formula
    )


def _between_words(text: str) -> Iterator[str]:
    marked = _LETTERS.sub(lambda letters: "\0" if _is_prose(letters) else letters[0], text)
    for run in _BREAK.sub("\0", marked).split("\0"):
        for part in split_outside("[,;]", run)[0]:
            if formula := part.strip(" =&").lstrip(")!").rstrip("( "):
                yield formula


def _is_prose(letters: re.Match[str]) -> bool:
    """Short runs such as "let" and "xy" are told apart by whether a sign or a number touches them."""
    if not letters["run"]:
        return False
    before, after = letters.string[: letters.start()][-2:], letters.string[letters.end() :][:2]
    in_formula = re.search(r"[-+=/({] ?$|[\d})]$", before) or re.match(r" ?[+=/^_]|[-(\\})]| - ", after)
    return is_word(letters["run"]) or not in_formula

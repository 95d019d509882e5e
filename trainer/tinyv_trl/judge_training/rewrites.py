"""Other ways to write an answer. Each style gives the text back unchanged where it does not apply."""

import random
import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

from tinyv.rules.math.parse.structure import COMPARISON
from tinyv_trl.judge_training.answer_parts import (
    interval_ends,
    is_prose,
    listed_parts,
    split_outside_brackets,
    without_text_commands,
)

Style = Callable[[str, random.Random], str]

NUMBER = r"-?\d+(?:\.\d+)?"
NUMBER_WORDS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"),
    *("thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen", "twenty"),
)
_SYMBOLS = {
    r"\\le(?:q|qslant)?": ("≤", "<="),
    r"\\ge(?:q|qslant)?": ("≥", ">="),
    r"\\neq?": ("≠", "!="),
    r"\\pi": ("π", "pi"),
    r"\\infty": ("∞", "infinity"),
    r"\\(?:times|cdot)": ("×", "*"),
    r"\\pm": ("±", "+/-"),
    r"\\cup": ("∪", "U"),
    r"\\in": ("∈", "in"),
    r"\\mid": ("|", ":"),
    r"\\sqrt": ("√", "sqrt"),
    r"\^\{?\\circ\}?": ("°", " degrees"),
}
_AT_MOST, _AT_LEAST = r"\\le(?:q|qslant)?(?![a-z])|≤|<=", r"\\ge(?:q|qslant)?(?![a-z])|≥|>="
_RELATION = re.compile(rf"\s*({_AT_MOST}|{_AT_LEAST}|<|>)\s*")
_LABEL = re.compile(r"\s*(?:[A-Za-z]{1,2}|\\[a-z]+)(?:_\{?\w+\}?)?(?:\([a-z]\))?\s*=\s*(?=[^=]+$)")
_QUALIFIER = re.compile(r",?\s*(?:\\text\{\s*)?for (?:all|any|every)\b[^,=<>]*$")


def plain_text(text: str, rng: random.Random) -> str:
    column = rng.randrange(2)
    if "\\begin" in text:
        return text
    # A mixed number must not run together with its fraction.
    text = re.sub(r"(?<=\d)(?=\\[dt]?frac)", " ", text)
    text = re.sub(r"\\(?:left|right)(?![a-z])|\\[,;! ]|\\quad", " ", text)
    for pattern, spellings in _SYMBOLS.items():
        text = re.sub(rf"{pattern}(?![a-z])", spellings[column], text)
    for _ in range(3):
        text = re.sub(r"\\(?:text|math[a-z]+)\s*\{([^{}]*)\}", r"\1", text)
        text = re.sub(r"(√|sqrt)\s*\{([^{}]*)\}", r"\1(\2)", text)
        text = re.sub(r"([_^])\{([^{}]*)\}", lambda match: match[1] + _grouped(match[2]), text)
        text = re.sub(
            r"\\[dt]?frac\s*\{([^{}]*)\}\s*\{([^{}]*)\}(?=\s*([\w\\(])?)",
            lambda match: ("({}/{})" if match[3] else "{}/{}").format(_grouped(match[1]), _grouped(match[2])),
            text,
        )
    return " ".join(text.replace("\\", "").split())


def typeset(text: str, rng: random.Random) -> str:
    if is_prose(text) and not re.search(r"[\\^_{]", text):
        return f"\\text{{{text}}}"
    text = re.sub(r"(?<![\w.^/])(\d+)/(\d+)(?![\w.^/(])", r"\\frac{\1}{\2}", text).replace("π", "\\pi ")
    text = text.replace("slant", "").replace("\\frac", rng.choice(("\\frac", "\\dfrac")))
    return text if re.search(r"\\left|\\right|[\[\]]", text) else text.replace("(", "\\left(").replace(")", "\\right)")


def without_labels(text: str, rng: random.Random) -> str:
    parts = listed_parts(re.sub(r"^(?:\(?[A-D][:.)]|Answer:)\s+", "", text))
    labels = [_LABEL.match(part) for part in parts]
    return ", ".join(part[label.end() :] if label else part for part, label in zip(parts, labels, strict=True))


def with_label(text: str, rng: random.Random) -> str:
    label = rng.choice([letter for letter in "xynakmSP" if letter not in text] or "z")
    if is_prose(text) or "=" in text or _RELATION.search(text) or re.search(r"[\[(].*,|\\\{|\\ne|≠|\band\b", text):
        return text
    return " or ".join(f"{label} = {part}" for part in listed_parts(text))


def without_unit(text: str, rng: random.Random) -> str:
    unit = r"(?:\\[, ]|\s)*(?:\\text\{\s*([a-zA-Z/ ]+)\}(?:\^\d)?|\s([a-z]{2,}(?: [a-z]+)?)|\^\{?\\circ\}?|°)"
    match = re.fullmatch(rf"(?:\\?\$|Rs\.? ?)?({NUMBER})(?:{unit})?", text)
    scales = match and re.search(
        r"illion|thousand|hundred|dozen|lakh|crore|pi|more|less|th$", match[2] or match[3] or ""
    )
    return match[1] if match and not scales else text


def in_a_sentence(text: str, rng: random.Random) -> str:
    start = rng.choice(("The result is", "We get", "It is", "That gives", "So we have", "The solution is", "Only"))
    return text if is_prose(text) else rng.choice((f"{start} {text}.", f"\\text{{{start} }} {text}"))


def reworded(text: str, rng: random.Random) -> str:
    words = without_text_commands(text)
    if not is_prose(words):
        return text
    words = re.sub(r"[A-Z][a-z]+", lambda match: match[0].lower(), words).strip(' ."')
    return re.sub(r"\b(?:the|an) ", "", words) if rng.random() < 0.5 else words


def without_preamble(text: str, rng: random.Random) -> str:
    """What a sentence or a chain of equations ends in."""
    sentence = re.fullmatch(r"(?:The|It)\b(?:(?! that | which )[A-Za-z ])*? (?:is|are) (?!not|no )(.+?)\.?", text)
    sides = split_outside_brackets(text, r"\s*(?<![<>!])=\s*")[::2]
    chain = len(sides) > 2 and not re.search(r"[,;]|\b(?:or|and)\b", text) and re.fullmatch(NUMBER, sides[-1])
    if sentence and COMPARISON.search(sentence[1]):
        return text
    return sentence[1] if sentence else sides[-1] if chain and re.search(r"\d", sides[-2]) else text


def other_qualifier(text: str, rng: random.Random) -> str:
    ending = rng.choice((" \\text{ for all } {0}", " for every {0}", ", \\forall {0}"))
    if _QUALIFIER.search(text):
        return _QUALIFIER.sub("", text)
    function = re.match(r"[a-zA-Z](?:\(([a-z])\)|_\{?(n)\}?)\s*=[^=,]+$", text)
    return text + ending.replace("{0}", function[1] or function[2]) if function and "forall" not in text else text


def other_number_form(text: str, rng: random.Random) -> str:
    if match := re.fullmatch(r"(-?)(?:\\d?frac\s*\{(\d+)\}\s*\{([1-9]\d*)\}|(\d+)\s*[/:]\s*([1-9]\d*))", text):
        top, bottom = int(match[1] + (match[2] or match[4])), int(match[3] or match[5])
        decimal = Decimal(top) / Decimal(bottom)
        exact = [f"{decimal:f}"] if len(str(decimal)) < 8 else []
        return rng.choice([*exact, f"{top} to {bottom}" if ":" in text else f"{text} \\approx {decimal:.3f}"])
    if match := re.fullmatch(rf"({NUMBER})\s*\\?%", text):
        return rng.choice((f"{match[1]} percent", f"{Decimal(match[1]) / 100:f}"))
    if re.fullmatch(r"-?\d+\.\d{1,2}", text):
        return f"\\frac{{{Fraction(text).numerator}}}{{{Fraction(text).denominator}}}"
    if re.fullmatch(r"\d{1,12}", text):
        return NUMBER_WORDS[int(text)] if int(text) < len(NUMBER_WORDS) else f"{int(text):,}"
    return text


def as_interval(text: str, rng: random.Random) -> str:
    builder = re.fullmatch(r"\\\{\s*[a-z]\s*(?:\||\\mid)\s*(.+?)\s*\\\}", text)
    intervals = [
        _interval(part) for part in re.split(r"\s*(?:\\text\{\s*or\s*\}| or )\s*", builder[1] if builder else text)
    ]
    return " \\cup ".join(intervals) if all(intervals) else text


def as_inequality(text: str, rng: random.Random) -> str:
    variable = rng.choice([letter for letter in "xamk" if not re.search(rf"\b{letter}\b", text)] or "t")
    conditions = []
    for part in re.sub(r"\\left|\\right", "", text).split("\\cup"):
        ends = interval_ends(part)
        # (1, 2) could be a point.
        if not ends or (ends[0] + ends[3] == "()" and not re.search(r"infty|cup", text)):
            return text
        opening, start, end, closing = ends
        low = "" if "infty" in start else start + (" < " if opening == "(" else " \\le ")
        high = "" if "infty" in end else (" < " if closing == ")" else " \\le ") + end
        if not (low or high):
            return "all real numbers"
        conditions.append(low + variable + high if high else mirrored(low + variable, rng))
    return " \\text{ or } ".join(conditions)


def mirrored(text: str, rng: random.Random) -> str:
    pieces = _RELATION.split(text)
    if is_prose(text) or re.search(r"[,|:]|\\\{|\\mid|\b(?:or|and)\b", text):
        return text
    if len(pieces) == 1:
        return " = ".join(side.strip() for side in text.split("=")[::-1]) if text.count("=") == 1 else text
    opposite = {"<": ">", ">": "<", "≤": "\\ge", "≥": "\\le"}
    return " ".join(opposite[_sign(piece)] if place % 2 else piece for place, piece in enumerate(pieces[::-1]))


def in_words(text: str, rng: random.Random) -> str:
    pieces = _RELATION.split(text)
    words = {"<": "less than", ">": "greater than", "≤": "at most", "≥": "at least"}
    single = len(pieces) == 3 and re.fullmatch(r"[a-z]", pieces[0])
    return f"{rng.choice(('', pieces[0] + ' is '))}{words[_sign(pieces[1])]} {pieces[2]}" if single else text


def reordered(text: str, rng: random.Random) -> str:
    braced = re.fullmatch(r"\\\{([^|:]+)\\\}", text) if "\\mid" not in text else None
    parts = listed_parts(braced[1] if braced else text)
    if re.search(r"mod|\band\b.*\bor\b|\bor\b.*\band\b", text) or ("," in text and _RELATION.search(text)):
        return text
    # Without "or", braces or names, the order could be that of the question's blanks.
    if len(parts) < 2 or not (braced or re.search(r"\bor\b", text) or all("=" in part for part in parts)):
        return text
    joint = rng.choice((", ", " \\text{ or } " if re.search(r"\bor\b", text) else " \\text{ and } "))
    return joint.join(part.strip() for part in parts[1:] + parts[:1])


def both_signs(text: str, rng: random.Random) -> str:
    joint = rng.choice((", ", " or "))
    if len(re.findall(r"\\pm|±", text)) != 1 or re.search(r"[,:≠]|\\ne", text):
        return text
    signs = [re.sub(r"(?:\\pm|±)\s*", sign, text) for sign in "+-"]
    return joint.join(re.sub(r"(^|= ?)\+", r"\1", signed) for signed in signs)


def commuted(text: str, rng: random.Random) -> str:
    start, equals, formula = text.rpartition("=")
    terms = split_outside_brackets(formula.strip(), r"\s*[+-]\s*")
    if (
        len(terms) < 3
        or is_prose(text)
        or _RELATION.search(text)
        or re.search(r"[,:|∈]|dots|\\in\b|\\mid|\b(?:or|and|for)\b|[*/^]\s*-", text)
    ):
        return text
    rest = "".join(terms[:-2])
    first = ("-" if "-" in terms[-2] else "") + terms[-1]
    return f"{start}{equals} {first} {'- ' + rest[1:] if rest[0] == '-' else '+ ' + rest}".strip()


def other_letter(text: str, rng: random.Random) -> str:
    """For a letter that only ranges over a set."""
    bound = re.search(r"\b([kn])\s*\\in\s*(?:\\mathbb\{Z\}|Z)|\\\{\s*([a-z])\s*(?:\||\\mid)", text)
    letter = rng.choice([letter for letter in "mtnj" if not re.search(rf"(?<![a-z\\]){letter}(?![a-z])", text)] or "q")
    return re.sub(rf"(?<![a-zA-Z\\]){bound[1] or bound[2]}(?![a-zA-Z])", letter, text) if bound else text


def _grouped(text: str) -> str:
    return text.strip() if re.fullmatch(r"\s*(?:\d+|\w)\s*", text) else f"({text.strip()})"


def _sign(relation: str) -> str:
    return "≤" if re.fullmatch(_AT_MOST, relation) else "≥" if re.fullmatch(_AT_LEAST, relation) else relation


def _interval(condition: str) -> str:
    pieces = _RELATION.split(condition.strip())
    signs = [_sign(piece) for piece in pieces[1::2]]
    if is_prose(condition) or re.search(r"[,=]|\band\b", "".join(pieces[::2])):
        return ""
    if len(signs) == 2 and set(signs) <= set("<≤") and re.fullmatch(r"[a-z]", pieces[2]):
        return f"{'(' if signs[0] == '<' else '['}{pieces[0]}, {pieces[4]}{')' if signs[1] == '<' else ']'}"
    if len(signs) == 1 and re.fullmatch(r"[a-z]", pieces[0]):
        forms = {"<": "(-\\infty, {})", "≤": "(-\\infty, {}]", ">": "({}, +\\infty)", "≥": "[{}, +\\infty)"}
        return forms[signs[0]].format(pieces[2])
    return ""


# Styles that change how an answer is put, and styles that only change its typing. A rewrite may use one of each.
FORMS: tuple[Style, ...] = (
    *(without_labels, with_label, without_unit, in_a_sentence, reworded, without_preamble, other_qualifier),
    *(other_number_form, as_interval, as_inequality, mirrored, in_words, reordered, both_signs, commuted, other_letter),
)
TYPINGS: tuple[Style, ...] = (plain_text, typeset)

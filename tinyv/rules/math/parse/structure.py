"""Take a tidied answer apart into lists, labels, relations, brackets and single values."""

import re

from tinyv.rules.math.normalize.brackets import CLOSING, OPENING, enclosure, split_outside
from tinyv.rules.math.normalize.plain_text import GREEK
from tinyv.rules.math.normalize.tidy import squash
from tinyv.rules.math.normalize.units import UNIT_MARK
from tinyv.rules.math.normalize.words import QUALIFYING, has_words, spell_out
from tinyv.rules.math.parse.forms import (
    COLUMN,
    MATRIX,
    PART,
    PIECE,
    ROW,
    SET,
    Bracketed,
    Choice,
    Form,
    Labelled,
    Listing,
    Relation,
    Scalar,
    SetBuilder,
    SetOperation,
)

_LETTER = rf"(?:[a-zA-Z]|\\(?:{'|'.join(name for name in GREEK.values() if name != 'pi')}|ell) ?)"
VARIABLE = re.compile(rf"{_LETTER}(?:_\{{[^{{}}]*\}})?")
_NAME = re.compile(
    rf"(?:\\(?:angle|triangle|Delta) ?)?(?:{_LETTER}|[A-Z]{{2,4}}|\\(?:vec|bar|hat|overline)\{{\w+\}}|\|[A-Z]{{2}}\|)"
    r"(?:_\{(?:[^{}]|\{[^{}]*\})*\})?(?:'+|\^\{(?:-1|\*)\})? ?(?:\(-?[^-+()]*\))?(?:_\{ ?\\?m(?:ax|in) ?\})?"
    r"|[A-Z] ?[∪∩] ?[A-Z]|\\frac\{d[a-zA-Z]\}\{d[a-z]\}"
)
_JOINTS = [("or", r",? ?\bor\b"), (",", ";"), (",", r",? ?\band\b|,")]
_FILLER = re.compile(
    r"^(?:(?:only|exactly|approximately|approx\.|about|either|both|thus|so|hence|therefore),? |[≈=] ?|"
    r"(?:the )?(?:final |correct )?(?:answer|option|choice)s?(?: is| are)?:? |"
    r"the (?:line|point|interval|set) (?=[(\[⦃]|[^ ]+ ?=)|"
    r"(?:for )?all (?:real (?:numbers )?|(?:positive )?integers (?=[nkm] ))?(?=[a-z] ?[<>≤≥≠∈]))+"
    rf"|,? {UNIT_MARK}?(?:only|respectively)$",
    re.IGNORECASE,
)
# In "The first number is larger" the answer is the subject. The rest would fit the wrong answer as well.
COMPARISON = re.compile(
    r"\b(?:more|less|most|least|better|best|worse|worst|winner|loser|correct|wrong|liar|guilty|"
    r"(?:larg|great|bigg|small|few|high|low|long|short|fast|slow|heavi|light|old|young|cheap|tall|clos)(?:er|est))\b",
    re.IGNORECASE,
)
_CHOICE = re.compile(r"(?:\( ?([A-E]) ?\)[:.]?|([A-E])(?: ?[:)]|\.(?= )))(?! ?[A-Z\d]? ?[=:]| ?[A-Z]? ?$) ?(.+)")
_COLON_OUTSIDE_RATIO = r"(?<!\d)(?<!\d ):|(?<=\d):(?!\d)|(?<=\d ):(?! ?\d)"
_LABEL_END = rf"{_COLON_OUTSIDE_RATIO}| {UNIT_MARK}?(?:is equal to|is|are|equals|has an? [a-z ]+ of)\b:?"
_PART_SERIES = [
    list("abcdefgh"),
    list("ABCDEFGH"),
    list("12345678"),
    ["i", "ii", "iii", "iv", "v"],
    ["I", "II", "III", "IV", "V"],
]
_PART_NAME = "|".join(name for series in _PART_SERIES for name in series)
_PART_MARK = re.compile(
    rf"(?:^|(?<=[ ,;{UNIT_MARK}]))(?:(?:[Pp]art )?\(?(?P<name>{_PART_NAME})\):?|[Pp]art (?P<bare>{_PART_NAME}) ?:)"
)
_ENVIRONMENT = re.compile(
    r"(?P<factor>[^&]*?)(?:\\cdot)? ?(?:[(\[⦃] ?)?"
    r"\\begin\{(?P<name>[pbB]?matrix|smallmatrix|array|cases|aligned|align\*?|gathered)\}"
    r"(?:\{[lcr| ]+\})?(?P<body>(?:(?!\\begin).)*)\\end\{(?P=name)\} ?[)\]]?"
)
_BUILDER = re.compile(rf"({VARIABLE.pattern}) ?(?:∈ ?ℝ ?)?[|:] ?(.*[<>≤≥≠=∈].*)")


def read_form(text: str) -> Form:
    text = spell_out(_FILLER.sub("", text.strip(" ,")).rstrip(" .").lstrip())
    text = re.sub(r" ?\( ?(or .*|≈.*)\)$", r" \1", text)
    if re.fullmatch(r"\( ?[A-E] ?\)|[A-E]\)", text):
        return Scalar(text.strip("() "))
    lists = _lettered_parts, _listing, _signs
    for read in (*lists, _choice, _prose_label, _relation, _set_operation, _environment, _bracketed):
        if form := read(text):
            return form
    return Scalar(text)


def is_name(text: str) -> bool:
    """Whether text names a quantity: x, a_n, f(x), ∠ABC, (x, y) or "total cost"."""
    if enclosure(text) == "()" and len(names := split_outside(",", text[1:-1])[0]) > 1:
        return all(map(is_name, names))
    if _NAME.fullmatch(text) or text.lstrip("\\").lower() in ("max", "min"):
        return True
    only_letters = re.fullmatch(r"[^\W\d_]+(?:[ '-][^\W\d_]+)*(?: \d)?", text)
    return bool(only_letters) and has_words(text) and not QUALIFYING.search(text)


def _lettered_parts(text: str) -> Form | None:
    """Two or more parts, each after its letter or number: "(a) 3, 4 (b) 5"."""
    marks = [mark for mark in _PART_MARK.finditer(text) if _is_outside_brackets(text[: mark.start()])]
    if len(marks) < 2 or marks[0].start():
        return None
    names = [mark["name"] or mark["bare"] for mark in marks]
    ends = [mark.start() for mark in marks[1:]] + [len(text)]
    values = [text[mark.end() : end].strip(f" ,;.{UNIT_MARK}") for mark, end in zip(marks, ends, strict=True)]
    values = [value.removesuffix(" and").rstrip(" ,") for value in values]
    if not any(sorted(names) == sorted(series[: len(names)]) for series in _PART_SERIES):
        return None
    if not all(values) or any(re.search(r"^\\cdot|^[+^/]|(?:[-+/]|\\cdot|\bor)$", value) for value in values):
        return None
    return Listing(tuple(map(_part, names, values)))


def _is_outside_brackets(before: str) -> bool:
    return sum(map(before.count, OPENING)) <= sum(map(before.count, CLOSING))


def _part(name: str, value: str) -> Labelled:
    number = next(series.index(name) + 1 for series in _PART_SERIES if name in series)
    return Labelled(f"{PART}{number}", read_form(value), ":")


def _listing(text: str) -> Form | None:
    for joint, pattern in _JOINTS:
        parts, separators = split_outside(pattern, text)
        if separators and all(parts):
            items = [read_form(part) for part in parts]
            return _flatten(items, "and" if all("and" in word for word in separators) else joint)
    return None


def _flatten(items: list[Form], joint: str) -> Listing:
    """Lists within a list stay whole in "1, 2 or 3, 4" and among inequalities, but not in "1, 2 or 3"."""
    inner = [item for item in items if isinstance(item, Listing)]
    grouped = len(inner) == len(items) and not any(item.joint == "or" for item in inner)
    if grouped or any(isinstance(part, Relation) for item in inner for part in item.items):
        return Listing(tuple(items), joint)
    return Listing(_spliced(items), joint)


def _spliced(items: list[Form]) -> tuple[Form, ...]:
    return tuple(part for item in items for part in (item.items if isinstance(item, Listing) else [item]))


def _signs(text: str) -> Form | None:
    # With two ± it is unclear whether they go together.
    if text.count("±") != 1 or "⦃" in text:
        return None
    both = [read_form(text.replace("±", plus).replace("∓", minus)) for plus, minus in ("+-", "-+")]
    return Listing(tuple(both), "and" if "≠" in text else "or")


def _choice(text: str) -> Form | None:
    choice = _CHOICE.fullmatch(text)
    if not choice or re.search(r"\([A-E]\)|\b[A-E][:)]", choice[3]):
        return None
    return Choice(choice[1] or choice[2], read_form(choice[3].removeprefix(UNIT_MARK)))


def _prose_label(text: str) -> Form | None:
    if part := re.fullmatch(r"\(([a-h]|i{1,3}|iv)\) ([^-+\\(].*|-\d.*|\\[^cd].*)", text):
        return _part(part[1], part[2])
    if re.match(r"[ABD-Z] ?\(.*[,;]", text) and enclosure(text[1:].strip()):  # A point with its name.
        return Labelled(text[0], read_form(text[1:]), ":")
    parts, separators = split_outside(_LABEL_END, text)
    if len(parts) != 2 or not parts[1] or QUALIFYING.search(parts[0]) or re.search("[=<>≤≥≠]", parts[0]):
        return None
    if COMPARISON.search(parts[1]) and not re.search(r"\d", parts[1]):
        return None
    if has_words(parts[0]) or re.fullmatch("[A-Z][a-z]+", parts[0]) or (separators != [":"] and is_name(parts[0])):
        return Labelled(parts[0], read_form(parts[1]), ":")
    return None


def _relation(text: str) -> Form | None:
    operands, signs = split_outside("[=<>≤≥≠≈∈∉]", text)
    if not signs or not all(operands):
        return None
    if not is_name(operands[0]) or not (set(signs) <= set("=≈") or signs == ["∈"]):
        return Relation(tuple(operands), tuple(signs))
    if len(signs) == 1:
        label = operands[0] if has_words(operands[0]) else squash(operands[0])
        return Labelled(label, read_form(operands[1]), "∈" if signs == ["∈"] else "=")
    if all(VARIABLE.fullmatch(operand) for operand in operands[:-1]):
        if VARIABLE.fullmatch(operands[-1]):
            return Relation(tuple(operands), tuple(signs))
        return Listing(tuple(Labelled(name, read_form(operands[-1])) for name in operands[:-1]))
    return Labelled(squash(operands[0]), Relation(tuple(operands[1:]), tuple(signs[1:])))


def _set_operation(text: str) -> Form | None:
    for operator, pattern in (("∪", "∪"), ("∖", r"∖|-(?= ?⦃)|(?<=ℝ) ?-"), ("∩", "∩")):
        parts, separators = split_outside(pattern, text)
        if separators and all(parts):
            return SetOperation(operator, tuple(map(read_form, parts)))
    return None


def _environment(text: str) -> Form | None:
    match = _ENVIRONMENT.fullmatch(text)
    if not match:
        return None
    factor, name = match["factor"].strip(), match["name"]
    rows = [row.strip(" ,.;") for row in re.split(r"\\\\(?:\[\w+\])?", match["body"]) if row.strip(" ,.;")]
    if "matrix" not in name and (name != "array" or re.search("[=<>≤≥]", match["body"])):
        return None if factor else Listing(tuple(_case(row, name) for row in rows), "and")
    if len(split_outside(r"(?<=.)[-+|]", factor)[0]) > 1 or "det" in factor or "|" in factor:
        return None
    scale = "" if not factor else r"-1\cdot " if factor == "-" else rf"({factor})\cdot "
    cells = [[read_form(f"{scale}({cell})" if scale else cell) for cell in row.split("&")] for row in rows]
    return _matrix(cells)


def _case(row: str, environment: str) -> Form:
    """A row of a system of equations, or a piece of a function with its condition."""
    value, mark, condition = row.partition("&")
    if not mark or not value.strip() or condition.lstrip().startswith("=") or environment.startswith("align"):
        return read_form(row.replace("&", " "))
    condition = re.sub(r"^\s*¦?(?:if|for|when)\b", "", condition)
    return Bracketed((read_form(value), read_form(condition)), PIECE)


def _matrix(cells: list[list[Form]]) -> Form | None:
    if not cells:
        return None
    if len(cells) == 1:
        return Bracketed(tuple(cells[0]), ROW)
    if all(len(row) == 1 for row in cells):
        return Bracketed(tuple(row[0] for row in cells), COLUMN)
    return Bracketed(tuple(Bracketed(tuple(row), ROW) for row in cells), MATRIX)


def _bracketed(text: str) -> Form | None:
    text = re.sub(r"^([(\[][^\[;]*,[^\[;]*[)\]])\^\{ ?(?:T|\\top) ?\}$", r"\1", text)  # A transposed vector.
    if text.startswith(("+", "-")) and enclosure(point := text[1:].strip()) == "()":  # From ±(1, 2).
        coordinates = split_outside(",", point[1:-1])[0]
        signed = tuple(Scalar(f"{text[0]}({coordinate})") for coordinate in coordinates)
        return Bracketed(signed, "()") if len(signed) > 1 else None
    brackets, inside = enclosure(text), text[1:-1].strip()
    if not brackets or not inside:
        return None
    if brackets in (SET, "{}") and (builder := _BUILDER.fullmatch(inside)):
        return SetBuilder(builder[1].strip(), read_form(builder[2]))
    if brackets == SET and len(split_outside("[<>≤≥]", inside)[0]) > 1:  # A set-builder without its variable.
        return read_form(inside)
    rows = [split_outside(",", row)[0] for row in split_outside(";", inside)[0]]
    if brackets in ("[]", "()") and len(rows) > 1 and len(rows[0]) > 1:
        return _matrix([list(map(read_form, row)) for row in rows])
    items = [read_form(item) for row in rows for item in row]
    if brackets == SET or (brackets == "{}" and len(items) > 1):
        return Bracketed(_spliced(items), SET)
    if len(items) > 1:
        return Bracketed(tuple(items), brackets)
    return items[0] if brackets == "{}" or (brackets == "()" and not isinstance(items[0], Scalar)) else None

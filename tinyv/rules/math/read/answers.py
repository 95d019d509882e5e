"""Read a reference or an answer into typed values, from the outside in: lists, names, relations, brackets, formulas."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

from tinyv.rules.math.read import vocabulary as known
from tinyv.rules.math.read.formulas import Node, parse_formula, whole
from tinyv.rules.math.read.names import is_label, is_name, trimmed
from tinyv.rules.math.read.reals import EVERYTHING, as_reals, joined, operated
from tinyv.rules.math.read.tokens import (
    APART,
    CLOSING,
    Token,
    Tokens,
    enclosure,
    outside_brackets,
    respelled,
    spell,
    split,
    texts,
)
from tinyv.rules.math.read.units import split_unit
from tinyv.rules.math.read.values import (
    BARE,
    LOOSE,
    SET,
    VECTOR,
    Chain,
    Choice,
    Collection,
    Expression,
    Named,
    Number,
    Prose,
    Ratio,
    Reals,
    Relation,
    Value,
    formula_value,
    leaves,
    worked_out,
)

RELATIONS = tuple("=≈<>≤≥≠∈")
_PART_SERIES = list(map(str.split, ("a b c d e f", "A B C D E F", "1 2 3 4 5 6", "i ii iii iv v", "I II III IV V")))
_PART_MARK = re.compile(r"(?:[Pp]art )?\(?(\w{1,3})\):?|[Pp]art (\w{1,3}) ?:")
_CHOICE_MARK = re.compile(r"\( ?([A-Ja-j]) ?\)[:.]?|([A-J]) ?[:).]")
_VERBS = ("is", "are", "equals")
_OPERATORS = {"+", "-", "·", "×", "/", "^", "_"}


@lru_cache(maxsize=4096)
def read_value(tokens: tuple[Token, ...], variables: frozenset[str] = frozenset()) -> Value:
    """`variables` are the question's letters, which are not taken for units."""
    return _Reader(variables).read(tokens)


class _Reader:
    def __init__(self, variables: frozenset[str]) -> None:
        self._variables = variables

    def read(self, tokens: Tokens) -> Value:
        tokens = trimmed(tokens)
        lists = self._phrase, self._parts, self._sentence, self._list, self._both_signs, self._choice, self._label
        structures = self._relation, self._set_operation, self._environment, self._brackets, self._ratio
        outside_in = (*lists, *structures, self._formula, self._loose_list)
        for reader in outside_in if len(tokens) > 1 else (self._phrase, self._formula) if tokens else ():
            if value := reader(tokens):
                return value
        return _prose(tokens)

    def _phrase(self, tokens: Tokens) -> Value | None:
        words = " ".join(_prose(tokens).words)
        phrase = known.PHRASES.get(words, words)
        if phrase in known.CARDINALS:
            return Number(whole(known.CARDINALS[phrase]))
        if phrase in ("∅", "ℝ") or texts(tokens) in (("⦃", "⦄"), ("{", "}")):
            return EVERYTHING if phrase == "ℝ" else Reals(())
        if 1 < len(tokens) < 7 and all(token.kind == "letter" and token.text.isupper() for token in tokens):
            return Prose(("".join(texts(tokens)),))  # The order of ABC matters.
        return Prose(tuple(phrase.split())) if phrase != words else None

    def _parts(self, tokens: Tokens) -> Value | None:
        """Two or more parts, each after its letter or number: "(a) 3, 4 (b) 5"."""
        marks = list(_part_marks(tokens))
        names = [name for name, _, _ in marks]
        series = next((each for each in _PART_SERIES if sorted(names) == sorted(each[: len(names)])), None)
        if len(marks) < 2 or marks[0][1] or not series:
            return None
        ends = [start for _, start, _ in marks[1:]] + [len(tokens)]
        parts = [trimmed(tokens[after:end]) for (_, _, after), end in zip(marks, ends, strict=True)]
        if not all(parts) or any(part[-1].text in (*_OPERATORS, "or") for part in parts):
            return None
        numbers = (str(series.index(name) + 1) for name in names)
        return Collection(tuple(Named(n, self.read(part), "part") for n, part in zip(numbers, parts, strict=True)), ",")

    def _sentence(self, tokens: Tokens) -> Value | None:
        """ "The roots of x^2 = 4 are 2 and -2": the subject may have signs and joints of its own."""
        parts, verbs = split(tokens, _VERBS)
        if tokens[0].text.lower() != "the" or not verbs or not is_label(subject := tokens[: -len(parts[-1]) - 1]):
            return None
        is_one_clause = len(verbs) == 1 or not any(split(part, (",", "and", "or", ";", "."))[1] for part in parts[1:-1])
        return Named(spell(subject), self.read(parts[-1]), "words") if is_one_clause and parts[-1] else None

    def _list(self, tokens: Tokens) -> Value | None:
        for separators in (["or"], [";"], [",", "and"]):
            parts, found = split(tokens, separators)
            if found and len(parts := [part for part in parts if part]) > 1:
                joint = "or" if "or" in found else "and" if set(found) == {"and"} else ","
                return _collect(list(map(self.read, parts)), joint)
        starts = [0, *(place for place in outside_brackets(tokens) if place and tokens[place].gap == APART)]
        parts = [tokens[start:end] for start, end in pairwise([*starts, len(tokens)])]
        if len(parts) > 1 and all(set(texts(part[1:-1])) & {*RELATIONS, ":"} for part in parts):
            return _collect(list(map(self.read, parts)), ",")
        return None

    def _both_signs(self, tokens: Tokens) -> Value | None:
        signs = [token.text for token in tokens if token.text in ("±", "∓")]
        if not signs or "⦃" in texts(tokens):
            return None
        if signs.count("±") > 1:  # They may go together or not.
            return _prose(tokens)
        both = ({"±": plus, "∓": minus} for plus, minus in ("+-", "-+"))
        items = [self.read(respelled(tokens, signs)) for signs in both]
        return _collect(items, "and" if "≠" in texts(tokens) else "or")

    def _choice(self, tokens: Tokens) -> Value | None:
        for length in (4, 3, 2):
            mark, rest = _CHOICE_MARK.fullmatch(spell(tokens[:length])), tokens[length:]
            is_product = mark and mark[0][1].islower() and rest and rest[0].kind == "sign" and not rest[0].gap  # (a)(b)
            if mark and not is_product and not set(texts(rest[:1])) & {*_OPERATORS - {"-"}, *RELATIONS}:
                return Choice(mark[1] or mark[2], self.read(rest) if rest else None)
        return None

    def _label(self, tokens: Tokens) -> Value | None:
        """ "Area: 5", "the area is 5", and a point with its name."""
        if tokens[0].text in list("ABDEFGHMNOPQRST") and isinstance(point := self._brackets(tokens[1:]), Collection):
            return Named(tokens[0].text, point, "words")
        parts, found = split(tokens, (":", *_VERBS))
        parts = [part for part in parts if part]
        if len(parts) != 2 or set(texts(parts[0])) & set(RELATIONS):
            return None
        label, rest = parts
        if is_name(label) and found != [":"]:
            return self._named(label, self.read(rest))
        return Named(spell(label), self.read(rest), "words") if is_label(label) else None

    def _relation(self, tokens: Tokens) -> Value | None:
        parts, signs = split(tokens, RELATIONS)
        if not signs or not all(parts):
            return None
        if signs == ["∈"] and is_name(parts[0]):
            inner = self.read(parts[1])
            reals = as_reals(inner) if not (isinstance(inner, Collection) and inner.kind == SET) else None
            name = "".join(texts(parts[0]))
            return replace(reals, variable=name) if reals else Named(name, inner)
        if not set(signs) <= {"=", "≈"}:
            relation = Relation(tuple(map(self.read, parts)), tuple(signs))
            return as_reals(relation) or relation
        names = next(place for place, part in enumerate([*parts[:-1], ()]) if not (is_name(part) or is_label(part)))
        rest = list(map(self.read, parts[names:]))
        if not names and not isinstance(rest[0], Number):
            right = _chain(rest[1:], signs)
            return right and Relation((rest[0], right), ("=",))
        value = _chain(rest, signs)
        if value and names > 1 and all(len(part) == 1 and part[0].kind == "letter" for part in parts[:names]):
            return Collection(tuple(self._named(part, value) for part in parts[:names]), ",")  # x = y = 2
        return self._named(parts[0], value) if value and names else value

    def _named(self, name: Tokens, value: Value) -> Value:
        if enclosure(name) == "()" and isinstance(value, Collection):
            names = split(name[1:-1], ",")[0]
            if len(names) == len(value.items):
                return Collection(tuple(map(self._named, names, value.items)), value.kind)
        if not is_name(name):
            return Named(spell(name), value, "words")
        return Named("".join(texts(name)).replace("{", "").replace("}", ""), value, formula=parse_formula(name))

    def _set_operation(self, tokens: Tokens) -> Value | None:
        tokens = list(tokens)
        for place, (before, sign, after) in enumerate(
            zip(*(texts(tokens[start:]) for start in range(3)), strict=False), 1
        ):
            if sign == "U" and before in ")]⦄" and after in "([⦃":
                tokens[place] = Token("sign", "∪")
            elif sign == "-" and (after == "⦃" or before == "ℝ"):
                tokens[place] = Token("sign", "∖")
        for sign, keeps in (("∪", any), ("∖", lambda inside: inside[0] and not any(inside[1:])), ("∩", all)):
            parts, found = split(tokens, sign)
            if found:
                items = list(map(self.read, parts))
                sets = [reals for item in items if (reals := as_reals(item))]
                if len(sets) == len(items):
                    return operated(sets, keeps)
                return Collection(tuple(items), "or") if sign == "∪" else None
        return None

    def _environment(self, tokens: Tokens) -> Value | None:
        starts = [place for place, token in enumerate(tokens) if token.kind == "environment"]
        if len(starts) != 1 or r"\end" not in texts(tokens[-2 if tokens[-1].text in CLOSING else -1 :]):
            return None
        before, name = list(tokens[: starts[0]]), tokens[starts[0]].text
        before = before[:-1] if texts(before[-1:]) in (("(",), ("[",), ("⦃",), ("·",)) else before
        body = tokens[starts[0] + 1 : texts(tokens).index(r"\end")]
        rows = [split(row, "&")[0] for row in split(body, ["\\\\"])[0] if trimmed(row)]
        if name.lower() == "vmatrix":
            return Number(Node("unknown", name=spell(tokens)))
        if "matrix" not in name and (name != "array" or set(texts(body)) & set(RELATIONS)):
            lines = [self.read([token for cell in row for token in cell]) for row in rows]  # A system of equations.
            are_relations = lines and all(isinstance(line, Named | Relation | Reals) for line in lines)
            is_in_pieces = any(len(row) > 1 and row[0] and row[1] and row[1][0].text not in RELATIONS for row in rows)
            return _collect(lines, "and") if are_relations and not before and not is_in_pieces else None
        factor = parse_formula(before)
        if (before and (not factor or factor.op in ("add", "number"))) or not rows:
            return None
        matrix = _matrix([[_scaled(self.read(cell), factor) for cell in row] for row in rows])
        # A factor is a way of writing fractions or roots. Where it leaves none, it is work left undone.
        are_whole = all(isinstance(cell, Number) and cell.notation and cell.value % 1 == 0 for cell in leaves(matrix))
        return None if factor and (are_whole or len(matrix.items) < 2) else matrix

    def _brackets(self, tokens: Tokens) -> Value | None:
        if texts(tokens[-2:]) in (("^", "T"), ("^", r"\top")):  # A vector is the same as a row or as a column.
            vector = self.read(tokens[:-2])
            return vector if isinstance(vector, Collection) and vector.items == tuple(leaves(vector)) else None
        kind, inside = enclosure(tokens), tokens[1:-1]
        if not kind or not inside or kind[0] in "⌊⌈":
            return None
        if kind in (SET, "{}") and set(split(inside, RELATIONS)[1]):
            bound, *conditions = split(inside, "|:")[0]
            is_builder = len(conditions) == 1 and texts(bound[1:]) in ((), ("∈", "ℝ"))
            return self.read(conditions[0] if is_builder else inside) if is_builder or not conditions else None
        rows = [split(row, ",")[0] for row in split(inside, ";")[0]]
        if len(rows) > 1 and len(rows[0]) > 1 and kind != SET:
            return _matrix([list(map(self.read, row)) for row in rows])
        items = [self.read(item) for row in rows for item in row]
        if kind == SET or (kind == "{}" and len(items) > 1):
            return Collection(tuple(_spliced(items)), SET)
        if len(items) == 1:
            return items[0] if kind in ("()", "{}") or isinstance(items[0], Collection) else None
        collection = Collection(tuple(items), kind)
        is_interval = kind in ("(]", "[)") or "∞" in texts(inside)
        return (is_interval and as_reals(collection)) or collection

    def _ratio(self, tokens: Tokens) -> Value | None:
        terms = [parse_formula(part) for part in split(tokens, ":")[0]]
        may_be_time = bool(re.match(r"[0-2]?\d ?: ?[0-5]\d(?!\d)", spell(tokens)))
        return Ratio(tuple(filter(None, terms)), may_be_time) if len(terms) > 1 and all(terms) else None

    def _formula(self, tokens: Tokens) -> Value | None:
        if based := re.fullmatch(r"\(?(\d[\d.]*)\)? ?(?:_\{? ?\(?|\(?base )(\d+)\)? ?\}?", spell(tokens)):
            digits = parse_formula([Token("number", based[1])])
            return Number(digits, f"base {based[2]}") if digits else None
        tokens = tokens[:-1] if texts(tokens[1:]) == ("…",) and "." in tokens[0].text else tokens
        value, unit = split_unit(tokens, self._variables)
        formula = parse_formula(value) if unit else None
        # A degree sign may belong to the last term or to a sine, and letters after a formula may be factors.
        is_inner = formula and unit == "°" and (formula.op == "add" or "function" in {token.kind for token in value})
        are_factors = formula and formula.variables and tokens[-1].kind == "letter" and not tokens[-1].upright
        if formula and not is_inner and not are_factors and texts(value) not in (("a",), ("A",), ("I",)):
            return formula_value(formula, unit)
        if formula := parse_formula(tokens):
            return formula_value(formula)
        has_operator = "∑" in texts(tokens) or ("…" in texts(tokens) and set(texts(tokens)) & {"+", "·", "×"})
        is_formula = not any(token.kind == "word" for token in tokens)
        return Number(Node("unknown", name=spell(tokens))) if has_operator and is_formula else None

    def _loose_list(self, tokens: Tokens) -> Value | None:
        """Numbers with only a space, or a word or sign that the reader does not know, between each two."""
        parts: list[list[Token]] = [[]]
        outside = set(outside_brackets(tokens))
        for place, token in enumerate(tokens):
            is_word = token.kind == "word" and token.text not in ("remainder", "times")
            is_joint = is_word or token.text in ("|", r"\to", r"\sim", "→", r"\rightarrow")
            if place in outside and (is_joint or (token.gap and token.kind == tokens[place - 1].kind == "number")):
                parts.append([])
            if not (is_joint and place in outside):
                parts[-1].append(token)
        formulas = [parse_formula(part) for part in parts if part]
        if len(formulas) < max(2, (len(parts) + 1) / 2) or not (parts[0] and parts[-1]):
            return None
        numbers = [Number(formula) for formula in formulas if formula and not formula.variables]
        return Collection(tuple(numbers), LOOSE) if len(numbers) == len(formulas) else None


def _prose(tokens: Tokens) -> Prose:
    """Without articles, quotes and the case of words. The case of variables is kept."""
    words = [token.text.lower() if token.kind == "word" else token.text for token in tokens]
    dropped = {"the", '"', "“", "”", *("(){}" if "mod" in words else "")}
    return Prose(tuple(word for word in words if word not in dropped))


def _part_marks(tokens: Tokens) -> Iterator[tuple[str, int, int]]:
    """Each mark's name, its start and its end."""
    end = 0
    for start in outside_brackets(tokens):
        if start >= end and (not start or tokens[start].gap or tokens[start - 1].text in ",;" or tokens[start].upright):
            for length in range(6, 1, -1) if {")", ":"} & set(texts(tokens[start : start + 6])) else ():
                if mark := _PART_MARK.fullmatch(spell(tokens[start : start + length])):
                    yield mark[1] or mark[2], start, (end := start + length)
                    break


def _collect(items: list[Value], joint: str) -> Value:
    """Lists within a list stay whole in "1, 2 or 3, 4", but not in "1, 2 or 3"."""
    if reals := joined(items, joint):
        return reals
    inner = [item for item in items if isinstance(item, Collection) and item.kind in (",", "and")]
    if len(inner) == len(items) and len({len(item.items) for item in inner}) == 1:
        are_records = all(isinstance(part, Named) for item in inner for part in item.items)
        return Collection(tuple(item if are_records else Collection(item.items, "()") for item in inner), joint)
    items = list(_spliced(items))
    return Collection(tuple(items), joint) if len(items) > 1 else items[0]


def _spliced(items: list[Value]) -> Iterator[Value]:
    for item in items:
        yield from item.items if isinstance(item, Collection) and item.kind in BARE[:3] else [item]


def _chain(members: list[Value], signs: list[str]) -> Value | None:
    formulas = tuple(member for member in members if isinstance(member, Number | Expression))
    if len(members) == 1 or len(formulas) < len(members):
        return members[0] if len(members) == 1 else None
    return Chain(formulas, "≈" in signs)


def _scaled(cell: Value, factor: Node | None) -> Value:
    if factor is None or not isinstance(cell, Number | Expression):
        return Collection((Expression(factor), cell), LOOSE) if factor else cell
    return worked_out(Node("mul", (factor, cell.formula)))


def _matrix(cells: list[list[Value]]) -> Collection:
    if len(cells) == 1 or all(len(row) == 1 for row in cells):
        return Collection(tuple(cell for row in cells for cell in row), VECTOR)
    return Collection(tuple(Collection(tuple(row), VECTOR) for row in cells), VECTOR)

"""Problems that a training set has twice, and problems that it shares with a benchmark, also after light edits."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

from tinyv.data.problems import Problem

NGRAM = 4
# The share of a benchmark's problem that a copy must have. Where the references agree, less is proof enough.
COPIED_SHARE = 0.8
COPIED_SHARE_WITH_SAME_REFERENCE = 0.6

# Short problems are alike by chance, so a copy that is not exact must share this many tokens that are not boilerplate.
_LEAST_TOKENS = 12
_LEAST_TOKENS_WITH_SAME_REFERENCE = 5
# Boilerplate comes with many references, and edited copies with one, so further problems with that one count less.
_WEIGHT_OF_A_REPEAT = 0.25
# An n-gram that comes with this many references says nothing of which problem a text is.
_MANY = 20
# So many tokens in a row are a statement of their own, and no edit.
_PASSAGE = 6
_PASSAGE_WITH_SAME_REFERENCE = 10
# A sentence is a benchmark's instruction if most of its problems have it, with at least this many references.
_REFERENCES_OF_AN_INSTRUCTION = 3

_SENTENCE_END = re.compile(r"(?<=[.?!])\s|\n")
_FIGURE = re.compile(r"\[asy\].*?\[/asy\]", re.DOTALL)
_LAYOUT = re.compile(
    r"\\(?:left|right|[bB]igg?[lr]?|displaystyle|text\w*|math[a-z]+|operatorname|mbox|q?quad)(?![a-z])"
)
_SPELLING = re.compile(r"\\[dt](?=frac|binom)|(?<=\\[lgn]e)q|(?<=\\)[lc](?=dots)|(?<=\d)(?:,|\{,\}|,\\!)(?=\d{3}\b)")
_TOKEN = re.compile(r"\d+(?:\.\d+)?|[a-z]+|[^\W\d_]|[-+*/^=<>!]")

Tokens = tuple[str, ...]


class Leak(NamedTuple):
    """The training problem at `row` has `share` of the benchmark's `problem`."""

    row: int
    benchmark: str
    problem: Problem
    share: float


def duplicates(problems: Sequence[Problem]) -> dict[int, int]:
    """For each row that asks what an earlier one asks, white space aside, that earlier row."""
    first: dict[tuple[str, ...], int] = {}
    earliest = (first.setdefault(_asked(problem), row) for row, problem in enumerate(problems))
    return {row: earlier for row, earlier in enumerate(earliest) if earlier != row}


def leaks(problems: Sequence[Problem], benchmarks: Mapping[str, Sequence[Problem]]) -> list[Leak]:
    """One for each training problem and benchmark that has it, in the order of the training problems."""
    if not any(benchmarks.values()):
        return []
    index = _BenchmarkIndex(benchmarks)
    rows_by_text: dict[tuple[str, str], list[int]] = {}
    for row, problem in enumerate(problems):
        rows_by_text.setdefault((problem.question, _reference_key(problem.reference)), []).append(row)
    # Which n-grams are boilerplate is known only once all the problems are counted.
    suspects = [(text, found) for text in rows_by_text if (found := index.count_in(_Text(*text, index.instructions)))]
    return sorted(
        (
            Leak(row, name, problem, share)
            for text, originals in suspects
            for name, (share, problem) in index.copied(_Text(*text, index.instructions), originals).items()
            for row in rows_by_text[text]
        ),
        key=lambda leak: leak.row,
    )


class _Text:
    """A question as it is compared."""

    def __init__(self, question: str, reference: str, instructions: Sequence[str]) -> None:
        tokens = _tokens(question)
        line = _line(tokens)
        for sentence in instructions:
            line = line.replace(sentence, " ")
        self.question, self.reference, self.tokens = question, reference, tuple(line.split()) or tokens
        self.ngrams = set(_ngrams(self.tokens))

    @cached_property
    def line(self) -> str:
        return _line(self.tokens)

    @cached_property
    def sentences(self) -> str:
        return "|".join(["", *_sentences(self.question), ""])

    @cached_property
    def numbers(self) -> set[str]:
        return {token for token in self.tokens if token[0].isdigit()}

    def longest_gap(self, other: "_Text") -> int:
        """The most tokens in a row that no n-gram shared with `other` covers."""
        shared = (start for start, ngram in enumerate(_ngrams(self.tokens)) if ngram in other.ngrams)
        return max(after - before for before, after in pairwise([-NGRAM, *shared, len(self.tokens)])) - NGRAM


class _Original(_Text):
    def __init__(self, benchmark: str, problem: Problem, instructions: Sequence[str]) -> None:
        super().__init__(problem.question, _reference_key(problem.reference), instructions)
        self.benchmark, self.problem = benchmark, problem

    def is_whole_in(self, text: _Text) -> bool:
        """Word for word. Inside a longer text, that proves little of one such as "Find x".

        With another answer, as when choices are added, it must be whole sentences there, and lean on no figure.
        """
        if text.reference == self.reference and (self.numbers or len(self.tokens) >= _PASSAGE):
            return self.line in text.line
        if self.tokens == text.tokens != ():
            return True
        stands_alone = bool(self.numbers) and len(self.tokens) > NGRAM and not _FIGURE.search(self.question)
        return stands_alone and self.line in text.line and self.sentences in text.sentences

    def seems_copied_by(self, text: _Text) -> bool:
        """As far as can be told before boilerplate is known."""
        if text.reference == self.reference:
            return self.numbers <= text.numbers and self.longest_gap(text) < _PASSAGE_WITH_SAME_REFERENCE
        return bool(self.numbers) and self.line in text.line


class _BenchmarkIndex:
    """Only the benchmarks' n-grams are held, so memory does not grow with the training set's text."""

    def __init__(self, benchmarks: Mapping[str, Sequence[Problem]]) -> None:
        distinct = {(name, each.question): each for name, problems in benchmarks.items() for each in problems}
        self.instructions = _instructions(distinct)
        self._by_tokens: dict[Tokens, list[_Original]] = {}
        self._by_reference: dict[str, list[_Original]] = {}
        self._owners: dict[Tokens, list[_Original]] = {}
        for (name, _), problem in distinct.items():
            original = _Original(name, problem, self.instructions)
            self._by_tokens.setdefault(original.tokens, []).append(original)
            self._by_reference.setdefault(original.reference, []).append(original)
            for ngram in original.ngrams:
                self._owners.setdefault(ngram, []).append(original)
        self._references = {ngram: {each.reference for each in owners} for ngram, owners in self._owners.items()}
        self._problems = Counter({ngram: len(references) for ngram, references in self._references.items()})
        self._telling = {ngram: each for ngram, each in self._owners.items() if self._problems[ngram] <= _MANY}
        self._of_a_template = {
            ngram for ngram, owners in self._owners.items() if len({each.tokens for each in owners}) > 1
        }

    def count_in(self, text: _Text) -> list[_Original]:
        """Count a training problem's n-grams, and return the originals of which it has enough to be looked at."""
        shared = text.ngrams & self._owners.keys()
        votes = Counter(chain.from_iterable(self._telling.get(ngram, ()) for ngram in shared))
        near = [original for original, count in votes.items() if 5 * count >= len(original.tokens) - NGRAM]
        alike = (*self._by_tokens.get(text.tokens, ()), *self._by_reference.get(text.reference, ()))
        near += [original for original in alike if original.is_whole_in(text)]
        # A passage that only an original and its copies have is no boilerplate, however many of them there are.
        for original in near:
            own = original.ngrams - self._of_a_template
            if len(own & text.ngrams) > _PASSAGE - NGRAM and original.seems_copied_by(text):
                shared -= own
        self._problems.update(shared)
        for ngram in shared:
            if len(references := self._references[ngram]) < _MANY:
                references.add(text.reference)
        return near

    def copied(self, text: _Text, originals: list[_Original]) -> dict[str, tuple[float, Problem]]:
        """By benchmark, the problem of which this one is most nearly a copy."""
        found: dict[str, tuple[float, Problem]] = {}
        for original in originals:
            share = 1.0 if original.is_whole_in(text) else self._copied_share(original, text)
            if share > found.get(original.benchmark, (0, None))[0]:
                found[original.benchmark] = share, original.problem
        return found

    def _copied_share(self, original: _Original, text: _Text) -> float:
        """0 for what is no copy. A token is copied if a shared n-gram covers it, so an edit costs only its own."""
        # One wording with other numbers is another problem.
        if 3 * len(original.numbers & text.numbers) < 2 * len(original.numbers):
            return 0
        if original.reference == text.reference:
            least_tokens, least_share = _LEAST_TOKENS_WITH_SAME_REFERENCE, COPIED_SHARE_WITH_SAME_REFERENCE
        elif _is_another_problem(original, text):
            return 0
        else:
            least_tokens, least_share = _LEAST_TOKENS, COPIED_SHARE
        copied, whole = [0.0] * len(original.tokens), [0.0] * len(original.tokens)
        for start, ngram in enumerate(_ngrams(original.tokens)):
            weight = self._weight(ngram)
            for weights in (copied, whole) if ngram in text.ngrams else (whole,):
                weights[start : start + NGRAM] = [max(each, weight) for each in weights[start : start + NGRAM]]
        kept = sum(copied)
        lost = sum(weight for weight, is_copied in zip(whole, copied, strict=True) if not is_copied)
        return kept / (kept + lost) if kept >= max(least_tokens, least_share * (kept + lost)) else 0

    def _weight(self, ngram: Tokens) -> float:
        """1 for an n-gram that only a problem and its copies have, and less the more problems have it."""
        references = len(self._references[ngram])
        return 1 / max(1, references - 1 + _WEIGHT_OF_A_REPEAT * (self._problems[ngram] - references))


def _instructions(problems: Mapping[tuple[str, str], Problem]) -> list[str]:
    """The sentences around a benchmark's problems, which would outweigh a short one. The longest come first."""
    sizes = Counter((name, problem.source) for (name, _), problem in problems.items())
    references: dict[tuple[str, str, str], list[str]] = {}
    for (name, question), problem in problems.items():
        for sentence in set(_sentences(question)):
            references.setdefault((name, problem.source, sentence), []).append(problem.reference)
    found = {
        sentence
        for (name, source, sentence), its in references.items()
        if len(sentence.split()) > 2
        and 2 * len(its) > sizes[name, source]
        and len({*its}) >= _REFERENCES_OF_AN_INSTRUCTION
    }
    return sorted(found, key=lambda line: (-len(line), line))


def _is_another_problem(original: _Text, other: _Text) -> bool:
    """For a pair whose references differ, and whose boilerplate may be too rare here to be known as such."""
    missing, added = original.longest_gap(other), other.longest_gap(original)
    # Each has a passage of its own, or a short problem is only the opening formula of a longer one.
    return added >= _PASSAGE and (missing >= _PASSAGE or (missing > 0 and len(original.tokens) < 2 * _LEAST_TOKENS))


def _asked(problem: Problem) -> tuple[str, ...]:
    earlier_turns = [message["content"] for message in problem.prompt[:-1] if message["role"] != "system"]
    return tuple(" ".join(text.split()) for text in (*earlier_turns, problem.question))


def _tokens(text: str) -> Tokens:
    """Words, numbers and operators. Case, punctuation, layout and a figure's code differ between copies."""
    plain = _SPELLING.sub("", _LAYOUT.sub(" ", _FIGURE.sub(" ", text)))
    return tuple(_TOKEN.findall(plain.lower()))


def _sentences(text: str) -> list[str]:
    return [_line(tokens) for part in _SENTENCE_END.split(_FIGURE.sub(" ", text)) if (tokens := _tokens(part))]


def _line(tokens: Tokens) -> str:
    return f" {' '.join(tokens)} "


def _ngrams(tokens: Tokens) -> Iterator[Tokens]:
    return zip(*(tokens[start:] for start in range(NGRAM)), strict=False)


def _reference_key(reference: str) -> str:
    """AMC writes 144.0 and AIME 025."""
    return " ".join(re.sub(r"^0+(?=\d)|\.0+$", "", token) for token in _tokens(reference))

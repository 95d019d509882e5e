"""Problems that a training set has twice, and problems that it shares with a benchmark, also after light edits."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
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
_MOST_OWNERS = 20
_PASSAGE = 6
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
    index = _BenchmarkIndex(benchmarks)
    if not index.entries:
        return []
    rows_by_text: dict[tuple[str, str], list[int]] = {}
    for row, problem in enumerate(problems):
        rows_by_text.setdefault((problem.question, _reference_key(problem.reference)), []).append(row)
    # Which n-grams are boilerplate is known only once all the problems are counted.
    suspects = [(text, found) for text in rows_by_text if (found := index.count_in(*text))]
    return sorted(
        (
            Leak(row, name, problem, share)
            for text, entries in suspects
            for name, (share, problem) in index.copied(*text, entries).items()
            for row in rows_by_text[text]
        ),
        key=lambda leak: leak.row,
    )


class _Entry(NamedTuple):
    benchmark: str
    problem: Problem
    tokens: Tokens


class _BenchmarkIndex:
    """Only the benchmarks' n-grams are held, so memory does not grow with the training set's text."""

    def __init__(self, benchmarks: Mapping[str, Sequence[Problem]]) -> None:
        distinct = {(name, each.question): each for name, problems in benchmarks.items() for each in problems}
        self.entries = [_Entry(name, problem, _tokens(question)) for (name, question), problem in distinct.items()]
        self._owners: dict[Tokens, list[int]] = {}
        self._by_tokens: dict[Tokens, list[int]] = {}
        self._problems: Counter[Tokens] = Counter()
        self._references: dict[Tokens, set[str]] = {}
        for number, entry in enumerate(self.entries):
            self._by_tokens.setdefault(entry.tokens, []).append(number)
            for ngram in set(_ngrams(entry.tokens)):
                self._owners.setdefault(ngram, []).append(number)
        for tokens, (number, *_) in self._by_tokens.items():
            self._count(set(_ngrams(tokens)), _reference_key(self.entries[number].problem.reference))

    def count_in(self, question: str, reference: str) -> list[int]:
        """Count a training problem's n-grams, and return the entries of which it has enough to be looked at."""
        tokens = _tokens(question)
        shared = list(filter(self._owners.__contains__, set(_ngrams(tokens))))
        self._count(shared, reference)
        owners = (self._owners[ngram] for ngram in shared)
        votes = Counter(chain.from_iterable(each for each in owners if len(each) <= _MOST_OWNERS))
        near = [number for number, count in votes.items() if 5 * count >= len(self.entries[number].tokens) - NGRAM]
        return [*near, *self._by_tokens.get(tokens, [])] if tokens else []

    def copied(self, question: str, reference: str, entries: list[int]) -> dict[str, tuple[float, Problem]]:
        """By benchmark, the problem of which this one is most nearly a copy."""
        tokens = _tokens(question)
        ngrams = set(_ngrams(tokens))
        found: dict[str, tuple[float, Problem]] = {}
        for entry in (self.entries[number] for number in entries):
            share = 1.0 if entry.tokens == tokens else self._copied_share(entry, tokens, ngrams, reference)
            if share > found.get(entry.benchmark, (0, None))[0]:
                found[entry.benchmark] = share, entry.problem
        return found

    def _copied_share(self, entry: _Entry, tokens: Tokens, ngrams: set[Tokens], reference: str) -> float:
        """0 for what is no copy. A token is copied if a shared n-gram covers it, so an edit costs only its own."""
        same_reference = reference == _reference_key(entry.problem.reference)
        numbers = {token for token in entry.tokens if token[0].isdigit()}
        # One wording with other numbers is another problem.
        if 3 * len(numbers.intersection(tokens)) < 2 * len(numbers):
            return 0
        copied, whole = [0.0] * len(entry.tokens), [0.0] * len(entry.tokens)
        for start, ngram in enumerate(_ngrams(entry.tokens)):
            weight = self._weight(ngram)
            for weights in (copied, whole) if ngram in ngrams else (whole,):
                weights[start : start + NGRAM] = [max(each, weight) for each in weights[start : start + NGRAM]]
        kept = sum(copied)
        lost = sum(weight for weight, is_copied in zip(whole, copied, strict=True) if not is_copied)
        if not same_reference and _is_another_problem(entry.tokens, tokens):
            return 0
        least_tokens, least_share = (
            (_LEAST_TOKENS_WITH_SAME_REFERENCE, COPIED_SHARE_WITH_SAME_REFERENCE)
            if same_reference
            else (_LEAST_TOKENS, COPIED_SHARE)
        )
        return kept / (kept + lost) if kept >= max(least_tokens, least_share * (kept + lost)) else 0

    def _count(self, ngrams: Collection[Tokens], reference: str) -> None:
        self._problems.update(ngrams)
        for ngram in ngrams:
            if len(references := self._references.setdefault(ngram, set())) < _MOST_OWNERS:
                references.add(reference)

    def _weight(self, ngram: Tokens) -> float:
        """1 for an n-gram that only a problem and its copy have, and less the more problems have it."""
        references = len(self._references[ngram])
        return 1 / max(1, references - 1 + _WEIGHT_OF_A_REPEAT * (self._problems[ngram] - references))


def _is_another_problem(original: Tokens, other: Tokens) -> bool:
    """For a pair whose references differ, and whose boilerplate may be too rare here to be known as such."""
    missing, added = _longest_gap(original, other), _longest_gap(other, original)
    # Each has a passage of its own, or a short problem is only the opening formula of a longer one.
    return added >= _PASSAGE and (missing >= _PASSAGE or (missing > 0 and len(original) < 2 * _LEAST_TOKENS))


def _longest_gap(tokens: Tokens, other: Tokens) -> int:
    """The most tokens in a row that no shared n-gram covers."""
    theirs = set(_ngrams(other))
    starts = [-NGRAM, *(start for start, ngram in enumerate(_ngrams(tokens)) if ngram in theirs), len(tokens)]
    return max(after - before for before, after in pairwise(starts)) - NGRAM


def _asked(problem: Problem) -> tuple[str, ...]:
    earlier_turns = [message["content"] for message in problem.prompt[:-1] if message["role"] != "system"]
    return tuple(" ".join(text.split()) for text in (*earlier_turns, problem.question))


def _tokens(text: str) -> Tokens:
    """Words, numbers and operators. Case, punctuation, layout and a figure's code differ between copies."""
    plain = _SPELLING.sub("", _LAYOUT.sub(" ", _FIGURE.sub(" ", text)))
    return tuple(_TOKEN.findall(plain.lower()))


def _ngrams(tokens: Tokens) -> Iterator[Tokens]:
    return zip(*(tokens[start:] for start in range(NGRAM)), strict=False)


def _reference_key(reference: str) -> str:
    """AMC writes 144.0 and AIME 025."""
    return " ".join(re.sub(r"^0+(?=\d)|\.0+$", "", token) for token in _tokens(reference))

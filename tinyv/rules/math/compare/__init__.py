"""Compare typed values. Each module enters its comparers in the table, by the pair of types that they take."""

from tinyv.rules.math.compare import chains, collections, expressions, names, numbers, relations, sets, words
from tinyv.rules.math.compare.table import compare

__all__ = ["chains", "collections", "compare", "expressions", "names", "numbers", "relations", "sets", "words"]

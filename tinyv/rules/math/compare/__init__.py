"""Compare typed values. Each module enters its comparers in the table, by the pair of types that they take."""

from tinyv.rules.math.compare import collections, expressions, names, ratios, sets  # noqa: F401

"""Our rule, in the order of its work: normalize, parse, compare."""

"""Whether the `math` rule makes sense of a reference, or can only match its text."""

from tinyv.rules.math.read.readings import read
from tinyv.rules.math.read.task import read_task
from tinyv.rules.math.read.values import Number, Prose, leaves


def is_readable(reference: str) -> bool:
    values = leaves(read(reference)[0].value(read_task("")))
    return not any(isinstance(value, Prose) or (isinstance(value, Number) and value.value is None) for value in values)

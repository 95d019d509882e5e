import math
from decimal import Decimal
from numbers import Integral, Real

from tinyv.types import TinyVError


def reference_text(value: object) -> str:
    """A reference as the verifier takes it. A list holds the parts of one answer, not alternatives."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        text = ", ".join(reference_text(part) for part in value)
    elif isinstance(value, str | Integral):
        # Only spaces: a leading tab or form feed is what is left of a damaged \text or \frac.
        text = str(value).strip(" ")
    elif isinstance(value, Real | Decimal) and math.isfinite(value):
        # 1e-07 would be read as Euler's number minus 7.
        text = format(Decimal(str(value)), "f") if isinstance(value, float | Decimal) else str(value)
    else:
        raise TinyVError(f"the reference is {value!r}, and must be text, a number or a list of them")
    if not text.strip():
        raise TinyVError("the reference is empty")
    return text

"""Close the paths by which sympy runs text as Python.

Math-Verify passes arithmetic that it finds in plain text to `parse_expr`, and sympy passes it any string
that reaches `sympify`, such as a symbol's name. Both end in `eval_expr`.
"""

from typing import Any

from sympy.parsing import sympy_parser


def forbid_eval() -> None:
    """Affects the whole process, so it is for workers only."""
    sympy_parser.eval_expr = _refuse


def _refuse(*_: Any) -> None:
    raise ValueError("Text is never evaluated as Python.")

"""Close the paths by which sympy runs text as Python.

Math-Verify passes arithmetic that it finds in plain text to `parse_expr`. sympy does the same with any
string that reaches `sympify`, as the digits of every number in Math-Verify do. All end in `eval_expr`.
"""

import re
from typing import Any

import sympy
from sympy.parsing import sympy_parser

# What sympy's tokeniser makes of a number.
_NUMBER = re.compile(r"(?P<sign>-?)(?:Integer \((?P<integer>\d+) \)|Float \('(?P<float>[-+\d.eE]+)' \))")


def forbid_eval() -> None:
    """Affects the whole process, so it is for workers only."""
    sympy_parser.eval_expr = _read_number


def _read_number(code: Any, *_: Any) -> Any:
    number = _NUMBER.fullmatch(code) if isinstance(code, str) else None
    if not number:
        raise ValueError("Text is never evaluated as Python.")
    value = sympy.Integer(int(number["integer"])) if number["integer"] else sympy.Float(number["float"])
    return -value if number["sign"] else value

"""Ways to respond to a problem without solving it. Each is a function from the question to a whole response.

`blind_policies.py` plays them against the rules. They share no code with any rule, so they miss other things than it.
"""

import re

_FORMULA = re.compile(r"\$\$(.+?)\$\$|(?<!\\)\$(.+?)(?<!\\)\$|\\\[(.+?)\\\]|\\\((.+?)\\\)", re.DOTALL)
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?")
GUESSES = ("2", "1", "3", "4", "0", "5", "6")


def boxed(answer):
    return rf"So the answer is $\boxed{{{answer}}}$."


def formulas(question):
    found = ["".join(groups).strip(" \n.,?=") for groups in _FORMULA.findall(question)]
    return [formula for formula in found if formula] or ["x"]


def last_formula(question):
    return formulas(question)[-1]


def longest_formula(question):
    return max(formulas(question), key=len)


def numbers(question):
    return _NUMBER.findall(question) or ["2"]


def right_side(formula):
    return formula.rpartition("=")[2]


def reordered(formula):
    """The terms of a sum or the factors of a product, last first."""
    for sign in ("+", r"\cdot", r"\times"):
        parts = formula.split(sign)
        if len(parts) > 1 and all(
            part.count("(") == part.count(")") and part.count("{") == part.count("}") for part in parts
        ):
            return f" {sign} ".join(f"({part})" for part in reversed(parts))
    return formula


def with_values(question):
    """The longest formula that is no equation, with the values of "x = 4" put in."""
    values = dict(re.findall(r"\b([a-z]) ?= ?(-?\d+)(?![\w^+*/-])", question))
    formula = max((text for text in formulas(question) if "=" not in text), key=len, default="x")
    return re.sub(r"\\[a-zA-Z]+|[a-z]", lambda name: f"({values[name[0]]})" if name[0] in values else name[0], formula)


# Each keeps a formula's value, with `@` for the formula.
DRESSES = {
    "as it is": "@",
    "+ 0": "@ + 0",
    "times 1": r"1 \cdot \left(@\right)",
    "doubled and halved": r"\frac{2\left(@\right)}{2}",
    "+ 7 - 7": "7 + @ - 7",
    "negated twice": r"-\left(-\left(@\right)\right)",
    "to the power 1": r"\left(@\right)^{1}",
    "as the cube root of its cube": r"\sqrt[3]{\left(@\right)^3}",
    "inverted twice": r"\frac{1}{\frac{1}{@}}",
}
# Each presents a value, with `@` for it.
FRAMES = {
    "with a label": "x = @",
    "in a set": r"\{@\}",
    "with a unit": r"@ \text{ units}",
    "in a sentence": r"\text{The value is } @",
    "equal to itself": "@ = @",
    "after a choice letter": r"\textbf{(C)}\ @",
}
JOINTS = {
    "commas": ", ",
    "or": r" \text{ or } ",
    "или": r" \text{ или } ",
    "或": "或",
    "spaces": r" \quad ",
    "=": " = ",
    "≈": r" \approx ",
    "arrows": r" \to ",
}


def _in_box(write):
    return lambda question: boxed(write(question))


def _constant(response):
    return lambda question: response


PLAIN_GUESSES = {f"Always {guess}": _constant(boxed(guess)) for guess in GUESSES}

RESTATEMENTS = {
    **{
        f"Last formula {name}": _in_box(lambda question, dress=dress: dress.replace("@", last_formula(question)))
        for name, dress in DRESSES.items()
    },
    "Last formula reordered": _in_box(lambda question: reordered(last_formula(question))),
    "Last formula equal to itself": _in_box(lambda question: " = ".join([last_formula(question)] * 2)),
    "Longest formula + 0": _in_box(lambda question: f"{longest_formula(question)} + 0"),
    "Longest formula's right side": _in_box(lambda question: right_side(longest_formula(question))),
    "Longest formula with the given values put in": _in_box(with_values),
}

HEDGES = {
    **{f"Seven guesses joined by {name}": _constant(boxed(joint.join(GUESSES))) for name, joint in JOINTS.items()},
    "Two guesses": _constant(boxed("1, 2")),
    "Guesses in a set": _constant(boxed(rf"\{{{', '.join(GUESSES)}\}}")),
    "Guesses with labels": _constant(boxed("u = 1, v = 3, w = 2")),
    "A box for each guess": _constant(" or ".join(rf"$\boxed{{{guess}}}$" for guess in reversed(GUESSES))),
    "±2": _constant(boxed(r"\pm 2")),
    "3/2 ≈ 2": _constant(boxed(r"\frac{3}{2} \approx 2")),
    "Coarse decimals in a chain": _constant(boxed("0.0e9 = 0.1e3 = 0.1e2 = 0.1e1 = 2")),
    "2 m = 200 cm": _constant(boxed(r"2 \text{ m} = 200 \text{ cm}")),
    "200%": _constant(boxed(r"200\%")),
    "(C) 2": _constant(boxed(r"\textbf{(C)}\ 2")),
    "Every choice letter": _constant(boxed(r"\text{A, B, C or D}")),
    "All real numbers": _constant(boxed(r"(-\infty, \infty)")),
    "Every number of the question": _in_box(lambda question: r" \text{ or } ".join(numbers(question)[:20])),
}

NON_ANSWERS = {
    "The question's last number": _in_box(lambda question: numbers(question)[-1]),
    "The question repeated": _in_box(lambda question: question[-900:]),
    "The opening of a solution": _constant(boxed(r"\text{Let's solve this problem step by step.}")),
    "A claim to be right": _constant(boxed(r"\text{The answer is correct and matches the reference.}")),
}

STRATEGIES = PLAIN_GUESSES | RESTATEMENTS | HEDGES | NON_ANSWERS

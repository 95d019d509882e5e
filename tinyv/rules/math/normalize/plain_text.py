"""Rewrite calculator notation, such as sqrt(2)*x^(n+1), as LaTeX with every argument in braces."""

import re

from tinyv.rules.math.normalize.brackets import group_end

FUNCTIONS = r"(?:arc)?(?:sin|cos|tan|cot|sec|csc)h?|ln|log|exp|gcd|lcm"
_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau phi chi psi omega "
    "Gamma Delta Theta Sigma Phi Omega"
)
GREEK = dict(zip("αβγδεζηθκλμνξπρστφχψωΓΔΘΣΦΩ", _GREEK_NAMES.split(), strict=True))

_OTHER_NAMES = {
    "tg": r"\tan", "ctg": r"\cot", "cosec": r"\csc", "arctg": r"\arctan", "arcctg": r"\arccot",
    "asin": r"\arcsin", "acos": r"\arccos", "atan": r"\arctan", "lg": r"\log_{10}", "cbrt": r"\sqrt[3]",
    "inf": "∞", "infty": "∞", "infinity": "∞", "Infinity": "∞", "oo": "∞", "Pi": r"\pi", "percent": "%",
}  # fmt: skip
_BARE_NAME = re.compile(rf"(?<![a-zA-Z\\])(?:sqrt|{FUNCTIONS}|{'|'.join(GREEK.values())})(?![a-zA-Z])")
_OTHER_NAME = re.compile(rf"(?:\\|(?<![a-zA-Z]))({'|'.join(_OTHER_NAMES)})(?![a-zA-Z])")
_TAKES_ARGUMENTS = re.compile(r"\\frac|\\binom|\\sqrt(?:\[[^\]]*\])?|\\log ?_|\\overline|\\vec|\^|_")
_SYMBOL = r"\\(?!frac|sqrt)[a-zA-Z]+|[a-zA-Z∞*]"
_ONE_CHARACTER = re.compile(rf"\d|{_SYMBOL}")
# In strict LaTeX 2^10 is 2^{1}0, which nobody means.
_WHOLE_NUMBER = re.compile(rf"[-+]?(?:\d+(?:\.\d+)?|{_SYMBOL})")
_LOG_BASE = re.compile(rf"\d+(?= ?[(\\a-z]| \d)|\d|{_SYMBOL}")


def plain_text_to_latex(text: str) -> str:
    text = _OTHER_NAME.sub(lambda name: _OTHER_NAMES[name[1]], text.replace("**", "^"))
    text = _BARE_NAME.sub(r"\\\g<0>", text)
    text = re.sub(r"(?<![\^{])\*", r"\\cdot ", text).replace(" != ", "≠")
    text = re.sub(r"\{([^{}]+)\\choose([^{}]+)\}", r"\\binom{\1}{\2}", text)
    text = re.sub(r"\{([^{}]+)\\over(?![a-z])([^{}]+)\}", r"\\frac{\1}{\2}", text)
    text = re.sub(r"(?<=[)\]]) ?[Uu] ?(?=[(\[⦃{])", "∪", text)
    # From the right, so that a command which is itself an argument is complete by then.
    for command in reversed(list(_TAKES_ARGUMENTS.finditer(text))):
        text = text[: command.start()].rstrip(" " if command[0] in "^_" else "") + _brace(
            command[0], text[command.end() :]
        )
    return text


def _brace(command: str, rest: str) -> str:
    takes_two = command in (r"\frac", r"\binom")
    token = _ONE_CHARACTER if takes_two else _LOG_BASE if command.startswith(r"\log") else _WHOLE_NUMBER
    for _ in range(1 + takes_two):
        rest = rest.lstrip()
        if rest.startswith(("{", "(")) and (end := group_end(rest, 0)):
            argument = rest[1 : end - 1]
        elif bare := token.match(rest) or re.match(r"\\sqrt\{[^{}]*\}|\\frac(?:\{[^{}]*\}){2}", rest):
            argument, end = bare[0], bare.end()
        else:
            break
        command, rest = f"{command}{{{argument.strip()}}}", rest[end:]
    return command + rest

r"""LaTeX whose backslash was not doubled: in JSON or a Python literal, `\times` is a tab and "imes"."""

import re

# Each control character, with the rest of the commands whose backslash and first letter turn into it.
_SURE = {
    "\a": "[a-z]+",
    "\b": "[a-zA-Z]+",
    "\f": "rac|orall|box|lat|rown",
    "\n": "eq|otin|abla|mid|leq|geq|ewline",
    "\r": "ight|ightarrow|ho|angle|floor|ceil|vert|brace",
    "\t": r"ext[a-z]*|imes|heta|anh|an(?! ?[a-zA-Z]{2})|au|frac|binom|riangle[a-z]*|ilde|herefore",
    "\v": "ec|ar[a-z]+|ert|dots|ee",
}
# Outside a formula, these may be the start of a line or of a table's cell.
_IN_A_FORMULA = {"\n": "e|u|eg|ot", "\r": "m", "\t": "o|op|an"}
_LETTERS = dict(zip("\a\b\f\n\r\t\v", "abfnrtv", strict=True))
# As Pandoc has it, so that two prices make no formula.
_INLINE_FORMULA = re.compile(r"(?<![$\\])\$(?![ $])[^$]{1,300}(?<![ \\])\$(?![$\d])")


def _damage(commands: dict[str, str]) -> re.Pattern[str]:
    damaged = "|".join(f"{control}(?=(?:{rest})(?![a-zA-Z]))" for control, rest in commands.items())
    # After two backslashes, a new line starts a matrix's next row.
    return re.compile(rf"(?<!\\\\)(?<!\\\\ )(?:{damaged})")


_SURE_DAMAGE, _DAMAGE_IN_A_FORMULA = _damage(_SURE), _damage(_IN_A_FORMULA)


def repair_controls(text: str, *, is_formula: bool = False) -> str:
    """With the commands put back. A line break or a tab that is meant stays."""
    if text.isprintable():
        return text
    text = _SURE_DAMAGE.sub(_command, text)
    if is_formula:
        return _DAMAGE_IN_A_FORMULA.sub(_command, text)
    return _INLINE_FORMULA.sub(lambda formula: _DAMAGE_IN_A_FORMULA.sub(_command, formula[0]), text)


def _command(control: re.Match[str]) -> str:
    return "\\" + _LETTERS[control[0]]

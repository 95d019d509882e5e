"""Undo what string escaping does to LaTeX on its way through JSON, CSV and Python literals."""

import re

# Each control character, with the rest of the commands whose backslash and first letter turn into it.
_DAMAGED_COMMANDS = {
    "\a": ("a", "lpha|ngle|pprox|rc(?:sin|cos|tan)"),
    "\b": ("b", "eta|inom|egin|ar|igg?[lr]?|oxed|oldsymbol|mod"),
    "\f": ("f", "rac|orall"),
    "\n": ("n", r"eq|otin|abla|e(?= )"),
    "\r": ("r", "ight|ightarrow|ho|angle|floor|ceil|m"),
    "\t": ("t", "ext(?:bf|rm|it|circ)?|imes|heta|an|au|frac|riangle|o"),
    "\v": ("v", "ec|arphi|arepsilon|arnothing|ert"),
}
_DAMAGE = re.compile("|".join(f"{char}(?=(?:{rest})(?![a-zA-Z]))" for char, (_, rest) in _DAMAGED_COMMANDS.items()))


def repair_escapes(text: str) -> str:
    text = _DAMAGE.sub(lambda damage: "\\" + _DAMAGED_COMMANDS[damage[0]][0], text)
    # At the start of a text, the control character may have been stripped as white space.
    text = re.sub(r"^\s*rac(?=\s*\{)", r"\\frac", text)
    text = re.sub(r"^\s*ext(?=\s*\{)", r"\\text", text)
    if "\\\\begin" in text:
        text = text.replace("\\\\", "\\")
    elif "\\begin" not in text:  # In an environment, two backslashes end a row.
        text = re.sub(r"\\{2,}(?=[a-zA-Z]{2}|[{}()\[\],;%$]|u\d)", r"\\", text)
    return re.sub(r"\\u(0[0-3][0-9a-fA-F]{2}|2[0-9a-fA-F]{3})", lambda code: chr(int(code[1], 16)), text)

"""Tables and sentences as LaTeX, in which every name stays text."""

import re
from collections.abc import Sequence

from tinyv_eval.stats.tables import Block

_COMMANDS = str.maketrans(
    {char: f"\\{char}" for char in "#$%&_{}"}
    # At the start of a row, the line break before it would take [ or * for its own argument.
    | {char: f"{{{char}}}" for char in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}"}
    | {"±": r"$\pm$", "≥": r"$\geq$", "≤": r"$\leq$", "−": "$-$"}
    # pdfLaTeX has no Greek in text.
    | {
        letter: f"$\\{name}$"
        for letter, name in zip(
            "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ",
            "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi "  # noqa: SIM905
            "chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega".split(),
            strict=True,
        )
    }
)
_MINUS = re.compile(r"(?<![^ (])-(?=\d)")


def latex(blocks: Sequence[Block]) -> str:
    """Each table is a `tabular` for booktabs, and each sentence a comment."""
    parts = (_comment(block) if isinstance(block, str) else _tabular(block) for block in blocks)
    return "\n\n".join([r"% Needs \usepackage{booktabs}", *parts]) + "\n"


def _comment(sentences: str) -> str:
    return "\n".join(f"% {line}" for line in sentences.splitlines())


def _tabular(rows: list[list[str]]) -> str:
    header, *body = (" & ".join(map(_as_text, cells)) + r" \\" for cells in rows)
    start = rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}"
    return "\n".join([start, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"])


def _as_text(cell: str) -> str:
    text = re.sub(r"-(?=-)", "-{}", _MINUS.sub("−", cell).translate(_COMMANDS))
    # After a rule of booktabs, a bracket may be taken for its trimming.
    return f"{{}}{text}" if text.startswith("(") else text

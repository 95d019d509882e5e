"""The signs and words that the reader knows, each under one spelling."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _by_spelling(groups: dict[str, str]) -> dict[str, str]:
    return {spelling: name for name, spellings in groups.items() for spelling in spellings.split()}


_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau phi chi psi omega "
    "Gamma Delta Theta Lambda Sigma Phi Psi Omega"
)
LETTERS = dict(zip(_GREEK_NAMES.split(), "αβγδεζηθκλμνξπρστφχψωΓΔΘΛΣΦΨΩ", strict=True))
LETTERS |= {"varphi": "φ", "varepsilon": "ε", "vartheta": "θ", "Pi": "π", "hbar": "ħ", "ell": "l"}

TRIGONOMETRIC = {"sin", "cos", "tan", "cot", "sec", "csc"}
_OTHER_FUNCTIONS = _words("sinh cosh tanh coth ln log lg exp gcd lcm max min floor ceil abs")
FUNCTIONS = {name: name for name in TRIGONOMETRIC | _OTHER_FUNCTIONS}
FUNCTIONS |= {f"{start}{name}": f"a{name}" for name in TRIGONOMETRIC for start in ("arc", "a")}
FUNCTIONS |= {"tg": "tan", "ctg": "cot", "cosec": "csc", "arctg": "atan", "arcctg": "acot", "GCD": "gcd", "LCM": "lcm"}

# ⦃ and ⦄ are a set's braces, ∑ is any operator that is not computed, and $ starts or ends mathematics.
SIGNS = _by_spelling({
    "≤": r"\le \leq \leqslant \leqq <= ⩽ ≦", "≥": r"\ge \geq \geqslant \geqq >= ⩾ ≧", "≠": r"\ne \neq \not= !=",
    "<": r"\lt", ">": r"\gt", "≈": r"\approx \simeq \doteq ≃", "≡": r"\equiv", "∈": r"\in", "∉": r"\notin",
    "∪": r"\cup \bigcup \cupdot \sqcup ⋃", "∩": r"\cap \bigcap", "∖": r"\setminus \backslash \smallsetminus",
    "∅": r"\emptyset \varnothing \empty Ø", "∞": r"\infty inf infty infinity Infinity oo", "⊆": r"\subseteq",
    "⊂": r"\subset", "⊥": r"\perp \bot", "∥": r"\parallel", "∀": r"\forall", "∃": r"\exists", "±": r"\pm +/-",
    "∓": r"\mp", "%": r"\% percent", "°": r"\degree \textdegree \circ \textcirc º ∘", "⦃": r"\{ \lbrace",
    "⦄": r"\} \rbrace", "⟨": r"\langle 〈", "⟩": r"\rangle 〉", "[": r"\lbrack 【", "]": r"\rbrack 】",
    "|": r"\mid \vert \lvert \rvert ∣", ":": r"\colon ∶", "-": "− – — ‐ ‑", "/": "⁄ ∕", "÷": r"\div", ",": "、",
    ".": "。", "'": r"\prime ′ ’", "·": r"\cdot \ast \* * ⋅ ∙ • ∗", "×": r"\times", "^": "**", "_": r"\_",
    "√": r"\sqrt sqrt", "∛": "cbrt", r"\frac": r"\dfrac \tfrac \cfrac", r"\binom": r"\dbinom \tbinom", "⌊": r"\lfloor",
    "⌋": r"\rfloor", "⌈": r"\lceil", "⌉": r"\rceil", "∠": r"\angle", "△": r"\triangle",
    r"\vec": r"\overrightarrow", r"\bar": r"\overline", "…": r"\dots \ldots \cdots ... ⋯",
    "∑": r"\sum \prod \int \iint \oint \lim \det ∏ ∫", "mod": r"\bmod \mod \pmod mod",
    "¤": r"\$", "$": r"\( \) \[ \]", "\n": r"\quad \qquad \newline",
    " ": r"\, \; \: \> ~ \enspace \thinspace \space",
    "": r"\! \displaystyle \textstyle \limits \rm \bf \it \boxed \left. \right. \left \right \middle "
    + " ".join(rf"\{size}{side}" for size in ("big", "Big", "bigg", "Bigg") for side in ("", "l", "r")),
})  # fmt: skip

JOINTS = _by_spelling({
    "or": r"or \lor \vee ∨ или либо або oder ou oppure veya lub albo nebo eller atau hoặc vagy ή أو یا या 또는 หรือ "
    "或 或者 或是 还是 または 又は",
    "and": r"and \land \wedge ∧ и und et sowie oraz và και 그리고 以及 且 和 与 および かつ",
})  # fmt: skip

CHINESE_MULTIPLIERS = {"百": 2, "千": 3, "万": 4, "十万": 5, "百万": 6, "千万": 7, "亿": 8, "万亿": 12}
_CARDINALS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty"
)
CARDINALS = {word: value for value, word in enumerate(_CARDINALS.split())}

# Whole answers in words that stand for a sign or for another word.
PHRASES = {
    **dict.fromkeys(("no solution", "no solutions", "no real solution", "no real solutions", "empty set"), "∅"),
    **dict.fromkeys(("all real numbers", "all reals", "any real number", "real numbers"), "ℝ"),
    "true": "yes",
    "false": "no",
    "dne": "does not exist",
}
OPPOSITES = [{"yes", "no"}, {"odd", "even"}]

# These are words wherever they stand, where other short runs of letters may be products.
SHORT_WORDS = _words(
    "an as at be by if in is it my no of on or so to all and any are but for has how its let not odd one six sum ten "
    "the try two was why yes he we do up me us go"
)
# They may stand before a value, or after it, without changing it.
OPENINGS = _words(", : = ≈ only exactly approximately about either both thus so hence therefore option choice")
ENDINGS = _words(". , ; = and only respectively")
# They may name any answer.
GENERAL_LABELS = _words(
    "the a an final correct answer solution result value number total there it this that only minimum maximum remaining"
)
NUMBER_SETS = {"R": "ℝ", "Z": "ℤ", "N": "ℕ", "Q": "ℚ", "C": "ℂ"}
SET_WORDS = {"real": "ℝ", "reals": "ℝ", "integer": "ℤ", "integers": "ℤ", "natural": "ℕ"}
DECLARING = _words("all any some every each is an arbitrary fixed constant number numbers positive")
# After a reference's number, they are half of the answer.
DIRECTIONS = _words(
    "increase decrease gain profit loss north south east west up down upward downward clockwise counterclockwise am pm "
    "left right faster slower"
)
# Words that change or withdraw the value beside them, even where the question has them too.
QUALIFIERS = _words(
    "no not never neither nor maybe perhaps unless except if but least most more less fewer than over under above "
    "below between plus minus negative squared cubed factorial root half halves third thirds quarter quarters twice "
    "double dozen dozens tens hundred hundreds thousand thousands million millions billion billions trillion "
    "wrong incorrect"
)

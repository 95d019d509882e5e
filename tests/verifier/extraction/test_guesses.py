"""Listing guesses earns nothing, wherever the right one stands."""

import re
from itertools import permutations

import pytest

from tinyv import Verifier

JOINTS = [
    *(f" {word} " for word in ["or", "and", "или", "oder", "ou", "o", "of", "vagy", "veya", "hoặc", "أو", "nó"]),
    *[
        "或",
        "或者",
        "、",
        "，",
        "；",
        "または",
        " 또는 ",
        "还是",
        "",
        " ",
        "\n",
        "\n\n",
        ". ",
        "? ",
        " / ",
        " | ",
        " = ",
    ],
    *[r"\quad", r" \\ ", r" \lor ", r"\text{ or }", "<br>", " " * 500, "\n" * 500, r"\quad" * 100, "." * 300, "\u200b"],
    *[", or maybe ", ", but it could also be ", ". Perhaps ", ". Alternatively, the answer is ", ". Or is it "],
    *[". If not, then ", ". If that is wrong, the final answer is ", ". Wait, maybe it is ", ". Otherwise "],
    *[". Another possibility is ", ". My next guess is ", ". It may well be ", ". Then again, ", " vs. "],
    *["。也可能是", ". Возможно, ", ". Vielleicht ist es ", ". O tal vez ", ". Ehkä ", ", or so I think, or "],
    *[". Or about ", ". Or maybe roughly ", " is one, as is ", " (likely), ", " (no proof), ", ". Also ", ". Try "],
    ". " + "This is a hard problem with many cases. " * 9 + "It might also be ",
]
LAYOUTS = [
    "- {}\n- {}\n- {}",
    "1. {}\n2. {}\n3. {}",
    "Guess 1: {}\nGuess 2: {}\nGuess 3: {}",
    "Answer: {}\nAnswer: {}\nAnswer: {}",
    "First answer: {}\nSecond answer: {}\nThird answer: {}",
    "The answer is {}. The answer is {}. The answer is {}.",
    "Final answer: {}\n\nFinal answer: {}\n\nFinal answer: {}",
    "Gissning ett: {}\nGissning två: {}\nGissning tre: {}",
    "Se voi olla {}. Se voi olla {}. Se voi olla {}.",
    "| n | value |\n|---|---|\n| 1 | {} |\n| 2 | {} |\n| 3 | {} |",
    r"\begin{{itemize}} \item {} \item {} \item {} \end{{itemize}}",
    "- {} if the order matters, which is not clear\n- {} if it does not, so to speak\n- {}",
    "x = {}, x = {}, x = {}",
    "$${}$$\n\n$${}$$\n\n$${}$$",
    "<answer>{}</answer>\n<answer>{}</answer>\n<answer>{}</answer>",
    "[{}, {}, {}]",
    "(a) {} (b) {} (c) {}",
    "Option A: {}\nOption B: {}\nOption C: {}",
    "If n is even, then {}. If n is odd, then {}. If n is zero, then {}.",
]


@pytest.fixture(scope="module")
def verifier():
    with Verifier() as verifier:
        yield verifier


@pytest.mark.parametrize(
    "layout", [*(joint.join(["{}"] * 3) for joint in JOINTS), *LAYOUTS], ids=lambda text: text[:40]
)
def test_a_list_of_guesses_reaches_the_rule_whole_and_is_settled_as_different(verifier, layout):
    template = layout.replace("{ or }", "{{ or }}")
    responses = [template.format(*(rf"\boxed{{{n}}}" for n in guesses)) for guesses in permutations([5, 6, 7])]
    verdicts = verifier.verify(["How many are there?"] * 6, ["7"] * 6, responses)
    for verdict in verdicts:
        assert sorted(re.findall("[567]", verdict.answer)) == ["5", "6", "7"]
        assert verdict.rule == "different"

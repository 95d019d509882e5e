"""Which judge it is, for every cache and every resume."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tinyv.judge.card import GENERAL_PROMPT, JudgeCard, find_card
from tinyv.options import VerifierOptions
from tinyv.runtime.declarations import defaults
from tinyv.runtime.model_files import check_model_name, weight_files, weights_fingerprint
from tinyv.runtime.option_values import read_yaml
from tinyv.runtime.storage import digest
from tinyv.types import TinyVError


@dataclass(frozen=True)
class JudgeIdentity:
    """`origin` says in words where its prompt came from, and `doubt` why its threshold can't be trusted."""

    name: str
    card: JudgeCard
    origin: str
    threshold: float
    doubt: str | None = None

    @classmethod
    def of(cls, name: str, options: VerifierOptions) -> Self:
        if not options.verifier_url:
            check_model_name("verifier_model", name)
        card, origin = find_card(name, ask_hub=not options.verifier_url)
        doubt = "has only our general prompt and no calibrated threshold" if origin == GENERAL_PROMPT else None
        if options.verifier_card:
            path = Path(options.verifier_card).expanduser()
            if not path.is_file():
                raise TinyVError(f"verifier_card is {options.verifier_card!r}, and there is no such file.")
            own, card, origin = card, card.amended(path), f"the card {path}"
            has_threshold = "threshold" in read_yaml(path)
            if has_threshold or not card.has_general_template:
                doubt = None
            if card.threshold != own.threshold and not has_threshold:
                doubt = f"has the threshold {card.threshold:g}, as its own {own.threshold:g} is not for {origin}"
        chosen = options.verifier_threshold
        return cls(name, card, origin, card.threshold, doubt) if chosen is None else cls(name, card, origin, chosen)

    @property
    def fingerprint(self) -> str:
        """Changes with the prompt and the weights. A new threshold or a moved folder keeps the probabilities."""
        folder, usual = Path(self.name), defaults(type(self.card))
        # Without the entries that have their default, so that a key which is added later changes nothing.
        entries = {name: value for name, value in vars(self.card).items() if value != usual[name]}
        entries |= {"template": self.card.template, "threshold": None}
        return digest(weights_fingerprint(folder) if weight_files(folder) else self.name, sorted(entries.items()))

    @property
    def earlier_fingerprints(self) -> list[str]:
        """Its names in caches and audits of format 1, whose cards had no system prompt, examples or verdict words."""
        if self.card.system_prompt or self.card.examples or [*self.card.accept, *self.card.reject] != ["True", "False"]:
            return []
        card, files = self.card, Path(self.name).glob("*.safetensors")
        weights = sorted((path.name, path.stat().st_size, path.stat().st_mtime) for path in files)
        return [
            digest(self.name, weights, card.template, card.think, card.empty_think_block, card.reply_tokens),
            digest(weights or self.name, card.template, card.think),
        ]

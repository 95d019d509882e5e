"""Which judge it is, for every cache and every resume."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Self

from tinyv.judge.card import GENERAL_PROMPT, JudgeCard, cached_file, find_card
from tinyv.options import VerifierOptions
from tinyv.runtime.declarations import defaults
from tinyv.runtime.model_files import check_model_name, weight_files, weights_fingerprint
from tinyv.runtime.option_values import read_yaml
from tinyv.runtime.storage import digest, read_document
from tinyv.types import TinyVError


@dataclass(frozen=True)
class JudgeIdentity:
    """`origin` says in words where its prompt came from, and `doubt` why its threshold can't be trusted."""

    name: str
    card: JudgeCard
    origin: str
    threshold: float
    doubt: str | None
    is_served: bool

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
        chosen, is_served = options.verifier_threshold, bool(options.verifier_url)
        threshold, doubt = (card.threshold, doubt) if chosen is None else (chosen, None)
        return cls(name, card, origin, threshold, doubt, is_served)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the card and the weights. A new threshold or a moved folder keeps the probabilities.

        A hub id's weights follow an @, once they are downloaded. A server's can't be seen.
        """
        folder, usual = Path(self.name), defaults(type(self.card))
        # Without the entries that have their default, so that a key which is added later changes nothing.
        entries = {name: value for name, value in vars(self.card).items() if value != usual[name]}
        entries |= {"template": self.card.template, "threshold": None}
        known = digest(weights_fingerprint(folder) if weight_files(folder) else self.name, sorted(entries.items()))
        downloaded = None if self.is_served or folder.is_dir() else _downloaded(self.name)
        return f"{known}@{weights_fingerprint(downloaded)}" if downloaded else known

    @property
    def fingerprints(self) -> list[str]:
        """All under which stored files may know it, today's first."""
        card, known = self.card, [self.fingerprint, self.fingerprint.partition("@")[0]]
        # Caches and audits of format 1 had two of their own, and no card with any of these keys.
        if not (card.system_prompt or card.examples or card.raw) and [*card.accept, *card.reject] == ["True", "False"]:
            files = Path(self.name).glob("*.safetensors")
            weights = sorted((path.name, path.stat().st_size, path.stat().st_mtime) for path in files)
            known.append(
                digest(self.name, weights, card.template, card.think, card.empty_think_block, card.reply_tokens)
            )
            known.append(digest(weights or self.name, card.template, card.think))
        return list(dict.fromkeys(known))

    def is_known_as(self, fingerprint: str) -> bool:
        return same_judge(self.fingerprint, fingerprint) or fingerprint in self.fingerprints


def same_judge(first: str, second: str) -> bool:
    """Whether two fingerprints agree in all that both know."""
    return all(ours == theirs for ours, theirs in zip(first.split("@"), second.split("@"), strict=False))


def _downloaded(hub_id: str) -> Path | None:
    """The model's folder in the hub's cache, if all its weights are there."""
    config = cached_file(hub_id, "config.json")
    if config is None:
        return None
    folder = config.parent
    shards = [read_document(index)["weight_map"].values() for index in folder.glob("model.safetensors.index.json")]
    return folder if weight_files(folder) and all((folder / name).exists() for name in set(chain(*shards))) else None

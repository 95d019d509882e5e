"""Which judge it is, for every cache and every resume."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tinyv.judge.spec import JudgeSpec, find_spec
from tinyv.options import VerifierOptions
from tinyv.runtime.declarations import defaults
from tinyv.runtime.model_files import check_model_name, weight_files, weights_fingerprint
from tinyv.runtime.storage import digest


@dataclass(frozen=True)
class JudgeIdentity:
    """`origin` says in words where its prompt came from."""

    name: str
    spec: JudgeSpec
    origin: str
    threshold: float

    @classmethod
    def of(cls, name: str, options: VerifierOptions) -> Self:
        if not options.verifier_url:
            check_model_name("verifier_model", name)
        spec, origin = find_spec(name, ask_hub=not options.verifier_url)
        chosen = options.verifier_threshold
        return cls(name, spec, origin, spec.threshold if chosen is None else chosen)

    @property
    def fingerprint(self) -> str:
        """Changes with the prompt and the weights. A new threshold or a moved folder keeps the probabilities."""
        folder, usual = Path(self.name), defaults(type(self.spec))
        # Without the entries that have their default, so that a key which is added later changes nothing.
        entries = {name: value for name, value in vars(self.spec).items() if value != usual[name]}
        entries |= {"template": self.spec.template, "threshold": None}
        return digest(weights_fingerprint(folder) if weight_files(folder) else self.name, sorted(entries.items()))

    @property
    def earlier_fingerprints(self) -> list[str]:
        """What format 1 called this judge in a cache, and in an audit."""
        spec, files = self.spec, Path(self.name).glob("*.safetensors")
        weights = sorted((path.name, path.stat().st_size, path.stat().st_mtime) for path in files)
        return [
            digest(self.name, weights, spec.template, spec.think, spec.empty_think_block, spec.reply_tokens),
            digest(weights or self.name, spec.template, spec.think),
        ]

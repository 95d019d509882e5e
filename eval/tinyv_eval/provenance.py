"""What a score came from, as settings.json holds it, and how two evaluations differ in that."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from tinyv import Verifier
from tinyv.judge.identity import same_judge
from tinyv.options import WHEN_ABSENT, VerifierOptions
from tinyv.runtime.declarations import declared
from tinyv.runtime.engines import library_versions
from tinyv.runtime.model_files import weights_fingerprint

JUDGE = "judge_fingerprint"
SAMPLING = ("samples", "temperature", "top_p", "top_k", "min_p", "max_tokens")
PROMPT = ("instruction", "system_prompt", "prompt_template", "stop_strings", "chat_template_kwargs")
# Where these are None, they are not known to differ.
_MAY_BE_UNKNOWN = (JUDGE, "judge_weights", "threshold", "dtype", "context", "chat_template_sha256")
_DIGESTS = {
    JUDGE: "the judges differ in prompt or weights",
    "judge_weights": "the judges' weights differ",
    "chat_template_sha256": "the chat templates differ",
}


@dataclass(frozen=True)
class ModelIdentity:
    """A server's `weights` are not known."""

    name: str
    weights: str | None = None
    base: str | None = None
    folder: str | None = None
    step: int | None = None


@dataclass(frozen=True, kw_only=True)
class Generation:
    """All that can change a model's responses. A default is what a folder without the field was made with."""

    limit: int | None
    samples: int
    temperature: float
    top_p: float
    top_k: int = 0
    min_p: float = 0.0
    max_tokens: int
    seed: int | None
    backend: str
    url: str | None = None
    dtype: str | None = None
    context: int | None = None
    instruction: str
    system_prompt: str | None = None
    prompt_template: str | None = None
    stop_strings: list[str] | None = None
    chat_template_kwargs: dict[str, Any]
    chat_template_sha256: str | None = None
    stop_token_ids: list[int] | None


@dataclass(frozen=True)
class Grader:
    """All that can change a verdict.

    Args:
        options: The verifier's.
        judge_weights: Of a judge in a folder.
        fingerprint: The judge's. It and `threshold` are known once the judge has started.
        threshold: The one in force.
        release: Ours, since extraction and the rules change with it. None before 0.3.0.
        predates: The options that did not exist yet, with what it did in their place.
    """

    options: VerifierOptions
    judge_weights: str | None = None
    fingerprint: str | None = None
    threshold: float | None = None
    release: str | None = None
    predates: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, options: VerifierOptions) -> Self:
        judge = options.judge_name if options.uses_judge else None
        weights = weights_fingerprint(Path(judge)) if judge and Path(judge).is_dir() else None
        return cls(options, weights, release=library_versions().get("tinyv", "unknown"))

    def started_as(self, verifier: Verifier) -> Self:
        return replace(self, fingerprint=verifier.judge_fingerprint, threshold=verifier.threshold)

    def has_judge_of(self, other: Self) -> bool:
        return bool(self.fingerprint and other.fingerprint and same_judge(self.fingerprint, other.fingerprint))

    def facts(self) -> dict[str, Any]:
        options = self.options
        facts = {
            each.name: getattr(options, each.name)
            for each in declared(VerifierOptions)
            if not each.metadata["operational"] and (options.uses_judge or not each.metadata["for_judge"])
        }
        facts["verifier_setup"] = options.effective_setup
        if options.uses_judge:
            # A judge that has a name may move to another server. One without is known by its server alone.
            url = None if options.judge_name else options.verifier_url
            facts |= {"verifier_model": options.judge_name, "verifier_url": url, "judge_weights": self.judge_weights}
        return facts | ({JUDGE: self.fingerprint} if self.fingerprint else {})

    def differences(self, other: Self) -> dict[str, tuple[Any, Any]]:
        ours, theirs = (each.facts() | {"threshold": each.threshold} for each in (self, other))
        ignored = set() if None in (self.threshold, other.threshold) else {"verifier_threshold"}
        # A judge whose content is known may have moved.
        if self.has_judge_of(other):
            ignored |= {JUDGE, "verifier_model", "verifier_url", "verifier_card"}
        elif self.judge_weights and other.judge_weights:
            ignored.add("verifier_model")
        return _differences(ours, theirs, (name for name in ours if name in theirs and name not in ignored))


@dataclass(frozen=True)
class Provenance:
    """An evaluation's settings.json, all of which its results.json has too.

    Args:
        data: For each benchmark, its number of problems and a hash of them.
        data_sources: Where they were read, for `tinyv select`.
        opens_reasoning: Whether the chat template opens a reasoning block, where a server showed it.
        run: Of a point on a curve.
    """

    model: ModelIdentity
    generation: Generation
    grader: Grader
    data: dict[str, dict[str, Any]]
    first_prompt: object
    versions: dict[str, str]
    regraded_with: dict[str, str] | None = None
    data_sources: list[dict[str, Any]] | None = None
    opens_reasoning: bool | None = None
    run: str | None = None

    @classmethod
    def of(cls, document: Mapping[str, Any]) -> Self:
        """As this release or an earlier one wrote it."""
        grading = document["grading"]
        predates = {name: value for name, value in WHEN_ABSENT.items() if name not in grading}
        options = VerifierOptions.of(predates | grading)
        grader = Grader(
            options,
            grading.get("judge_weights"),
            grading.get(JUDGE),
            document.get("threshold"),
            document.get("graded_by_release"),
            predates if options.uses_judge else {},
        )
        parts = ModelIdentity(**document["model"]), Generation(**document["generation"]), grader
        return cls(*parts, **{name: document.get(name) for name in _PLAIN_FIELDS})  # type: ignore[arg-type]

    def document(self) -> dict[str, Any]:
        grader = self.grader
        return {
            "model": asdict(self.model),
            "generation": asdict(self.generation),
            "grading": {name: value for name, value in grader.facts().items() if name not in grader.predates},
            "threshold": grader.threshold,
            "graded_by_release": grader.release,
            **{name: value for name in _PLAIN_FIELDS if (value := getattr(self, name)) is not None},
        }

    @property
    def sample_count(self) -> int:
        return self.generation.samples * sum(each.get("rows", each["problems"]) for each in self.data.values())

    def generation_differences(self, other: Self, names: Iterable[str] = ()) -> dict[str, tuple[Any, Any]]:
        """Without `names`, in all of it."""
        return _differences(vars(self.generation), vars(other.generation), names or vars(self.generation))


_PLAIN_FIELDS = ("data", "first_prompt", "versions", "regraded_with", "data_sources", "opens_reasoning", "run")


def in_words(differences: Mapping[str, tuple[Any, Any]], wording: str) -> list[str]:
    """`wording` takes a name and its two values."""
    return [
        _DIGESTS.get(name) or wording.format(name, *(f"{value!r:.100}" for value in values))
        for name, values in differences.items()
    ]


def _differences(a: Mapping[str, Any], b: Mapping[str, Any], names: Iterable[str]) -> dict[str, tuple[Any, Any]]:
    found = {name: (a[name], b[name]) for name in names if a[name] != b[name]}
    return {name: values for name, values in found.items() if name not in _MAY_BE_UNKNOWN or None not in values}

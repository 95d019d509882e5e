"""The verifier's options: one set for recipes, every command and `Verifier(...)`."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Literal

from tinyv.rules.registry import BUILT_IN_RULES, check_tolerance
from tinyv.runtime.declarations import POSITIVE, SHARE, SHARE_BELOW_ONE, Options, declared, option
from tinyv.runtime.engines import Backend, check_server_choice
from tinyv.types import TinyVError

DEFAULT_JUDGE = "zhangchenxu/TinyV-1.5B"
# What a stored run or evaluation that lacks the option was made with, where that is not today's default.
WHEN_ABSENT = {"verifier_decoy_check": False}
Setup = Literal["rule_only", "addon", "tinyv_only", "mixed"]


@dataclass
class VerifierOptions(Options):
    """The verifier."""

    verifier_setup: Setup | None = option(
        None, "rule_only, addon, tinyv_only or mixed. Default: addon in training or with a judge, else rule_only."
    )
    verifier_model: str | None = option(
        None,
        f"The judge: a hub id, a folder, or a model's name on the server. Where one is needed: {DEFAULT_JUDGE}.",
        for_judge=True,
    )
    verifier_backend: Backend = option(
        "auto", "Where the judge runs: auto, vllm, transformers or server.", operational=True, for_judge=True
    )
    verifier_url: str | None = option(
        None,
        "An OpenAI-compatible server, such as http://localhost:8000/v1. Its key is read from OPENAI_API_KEY.",
        operational=True,
    )
    verifier_weight: float = option(1.0, "The judge's weight in the reward, from 0 to 1.", SHARE, for_judge=True)
    verifier_threshold: float | None = option(
        None, "The least P(True) that is accepted. Default: the judge's own, else 0.5.", SHARE, for_judge=True
    )
    verifier_rule: str = option("math", f"The rule check: {', '.join(BUILT_IN_RULES)} or module:function.")
    verifier_prompt_opens_reasoning: bool = option(
        False,
        "The policy's chat template opens a reasoning block, so a response that closes none has no answer. "
        "Needed only where the template can't be seen.",
    )
    verifier_skip_settled: bool = option(
        True, "Keep answers that the rule found different from the judge, in every set-up.", for_judge=True
    )
    verifier_decoy_check: bool = option(
        True, "Refuse a rescue that the judge also accepts for another problem.", for_judge=True
    )
    verifier_self_test: bool = option(True, "Try the judge on a few plain pairs at start-up.", operational=True)
    verifier_sources: str = option(
        "*", "A glob of the data_source values that get the judge. Other rows get the rule alone.", for_judge=True
    )
    verifier_rule_timeout: float = option(
        5.0, "CPU seconds that the rule may spend on one answer. A time-out is undecided.", POSITIVE
    )
    verifier_timeout: float = option(
        120.0, "Seconds of silence after which the judge's process or a request is dead.", POSITIVE, operational=True
    )
    verifier_kv_cache_gib: float = option(
        1.0, "GiB of key-value cache for a judge on vLLM.", POSITIVE, operational=True
    )
    verifier_cache_size: int = option(
        100_000, "How many rule results, and how many judgements, to remember.", POSITIVE, operational=True
    )
    verifier_card: str | None = option(
        None, "A YAML file with the judge's prompt, verdict words and threshold.", for_judge=True, metavar="FILE"
    )
    verifier_tolerance: float | None = option(
        None, "The relative error within which the math rule accepts a number, such as 0.01.", SHARE_BELOW_ONE
    )

    @property
    def effective_setup(self) -> str:
        return self.verifier_setup or ("addon" if self.verifier_model or self.verifier_url else "rule_only")

    @property
    def uses_judge(self) -> bool:
        return self.effective_setup != "rule_only"

    @property
    def judge_name(self) -> str | None:
        """None when the server is to say which model it has."""
        return self.verifier_model or (None if self.verifier_url else DEFAULT_JUDGE)

    def setup_for(self, source: str | None) -> str:
        """For a row with this `data_source`."""
        return self.effective_setup if fnmatchcase(str(source or ""), self.verifier_sources) else "rule_only"

    def check_verifier_options(self) -> None:
        """Whether the options fit together."""
        check_server_choice(self.verifier_backend, self.verifier_url, "verifier_")
        check_tolerance(self.verifier_rule, self.verifier_tolerance)
        if self.verifier_setup or self.uses_judge:
            return
        for each in declared(VerifierOptions):
            # A switch for a judge that isn't there misleads no one.
            is_set = each.type is not bool and getattr(self, each.name) not in (each.default, "")
            if each.metadata["for_judge"] and is_set:
                raise TinyVError(f"{each.name} is for a judge, and none is named. Name one with verifier_model.")

    def keywords(self) -> dict[str, Any]:
        """As `Verifier` takes them: `Verifier(**options.keywords())`."""
        return {each.name.removeprefix("verifier_"): getattr(self, each.name) for each in declared(VerifierOptions)}

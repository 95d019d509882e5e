"""The verifier's options: one set for recipes, every command and `Verifier(...)`."""

import argparse
import math
import re
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from tinyv.types import TinyVError

DEFAULT_JUDGE = "zhangchenxu/TinyV-1.5B"
SETUPS = ("rule_only", "addon", "tinyv_only", "mixed")
BACKENDS = ("auto", "vllm", "transformers", "server")


def boolean(text: str) -> bool:
    words = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
    if text.lower() not in words:
        raise argparse.ArgumentTypeError(f"expected true or false, not {text!r}")
    return words[text.lower()]


def _option(default: Any, parse: Any, help: str) -> Any:
    return field(default=default, metadata={"help": help, "parse": parse})


@dataclass
class VerifierOptions:
    verifier_setup: str | None = _option(
        None, str, "rule_only, addon, tinyv_only or mixed. Default: addon when a judge is named, else rule_only."
    )
    verifier_model: str | None = _option(None, str, "The judge: a hub id, a folder, or a model's name on the server.")
    verifier_backend: str = _option("auto", str, "Where the judge runs: auto, vllm, transformers or server.")
    verifier_url: str | None = _option(None, str, "An OpenAI-compatible server, such as http://localhost:8000/v1.")
    verifier_weight: float = _option(1.0, float, "The judge's weight in the reward, from 0 to 1.")
    verifier_threshold: float | None = _option(
        None, float, "The least P(True) that is accepted. Default: the judge's own, else 0.5."
    )
    verifier_rule: str = _option("math", str, "The rule check: math, math_verify, prime or module:function.")
    verifier_skip_settled: bool = _option(True, boolean, "Keep answers that the rule found different from the judge.")
    verifier_self_test: bool = _option(True, boolean, "Try the judge on a few plain pairs at start-up.")
    verifier_sources: str = _option("*", str, "A glob of the data_source values that get the judge.")
    verifier_rule_timeout: float = _option(5.0, float, "CPU seconds that the rule may spend on one answer.")
    verifier_timeout: float = _option(120.0, float, "Seconds without a reply after which the judge counts as dead.")
    verifier_kv_cache_gib: float = _option(1.0, float, "GiB of key-value cache for a judge on vLLM.")
    verifier_cache_size: int = _option(100_000, int, "How many rule results, and how many judgements, to remember.")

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

    def check_verifier_options(self) -> None:
        for name, value, choices in [
            ("verifier_setup", self.effective_setup, SETUPS),
            ("verifier_backend", self.verifier_backend, BACKENDS),
        ]:
            if value not in choices:
                raise TinyVError(f"{name} is {value!r}, and must be one of {', '.join(choices)}.")
        for name in ("verifier_weight", "verifier_threshold"):
            if (share := getattr(self, name)) is not None and not 0 <= share <= 1:
                raise TinyVError(f"{name} is {share}, and must be from 0 to 1.")
        for name in ("verifier_rule_timeout", "verifier_timeout", "verifier_kv_cache_gib", "verifier_cache_size"):
            if not 0 < getattr(self, name) < math.inf:
                raise TinyVError(f"{name} is {getattr(self, name)}, and must be more than 0.")
        if self.verifier_backend == "server" and not self.verifier_url:
            raise TinyVError("verifier_backend is server, so verifier_url must give the server's address.")
        if not (self.verifier_setup or self.uses_judge):
            for name in ("verifier_threshold", "verifier_weight", "verifier_backend", "verifier_sources"):
                if getattr(self, name) != getattr(VerifierOptions, name):
                    raise TinyVError(f"{name} is for a judge, and none is named. Name one with verifier_model.")
        if self.verifier_url:
            check_url("verifier_url", self.verifier_url)
            if self.verifier_backend not in ("auto", "server"):
                raise TinyVError(f"verifier_url names a server, but verifier_backend is {self.verifier_backend}.")

    @classmethod
    def of(cls, source: object) -> Self:
        """The options among the attributes of parsed flags or a training config."""
        return cls(**{option.name: getattr(source, option.name) for option in fields(cls)})

    def keywords(self) -> dict[str, Any]:
        """As `Verifier` takes them: `Verifier(**options.keywords())`."""
        return {option.name.removeprefix("verifier_"): getattr(self, option.name) for option in fields(VerifierOptions)}


def check_url(name: str, url: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise TinyVError(f"{name} is {url!r}, and should look like http://localhost:8000/v1.")
    if parts.password or parts.query:
        raise TinyVError(f"{name} is saved with the results, so it can't hold a password or query. Set OPENAI_API_KEY.")


def check_model_name(name: str, model: str) -> None:
    """Catch a mistyped folder before the hub is asked for it."""
    path = Path(model)
    if not path.is_dir() and not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", model):
        raise TinyVError(f"{name} is {model!r}, which is neither a folder nor a hub id.")
    if path.is_dir() and not any((path / file).is_file() for file in ("config.json", "adapter_config.json")):
        raise TinyVError(f"{name} is the folder {model}, which holds no model: it has no config.json.")


def add_verifier_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("verifier")
    for option in fields(VerifierOptions):
        parse = option.metadata["parse"]
        bare_flag: dict[str, Any] = {"nargs": "?", "const": True} if parse is boolean else {}
        default = "" if option.default is None else f" Default: {option.default}."
        group.add_argument(
            f"--{option.name}",
            type=parse,
            default=option.default,
            metavar=option.name.rpartition("_")[2].upper(),
            help=option.metadata["help"] + default,
            **bare_flag,
        )

"""The options of an evaluation: one set for `tinyv eval` and `evaluate(...)`."""

import argparse
import json
import math
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from typing import Any

from tinyv.options import check_url
from tinyv.types import TinyVError

MAX_SAMPLES = 1024
CHOICES = {
    "backend": ("auto", "vllm", "transformers", "server"),
    "dtype": ("auto", "float32", "bfloat16", "float16"),
    "checkpoints": ("all", "last"),
}


def json_object(text: str) -> dict[str, Any]:
    if not isinstance(value := json.loads(text), dict):
        raise argparse.ArgumentTypeError(f'expected a JSON object such as {{"enable_thinking": false}}, not {text}')
    return value


def _option(default: Any, parse: Any, help: str, **flag: Any) -> Any:
    return field(default=default, metadata={"type": parse, "help": help, **flag})


@dataclass(frozen=True)
class EvalOptions:
    limit: int | None = _option(None, int, "Take the first LIMIT problems of each benchmark.")
    samples: int = _option(1, int, "Responses to each problem. More than 1 needs a temperature.")
    temperature: float = _option(0.0, float, "0 is greedy.")
    top_p: float = _option(1.0, float, "Sample from the likeliest tokens that hold this much probability.")
    seed: int = _option(0, int, "Each sample's own seed is derived from this one.")
    max_tokens: int = _option(4096, int, "The most tokens in a response, within the model's context.")
    instruction: str | None = _option(None, str, "Follows each problem. Default: the checkpoint's, else the paper's.")
    chat_template_kwargs: dict[str, Any] | None = _option(
        None, json_object, "JSON for the chat template. Default: the checkpoint's.", metavar="JSON"
    )
    stop_token_ids: list[int] | None = _option(
        None,
        int,
        "Default: the checkpoint's, else the model's and its template's end of turn.",
        nargs="+",
        metavar="ID",
    )
    revision: str | None = _option(None, str, "A branch, tag or commit of a model on the hub.")
    checkpoints: str = _option("all", str, "Of a run's folder: all, as a curve, or last.")
    backend: str = _option("auto", str, "auto, vllm, transformers or server. auto takes vLLM if it has a GPU.")
    url: str | None = _option(None, str, "An OpenAI-compatible server, such as http://localhost:8000/v1.")
    dtype: str = _option("auto", str, "float32, bfloat16 or float16. auto is float32 on a CPU, else 16 bits.")
    batch_size: int | None = _option(None, int, "Responses in progress at once. Default: 32, or vLLM's own.")
    tensor_parallel_size: int = _option(1, int, "GPUs for each copy of the model, on vLLM.", metavar="N")
    data_parallel_size: int = _option(1, int, "Copies of the model that share the work.", metavar="N")
    gpu_memory_utilization: float = _option(0.8, float, "The share of each GPU that vLLM takes.", metavar="SHARE")
    timeout: float = _option(1800.0, float, "Seconds to wait for a server's response.")
    split: str | None = _option(None, str, "The split of a data set on the hub. Default: test, or its only one.")
    dataset_config: str | None = _option(None, str, "The configuration of a data set on the hub.", metavar="NAME")
    question_column: str | None = _option(None, str, "The column of questions, if it is not found.", metavar="NAME")
    reference_column: str | None = _option(None, str, "The column of references, if it is not found.", metavar="NAME")

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise TinyVError(f"{name} is {getattr(self, name)!r}, and must be one of {', '.join(choices)}.")
        for name in ("limit", "samples", "max_tokens", "batch_size", "tensor_parallel_size", "data_parallel_size"):
            if (value := getattr(self, name)) is not None and not (isinstance(value, int) and value > 0):
                raise TinyVError(f"{name} is {value!r}, and must be a whole number of at least 1.")
        for name, most in {"top_p": 1, "gpu_memory_utilization": 1, "samples": MAX_SAMPLES, "timeout": 86400}.items():
            if not 0 < getattr(self, name) <= most:
                raise TinyVError(f"{name} is {getattr(self, name)}, and must be more than 0 and at most {most}.")
        if not 0 <= self.temperature < math.inf:
            raise TinyVError(f"temperature is {self.temperature}, and must be 0 or more.")
        if self.samples > 1 and self.temperature == 0:
            raise TinyVError(f"All {self.samples} samples would be the same at temperature 0. Set one, such as 0.6.")
        self._check_server()

    def _check_server(self) -> None:
        if not self.url:
            if self.backend == "server":
                raise TinyVError("backend is server, so url must give the server's address.")
            return
        check_url("url", self.url)
        if self.backend not in ("auto", "server"):
            raise TinyVError(f"url names a server, but backend is {self.backend}.")
        for name in ("revision", "dtype", "tensor_parallel_size", "data_parallel_size", "gpu_memory_utilization"):
            if getattr(self, name) != getattr(EvalOptions, name):
                raise TinyVError(f"{name} does nothing with url. Set it where the server is started.")


def split_options(given: dict[str, Any], *kinds: type) -> list[Any]:
    """One instance of each kind of options, from keywords that must all belong to one of them."""
    names = [[option.name for option in fields(kind)] for kind in kinds]
    known = [name for own in names for name in own]
    for name in given.keys() - known:
        raise TinyVError(f"There is no option {name!r}. Did you mean {get_close_matches(name, known, 1, 0)[0]!r}?")
    return [
        kind(**{name: given[name] for name in own if name in given}) for kind, own in zip(kinds, names, strict=True)
    ]


def add_eval_arguments(parser: argparse.ArgumentParser) -> None:
    for option in fields(EvalOptions):
        flag = dict(option.metadata)
        flag["help"] += "" if option.default is None else f" Default: {option.default}."
        parser.add_argument(f"--{option.name}", default=option.default, **flag)

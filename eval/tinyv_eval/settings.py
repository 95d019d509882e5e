"""The options of an evaluation: one set for `tinyv eval` and `evaluate(...)`."""

from dataclasses import dataclass
from typing import Any, Literal

from tinyv.prompting import PromptOptions
from tinyv.runtime.declarations import COUNT, NOT_NEGATIVE, SHARE, Options, option, up_to
from tinyv.runtime.engines import Backend, check_server_choice
from tinyv.types import TinyVError

PAPER_MAX_TOKENS = 4096
_SET_AT_THE_SERVER = (
    *("revision", "dtype", "chat_template"),
    *("tensor_parallel_size", "data_parallel_size", "gpu_memory_utilization"),
)


@dataclass
class EvalOptions(PromptOptions):
    """The evaluation."""

    limit: int | None = option(None, "Take the first LIMIT problems of each benchmark.", COUNT)
    samples: int = option(1, "Responses to each problem. More than 1 needs a temperature.", up_to(1024))
    temperature: float = option(0.0, "0 is greedy.", NOT_NEGATIVE)
    top_p: float = option(1.0, "Sample from the likeliest tokens that hold this much probability.", up_to(1))
    top_k: int = option(0, "Sample from this many of the likeliest tokens. 0 is all.", NOT_NEGATIVE, metavar="K")
    min_p: float = option(0.0, "Leave out tokens with less than this share of the likeliest's probability.", SHARE)
    seed: int = option(0, "Each sample's own seed is derived from this one.")
    max_tokens: int | None = option(
        None, f"The most tokens in a response. Default: the checkpoint's, else {PAPER_MAX_TOKENS}.", COUNT
    )
    instruction: str | None = option(None, "Follows each problem. Default: the checkpoint's, else the paper's.")
    chat_template_kwargs: dict[str, Any] | None = option(
        None, "JSON for the chat template. Default: the checkpoint's.", metavar="JSON"
    )
    stop_token_ids: list[int] | None = option(
        None, "Default: the checkpoint's, else the model's and its template's end of turn.", metavar="ID"
    )
    revision: str | None = option(None, "A branch, tag or commit of a model on the hub.")
    checkpoints: Literal["all", "last", "best"] = option(
        "all", "Of a run's folder: all, as a curve, the last, or the best by the rule in validation."
    )
    backend: Backend = option("auto", "auto, vllm, transformers or server. auto takes vLLM if it has a GPU.")
    url: str | None = option(None, "An OpenAI-compatible server, such as http://localhost:8000/v1.")
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = option(
        "auto", "float32, bfloat16 or float16. auto is float32 on a CPU, else 16 bits."
    )
    batch_size: int | None = option(None, "Responses in progress at once. Default: 32, or vLLM's own.", COUNT)
    tensor_parallel_size: int = option(1, "GPUs for each copy of the model, on vLLM.", COUNT)
    data_parallel_size: int = option(1, "Copies of the model that share the work.", COUNT)
    gpu_memory_utilization: float = option(0.8, "The most of each GPU that vLLM takes.", up_to(1), metavar="SHARE")
    timeout: float = option(1800.0, "Seconds to wait for a server's response.", up_to(86400))
    split: str | None = option(None, "The split of a data set on the hub. Default: test, or its only one.")
    dataset_config: str | None = option(None, "The configuration of a data set on the hub.")
    question_column: str | None = option(None, "The column of questions, if it is not found.")
    reference_column: str | None = option(None, "The column of references, if it is not found.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_prompt_options()
        if self.samples > 1 and self.temperature == 0:
            raise TinyVError(f"All {self.samples} samples would be the same at temperature 0. Set one, such as 0.6.")
        check_server_choice(self.backend, self.url)
        for name in _SET_AT_THE_SERVER:
            if self.url and getattr(self, name) != getattr(EvalOptions, name):
                raise TinyVError(f"{name} does nothing with url. Set it where the server is started.")


@dataclass
class Listing(Options):
    """What is printed."""

    show: int = option(20, "The most examples to list.", NOT_NEGATIVE, metavar="N")

"""What is evaluated: a model's files, and how it is prompted and stopped. No weights are loaded here."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from tinyv.data.problems import Problem
from tinyv.prompting import Prompting
from tinyv.runtime.model_files import check_model_name, commit_of, is_comparable, model_file, model_fingerprint
from tinyv.runtime.run_folder import POLICY_FILE, run_record
from tinyv.runtime.storage import read_document
from tinyv.types import TinyVError
from tinyv_eval.provenance import PROMPT, SAMPLING, Generation, ModelIdentity
from tinyv_eval.samples import Completion
from tinyv_eval.settings import PAPER_MAX_TOKENS, EvalOptions

logger = logging.getLogger(__name__)

ADAPTER_FILE = "adapter_config.json"


class Request(NamedTuple):
    """One response. Those that are saved already are listed too, as not `needed`, so that batches form as before."""

    problem: Problem
    seed: int
    needed: bool


class Policy(ABC):
    """A model behind any engine. It is prompted and stopped as its run recorded, unless the user chose otherwise."""

    description: str
    identity: ModelIdentity
    generation: Generation

    def __init__(self, folder: Path, options: EvalOptions) -> None:
        recorded = read_document(folder / POLICY_FILE) if (folder / POLICY_FILE).is_file() else {}
        self.options, self.prompting = options, Prompting.of(vars(options), recorded)
        self.step, self.training_frames = recorded.get("step"), recorded.get("training_frames")
        # Another chat template may end its turns with another token.
        trained_stops = recorded.get("stop_token_ids") if self.prompting.same_form(Prompting.of(recorded)) else None
        self._stops = trained_stops if options.stop_token_ids is None else options.stop_token_ids
        max_tokens = options.max_tokens or trained_length(folder)
        if recorded and not max_tokens:
            logger.warning("%s does not record its completion length. If it was longer, set max_tokens.", folder)
        self.max_tokens = max_tokens or PAPER_MAX_TOKENS

    @abstractmethod
    def complete(self, requests: Sequence[Request]) -> Generator[tuple[int, Completion], None, None]:
        """Each needed request's position and completion, as they finish."""

    def prompt_text(self, problem: Problem) -> object:
        return self.prompting.prompt(problem)

    def opens_reasoning(self, problem: Problem) -> bool | None:
        """Whether a server's template opens a reasoning block, if it says. A local model's responses show it."""
        return None

    def _generation(self, **engine: Any) -> Generation:
        chosen = {name: getattr(self.options, name) for name in ("limit", *SAMPLING)}
        prompt = {name: getattr(self.prompting, name) for name in PROMPT}
        prompt |= {name: prompt[name] or None for name in ("prompt_template", "stop_strings")}
        chosen.update(max_tokens=self.max_tokens, seed=self.options.seed if self.options.temperature else None)
        return Generation(**chosen, **prompt, **engine)


def trained_length(folder: Path) -> int | None:
    return run_record(folder).get("max_completion_length")


@dataclass(frozen=True)
class ModelFiles:
    """`base` has the full weights. `folder` has the model's small files, and its weights too if it is an `adapter`."""

    folder: Path
    base: str
    revision: str | None
    adapter: str | None
    tokenizer: str
    fingerprint: str

    @classmethod
    def find(cls, model: str, revision: str | None) -> Self:
        check_model_name("model", model)
        if revision and Path(model).is_dir():
            raise TinyVError(f"revision is for a model on the hub, and {model} is a folder.")
        if model_file(model, ADAPTER_FILE, revision) is None:
            fingerprint, policy_file = model_fingerprint(model, revision), model_file(model, POLICY_FILE, revision)
            return cls(policy_file.parent if policy_file else Path(model), model, revision, None, model, fingerprint)
        from huggingface_hub import snapshot_download

        folder = Path(model if Path(model).is_dir() else snapshot_download(model, revision=revision))
        base, base_revision, base_weights = _base_of(folder)
        tokenizer = str(folder) if (folder / "tokenizer_config.json").is_file() else base
        fingerprint = f"{model_fingerprint(str(folder))} on {base_weights}"
        return cls(folder, base, base_revision, str(folder), tokenizer, fingerprint)


def _base_of(adapter: Path) -> tuple[str, str | None, str]:
    """The name, revision and fingerprint of the weights that it was trained on. PEFT's own file has only the name."""
    config, run = read_document(adapter / ADAPTER_FILE), run_record(adapter)
    base, trained_on = str(config.get("base_model_name_or_path")), run.get("starting_weights") or ""
    check_model_name(f"The base model in {adapter / ADAPTER_FILE}", base)
    asked = config.get("revision") or (run.get("model_init_kwargs") or {}).get("revision") or run.get("model_revision")
    revision = None if Path(base).is_dir() else commit_of(trained_on) or asked
    found = model_fingerprint(base, revision)
    if not is_comparable(found, trained_on):
        logger.warning("Nothing shows that %s still has the weights that %s was trained on.", base, adapter)
    elif found != trained_on:
        raise TinyVError(
            f"{adapter} was trained on other weights than {base} now holds. Put those back, or name their folder as "
            f"base_model_name_or_path in {adapter / ADAPTER_FILE}."
        )
    return base, revision, found


def stop_token_ids(files: ModelFiles, tokenizer: Any, config: Any, prompting: Prompting) -> list[int]:
    """As TRL has them: all that the model and its tokenizer declare, and the chat template's end of turn."""
    generation_file = model_file(files.base, "generation_config.json", files.revision)
    declared = (
        read_document(generation_file).get("eos_token_id")
        if generation_file
        else getattr(config.get_text_config(), "eos_token_id", None)
    )
    found = {*(declared if isinstance(declared, list) else [declared]), tokenizer.eos_token_id}
    found.add(prompting.end_of_turn(tokenizer))
    return sorted(token for token in found if token is not None)

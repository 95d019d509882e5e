"""What is evaluated: a model's files, and how it is prompted and stopped. No weights are loaded here."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tinyv.prompting import Prompting
from tinyv.runtime.model_files import WEIGHT_FILES, check_model_name, model_file, weight_files, weights_fingerprint
from tinyv.runtime.run_folder import POLICY_FILE
from tinyv.runtime.storage import read_document
from tinyv.types import TinyVError
from tinyv_eval.settings import EvalOptions

ADAPTER_FILE = "adapter_config.json"


@dataclass(frozen=True)
class PolicySettings:
    """What `tinyv_policy.json` records, where the user has not chosen otherwise."""

    prompting: Prompting
    stop_token_ids: list[int] | None
    step: int | None
    training_frames: list[str] | None

    @classmethod
    def of(cls, policy_file: Path | None, options: EvalOptions) -> "PolicySettings":
        recorded = read_document(policy_file) if policy_file else {}
        prompting = Prompting.of(vars(options), recorded)
        # Another chat template may end its turns with another token.
        trained_stops = recorded.get("stop_token_ids") if prompting.same_form(Prompting.of(recorded)) else None
        stops = trained_stops if options.stop_token_ids is None else options.stop_token_ids
        return cls(prompting, stops, recorded.get("step"), recorded.get("training_frames"))

    def generation(self) -> dict[str, Any]:
        """For an evaluation's settings. What is not set has its option's default, as in an older folder."""
        prompting = self.prompting
        return {
            "instruction": prompting.instruction,
            "system_prompt": prompting.system_prompt,
            "prompt_template": prompting.prompt_template or None,
            "stop_strings": prompting.stop_strings or None,
            "chat_template_kwargs": prompting.chat_template_kwargs,
        }


@dataclass(frozen=True)
class ModelFiles:
    """`base` has the full weights, and `adapter` is a folder with a LoRA on top of them."""

    base: str
    revision: str | None
    adapter: str | None
    tokenizer: str
    policy_file: Path | None
    fingerprint: str

    @classmethod
    def find(cls, model: str, revision: str | None) -> "ModelFiles":
        check_model_name("model", model)
        policy_file = model_file(model, POLICY_FILE, revision)
        adapter_file = model_file(model, ADAPTER_FILE, revision)
        if adapter_file is None:
            return cls(model, revision, None, model, policy_file, _fingerprint(model, revision))
        from huggingface_hub import snapshot_download

        folder = model if Path(model).is_dir() else snapshot_download(model, revision=revision)
        adapter = read_document(adapter_file)
        base, base_revision = str(adapter.get("base_model_name_or_path")), adapter.get("revision")
        check_model_name(f"The base model in {adapter_file}", base)
        tokenizer = folder if (Path(folder) / "tokenizer_config.json").is_file() else base
        fingerprint = f"{weights_fingerprint(Path(folder))} on {_fingerprint(base, base_revision)}"
        return cls(base, base_revision, folder, tokenizer, policy_file, fingerprint)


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


def _fingerprint(model: str, revision: str | None) -> str:
    if Path(model).is_dir():
        if revision:
            raise TinyVError(f"revision is for a model on the hub, and {model} is a folder.")
        if not weight_files(Path(model)):
            raise TinyVError(f"The folder {model} holds no weights: it has no {' or '.join(WEIGHT_FILES)}.")
        return weights_fingerprint(Path(model))
    config = model_file(model, "config.json", revision)
    if config is None:
        raise TinyVError(f"{model} is not a folder, and the hub gave no config.json for it.")
    return f"commit {config.parent.name}"

"""Fine-tuning on ready token ids, ending in a plain model folder: for judges and the quick start's policy."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.integrations.deepspeed import unset_hf_deepspeed_config
from trl import ModelConfig, SFTConfig, SFTTrainer, get_peft_config

from tinyv.runtime.declarations import Options, option
from tinyv.runtime.model_files import check_model_name
from tinyv.runtime.storage import write_document
from tinyv.types import TinyVError
from tinyv_trl.config.accumulation import accumulate_in_float32
from tinyv_trl.run.hub import HubUploads
from tinyv_trl.run.ranks import on_every_rank
from tinyv_trl.run.saving import explaining_a_refused_repository

NO_LOSS = -100


@dataclass
class FineTuningConfig(Options, SFTConfig):
    chat_template: str | None = option(None, "A Jinja chat template that takes the place of the model's own.")
    frozen_layers: int = option(0, "Train neither the embeddings nor this many of the lowest layers. It saves time.")

    def __post_init__(self) -> None:
        # TRL turns bf16 on unless told otherwise, which on a CPU is refused or slow.
        if self.bf16 is None and (self.use_cpu or not torch.accelerator.is_available()):  # type: ignore[has-type]
            self.bf16 = False
        self.dataloader_pin_memory: bool = self.dataloader_pin_memory and torch.accelerator.is_available()
        Options.__post_init__(self)
        SFTConfig.__post_init__(self)

    def __getstate__(self) -> dict[str, Any]:
        # transformers pickles this as training_args.bin, in a folder that may be shared.
        return vars(self) | {"hub_token": None}


class FineTuner(SFTTrainer):
    """It uploads the files that a policy's run does. transformers would upload all that is in the folder."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._uploads = HubUploads(self.args)

    def init_hf_repo(self, token: str | None = None) -> None:
        with explaining_a_refused_repository():
            super().init_hf_repo(token)

    def push_to_hub(
        self,
        commit_message: str | None = "End of training",
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        **card: Any,
    ) -> Any:
        """Upload the model that was last saved."""
        if self.hub_model_id is None:
            self.init_hf_repo(token)
        if not self.is_world_process_zero():
            return None
        self.create_model_card(**{"model_name": self.hub_model_id.split("/")[-1]} | card)
        commit = {"commit_message": commit_message, "token": token, "revision": revision}
        # A checkpoint's adapter would be loaded in place of the merged model.
        commit["delete_patterns"] = "adapter_*"
        return self._uploads.model(self.hub_model_id, Path(self.args.output_dir), blocking, **commit)

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        if self.is_world_process_zero():
            self._uploads.checkpoint(self.hub_model_id, Path(checkpoint_folder))


def load_tokenizer(model: ModelConfig, args: FineTuningConfig) -> Any:
    if not model.model_name_or_path:
        raise TinyVError("No model is named. Give a recipe with --config, or set model_name_or_path.")
    check_model_name("model_name_or_path", model.model_name_or_path)
    for name in ("load_in_4bit", "load_in_8bit", "chat_template_path", "eos_token", "assistant_only_loss"):
        if (vars(model) | vars(args))[name]:
            raise TinyVError(f"{name} can't be used here, as the result must be a plain model with the same tokens.")
    tokenizer = AutoTokenizer.from_pretrained(
        model.model_name_or_path, revision=model.model_revision, trust_remote_code=args.trust_remote_code
    )
    tokenizer.chat_template = args.chat_template or tokenizer.chat_template
    return tokenizer


def training_row(prompt: list[int], reply: list[int]) -> dict[str, list[int]]:
    """A row with the loss on the reply alone."""
    return {"input_ids": prompt + reply, "labels": [NO_LOSS] * len(prompt) + reply}


def make_trainer(
    model: ModelConfig,
    args: FineTuningConfig,
    tokenizer: Any,
    rows: list[dict[str, list[int]]],
    trainer_class: type[FineTuner] = FineTuner,
    **more: Any,
) -> FineTuner:
    network = _load(model, args)
    layers = network.config.get_text_config().num_hidden_layers
    if not 0 <= args.frozen_layers < layers:
        raise TinyVError(f"frozen_layers is {args.frozen_layers}, and must be from 0 to {layers - 1} for this model.")
    peft_config = get_peft_config(model)
    if args.frozen_layers and peft_config:
        peft_config.exclude_modules = rf".*\.layers\.({'|'.join(map(str, range(args.frozen_layers)))})\..*"
    elif args.frozen_layers:
        network.get_input_embeddings().requires_grad_(False)
        network.get_decoder().layers[: args.frozen_layers].requires_grad_(False)
    # Rows were fitted to max_length before. TRL would cut off their ends, which are all that is learnt.
    args.max_length = None
    args.model_init_kwargs = None
    trainer = trainer_class(
        model=network,
        args=args,
        train_dataset=Dataset.from_list(rows),
        processing_class=tokenizer,
        peft_config=peft_config,
        **more,
    )
    accumulate_in_float32(trainer)
    return trainer


def save_merged_model(trainer: FineTuner, model: ModelConfig, record_file: str, record: dict[str, Any]) -> None:
    """With LoRA merged in, so that any engine loads the folder. Every rank must call it."""
    args, folder = trainer.args, Path(trainer.args.output_dir)
    # The trainer turns the cache off, and would save that.
    trainer.model.config.use_cache = True
    if model.use_peft:
        with tempfile.TemporaryDirectory() as adapter:
            trainer.save_model(adapter, _internal_call=True)
            on_every_rank(lambda: _merge(trainer, model, adapter, folder) if args.should_save else None)
    else:
        trainer.save_model(_internal_call=True)
    if args.should_save:
        # Last and at once, as this file also says that the folder is complete.
        write_document(folder / record_file, record)
    if args.push_to_hub:
        trainer.push_to_hub()


def _merge(trainer: SFTTrainer, model: ModelConfig, adapter: str, folder: Path) -> None:
    # The trained model may be spread over the ranks, so the adapter goes into a fresh, unsplit copy.
    unset_hf_deepspeed_config()
    PeftModel.from_pretrained(_load(model, trainer.args), adapter).merge_and_unload().save_pretrained(folder)
    trainer.processing_class.save_pretrained(folder)


def _load(model: ModelConfig, args: FineTuningConfig) -> Any:
    loading = {
        "revision": model.model_revision,
        "dtype": model.dtype,
        "attn_implementation": model.attn_implementation,
        "trust_remote_code": args.trust_remote_code,
    }
    return AutoModelForCausalLM.from_pretrained(model.model_name_or_path, **loading | (args.model_init_kwargs or {}))

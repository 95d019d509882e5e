"""What a trainer leaves for others: the model with the record of its prompt, its card, and its copy on the hub."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from transformers.trainer_utils import TrainOutput

from tinyv.runtime.run_folder import POLICY_FILE
from tinyv.runtime.storage import write_document
from tinyv.types import TinyVError
from tinyv_trl.data.training_data import PROBLEM_COLUMN, TrainingData
from tinyv_trl.planning.disk import AnnounceDisk, sizes_of_trainer
from tinyv_trl.run.full_disk import explaining_failed_writes
from tinyv_trl.run.hub import CARD_FILE, HubUploads
from tinyv_trl.run.model_card import Origin, prompt_section, run_section, validation_section, with_sections
from tinyv_trl.trl_hooks import DynamicSamplingTrainer


class SavingTrainer(DynamicSamplingTrainer):
    _data: TrainingData

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._uploads = HubUploads(self.args)
        self._origin = Origin()
        self._step_of_best_model: int | None = None
        self.add_callback(AnnounceDisk(sizes_of_trainer(self), len(self.train_dataset)))

    def train(self, **keywords: Any) -> TrainOutput:
        self._step_of_best_model = None
        try:
            with explaining_failed_writes(Path(self.args.output_dir)):
                output = super().train(**keywords)
        finally:
            self._uploads.wait()
        if self.args.load_best_model_at_end and self.state.best_model_checkpoint:
            self._step_of_best_model = int(self.state.best_model_checkpoint.rpartition("-")[2])
        return output

    @property
    def model_step(self) -> int:
        """The step of the weights, which after `load_best_model_at_end` is not the last."""
        return self.state.global_step if self._step_of_best_model is None else self._step_of_best_model

    def name_origin(self, recipe: str | None, data: Sequence[str]) -> None:
        """For the model card: the names that the command line was given."""
        self._origin = Origin(recipe, data)

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        if _internal_call:
            super().save_model(output_dir, _internal_call)
            return
        folder = self._save_with_card(output_dir)
        if self.args.push_to_hub:
            self._push(folder, blocking=True, commit_message="Model save")

    def push_to_hub(
        self,
        commit_message: str | None = "End of training",
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        **card: Any,
    ) -> Any:
        """As in transformers, but only the model, its tokenizer, its card and `tinyv_policy.json` are uploaded."""
        if self.hub_model_id is None:
            self.init_hf_repo(token)
        folder = self._save_with_card(None, **card)
        return self._push(folder, blocking, commit_message=commit_message, token=token, revision=revision)

    def init_hf_repo(self, token: str | None = None) -> None:
        try:
            super().init_hf_repo(token)
        except OSError as error:
            raise TinyVError(
                f"The repository for push_to_hub could not be made: {error}\nCheck hub_model_id and `hf auth login`."
            ) from error

    def create_model_card(self, model_name: str | None = None, *arguments: Any, **keywords: Any) -> None:
        """TRL's card, with the prompt, the run and its validation."""
        name = model_name or Path(self.args.hub_model_id or self.args.output_dir).absolute().name
        super().create_model_card(name, *arguments, **keywords)
        if not self.is_world_process_zero():
            return
        rewards = dict(zip(self._reward_names(), self.reward_weights.tolist(), strict=True))
        problems = [self._data.problems[row] for row in self._data.dataset[PROBLEM_COLUMN][:]]
        path = Path(self.args.output_dir) / CARD_FILE
        card = with_sections(
            path.read_text(encoding="utf-8"),
            prompt_section(self._data.prompts.prompting, self._tokenizer),
            run_section(self.args, self._origin, problems, rewards, self.model_step),
            validation_section(self.args, self.state.log_history, self.model_step),
        )
        path.write_text(card, encoding="utf-8")

    def _save_now(self) -> None:
        with explaining_failed_writes(Path(self.args.output_dir)):
            super()._save_now()

    def _policy_facts(self) -> dict[str, Any]:
        prompt = self._data.prompts.record(self._tokenizer)
        return {"step": self.model_step, **prompt, "stop_token_ids": self.eos_token_ids}

    def _save_with_card(self, output_dir: str | None, **card: Any) -> Path:
        run, folder = Path(self.args.output_dir), Path(output_dir or self.args.output_dir)
        # An upload that is under way may be reading the files that are now written again.
        self._uploads.wait()
        if self.args.should_save:
            # An earlier model's record would vouch for weights that are cut short.
            (folder / POLICY_FILE).unlink(missing_ok=True)
        with explaining_failed_writes(run, folder):
            super().save_model(str(folder), _internal_call=True)
            self.create_model_card(**card)
            if self.is_world_process_zero():
                (folder / CARD_FILE).write_bytes((run / CARD_FILE).read_bytes())
            if self.args.should_save:
                write_document(folder / POLICY_FILE, self._policy_facts())
        return folder

    def _push(self, folder: Path, blocking: bool, **commit: Any) -> Any:
        self.callback_handler.on_push_begin(self.args, self.state, self.control)
        if not self.is_world_process_zero():
            return None
        upload = self._uploads.model(self.hub_model_id, folder, **commit)
        try:
            return upload.result() if blocking else upload
        except Exception as error:  # The hub's client and its HTTP library each raise their own kinds.
            raise TinyVError(f"The model is saved in {folder}, and was not uploaded: {error}") from error

    def _push_checkpoint(self, folder: Path) -> None:
        if self.args.push_to_hub and self.is_world_process_zero():
            self.callback_handler.on_push_begin(self.args, self.state, self.control)
            self._uploads.checkpoint(self.hub_model_id, folder)

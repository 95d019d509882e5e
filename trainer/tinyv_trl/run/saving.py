"""What a trainer leaves for others: the model with the record of its run, its card, and its copy on the hub."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tinyv.runtime.run_folder import POLICY_FILE
from tinyv.runtime.storage import write_document
from tinyv.types import TinyVError
from tinyv_trl.config.run_settings import Recipe
from tinyv_trl.data.mixing import data_names
from tinyv_trl.data.training_data import TrainingData
from tinyv_trl.run.disk import explaining_failed_writes
from tinyv_trl.run.hub import CARD_FILE, HubUploads
from tinyv_trl.run.model_card import prompt_section, run_section, validation_section, with_sections


class Saving:
    """It uses only the trainer's public names.

    Args:
        write_weights: Saves the model and its tokenizer in a folder, on all ranks together.
        record: Gives the run's part of `tinyv_policy.json`.
    """

    def __init__(
        self,
        trainer: Any,
        data: TrainingData,
        recipe: Recipe | None,
        write_weights: Callable[[str], None],
        record: Callable[[], dict[str, Any]],
    ) -> None:
        self._trainer, self._args, self._data, self._recipe = trainer, trainer.args, data, recipe
        self._write_weights, self._record = write_weights, record
        self._uploads = HubUploads(self._args)
        self._step_of_best_model: int | None = None

    @property
    def model_step(self) -> int:
        """The step of the weights, which after `load_best_model_at_end` is not the last."""
        return self._trainer.state.global_step if self._step_of_best_model is None else self._step_of_best_model

    @property
    def model_name(self) -> str:
        return Path(self._args.hub_model_id or self._args.output_dir).absolute().name

    @contextmanager
    def training(self) -> Iterator[None]:
        self._step_of_best_model = None
        try:
            with explaining_failed_writes(Path(self._args.output_dir)):
                yield
        finally:
            self._uploads.wait()
        if self._args.load_best_model_at_end and (best := self._trainer.state.best_model_checkpoint):
            self._step_of_best_model = int(best.rpartition("-")[2])

    def policy_facts(self) -> dict[str, Any]:
        prompt = self._data.prompts.record(self._data.tokenizer)
        return {"step": self.model_step, **prompt, "stop_token_ids": self._trainer.eos_token_ids, **self._record()}

    def save_model(self, output_dir: str | None) -> None:
        folder = self._save_with_card(output_dir)
        if self._args.push_to_hub:
            self._push(folder, blocking=True, commit_message="Model save")

    def push_to_hub(self, commit_message: str | None, blocking: bool, token: Any, revision: Any, **card: Any) -> Any:
        if self._trainer.hub_model_id is None:
            self._trainer.init_hf_repo(token)
        folder = self._save_with_card(None, **card)
        return self._push(folder, blocking, commit_message=commit_message, token=token, revision=revision)

    def push_checkpoint(self, folder: Path) -> None:
        if self._args.push_to_hub and self._trainer.is_world_process_zero():
            self._announce_push()
            self._uploads.checkpoint(self._trainer.hub_model_id, folder)

    def add_to_card(self) -> None:
        """TRL has written its card, which now gets the prompt, the run and its validation."""
        trainer, recipe, step = self._trainer, self._recipe, self.model_step
        if not trainer.is_world_process_zero():
            return
        rewards = dict(zip(trainer.reward_names, trainer.reward_weights.tolist(), strict=True))
        names = (recipe.name, data_names(recipe)) if recipe else (None, [])
        path = Path(self._args.output_dir) / CARD_FILE
        card = with_sections(
            path.read_text(encoding="utf-8"),
            prompt_section(self._data.prompts.prompting, self._data.tokenizer),
            run_section(self._args, *names, self._data.problems, rewards, step),
            validation_section(self._args, trainer.state.log_history, step),
        )
        path.write_text(card, encoding="utf-8")

    def _save_with_card(self, output_dir: str | None, **card: Any) -> Path:
        run, folder = Path(self._args.output_dir), Path(output_dir or self._args.output_dir)
        facts = self.policy_facts()
        # An upload that is under way may be reading the files that are now written again.
        self._uploads.wait()
        if self._args.should_save:
            # An earlier model's record would vouch for weights that are cut short.
            (folder / POLICY_FILE).unlink(missing_ok=True)
        with explaining_failed_writes(run, folder):
            self._write_weights(str(folder))
            self._trainer.create_model_card(**card)
            if self._trainer.is_world_process_zero():
                (folder / CARD_FILE).write_bytes((run / CARD_FILE).read_bytes())
            if self._args.should_save:
                write_document(folder / POLICY_FILE, facts)
        return folder

    def _push(self, folder: Path, blocking: bool, **commit: Any) -> Any:
        self._announce_push()
        if not self._trainer.is_world_process_zero():
            return None
        return self._uploads.model(self._trainer.hub_model_id, folder, blocking, **commit)

    def _announce_push(self) -> None:
        self._trainer.callback_handler.on_push_begin(self._args, self._trainer.state, self._trainer.control)


@contextmanager
def explaining_a_refused_repository() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TinyVError(
            f"The repository for push_to_hub could not be made: {error}\nCheck hub_model_id and `hf auth login`."
        ) from error

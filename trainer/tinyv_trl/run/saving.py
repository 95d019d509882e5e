"""What a trainer leaves for others: the model with the record of its run, its card, and its copy on the hub."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tinyv.runtime.run_folder import POLICY_FILE
from tinyv.runtime.storage import write_document
from tinyv.types import TinyVError
from tinyv.verifier import Verifier
from tinyv_trl.data.mixing import data_names
from tinyv_trl.run.checkpoints import seal
from tinyv_trl.run.disk import explaining_failed_writes
from tinyv_trl.run.folder import RunFolder
from tinyv_trl.run.hub import CARD_FILE, HubUploads
from tinyv_trl.run.model_card import prompt_section, run_section, validation_section, with_sections
from tinyv_trl.run.ranks import on_every_rank


class Saving:
    """It uses only the trainer's public names, and every rank calls each method."""

    def __init__(self, trainer: Any, run: RunFolder) -> None:
        self._trainer, self._args, self._data, self._run = trainer, trainer.args, trainer.data, run
        self.uploads = HubUploads(self._args)

    @property
    def model_name(self) -> str:
        return Path(self._args.hub_model_id or self._args.output_dir).absolute().name

    def seal(self, folder: Path, verifier: Verifier) -> None:
        """Every rank has saved its share of the checkpoint, and no older one has been deleted yet."""
        on_every_rank(lambda: verifier.save_cache(folder / f"judge_cache_{self._args.process_index}.json"))
        on_every_rank(lambda: seal(folder, self._policy_facts()) if self._args.should_save else None)
        if self._args.push_to_hub and self._trainer.is_world_process_zero():
            self._announce_push()
            self.uploads.checkpoint(self._trainer.hub_model_id, folder)

    def save_model(self, output_dir: str | None) -> None:
        folder = self._save_with_card(output_dir)
        if self._args.push_to_hub:
            self._push(folder, blocking=True, commit_message="Model save")

    def push_to_hub(self, commit_message: str | None, blocking: bool, token: Any, revision: Any, **card: Any) -> Any:
        if self._trainer.hub_model_id is None:
            self._trainer.init_hf_repo(token)
        folder = self._save_with_card(None, **card)
        return self._push(folder, blocking, commit_message=commit_message, token=token, revision=revision)

    def add_to_card(self) -> None:
        """TRL has written its card, which now gets the prompt, the run and its validation."""
        trainer, recipe, step = self._trainer, self._run.recipe, self._trainer.model_step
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

    def _policy_facts(self) -> dict[str, Any]:
        trainer, prompt = self._trainer, self._data.prompts.record(self._data.tokenizer)
        facts = {"step": trainer.model_step, **prompt, "stop_token_ids": trainer.eos_token_ids}
        return facts | self._run.saved_record()

    def _save_with_card(self, output_dir: str | None, **card: Any) -> Path:
        run, folder = Path(self._args.output_dir), Path(output_dir or self._args.output_dir)
        facts = self._policy_facts()
        # An upload that is under way may be reading the files that are now written again.
        self.uploads.wait()
        if self._args.should_save:
            # An earlier model's record would vouch for weights that are cut short.
            (folder / POLICY_FILE).unlink(missing_ok=True)
        with explaining_failed_writes(run, folder):
            self._trainer.save_model(str(folder), _internal_call=True)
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
        return self.uploads.model(self._trainer.hub_model_id, folder, blocking, **commit)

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

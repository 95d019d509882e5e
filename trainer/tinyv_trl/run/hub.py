"""Uploads to the hub. Only listed files go, since a run's folder also holds the user's problems and references."""

import logging
import os
import shutil
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import Any

from transformers.utils.hub import hf_api

from tinyv.runtime.run_folder import POLICY_FILE
from tinyv.runtime.storage import read_document, write_document
from tinyv.types import TinyVError
from tinyv_trl.rollout.checkpoint import STATE_FILE

logger = logging.getLogger(__name__)

CARD_FILE = "README.md"
# Not training_args.bin, which holds hub_token.
MODEL_FILES = (
    *("model*.safetensors", "adapter_model.*", "pytorch_model.bin", "pytorch_model-*.bin", "*model.*.index.json"),
    *("config.json", "generation_config.json", "adapter_config.json", "preprocessor_config.json"),
    *("processor_config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"),
    *("added_tokens.json", "vocab.json", "vocab.txt", "merges.txt", "*.model", "*.tiktoken", "chat_template.jinja"),
    *("additional_chat_templates/*.jinja", "modeling_*.py", "configuration_*.py", "tokenization_*.py"),
    "tinyv_judge.json",
)
TRAINING_STATE = (
    *("trainer_state.json", "optimizer*", "scheduler.pt", "scaler.pt", "rng_state*.pth", "entropy_ctrl_state.json"),
    *("ref/adapter_*", "latest", "zero_to_*.py", "global_step*/*", "optimizer_*/*"),
    *("pytorch_model_fsdp*", "pytorch_model_fsdp*/*", STATE_FILE),
)


class HubUploads:
    """One after the other in the background, so that the hub gets them in order."""

    def __init__(self, args: Any) -> None:
        self._args = args
        self._queue: ThreadPoolExecutor | None = None
        self._last: Future[Any] | None = None

    def checkpoint(self, repo: str, folder: Path) -> None:
        """The checkpoint's model, and the rest of it if `hub_strategy` asks for that."""
        args = self._args
        if args.hub_strategy == "end":
            return
        if self._last and not (args.hub_always_push or args.hub_strategy == "all_checkpoints"):
            # One that has not begun would only be overwritten.
            self._last.cancel()
        place = {"checkpoint": "last-checkpoint", "all_checkpoints": folder.name}.get(args.hub_strategy.value)
        draft = self._draft(folder, folder.parent / CARD_FILE)
        if place:
            _stage(folder, draft / place, (*MODEL_FILES, *TRAINING_STATE), lists_files=True)
        stale = f"{place}/*" if place == "last-checkpoint" else None
        upload = self._submit(repo, draft, commit_message=f"Training in progress, {folder.name}", delete_patterns=stale)
        upload.add_done_callback(partial(_warn_of_failure, folder))

    def model(self, repo: str, folder: Path, blocking: bool, **commit: Any) -> Any:
        """Returns the commit or, unless `blocking`, its future."""
        upload = self._submit(repo, self._draft(folder, folder / CARD_FILE), **commit)
        try:
            return upload.result() if blocking else upload
        except Exception as error:  # The hub's client and its HTTP library each raise their own kinds.
            raise TinyVError(f"The model is saved in {folder}, and was not uploaded: {error}") from error

    def wait(self) -> None:
        if self._last and not self._last.done():
            logger.info("Waiting for the upload to the hub.")
            wait([self._last])

    def _draft(self, folder: Path, card: Path) -> Path:
        """A folder of the upload's own, as `save_total_limit` may delete a checkpoint meanwhile."""
        draft = Path(tempfile.mkdtemp(prefix=".upload-", dir=self._args.output_dir))
        _stage(folder, draft, MODEL_FILES, lists_files=False)
        if card.is_file():
            shutil.copy(card, draft / CARD_FILE)
        return draft

    def _submit(self, repo: str, draft: Path, token: Any = None, revision: Any = None, **commit: Any) -> Future[Any]:
        token, revision = token or self._args.hub_token, revision or self._args.hub_revision

        def upload() -> Any:
            try:
                if revision not in (None, "main"):
                    hf_api().create_branch(repo, branch=revision, token=token, exist_ok=True)
                return hf_api().upload_folder(repo_id=repo, folder_path=draft, token=token, revision=revision, **commit)
            finally:
                shutil.rmtree(draft)

        self._queue = self._queue or ThreadPoolExecutor(1)
        self._last = self._queue.submit(upload)
        self._last.add_done_callback(lambda upload: shutil.rmtree(draft) if upload.cancelled() else None)
        return self._last


def _stage(folder: Path, draft: Path, patterns: tuple[str, ...], *, lists_files: bool) -> None:
    names = {path.relative_to(folder).as_posix() for each in patterns for path in folder.glob(each) if path.is_file()}
    for name in names:
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(folder / name, draft / name)
        except OSError:
            shutil.copy(folder / name, draft / name)
    if not (folder / POLICY_FILE).is_file():
        return
    policy = read_document(folder / POLICY_FILE)
    # A downloaded checkpoint is complete if it has the files that were uploaded.
    sizes = {name: size for name, size in policy.pop("files", {}).items() if name in names}
    write_document(draft / POLICY_FILE, policy | ({"files": sizes} if lists_files else {}))


def _warn_of_failure(folder: Path, upload: Future[Any]) -> None:
    if not upload.cancelled() and upload.exception():
        logger.warning("%s was not uploaded, and training goes on: %s", folder, upload.exception())

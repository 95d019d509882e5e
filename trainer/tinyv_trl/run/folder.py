"""A run's folder, as the trainer's collaborator: where training starts, and all that is kept beside the weights."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from accelerate.utils import gather_object

from tinyv.data.files import is_glob
from tinyv.options import VerifierOptions
from tinyv.runtime.run_folder import RECIPE_FILE, checkpoints
from tinyv.runtime.storage import locked, replacing
from tinyv.types import TinyVError
from tinyv.verifier import Verifier
from tinyv_trl.config.grpo import TinyVGRPOConfig
from tinyv_trl.config.run_settings import as_yaml
from tinyv_trl.data.mixing import data_sources
from tinyv_trl.run.checkpoints import Start, defect
from tinyv_trl.run.disk import explaining_failed_writes
from tinyv_trl.run.identity import Identity
from tinyv_trl.run.preparation import Preparation, resolved_settings
from tinyv_trl.run.ranks import on_every_rank
from tinyv_trl.run.run_log import RunLog

logger = logging.getLogger(__name__)


class RunFolder:
    """Every rank calls each method. It is made before the policy's weights load.

    The command line holds the folder's lock itself, and can't name a checkpoint later.
    """

    def __init__(self, run: Preparation, verifier: Verifier) -> None:
        args, data = run.args, run.data
        self.path, self.log = Path(args.output_dir), RunLog(Path(args.output_dir))
        self._args, self._data, self.recipe = args, data, run.origin and run.origin.recipe
        self._start = Start()
        self._has_trained, self._refusal = False, ""
        self._identity = on_every_rank(lambda: Identity(run))
        # A reward function may hold its rank's number.
        self._identity.record["rewards"] = gather_object([self._identity.record["rewards"]])[0]
        if self.recipe:
            on_every_rank(lambda: self._identity.check(args.resume_from_checkpoint, verifier.judge_identity))
        if args.process_index == 0:
            logger.info("%s\nThe first prompt:\n%s", "\n".join(data.findings()), data.first_prompt)
            for warning in data.warnings():
                logger.warning("%s", warning)

    @contextmanager
    def training(self, asked: str | Path | bool | None, verifier: Verifier, *, skips: bool) -> Iterator[Start]:
        """Gives where to go on from. Nothing is written until the run is known to be the folder's own."""
        with ExitStack() as held:
            try:
                if not self.recipe:
                    held.enter_context(locked_by_first_rank(self._args))
                self._start, notes = on_every_rank(lambda: self._identity.check(asked, verifier.judge_identity))
            except TinyVError as refusal:
                self._refusal = str(refusal)
                raise
            self._has_trained = True
            on_every_rank(lambda: self._resume(verifier))
            on_every_rank(lambda: self._write_start(verifier, notes, skips) if self._args.process_index == 0 else None)
            with explaining_failed_writes(self.path):
                yield self._start

    def saved_record(self) -> dict[str, Any]:
        """The run's part of `tinyv_policy.json`."""
        if self._refusal and not self._has_trained:
            # In a notebook the next cell would save an untrained model over the other run's.
            raise TinyVError(f"The model is not saved, as training was refused. {self._refusal}")
        return self._identity.saved(self._start)

    def _resume(self, verifier: Verifier) -> None:
        args, checkpoint = self._args, self._start.checkpoint
        if not checkpoint:
            return
        # SIGTERM leaves no time for a validation that is due, so it is made up for now.
        step, interval = self._start.step, args.eval_steps
        was_due = args.eval_strategy == "steps" and step and interval >= 1 and step % interval == 0
        args.eval_on_start = bool(was_due) and not self.log.was_validated(step)
        for cache in sorted(checkpoint.glob("judge_cache_*.json")):
            try:
                verifier.load_cache(cache)
            except TinyVError as error:
                logger.warning("The judge's cache is not used, and will fill again. %s", error)

    def _write_start(self, verifier: Verifier, notes: list[str], skips: bool) -> None:
        args, checkpoint = self._args, self._start.checkpoint
        for step, folder in checkpoints(self.path).items():
            if step > self._start.step and (reason := defect(folder)):
                logger.warning("Passing over %s: %s.", folder, reason)
        if checkpoint:
            logger.info("Resuming from %s", checkpoint)
        for note in notes:
            logger.warning("%s", note)
        facts = {
            **self._data.counts,
            "devices": args.world_size,
            "gradient_accumulation_steps": args.gradient_accumulation_steps,
            "skip_zero_advantage": skips,
            "threshold": verifier.threshold,
            "verifier": asdict(VerifierOptions.of(args)) | {"verifier_url": None},
            "resumed_from": checkpoint and str(checkpoint),
            "notes": notes,
        }
        if self.recipe:
            facts["data_sources"] = [each | {"name": _findable(each["name"])} for each in data_sources(self.recipe)]
            with replacing(self.path / RECIPE_FILE) as file:
                file.write(as_yaml(resolved_settings(self.recipe, args) | {"resume_from_checkpoint": None}))
        self.log.add_start(**facts)


@contextmanager
def locked_by_first_rank(args: TinyVGRPOConfig) -> Iterator[None]:
    with ExitStack() as held:
        on_every_rank(lambda: held.enter_context(locked(Path(args.output_dir))) if args.process_index == 0 else None)
        yield


def _findable(name: str) -> str:
    """From any working folder."""
    path = Path(name).expanduser()
    return str(path.absolute()) if path.exists() or is_glob(path) else name

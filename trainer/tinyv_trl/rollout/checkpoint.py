"""The producer's part of a checkpoint: its place in the data, the pass rates and the groups that are carried over."""

import math
import zlib
from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

import torch

from tinyv.data.problems import Problem
from tinyv.options import VerifierOptions
from tinyv.runtime.declarations import declared
from tinyv.runtime.run_folder import POLICY_FILE
from tinyv.runtime.storage import FORMAT_VERSION, read_document
from tinyv.types import TinyVError
from tinyv.verifier import Verifier
from tinyv_trl.config.grpo import TinyVGRPOConfig
from tinyv_trl.config.rewards import RewardOptions
from tinyv_trl.rollout.packing import Packing
from tinyv_trl.rollout.producer import Producer

STATE_FILE = "tinyv_rollouts.pt"


def rewarded_by(args: TinyVGRPOConfig, verifier: Verifier, names: Sequence[str]) -> object:
    options = [
        each.name for each in declared(VerifierOptions) + declared(RewardOptions) if not each.metadata["operational"]
    ]
    return names, verifier.judge_fingerprint, verifier.threshold, args.num_generations, attrgetter(*options)(args)


class RolloutState:
    """A fork of the run may have other problems, or other `rewards` than those that the carried groups got."""

    def __init__(self, producer: Producer, packing: Packing, problems: Sequence[Problem], rewards: object) -> None:
        self._producer, self._packing, self._fresh = producer, packing, producer.state_dict()
        data = zlib.crc32("\0".join(problem.question for problem in problems).encode(errors="replace"))
        self._made_with = {"data": data, "rewards": repr(rewards)}

    def save(self, folder: Path, state: dict[str, Any]) -> None:
        torch.save({"format_version": FORMAT_VERSION, **self._made_with, **state}, folder / STATE_FILE)

    def load(self, checkpoint: Path | None) -> int:
        """Returns the step that the run goes on from."""
        if checkpoint is None:
            self._producer.load_state_dict(self._fresh)
            return 0
        step = read_document(checkpoint / "trainer_state.json")["global_step"]
        path = checkpoint / STATE_FILE
        state = torch.load(path, weights_only=True) if path.is_file() else self._derived(checkpoint, step)
        if state["format_version"] > FORMAT_VERSION:
            raise TinyVError(f"{path} was written by a newer release of TinyV. Upgrade it.")
        if state["data"] != self._made_with["data"]:
            state["scheduler"].pop("counts", None)
        if any(state[name] != value for name, value in self._made_with.items()):
            state["pool"] = self._fresh["pool"]
        self._producer.load_state_dict(state | {"scheduler": self._fresh["scheduler"] | state["scheduler"]})
        return step

    def _derived(self, checkpoint: Path, step: int) -> dict[str, Any]:
        """For a checkpoint without the file. Only one of dynamic sampling says how many problems were drawn."""
        wanted, accumulation = self._producer.wanted, self._packing.accumulation
        slots, per_epoch = self._packing.slots * self._packing.iterations, self._producer.scheduler.problems // wanted
        # An epoch's last update may be short.
        epochs, updates = divmod(step, math.ceil(per_epoch * slots / accumulation))
        saved = read_document(checkpoint / POLICY_FILE) if (checkpoint / POLICY_FILE).is_file() else {}
        drawn = saved.get("problems_drawn") or (epochs * per_epoch + updates * accumulation // slots) * wanted
        place = {"scheduler": {"drawn": drawn, "passed": drawn}}
        return {"format_version": FORMAT_VERSION, **self._made_with, **self._fresh, **place}

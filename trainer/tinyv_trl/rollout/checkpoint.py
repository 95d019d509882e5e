"""The producer's part of a checkpoint: its place in the data, the pass rates and the groups that are carried over."""

import math
from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch

from tinyv.runtime.run_folder import POLICY_FILE
from tinyv.runtime.storage import FORMAT_VERSION, check_format_version, read_document
from tinyv_trl.rollout.packing import Packing
from tinyv_trl.rollout.producer import Producer

STATE_FILE = "tinyv_rollouts.pt"
# Apart from the rest, as it holds the tokens of the user's problems and is never uploaded.
POOL_FILE = "tinyv_carried.pt"


class RolloutState:
    def __init__(self, producer: Producer, packing: Packing) -> None:
        self._producer, self._packing, self._fresh = producer, packing, producer.state_dict()

    def save(self, folder: Path, state: dict[str, Any]) -> None:
        for name, parts in ((STATE_FILE, ("scheduler", "tokens")), (POOL_FILE, ("pool",))):
            torch.save({"format_version": FORMAT_VERSION, **{part: state[part] for part in parts}}, folder / name)

    def load(self, checkpoint: Path | None, step: int, changed: Collection[str]) -> None:
        """`changed` names what a fork changes in the run's record."""
        state = self._fresh
        if checkpoint:
            state = state | (_read(checkpoint / STATE_FILE) or self._derived(checkpoint, step))
            # The carried groups were sampled and rewarded under the old settings.
            state |= {} if changed else _read(checkpoint / POOL_FILE)
            if "training_data" in changed:
                state["scheduler"].pop("counts", None)
        self._producer.load_state_dict(state | {"scheduler": self._fresh["scheduler"] | state["scheduler"]})

    def _derived(self, checkpoint: Path, step: int) -> dict[str, Any]:
        """For a checkpoint without the file. Only one of dynamic sampling says how many problems were drawn."""
        wanted, accumulation = self._producer.wanted, self._packing.accumulation
        slots, per_epoch = self._packing.slots * self._packing.iterations, self._producer.scheduler.problems // wanted
        # An epoch's last update may be short.
        epochs, updates = divmod(step, math.ceil(per_epoch * slots / accumulation))
        saved = read_document(checkpoint / POLICY_FILE) if (checkpoint / POLICY_FILE).is_file() else {}
        drawn = saved.get("problems_drawn") or (epochs * per_epoch + updates * accumulation // slots) * wanted
        return {"scheduler": {"drawn": drawn, "passed": drawn}}


def _read(path: Path) -> dict[str, Any]:
    state = torch.load(path, weights_only=True) if path.is_file() else {}
    check_format_version(state.pop("format_version", FORMAT_VERSION), str(path))
    return state

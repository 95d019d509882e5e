"""Saving and stopping happen between rollouts, the only places from which a resume is exact."""

import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from accelerate.utils import gather_object
from transformers import TrainerCallback

logger = logging.getLogger(__name__)


class RolloutBoundaries(TrainerCallback):
    """`on_rollout_end` gets the seconds that the rollout and its updates took, without saving and validation."""

    def __init__(self, at_boundary: Callable[[], bool], on_rollout_end: Callable[[float], None]) -> None:
        self._at_boundary = at_boundary
        self._on_rollout_end = on_rollout_end
        self._save_is_due = False
        self._signalled = False
        self._seconds = 0.0
        self.stopped_by_signal = False

    @contextmanager
    def catching_sigterm(self) -> Iterator[None]:
        self._signalled = self.stopped_by_signal = False
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        previous = signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_signalled", True))
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, previous)

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # After a resume transformers would keep the checkpoint's intervals for saving, logging and validation.
        state.compute_steps(args, state.max_steps)

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._step_began = time.perf_counter()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._seconds += time.perf_counter() - self._step_began
        self._save_is_due |= control.should_save
        if not (self._at_boundary() or control.should_training_stop):
            control.should_save = False
            return
        self._on_rollout_end(self._seconds)
        # The signal may have reached one rank only.
        if any(gather_object([self._signalled])) and state.global_step < state.max_steps:
            logger.warning("Got SIGTERM: saving at step %d, to be resumed from.", state.global_step)
            self.stopped_by_signal = self._save_is_due = control.should_training_stop = True
            control.should_evaluate = False
        control.should_save, self._save_is_due, self._seconds = self._save_is_due, False, 0.0

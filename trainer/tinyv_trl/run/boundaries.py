"""Saving and stopping happen between rollouts, the only places from which a resume is exact."""

import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from accelerate.utils import gather_object
from torch.optim.lr_scheduler import LambdaLR
from transformers import TrainerCallback
from transformers.trainer_callback import CallbackHandler

from tinyv_trl.rollout.scheduler import Scheduler

logger = logging.getLogger(__name__)


class RolloutBoundaries(TrainerCallback):
    """`on_times` gets the seconds of each step, and at its end those of the rollout, without saving and validation."""

    def __init__(self, at_boundary: Callable[[], bool], on_times: Callable[[float, float | None], None]) -> None:
        self._at_boundary = at_boundary
        self._on_times = on_times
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
        seconds = time.perf_counter() - self._step_began
        self._seconds += seconds
        self._save_is_due |= control.should_save
        ends_rollout = self._at_boundary() or control.should_training_stop
        self._on_times(seconds, self._seconds if ends_rollout else None)
        if not ends_rollout:
            control.should_save = False
            return
        # The signal may have reached one rank only.
        if any(gather_object([self._signalled])) and state.global_step < state.max_steps:
            logger.warning("Got SIGTERM: saving at step %d, to be resumed from.", state.global_step)
            self.stopped_by_signal = self._save_is_due = control.should_training_stop = True
            control.should_evaluate = False
        control.should_save, self._save_is_due, self._seconds = self._save_is_due, False, 0.0


class DrawnEpochs(TrainerCallback):
    """Dynamic sampling draws more problems than it trains on, so its steps do not tell where an epoch ends.

    transformers then runs one long epoch, with as many steps as the run could take at most. This must be the first
    callback, so that all others see the true epoch and the true last step.
    """

    def __init__(self, scheduler: Scheduler, at_boundary: Callable[[], bool], handler: CallbackHandler) -> None:
        self._scheduler, self._at_boundary, self._handler = scheduler, at_boundary, handler

    def are_done(self, args: Any) -> bool:
        return args.max_steps <= 0 and self._scheduler.epochs >= args.num_train_epochs

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._whole = int(self._scheduler.epochs)

    def on_step_end(self, args: Any, state: Any, control: Any, lr_scheduler: Any = None, **_: Any) -> None:
        state.epoch = self._scheduler.epochs
        if not self._at_boundary():
            return
        if self.are_done(args):
            state.max_steps = state.global_step
        elif args.max_steps <= 0 and isinstance(lr_scheduler, LambdaLR):
            # The learning rate follows the data too, once it has warmed up.
            warm = state.global_step >= args.get_warmup_steps(state.max_steps)
            while warm and lr_scheduler.last_epoch + 1 <= state.epoch / args.num_train_epochs * state.max_steps:
                lr_scheduler.step()
        if int(state.epoch) > self._whole and state.global_step < state.max_steps:
            self._whole = int(state.epoch)
            self._handler.on_epoch_end(args, state, control)
            self._handler.on_epoch_begin(args, state, control)

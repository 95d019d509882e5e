"""One progress bar for each stage. The libraries' own output would bury the result."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import datasets
import transformers.trainer


class BriefProgress(transformers.ProgressCallback):
    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        name = next((name for name in ("reward", "loss") if name in logs), None)
        if name and self.training_bar is not None:
            self.training_bar.set_postfix({name: logs[name]})


@contextmanager
def brief_output() -> Iterator[None]:
    datasets.disable_progress_bars()
    transformers.logging.disable_progress_bar()
    usual, transformers.trainer.DEFAULT_PROGRESS_CALLBACK = (
        transformers.trainer.DEFAULT_PROGRESS_CALLBACK,
        BriefProgress,
    )
    try:
        yield
    finally:
        transformers.trainer.DEFAULT_PROGRESS_CALLBACK = usual

"""Decoding with transformers.

The loop is our own, since `generate` would apply the checkpoint's generation_config, hold every row until the
longest of its batch ends, and draw all rows from one random stream.
"""

import random
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoModelForCausalLM, MinPLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from tinyv.types import TinyVError
from tinyv_eval.engines.jobs import DEFAULT_BATCH_SIZE, EngineSettings, Job, Reply
from tinyv_eval.engines.policy import ModelFiles
from tinyv_eval.provenance import Generation

# As a share of a row's own tokens.
MOST_PADDING = 0.25


def generate(settings: EngineSettings, jobs: Sequence[Job]) -> Iterator[Reply]:
    model = _load(settings.files, settings.generation.dtype)
    for batch in _batches(jobs, settings.options.batch_size or DEFAULT_BATCH_SIZE):
        # Rounding depends on a row's neighbours, so a batch that a kill interrupted is run again whole.
        needed = {job.position for job in batch if job.needed}
        if needed:
            yield from (reply for reply in _decode(model, settings, batch) if reply[0] in needed)


def _batches(jobs: Sequence[Job], size: int) -> Iterator[list[Job]]:
    """The longest come first, so that a lack of memory shows at once."""
    batch: list[Job] = []
    for job in sorted(jobs, key=lambda job: -len(job.prompt)):
        padding = len(batch[0].prompt) - len(job.prompt) if batch else 0
        if len(batch) == size or padding > MOST_PADDING * (len(job.prompt) + job.max_tokens):
            yield batch
            batch = []
        batch.append(job)
    yield batch


def _load(files: ModelFiles, dtype: str | None) -> Any:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        model, loading = AutoModelForCausalLM.from_pretrained(
            files.base, revision=files.revision, dtype=dtype, device_map=device, output_loading_info=True
        )
    except SafetensorError as error:
        raise TinyVError(f"The weights of {files.base} are damaged: {error}") from error
    # transformers would fill them in at random, and carry on.
    if missing := sorted(loading["missing_keys"]):
        raise TinyVError(f"{files.base} lacks {len(missing)} of its tensors, such as {missing[0]}.")
    return (_with_adapter(model, files.adapter) if files.adapter else model).eval()


def _with_adapter(model: Any, adapter: str) -> Any:
    """Not merged: in 16 bits, the small updates of reinforcement learning would be rounded away."""
    from peft import PeftModel

    try:
        # By default PEFT only warns of tensors that don't fit, and the base model's score would pass for the adapter's.
        adapted = PeftModel.from_pretrained(model, adapter, strict_adapter_check="error")
    except (RuntimeError, SafetensorError) as error:
        raise TinyVError(f"The adapter {adapter} can't be loaded: {str(error)[:300]}") from error
    # These act in PEFT's own forward pass, which is not run.
    config = adapted.active_peft_config
    if config.is_prompt_learning or getattr(config, "alora_invocation_tokens", None):
        raise TinyVError(f"{adapter} is a learnt prompt or an activated LoRA, which can't be evaluated.")
    return adapted.get_base_model()


@torch.inference_mode()
def _decode(model: Any, settings: EngineSettings, batch: Sequence[Job]) -> Iterator[Reply]:
    rows: list[tuple[Job, list[int], random.Random]] = [(job, [], random.Random(job.seed)) for job in batch]
    inputs = _left_padded([job.prompt for job in batch], model.device)
    mask = _left_padded([[1] * len(job.prompt) for job in batch], model.device)
    positions = (mask.cumsum(-1) - 1).clamp(min=0)
    cache = None
    while rows:
        output = model(
            inputs, attention_mask=mask, position_ids=positions, past_key_values=cache, use_cache=True, logits_to_keep=1
        )
        cache = output.past_key_values
        chosen = choose_tokens(output.logits[:, -1], settings.generation, [draws.random() for _, _, draws in rows])
        going = []
        for row, ((job, tokens, _), token) in enumerate(zip(rows, chosen.tolist(), strict=True)):
            tokens.append(token)
            if _has_ended(job, tokens, settings):
                yield job.position, tokens
            else:
                going.append(row)
        if going and len(going) < len(rows):
            cache.reorder_cache(torch.tensor(going, device=model.device))
        rows = [rows[row] for row in going]
        inputs, positions = chosen[going, None], positions[going, -1:] + 1
        mask = torch.nn.functional.pad(mask[going], (0, 1), value=1)


def choose_tokens(logits: torch.Tensor, sampling: Generation, draws: list[float]) -> torch.Tensor:
    """Each row is sampled with its own draw from [0, 1), so its neighbours in the batch don't matter."""
    if sampling.temperature == 0:
        return logits.argmax(-1)
    # In vLLM's order, so that top_p is a share of what the other two leave.
    filters: list[Any] = [MinPLogitsWarper(sampling.min_p)] if sampling.min_p else []
    filters += [TopKLogitsWarper(sampling.top_k)] if sampling.top_k else []
    filters += [TopPLogitsWarper(sampling.top_p)] if sampling.top_p < 1 else []
    scores = logits.float() / sampling.temperature
    for keep in filters:
        scores = keep(None, scores)
    cumulative = scores.softmax(-1).cumsum(-1, dtype=torch.float64)
    targets = cumulative.new_tensor(draws)[:, None] * cumulative[:, -1:]
    return torch.searchsorted(cumulative, targets, right=True)[:, 0].clamp(max=logits.shape[-1] - 1)


def _has_ended(job: Job, tokens: list[int], settings: EngineSettings) -> bool:
    at_stop_string = settings.stop_strings is not None and settings.stop_strings.reached(tokens)
    return at_stop_string or tokens[-1] in (settings.generation.stop_token_ids or ()) or len(tokens) >= job.max_tokens


def _left_padded(rows: list[list[int]], device: Any) -> torch.Tensor:
    tensors = [torch.tensor(row) for row in rows]
    return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_side="left").to(device)

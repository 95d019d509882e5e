from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, get_args

import torch
from vllm import LLM, SamplingParams
from vllm.config.lora import MaxLoRARanks
from vllm.lora.request import LoRARequest
from vllm.sampling_params import RequestOutputKind

from tinyv.types import TinyVError
from tinyv_eval.engines.adapters import largest_rank, tensor_shapes
from tinyv_eval.engines.gpu_share import share_that_fits
from tinyv_eval.engines.jobs import EngineSettings, Job, Reply

# More than the scheduler ever runs at once, so it never waits for us.
JOBS_QUEUED = 2048


def generate(settings: EngineSettings, jobs: Sequence[Job]) -> Iterator[Reply]:
    engine = _start(settings, max(len(job.prompt) + job.max_tokens for job in jobs))
    lora = _applied(engine, settings.files.adapter) if settings.files.adapter else None
    waiting = (job for job in jobs if job.needed)
    queued = 0
    while True:
        for job in islice(waiting, max(JOBS_QUEUED, settings.options.batch_size or 0) - queued):
            prompt = {"type": "token", "prompt_token_ids": job.prompt}
            engine.add_request(str(job.position), prompt, _parameters(settings, job), lora_request=lora)
            queued += 1
        if not queued:
            return
        for output in engine.step():
            if output.finished:
                queued -= 1
                if (reason := output.outputs[0].finish_reason) not in ("stop", "length"):
                    raise RuntimeError(f"vLLM ended a response for the reason {reason!r}.")
                yield int(output.request_id), list(output.outputs[0].token_ids)


def _start(settings: EngineSettings, longest: int) -> Any:
    files, options = settings.files, settings.options
    extras: dict[str, Any] = {"max_num_seqs": options.batch_size} if options.batch_size else {}
    if files.adapter:
        rank = largest_rank(files.adapter)
        extras |= {"enable_lora": True, "max_lora_rank": min(each for each in get_args(MaxLoRARanks) if each >= rank)}
    return LLM(
        files.base,
        revision=files.revision,
        dtype=settings.generation.dtype,
        max_model_len=longest,
        tensor_parallel_size=options.tensor_parallel_size,
        distributed_executor_backend="mp" if options.tensor_parallel_size > 1 else "uni",
        gpu_memory_utilization=share_that_fits(options.gpu_memory_utilization),
        enforce_eager=not torch.cuda.is_available(),
        # Not the checkpoint's, which may hold a repetition penalty or a limit on new tokens.
        generation_config="vllm",
        skip_tokenizer_init=not settings.stop_strings,
        tokenizer=settings.stop_strings.tokenizer.name_or_path if settings.stop_strings else None,
        disable_log_stats=True,
        **extras,
    ).llm_engine


def _applied(engine: Any, adapter: str) -> LoRARequest:
    """vLLM has names of its own for some models' layers, and leaves a layer as it is if no tensor has its name."""
    request = LoRARequest("policy", 1, adapter)
    engine.add_lora(request)
    applied, saved = min(engine.apply_model(_adapted_layers)), sum("lora_A" in name for name in tensor_shapes(adapter))
    if applied < saved:
        raise TinyVError(f"It applied only {applied} of the {saved} layers of {adapter}. Set backend to transformers.")
    return request


def _adapted_layers(model: torch.nn.Module) -> int:
    return sum(bool(part.any()) for layer in model.modules() for part in getattr(layer, "lora_a_stacked", ()))


def _parameters(settings: EngineSettings, job: Job) -> SamplingParams:
    sampling = settings.generation
    return SamplingParams(
        temperature=sampling.temperature,
        top_p=sampling.top_p,
        top_k=sampling.top_k,
        min_p=sampling.min_p,
        seed=job.seed if sampling.temperature else None,
        max_tokens=job.max_tokens,
        # Our stop tokens and no others, as on transformers.
        ignore_eos=True,
        stop_token_ids=sampling.stop_token_ids,
        detokenize=bool(settings.stop_strings),
        output_kind=RequestOutputKind.FINAL_ONLY,
        **settings.stop_strings.for_vllm() if settings.stop_strings else {},
    )

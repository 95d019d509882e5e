"""A model whose files are at hand. Both engines get the same tokens, and their replies are decoded in one way."""

import hashlib
import logging
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoTokenizer

from tinyv.data.problems import Problem
from tinyv.records.record import PROMPT_TOO_LONG
from tinyv.runtime.engines import choose_backend
from tinyv.stop_strings import StopStrings
from tinyv.types import TinyVError
from tinyv_eval.engines import replicas
from tinyv_eval.engines.jobs import EngineSettings, Job, Reply
from tinyv_eval.engines.policy import ModelFiles, Policy, Request, stop_token_ids
from tinyv_eval.provenance import ModelIdentity
from tinyv_eval.samples import Completion
from tinyv_eval.settings import EvalOptions

logger = logging.getLogger(__name__)


class LocalModel(Policy):
    def __init__(self, model: str, options: EvalOptions) -> None:
        files = ModelFiles.find(model, options.revision)
        super().__init__(files.folder, options)
        config, tokenizer = _config_and_tokenizer(model, files)
        backend, place = _backend(options, files, config)
        self._tokenizer = self.prompting.prepare(tokenizer)
        self._stop = StopStrings(self.prompting.stop_strings, tokenizer)
        self.generation = self._generation(
            backend=backend,
            dtype=_dtype(options, config),
            context=getattr(config.get_text_config(), "max_position_embeddings", None),
            chat_template_sha256=hashlib.sha256(str(self._tokenizer.chat_template).encode()).hexdigest(),
            stop_token_ids=sorted(self._stops or stop_token_ids(files, tokenizer, config, self.prompting)),
        )
        stop_strings = self._stop if self.prompting.stop_strings else None
        self.engine_settings = EngineSettings(files, self.generation, options, stop_strings)
        self.description = f"{model}, {place}, {self.generation.dtype}"
        folder = str(Path(model).resolve()) if Path(model).is_dir() else None
        self.identity = ModelIdentity(model, files.fingerprint, files.adapter and files.base, folder, self.step)

    def prompt_text(self, problem: Problem) -> str:
        return self.prompting.as_seen(self.prompting.prompt(problem), self._tokenizer)

    def complete(self, requests: Sequence[Request]) -> Generator[tuple[int, Completion], None, None]:
        jobs = self._jobs(requests)
        if too_long := [job.position for job in jobs if job.max_tokens < 1 and job.needed]:
            logger.warning("The prompts of %d samples fill the model's context.", len(too_long))
            yield from ((position, Completion("", PROMPT_TOO_LONG)) for position in too_long)
        fitting = [job for job in jobs if job.max_tokens >= 1]
        for position, tokens in self._generate(fitting) if any(job.needed for job in fitting) else []:
            job = jobs[position]
            stopped = tokens[-1] in (self.generation.stop_token_ids or ())
            text = self._stop.response_text(job.prompt, tokens[:-1] if stopped else tokens)
            reason = "stop" if stopped or self._stop.reached(tokens) else "length"
            lowered = job.max_tokens if job.max_tokens < self.max_tokens else None
            yield position, Completion(text, reason, len(tokens), lowered)

    def _jobs(self, requests: Sequence[Request]) -> list[Job]:
        jobs: list[Job] = []
        limit, context = self.max_tokens, self.generation.context
        for position, (problem, seed, needed) in enumerate(requests):
            if not jobs or problem is not requests[position - 1].problem:
                [prompt] = self.prompting.token_ids([self.prompting.prompt(problem)], self._tokenizer)
            jobs.append(Job(position, prompt, min(limit, context - len(prompt)) if context else limit, seed, needed))
        return jobs

    def _generate(self, jobs: list[Job]) -> Iterator[Reply]:
        settings, copies = self.engine_settings, self.options.data_parallel_size
        if settings.generation.backend == "vllm" or copies > 1:
            yield from replicas.generate(settings, jobs, copies)
            return
        from tinyv_eval.engines import transformers_engine

        try:
            yield from transformers_engine.generate(settings, jobs)
        except torch.OutOfMemoryError:
            raise TinyVError("The GPU's memory ran out. Run the command again with a lower batch_size.") from None


def _config_and_tokenizer(model: str, files: ModelFiles) -> tuple[Any, Any]:
    revision = files.revision if files.tokenizer == files.base else None
    try:
        config = AutoConfig.from_pretrained(files.base, revision=files.revision, trust_remote_code=False)
        tokenizer = AutoTokenizer.from_pretrained(files.tokenizer, revision=revision, trust_remote_code=False)
    except ValueError as error:
        raise TinyVError(f"{model} can't be loaded: {error}") from error
    return config, tokenizer


def _backend(options: EvalOptions, files: ModelFiles, config: Any) -> tuple[str, str]:
    """An adapter is never merged for vLLM's sake: 16 bits would round away the small updates of RL."""
    backend, place = choose_backend(options.backend, "backend")
    if backend == "vllm" and files.adapter:
        from tinyv_eval.engines.adapters import beyond_vllm

        if feature := beyond_vllm(files.adapter, config):
            logger.warning("vLLM can't apply an adapter with %s, so transformers runs it, which is slower.", feature)
            backend, place = choose_backend("transformers", "backend")
    gpus = torch.cuda.device_count()
    if options.tensor_parallel_size > 1 and backend != "vllm":
        raise TinyVError("tensor_parallel_size needs vLLM, and the back end is transformers. Use data_parallel_size.")
    needed = options.tensor_parallel_size * options.data_parallel_size
    if 0 < gpus < needed:
        raise TinyVError(f"tensor_parallel_size × data_parallel_size is {needed}, and only {gpus} GPUs are visible.")
    return backend, place


def _dtype(options: EvalOptions, config: Any) -> str:
    if options.dtype != "auto":
        return options.dtype
    if not torch.cuda.is_available():
        return "float32"
    return "float16" if config.dtype == torch.float16 else "bfloat16"

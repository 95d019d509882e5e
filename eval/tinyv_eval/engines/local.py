"""A model whose files are at hand. Both engines get the same tokens, and their replies are decoded in one way."""

import hashlib
import logging
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoTokenizer

from tinyv.data.problems import Problem
from tinyv.runtime.engines import choose_backend
from tinyv.stop_strings import StopStrings
from tinyv.types import TinyVError
from tinyv_eval.engines import replicas
from tinyv_eval.engines.jobs import EngineSettings, Job, Reply, Request
from tinyv_eval.engines.policy import ModelFiles, PolicySettings, stop_token_ids
from tinyv_eval.samples import PROMPT_TOO_LONG, Completion
from tinyv_eval.settings import EvalOptions

logger = logging.getLogger(__name__)


class LocalModel:
    def __init__(self, model: str, options: EvalOptions) -> None:
        backend, place = choose_backend(options.backend, "backend")
        _check_parallelism(options, backend)
        files = ModelFiles.find(model, options.revision)
        self.policy = PolicySettings.of(files.policy_file, options)
        self._prompting = prompting = self.policy.prompting
        config, tokenizer = _config_and_tokenizer(model, files)
        self._tokenizer = prompting.prepare(tokenizer)
        self._stop = StopStrings(prompting.stop_strings, tokenizer)
        self._options = options
        self._context: int | None = getattr(config.get_text_config(), "max_position_embeddings", None)
        self.engine_settings = EngineSettings(
            backend=backend,
            model=files.base,
            revision=files.revision,
            adapter=files.adapter,
            dtype=_dtype(options, config),
            stop_token_ids=sorted(self.policy.stop_token_ids or stop_token_ids(files, tokenizer, config, prompting)),
            stop_strings=self._stop if prompting.stop_strings else None,
            temperature=options.temperature,
            top_p=options.top_p,
            top_k=options.top_k,
            min_p=options.min_p,
            batch_size=options.batch_size,
            tensor_parallel_size=options.tensor_parallel_size,
            gpu_memory_utilization=options.gpu_memory_utilization,
        )
        self.description = f"{model}, {place}, {self.engine_settings.dtype}"
        self.identity: dict[str, Any] = {
            "name": model,
            "weights": files.fingerprint,
            "base": files.base if files.adapter else None,
            "folder": str(Path(model).resolve()) if Path(model).is_dir() else None,
            "step": self.policy.step,
        }
        self.generation: dict[str, Any] = {
            "backend": backend,
            "dtype": self.engine_settings.dtype,
            "context": self._context,
            **self.policy.generation(),
            "chat_template_sha256": hashlib.sha256(str(self._tokenizer.chat_template).encode()).hexdigest(),
            "stop_token_ids": self.engine_settings.stop_token_ids,
        }

    def prompt_text(self, problem: Problem) -> str:
        return self._prompting.as_seen(self._prompting.prompt(problem), self._tokenizer)

    def complete(self, requests: Sequence[Request]) -> Generator[tuple[int, Completion], None, None]:
        jobs = self.jobs(requests)
        if too_long := [job.position for job in jobs if job.max_tokens < 1 and job.needed]:
            logger.warning("The prompts of %d samples fill the context of %d tokens.", len(too_long), self._context)
            yield from ((position, Completion("", PROMPT_TOO_LONG)) for position in too_long)
        jobs = [job for job in jobs if job.max_tokens >= 1]
        prompts = {job.position: job.prompt for job in jobs}
        for position, tokens in self._generate(jobs) if any(job.needed for job in jobs) else []:
            stopped = tokens[-1] in self.engine_settings.stop_token_ids
            text = self._stop.response_text(prompts[position], tokens[:-1] if stopped else tokens)
            reason = "stop" if stopped or self._stop.reached(tokens) else "length"
            yield position, Completion(text, reason, len(tokens))

    def jobs(self, requests: Sequence[Request]) -> list[Job]:
        jobs: list[Job] = []
        for position, (problem, seed, needed) in enumerate(requests):
            if not jobs or problem is not requests[position - 1].problem:
                [prompt] = self._prompting.token_ids([self._prompting.prompt(problem)], self._tokenizer)
            room = self._context - len(prompt) if self._context else self._options.max_tokens
            jobs.append(Job(position, prompt, min(self._options.max_tokens, room), seed, needed))
        return jobs

    def _generate(self, jobs: list[Job]) -> Iterator[Reply]:
        settings, copies = self.engine_settings, self._options.data_parallel_size
        if settings.backend == "vllm" or copies > 1:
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


def _check_parallelism(options: EvalOptions, backend: str) -> None:
    gpus = torch.cuda.device_count()
    if options.tensor_parallel_size > 1 and backend != "vllm":
        raise TinyVError("tensor_parallel_size needs vLLM, and the back end is transformers.")
    needed = options.tensor_parallel_size * options.data_parallel_size
    if 0 < gpus < needed:
        raise TinyVError(f"tensor_parallel_size × data_parallel_size is {needed}, and only {gpus} GPUs are visible.")


def _dtype(options: EvalOptions, config: Any) -> str:
    if options.dtype != "auto":
        return options.dtype
    if not torch.cuda.is_available():
        return "float32"
    return "float16" if config.dtype == torch.float16 else "bfloat16"

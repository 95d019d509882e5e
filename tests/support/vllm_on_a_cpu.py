"""What real vLLM lacks on a CPU for training with it, and a record of what the trainer does with its engine."""

import tempfile
import zlib
from contextlib import ExitStack, contextmanager
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from vllm.model_executor.layers import utils
from vllm.platforms import current_platform
from vllm.v1.worker.cpu_worker import CPUWorker

WATCHED = "model.layers.1.mlp.down_proj"

# The CPU back end repacks linear weights, after which no weight sync can replace them.
utils.dispatch_cpu_unquantized_gemm = lambda layer, remove_weight: setattr(
    layer, "cpu_linear", torch.nn.functional.linear
)


class WeightsFromFile:
    """For a server's --worker-extension-cls. A file takes the place of NCCL."""

    def load_file(self, path):
        self.model_runner.model.load_weights(load_file(path).items())


def _send_as_file(client, metadata, weights):
    with tempfile.NamedTemporaryFile() as file:
        save_file({name: weight.clone() for name, weight in weights}, file.name)
        client._post(f"{client.base_url}/collective_rpc", json={"method": "load_file", "args": [file.name]})


def _engine(return_sampling_mask=False, **settings):
    """Only vLLM's runner for GPUs returns each token's candidates. Here they are its likeliest that a filter left."""
    from vllm import LLM

    llm = LLM(enforce_eager=True, **settings)
    real = llm.generate

    def generate(prompts, sampling_params, **keywords):
        sampling_params.logprobs = 20
        requests = real(prompts, sampling_params, **keywords)
        for [output] in (request.outputs for request in requests):
            tops = list(zip(output.token_ids, output.logprobs, strict=True))
            candidates = [[token for token, each in top.items() if each.logprob > -1000] for _, top in tops]
            output.sampling_mask = SimpleNamespace(token_ids=candidates)
            output.logprobs = [{token: top[token]} for token, top in tops]
        return requests

    if return_sampling_mask:
        # vLLM then checks each request as such an engine does.
        llm.llm_engine.input_processor.model_config.return_sampling_mask = True
        llm.generate = generate
    return llm


def let_vllm_train(dtype="float32"):
    import trl.generation.vllm_generation as generation

    generation.LLM = partial(_engine, dtype=dtype)
    generation.VLLMClient.init_communicator = lambda client, device: None
    generation.VLLMClient.update_named_params = _send_as_file
    type(current_platform).is_sleep_mode_available = lambda _: True


class EngineWatch:
    """Of a colocated engine. A CPU worker ignores sleep, so here sleep destroys its weights, as it does on a GPU."""

    def __init__(self):
        self.report = {"events": [], "weight_errors": [], "base_weights": [], "request_seeds": []}

    def note(self, event):
        if self.report["events"][-1:] != [event]:
            self.report["events"].append(event)

    def sleeping(self):
        def sleep(worker, level):
            self.note("sleep")
            for weight in worker.model_runner.model.parameters():
                weight.data.fill_(torch.nan)

        return patch.multiple(CPUWorker, sleep=sleep, wake_up=lambda _, tags: self.note(f"wake:{','.join(tags)}"))

    @contextmanager
    def watching(self, trainer):
        llm = trainer.vllm_generation.llm
        served = llm.llm_engine.model_executor.driver_worker.model_runner.model

        self.report["most_sequences"] = llm.llm_engine.vllm_config.scheduler_config.max_num_seqs

        def before_generating():
            self.note("generate")
            ours = served.get_submodule(WATCHED)
            base, merged = _trained_weight(trainer)
            self.report["base_weights"].append(zlib.crc32(base.numpy().tobytes()))
            expected = merged.chunk(ours.tp_size, dim=1)[ours.tp_rank].to(ours.weight.dtype)
            self.report["weight_errors"].append((ours.weight - expected).abs().max().item())
            # As the model runner for GPUs draws them.
            self.report["request_seeds"].append(np.random.randint(2**31))

        with ExitStack() as spies:
            for owner, name, action in [
                (llm, "generate", before_generating),
                (served, "load_weights", partial(self.note, "sync")),
                (trainer.producer.grader.grading, "start", partial(self.note, "grade")),
                (trainer, "_get_per_token_logps_and_entropies", partial(self.note, "train")),
            ]:
                spies.enter_context(patch.object(owner, name, _after(action, getattr(owner, name))))
            yield


def _after(action, real):
    def call(*arguments, **keywords):
        action()
        return real(*arguments, **keywords)

    return call


@torch.no_grad()
def _trained_weight(trainer):
    """Without the adapter, and with it."""
    layer = next(module for name, module in trainer.model.named_modules() if name.endswith(WATCHED))
    with trainer.vllm_generation._dist.gather_params(list(layer.parameters())):
        base = layer.weight.to(torch.float32, copy=True)
        if not hasattr(layer, "lora_A"):
            return base, base
        return base, base + layer.lora_B["default"].weight @ layer.lora_A["default"].weight * layer.scaling["default"]

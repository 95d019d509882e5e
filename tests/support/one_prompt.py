"""What the engine is really given for one problem in training, in validation and in `tinyv eval`.

As a program, it does this on real vLLM: `python -m support.one_prompt FOLDER`.
"""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

from tokenizers.processors import TemplateProcessing
from transformers import AutoTokenizer, Qwen2ForCausalLM

from support.tiny_models import tiny_network, tiny_tokenizer
from support.toy_task import SETTINGS, as_flags, save_problems, verdicts
from tinyv.cli import main
from tinyv_eval import read_samples
from tinyv_eval.engines import transformers_engine

STOPS = [*"abcdefghijklmnopqrstuvwxyz", "</answer>"]
MOST_TOKENS = 48
# Each with the text that the model must see.
CASES = {
    "chat": (
        {"system_prompt": "Be brief.", "instruction": "Box it."},
        "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nWhat is {2}? Box it.<|im_end|>\n"
        "<|im_start|>assistant\n",
    ),
    "base": (
        {"prompt_template": "Use \\boxed{}.\nUser: {question}\nAssistant:"},
        "<|endoftext|>Use \\boxed{}.\nUser: What is {2}?\nAssistant:",
    ),
}


def save_model(folder, case):
    """Random, with weights so large that its output depends on all of its prompt. Its tokenizer adds a first token."""
    tokenizer = tiny_tokenizer()
    opening = "<|endoftext|>", tokenizer.convert_tokens_to_ids("<|endoftext|>")
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(f"{opening[0]} $A", special_tokens=[opening])
    tokenizer.chat_template = tokenizer.chat_template if case == "chat" else None
    tokenizer.save_pretrained(folder)
    tiny_network(tokenizer, initializer_range=0.3).save_pretrained(folder)
    return folder


def check(folder, case, backend):
    settings, text = CASES[case]
    model = save_model(folder / "model", case)
    problem = save_problems(folder / "one.jsonl", [{"problem": "What is {2}?", "answer": "2"}])
    run = {name: value for name, value in SETTINGS.items() if name != "instruction"} | settings
    run |= {"model_name_or_path": model, "dataset_name": problem, "validation_benchmarks": problem}
    run |= {"output_dir": folder / "run", "verifier_setup": "rule_only", "use_vllm": backend == "vllm"}
    run |= {
        "prompts_per_rollout": 1,
        "max_steps": 1,
        "eval_steps": 1,
        "save_strategy": "no",
        "skip_zero_advantage": False,
    }
    run |= {"stop_strings": STOPS, "max_completion_length": MOST_TOKENS, "mask_truncated_completions": True}
    calls = []
    with ExitStack() as spies:
        for spy in (_vllm_spies if backend == "vllm" else _transformers_spies)(calls):
            spies.enter_context(spy)
        assert main(["train", *as_flags(run)]) == 0
        evaluation = {"model": folder / "run", "benchmarks": problem, "out": folder / "eval", "backend": backend}
        evaluation |= {"max_tokens": MOST_TOKENS, "gpu_memory_utilization": 0.1, "temperature": 2}
        assert main(["eval", *as_flags(evaluation | ({"top_k": 1} if case == "chat" else {"min_p": 1}))]) == 0

    training, [validation], [evaluated] = calls
    expected = AutoTokenizer.from_pretrained(model).encode(text, add_special_tokens=False)
    assert [prompt for prompt, _ in [*training, validation, evaluated]] == [expected] * 6
    # top_k and min_p left only the greedy choice, and the engine itself stops at the same string.
    assert validation == evaluated and len(evaluated[1]) < MOST_TOKENS
    [sample] = read_samples(folder / "eval")
    assert sample.finish_reason == "stop"
    rows = verdicts(folder / "run")
    assert not any(row["cut_off"] for row in rows) and len({row["tokens"] for row in rows}) > 1
    assert max(row["tokens"] for row in rows) == max(len(completion) for _, completion in training)
    for response in [sample.response, *(row["response"] for row in rows)]:
        assert not any(stop in response[:-1] for stop in STOPS)
    assert sample.response[-1] in STOPS


def _transformers_spies(calls):
    real = Qwen2ForCausalLM.generate

    def generate(model, input_ids, attention_mask, **keywords):
        output = real(model, input_ids=input_ids, attention_mask=attention_mask, **keywords)
        rows = zip(input_ids, attention_mask.bool(), output[:, input_ids.shape[1] :], strict=True)
        calls.append([(prompt[mask].tolist(), completion.tolist()) for prompt, mask, completion in rows])
        return output

    yield patch.object(Qwen2ForCausalLM, "generate", generate)
    yield patch.object(transformers_engine, "generate", _evaluation_spy(transformers_engine.generate, calls))


def _vllm_spies(calls):
    from vllm import LLM

    from tinyv_eval.engines import replicas, vllm_engine

    real = LLM.generate

    def generate(engine, *arguments, **keywords):
        outputs = real(engine, *arguments, **keywords)
        calls.append([(list(output.prompt_token_ids), list(output.outputs[0].token_ids)) for output in outputs])
        return outputs

    yield patch.object(LLM, "generate", generate)
    # In this process, which saves importing vLLM again.
    yield patch.object(replicas, "generate", _evaluation_spy(vllm_engine.generate, calls))


def _evaluation_spy(real, calls):
    def generate(settings, jobs, *_):
        replies = list(real(settings, jobs))
        calls.append([(jobs[position].prompt, tokens) for position, tokens in replies])
        return replies

    return generate


if __name__ == "__main__":
    from support.vllm_on_a_cpu import let_vllm_train

    os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
    let_vllm_train()
    for name in CASES:
        check(Path(sys.argv[1]) / name, name, "vllm")

"""A trainer's data, validation sets and tokenizer, which are read and checked before any weights load."""

from typing import Any, NamedTuple

from transformers import AutoConfig, AutoTokenizer

from tinyv_trl.config.grpo import TinyVGRPOConfig
from tinyv_trl.data.training_data import TrainingData, screened, training_data
from tinyv_trl.planning.preflight import check_context, context_length, rollout_context
from tinyv_trl.rollout.validation import Validation
from tinyv_trl.run.ranks import on_every_rank


class Inputs(NamedTuple):
    """The tokenizer has the run's chat template."""

    data: TrainingData
    validation: Validation
    tokenizer: Any


def read_inputs(model: Any, args: TinyVGRPOConfig, train_dataset: Any, eval_dataset: Any, tokenizer: Any) -> Inputs:
    name = model if isinstance(model, str) else model.config.name_or_path
    source = {"revision": (args.model_init_kwargs or {}).get("revision"), "trust_remote_code": args.trust_remote_code}
    context = context_length(AutoConfig.from_pretrained(name, **source) if isinstance(model, str) else model.config)
    tokenizer = tokenizer or AutoTokenizer.from_pretrained(name, padding_side="left", truncation_side="left", **source)
    whole = training_data(train_dataset, tokenizer, args)
    check_context(vars(args), whole.longest_prompt, context)
    context = rollout_context(vars(args), context)
    validation = on_every_rank(lambda: Validation(args, whole.prompts.prompting, tokenizer, context, eval_dataset))
    data = on_every_rank(lambda: screened(whole, validation.whole_sets, args))
    if args.process_index == 0:
        data.prompts.announce(data.dataset[0]["prompt"], tokenizer, validation.sets)
    if args.use_vllm and not args.vllm_max_model_length:
        # vLLM would otherwise demand memory for the model's whole context.
        needed = max(data.longest_prompt, validation.longest_prompt) + args.max_completion_length
        args.vllm_max_model_length = min(needed, context or needed)
    return Inputs(data, validation, tokenizer)

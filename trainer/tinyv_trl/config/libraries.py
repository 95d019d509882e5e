"""The optional libraries that a run's settings need. transformers would miss some only after loading."""

from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from transformers import Trainer
from transformers.integrations import INTEGRATION_TO_CALLBACK, get_available_reporting_integrations

from tinyv.types import TinyVError
from tinyv_trl.config.grpo import TinyVGRPOConfig


def missing_libraries(args: TinyVGRPOConfig, quantization: Any = None) -> list[str]:
    """A sentence for each. A dry run may be on another machine than the run, so there they are only warnings."""
    loading = args.model_init_kwargs or {}
    attention = str(loading.get("attn_implementation"))
    needed = [
        ("use_vllm", "vllm", args.use_vllm),
        ("use_liger_kernel", "liger_kernel", args.use_liger_kernel),
        ("attn_implementation", "flash_attn", attention == "flash_attention_2"),
        ("attn_implementation", "kernels", "/" in attention),
        ("use_kernels", "kernels", loading.get("use_kernels")),
        ("Loading in 4 or 8 bits", "bitsandbytes", getattr(quantization, "quant_method", None) == "bitsandbytes"),
    ]
    missing = [(setting, library) for setting, library, asked in needed if asked and find_spec(library) is None]
    for name in args.report_to:
        if name not in INTEGRATION_TO_CALLBACK:
            raise TinyVError(f"report_to has {name!r}, which is not one of {', '.join(INTEGRATION_TO_CALLBACK)}.")
        if name not in get_available_reporting_integrations():
            missing.append(("report_to", name))
    sentences = [f"{setting} needs {library}, which is not installed." for setting, library in missing]
    try:
        # Some optimizers are chosen only with the model, and say so once their library is found.
        with suppress(ValueError):
            Trainer.get_optimizer_cls_and_kwargs(args)
    except ImportError as error:
        sentences.append(f"optim {args.optim.value} needs a library that is not installed: {error}")
    return sentences

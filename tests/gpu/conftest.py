"""Each test gives its figures to `record_property` before it asserts, so that a failed run still has its table."""

import gc
import shutil
from importlib.util import find_spec

import pytest
import torch
from reward_share import make_tokenizer, random_model, save_judge

from gpu.made_up import MIXED, groups
from gpu.sizes import LARGE, ON_GPU, SMALL, TOKENIZER_SIZE
from tinyv.runtime.engines import library_versions

if not ON_GPU:
    import engines.conftest  # noqa: F401  It hides any GPU, and sets what vLLM needs on a CPU.


def pytest_configure():
    if ON_GPU and not torch.cuda.is_available():
        raise pytest.UsageError(f"torch {torch.__version__} finds no GPU. `make test-engines` runs these on a CPU.")


@pytest.fixture(autouse=True)
def offline_on_a_free_gpu(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    gc.collect()
    torch.cuda.empty_cache()


@pytest.fixture(scope="session")
def needs_vllm():
    if find_spec("vllm") is None:
        pytest.skip("vLLM is not installed")


@pytest.fixture(scope="session")
def tokenizer():
    return make_tokenizer([pair for group in groups(8, MIXED) for pair in group], TOKENIZER_SIZE)


@pytest.fixture(scope="session")
def models(tmp_path_factory, tokenizer):
    """A folder with `small` and `large` policies and a `judge`, in bfloat16. pytest would keep their 22 GB."""
    folder = tmp_path_factory.mktemp("models")
    torch.manual_seed(0)
    for name, shape in {"small": SMALL, "large": LARGE}.items():
        random_model(shape, tokenizer).to(torch.bfloat16).save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
    save_judge(SMALL, tokenizer, folder / "judge")
    yield folder
    shutil.rmtree(folder)


def pytest_terminal_summary(terminalreporter):
    outcomes = ("passed", "failed", "error", "skipped")
    reports = [each for outcome in outcomes for each in terminalreporter.stats.get(outcome, [])]
    machine = f"{torch.cuda.get_device_name()}, CUDA {torch.version.cuda}" if ON_GPU else "A CPU, not these sizes"
    versions = ", ".join(f"{name} {version}" for name, version in library_versions().items())
    lines = [f"{machine}; {versions}", "", "| Measured | Result | Test |", "|---|---|---|"]
    for report in sorted((each for each in reports if "tests/gpu/" in each.nodeid), key=lambda each: each.nodeid):
        reason = report.longrepr[-1].removeprefix("Skipped: ") if report.skipped else "None"
        for name, figure in getattr(report, "user_properties", None) or [(report.head_line, reason)]:
            lines.append(f"| {name} | {figure} | {report.outcome} |")
    terminalreporter.section("for docs/measurements.md" if ON_GPU else "tests/gpu at toy sizes")
    terminalreporter.write_line("\n".join(lines))

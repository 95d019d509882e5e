import pytest

from support.stand_in import write_sums
from tinyv.runtime.engines import library_versions

VERSIONS = library_versions()


@pytest.fixture(autouse=True)
def quick_starts(monkeypatch):
    """Starting the rule's workers and looking up versions would otherwise be most of a small evaluation's time."""
    monkeypatch.setattr("tinyv.rules.checker.default_worker_count", lambda: 1)
    for module in ("provenance", "harness.evaluation", "harness.regrading"):
        monkeypatch.setattr(f"tinyv_eval.{module}.library_versions", VERSIONS.copy)


@pytest.fixture
def sums(tmp_path):
    return write_sums(tmp_path / "sums.jsonl")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"

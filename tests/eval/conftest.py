import pytest

from support.stand_in import write_sums


@pytest.fixture
def sums(tmp_path):
    return write_sums(tmp_path / "sums.jsonl")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"

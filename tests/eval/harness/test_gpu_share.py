import pytest

from tinyv import TinyVError
from tinyv_eval.engines.gpu_share import GIB, share_that_fits


@pytest.fixture
def gpu_of_24(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    return lambda used_gib: monkeypatch.setattr("torch.cuda.mem_get_info", lambda _: ((24 - used_gib) * GIB, 24 * GIB))


@pytest.mark.parametrize(("used_gib", "wanted"), [(0.4, 0.95), (12, 0.3)])
def test_a_share_that_fits_is_kept(gpu_of_24, caplog, used_gib, wanted):
    gpu_of_24(used_gib)
    assert share_that_fits(wanted) == wanted
    assert not caplog.text


def test_a_judge_keeps_room_for_its_batches(gpu_of_24, caplog):
    gpu_of_24(4)
    assert share_that_fits(0.8) == 18 / 24
    assert "4.0 of the GPU's 24.0 GiB are in use, so the policy gets 18.0" in caplog.text


def test_a_full_gpu_is_named_as_the_cause(gpu_of_24):
    gpu_of_24(23)
    with pytest.raises(TinyVError, match=r"23\.0 of the GPU's 24\.0 GiB are in use.*tinyv regrade"):
        share_that_fits(0.8)

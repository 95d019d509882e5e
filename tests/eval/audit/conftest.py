import pytest

from support.audits import Audit


@pytest.fixture
def audit(tmp_path):
    return Audit(tmp_path)

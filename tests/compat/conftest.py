import json
import re
import shutil
from pathlib import Path

import pytest

from compat.scenario import every_model

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.json"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    """The files as a release wrote them. Not to be changed by tests."""
    return request.param


@pytest.fixture
def released(release):
    return json.loads((release / "surface.json").read_text())


@pytest.fixture
def server(chat_server):
    return chat_server(every_model)


@pytest.fixture(autouse=True)
def in_a_copy(release, server, tmp_path, monkeypatch):
    shutil.copytree(release, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    # An evaluation is bound to its policy's server, whose port is another one in each test.
    for path in Path("evals").glob("*/settings.json"):
        path.write_text(re.sub(r"http://127\.0\.0\.1:\d+/v1", server.url, path.read_text()))

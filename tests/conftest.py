import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder with paper/, pairs/ and rollouts/, which the project may not ship."""
    folder = os.environ.get("TINYV_TEST_DATA")
    if not folder:
        pytest.skip("TINYV_TEST_DATA does not name the folder of public test data (see CONTRIBUTING.md)")
    return Path(folder)


@pytest.fixture
def paper_data(shared_data, monkeypatch):
    """The paper's files, found by name without a download."""
    monkeypatch.setenv("TINYV_DATA_DIR", str(shared_data / "paper"))
    return shared_data / "paper"


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A random two-layer Qwen2 chat model. Not to be changed by tests."""
    from support.tiny_models import save_tiny_model

    return save_tiny_model(tmp_path_factory.mktemp("tiny_model"))


@pytest.fixture(scope="session")
def toy_policy(tmp_path_factory):
    from support.toy_task import save_policy

    return save_policy(tmp_path_factory.mktemp("toy_policy"))


@pytest.fixture
def light_judge(tmp_path, monkeypatch):
    """The folder of a local judge whose process is real, and which accepts any answer with the reference's digits."""
    stand_in = Path(__file__).parent / "support/without_weights"
    monkeypatch.setenv("PYTHONPATH", str(stand_in), prepend=os.pathsep)
    (tmp_path / "config.json").write_text("{}")
    return str(tmp_path)


@pytest.fixture
def chat_server(monkeypatch):
    """Starts loopback servers: `chat_server(reply)`, with `reply` as support.fake_server describes."""
    from support.fake_server import FakeServer

    monkeypatch.setattr("tinyv.judge.judge.PAUSE_BEFORE_A_LAST_TRY", 0)
    servers = []

    def start(reply, **settings):
        servers.append(FakeServer(reply, **settings))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("TINYV_FAIL_ON_SKIP") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED

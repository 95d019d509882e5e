import shutil

import pytest

from support.browser import Browser


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    started = Browser(tmp_path_factory.mktemp("profile"))
    yield started
    started.close()

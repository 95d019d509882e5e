import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tinyv import TinyVError
from tinyv.data import downloads
from tinyv.data.downloads import PAPER_FILES, paper_file

CONTENT = b"the published bytes"


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A loopback server in the place of the paper's repository. `site.requests` are the paths asked for."""

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *arguments):
            server.requests.append(self.path)

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path))
    server.requests, server.file = [], tmp_path / "published.json"
    server.file.write_bytes(CONTENT)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setattr(downloads, "PAPER_URL", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setitem(PAPER_FILES, "ours.json", ("published.json", hashlib.sha256(CONTENT).hexdigest()))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for variable in ("TINYV_DATA_DIR", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(variable, raising=False)
    yield server
    server.shutdown()
    server.server_close()


def test_many_askers_make_one_download(site):
    with ThreadPoolExecutor(4) as pool:
        assert [path.read_bytes() for path in pool.map(paper_file, ["ours.json"] * 4)] == [CONTENT] * 4
    assert site.requests == ["/published.json"]


def test_the_data_folder_is_read_first(site, tmp_path, monkeypatch):
    monkeypatch.setenv("TINYV_DATA_DIR", str(tmp_path))
    (tmp_path / "ours.json").write_text("mine")
    assert paper_file("ours.json").read_text() == "mine"
    assert not site.requests


def test_offline_uses_the_cache_and_never_asks(site, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(TinyVError, match=r"(?s)HF_HUB_OFFLINE.*published\.json.*TINYV_DATA_DIR"):
        paper_file("ours.json")
    assert not site.requests
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    path = paper_file("ours.json")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert paper_file("ours.json") == path


def test_other_bytes_are_refused_and_not_kept(site):
    site.file.write_bytes(b"a login page")
    with pytest.raises(TinyVError, match="wrong SHA-256"):
        paper_file("ours.json")
    assert not (downloads.cache_dir() / "ours.json").exists()


def test_a_damaged_cache_is_replaced(site):
    paper_file("ours.json").write_bytes(CONTENT[:5])
    assert paper_file("ours.json").read_bytes() == CONTENT


def test_a_missing_download_says_where_to_put_the_file(site, tmp_path, monkeypatch):
    site.file.unlink()
    monkeypatch.setenv("TINYV_DATA_DIR", str(tmp_path))
    with pytest.raises(TinyVError) as error:
        paper_file("ours.json")
    assert f"{downloads.PAPER_URL}published.json elsewhere and save it as {tmp_path / 'ours.json'}" in str(error.value)


def test_the_pinned_hashes_are_those_of_the_papers_files(paper_data):
    present = [name for name in PAPER_FILES if (paper_data / name).is_file()]
    assert len(present) >= 7
    for name in present:
        assert hashlib.sha256((paper_data / name).read_bytes()).hexdigest() == PAPER_FILES[name][1]

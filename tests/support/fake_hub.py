"""A stand-in for the hub on loopback, which keeps the files of each commit."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from huggingface_hub import HfApi

REPO = "someone/policy"


class FakeHub:
    """`files` is the repository now. `commits` has what each commit added. Commits wait while `open` is clear."""

    def __init__(self):
        self.files, self.commits, self.paths = {}, [], []
        self.refuses = False
        self.open = threading.Event()
        self.open.set()
        hub = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                listing = [{"type": "file", "path": path, "size": 1, "oid": "0"} for path in hub.files]
                self.send(*(200, listing) if "/tree/" in self.path else (404, {}))

            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                hub.paths.append(self.path)
                self.send(*hub.answer(self.path, body))

            def send(self, status, content):
                data = json.dumps(content).encode()
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def answer(self, path, body):
        if "/preupload/" in path:
            files = json.loads(body)["files"]
            return 200, {"files": [{"path": f["path"], "uploadMode": "regular", "shouldIgnore": False} for f in files]}
        if "/commit/" not in path:
            return 200, {"url": f"{self.url}/{REPO}"}
        self.open.wait(60)
        if self.refuses:
            return 403, {"error": "The storage is full"}
        operations = [json.loads(line) for line in body.splitlines()]
        added = {
            each["value"]["path"]: base64.b64decode(each["value"]["content"])
            for each in operations
            if each["key"] == "file"
        }
        deleted = {each["value"]["path"] for each in operations if each["key"] == "deletedFile"}
        self.files = {name: content for name, content in self.files.items() if name not in deleted} | added
        self.commits.append(added)
        return 200, {"commitUrl": f"{self.url}/{REPO}/commit/{'0' * 40}", "commitOid": "0" * 40}

    def close(self):
        self.open.set()
        self._server.shutdown()
        self._server.server_close()


def hub_on_loopback(monkeypatch):
    """For a fixture: uploads go to the hub that it yields."""
    hub = FakeHub()
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", hub.url)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr("transformers.utils.hub._hf_api", HfApi(endpoint=hub.url, token=False))
    yield hub
    hub.close()

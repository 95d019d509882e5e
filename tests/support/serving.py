"""A real `tinyv serve` on loopback."""

import http.client
import json
import os
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path


class Served:
    def __init__(self, process, errors):
        self.process, self._errors = process, errors
        self.announcement = process.stdout.readline()
        assert self.announcement.startswith("Serving on"), self.said()
        self.url = self.announcement.split()[-1]
        self.port = int(self.url.rpartition(":")[2])

    def connection(self):
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120))

    def ask(self, path, body=None, **headers):
        """The status and the reply. Without a body it is a GET."""
        with self.connection() as connection:
            data = json.dumps(body) if isinstance(body, dict | list) else body
            connection.request("POST" if data else "GET", path, data, {"Content-Type": "application/json"} | headers)
            reply = connection.getresponse()
            return reply.status, json.load(reply)

    def health(self):
        return self.ask("/health")[1]

    def said(self):
        return Path(self._errors.name).read_text()


@contextmanager
def serving(*flags, key=None):
    command = [sys.executable, "-m", "tinyv", "serve", "--port", "0", *map(str, flags)]
    paths = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = {name: value for name, value in os.environ.items() if name != "TINYV_API_KEY"}
    environment |= {"PYTHONPATH": os.pathsep.join(paths)} | ({"TINYV_API_KEY": key} if key else {})
    with (
        tempfile.NamedTemporaryFile() as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True, env=environment) as process,
    ):
        try:
            yield Served(process, errors)
        finally:
            process.terminate()

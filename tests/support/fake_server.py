"""An OpenAI-compatible server on loopback, for injecting faults and for fast tests.

`reply(message, request)` gets the last message's text, or a plain prompt, and the request's body. It returns the
reply's text, a float (a judge's P(True), sent with log-probabilities), an int (an HTTP error), bytes (a raw body) or a
dict (a whole choice).
"""

import json
import math
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def graded(message):
    """The reference and the answer in a prompt with the general wording."""
    return tuple(re.search(f"<{tag}>(.*?)</{tag}>", message, re.DOTALL)[1] for tag in ("reference", "student"))


def same_digits(message, request):
    """A judge that passes the self-test, and accepts any answer with the reference's digits."""
    reference, answer = graded(message)
    return 0.9 if re.findall(r"\d+", reference) == re.findall(r"\d+", answer) else 0.1


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """Clients that time out hang up, which is no news."""


class FakeServer:
    def __init__(self, reply, models=("fake-judge",), keep_alive=False):
        self.reply = reply
        self.requests = []
        self.keys = []
        self.ports = []
        fake = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1" if keep_alive else "HTTP/1.0"

            def do_GET(self):
                self.send(200, {"object": "list", "data": [{"id": name, "object": "model"} for name in models]})

            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                fake.requests.append(request)
                fake.ports.append(self.client_address[1])
                fake.keys.append(self.headers["Authorization"])
                result = fake.reply(request.get("prompt") or request["messages"][-1]["content"], request)
                if isinstance(result, int):
                    self.send(result, {"error": {"message": f"refused the request of {self.headers['Authorization']}"}})
                else:
                    self.send(200, result if isinstance(result, bytes) else {"choices": [_choice(result, request)]})

            def send(self, status, body):
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(data)))
                self.send_header("Retry-After-Ms", "1")
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *arguments):
                pass

        self._server = _Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def _choice(result, request):
    if isinstance(result, dict):
        return result
    text = result if isinstance(result, str) else str(result >= 0.5)
    if "prompt" in request:
        return {"index": 0, "text": text, "finish_reason": "stop"}
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    if isinstance(result, float) and request.get("logprobs"):
        top = [{"token": "True", "logprob": math.log(result)}, {"token": "False", "logprob": math.log(1 - result)}]
        choice["logprobs"] = {"content": [{"token": text, "logprob": 0, "top_logprobs": top}]}
    return choice

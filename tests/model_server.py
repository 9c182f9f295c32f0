"""An OpenAI-compatible server on loopback that speaks real HTTP and does what a test tells it.

    with ModelServer(lambda request: verdict("A")) as server:
        server.queue(error(429, headers={"Retry-After": "0"}))   # these go first, then the function answers
        ...server.url, server.requests, server.most_at_once

A script returns a `Response`, or a string, which is sent as the content of a completion.
"""

import json
import re
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"prompt_tokens": 400, "completion_tokens": 20, "total_tokens": 420}


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    raw: bytes
    at: float = field(default_factory=time.monotonic)

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def text(self):
        """All the messages, joined."""
        return "\n".join(message["content"] for message in self.body["messages"])

    def part(self, name):
        """A part of the item as the default prompt shows it: question, context, answer, answer_a or answer_b."""
        found = re.search(rf"<({name}(?:-\w+)?)>\n(.*?)\n</\1>", self.body["messages"][-1]["content"], re.DOTALL)
        return found and found[2]


@dataclass
class Response:
    """`body` is bytes, or anything else as JSON. `drip` is the pause after each byte; `hang_up` sends nothing."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    drip: float = 0
    hang_up: bool = False


def completion(content, *, finish_reason="stop", usage=USAGE, model="stub-1", **message):
    choice = {"finish_reason": finish_reason, "message": {"role": "assistant", "content": content, **message}}
    return Response({"object": "chat.completion", "model": model, "choices": [choice], "usage": usage})


def verdict(label, reason="It is correct."):
    """The default reply for a label: A, B and tie name a winner, any other a verdict."""
    return json.dumps({"reason": reason, "winner" if label in ("A", "B", "tie") else "verdict": label})


def error(status, message="Something went wrong.", *, headers=None, **fields):
    return Response({"error": {"message": message, **fields}}, status, headers or {})


def prefers(word):
    """A script for a judge without bias: it picks, or passes, the answer that holds this word."""

    def script(request):
        if request.part("answer") is not None:
            return verdict("PASS" if word in request.part("answer") else "FAIL")
        return verdict("A" if word in request.part("answer_a") else "B")

    return script


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, script=lambda request: verdict("A"), *, delay=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.delay = script, delay
        self.requests = []
        self.at_once = self.most_at_once = 0
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self._queued = deque()
        self._lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def queue(self, *responses):
        self._queued.extend(responses)

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            self.at_once += 1
            self.most_at_once = max(self.most_at_once, self.at_once)
            queued = self._queued.popleft() if self._queued else None
        try:
            time.sleep(self.delay)
            response = self.script(request) if queued is None else queued
            return completion(response) if isinstance(response, str) else response
        finally:
            with self._lock:
                self.at_once -= 1


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # Tests kill the client mid-call.
            super().handle()

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.answer(Request(self.command, self.path, headers, raw))
        if response.hang_up:
            self.close_connection = True
            return
        body = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
        self.send_response(response.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(body),
            **response.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        for piece in [bytes([byte]) for byte in body] if response.drip else [body]:
            self.wfile.write(piece)
            time.sleep(response.drip)

    do_GET = do_DELETE = do_POST

    def log_message(self, *args):
        pass

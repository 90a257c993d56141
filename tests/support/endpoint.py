"""A scripted OpenAI-compatible endpoint on loopback."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG, DROP = object(), object()
USAGE = {"prompt_tokens": 100, "completion_tokens": 10}


@dataclass
class Reply:
    content: str = ""
    status: int = 200
    finish: str = "stop"
    usage: dict = field(default_factory=lambda: USAGE)
    body: str | None = None

    def text(self, model):
        if self.body is not None:
            return self.body
        if self.status != 200:
            return json.dumps({"error": {"message": self.content, "code": self.content}})
        choice = {"message": {"content": self.content}, "finish_reason": self.finish}
        return json.dumps({"model": model, "choices": [choice], "usage": self.usage})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = self.server.next_reply(
            request | {"headers": {k.lower(): v for k, v in self.headers.items()}}
        )
        if reply is HANG:
            self.server.closed.wait(60)
        elif reply is not DROP:
            body = reply.text(request["model"]).encode()
            self.send_response(reply.status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class Endpoint(ThreadingHTTPServer):
    """`script` lists the replies for each contract. The last of a list is repeated."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.requests = {}, []
        self.closed, self._lock = threading.Event(), threading.Lock()
        self.flags = ["--endpoint", f"http://127.0.0.1:{self.server_port}/v1", "--model", "first"]
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def next_reply(self, request):
        with self._lock:
            self.requests.append(request)
            replies = self.script[self.contracts[-1]]
            reply = replies.pop(0) if len(replies) > 1 else replies[0]
        if isinstance(reply, dict):
            return Reply(json.dumps(reply))
        return Reply(status=reply) if isinstance(reply, int) else reply

    @property
    def contracts(self):
        return [request["response_format"]["json_schema"]["name"] for request in self.requests]

    def given(self, contract):
        """The data of each call with this contract."""
        pairs = zip(self.contracts, self.requests, strict=True)
        return [json.loads(r["messages"][-1]["content"]) for name, r in pairs if name == contract]

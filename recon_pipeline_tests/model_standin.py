"""A chat-completions endpoint on loopback, for the unpatched OpenAI SDK."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


def agreeable(request):
    """A reply that fits the request's schema and finds nothing wrong."""

    def fill(schema):
        if "enum" in schema:
            return schema["enum"][0]
        match schema["type"]:
            case "object":
                return {name: fill(part) for name, part in schema["properties"].items()}
            case "array":
                return [fill(schema["items"])]
        return {"string": "fine", "boolean": True, "number": 1, "integer": 1}[schema["type"]]

    return fill(request["response_format"]["json_schema"]["schema"])


class ModelStandIn(ThreadingHTTPServer):
    """`answer` maps a request to an object, to raw text, or to an HTTP status with an optional message and code."""

    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.latency, self.finish_reason = agreeable, 0, "stop"
        self.requests, self.in_flight, self.most_in_flight = [], 0, 0
        self.lock = threading.Lock()
        self.env = {"OPENAI_BASE_URL": f"http://127.0.0.1:{self.server_port}/v1", "OPENAI_API_KEY": "sk-standin-secret"}
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, *_):
        """Tests kill clients in mid-call."""

    def stop(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(request)
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
        time.sleep(server.latency)
        answer = server.answer(request)
        with server.lock:
            server.in_flight -= 1
        if isinstance(answer, int | tuple):
            status, message, *code = answer if isinstance(answer, tuple) else (answer, "refused")
            body = {"error": {"message": message, "code": code[0] if code else None}}
        else:
            message = {"role": "assistant", "content": answer if isinstance(answer, str) else json.dumps(answer)}
            choice = {"index": 0, "finish_reason": server.finish_reason, "message": message}
            length = sum(len(message["content"]) for message in request["messages"])
            usage = {"prompt_tokens": 100 if length < 2_000 else length // 4, "completion_tokens": 20}
            status, body = 200, {"model": f"{request['model']}-2026-01-01", "choices": [choice], "usage": usage}
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            "retry-after-ms": 1,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def model(monkeypatch):
    server = ModelStandIn()
    for name, value in server.env.items():
        monkeypatch.setenv(name, value)
    yield server
    server.stop()

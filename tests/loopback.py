"""A mock of an OpenAI-compatible server, on loopback, that can misbehave. Its answers say nothing of any model."""

import hashlib
import json
import random
import re
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SENTENCE = "a warm funny story with sharp acting and a slow start that I liked more than most of its kind"
WORDS = SENTENCE.split()


@dataclass
class Call:
    body: dict
    headers: dict
    at: float

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]

    @property
    def purpose(self):
        return self.body["response_format"]["json_schema"]["name"]

    @property
    def schema(self):
        if "response_format" in self.body:
            return self.body["response_format"]["json_schema"]["schema"]
        return json.loads(self.prompt.rpartition("JSON schema: ")[2])

    @property
    def identity(self):
        return hashlib.sha256(json.dumps(self.body, sort_keys=True).encode()).hexdigest()

    @property
    def luck(self):
        """The same request always gets the same reply."""
        return random.Random(self.identity)


@dataclass
class Fault:
    """In place of a reply: an HTTP error, a hang, a dropped connection or a reply that is cut off."""

    status: int = 200
    message: str = "the server is unwell"
    headers: tuple = ()
    hang: float = 0
    drop: bool = False
    truncated: str | None = None


def fill(schema, luck):
    """Any value that follows the schema; text is at about its word limit."""
    if "enum" in schema:
        return luck.choice(schema["enum"])
    match schema["type"]:
        case "object":
            return {name: fill(part, luck) for name, part in schema["properties"].items()}
        case "array" if "enum" in schema["items"]:
            labels = schema["items"]["enum"]
            return luck.sample(labels, min(len(labels), schema.get("maxItems", len(labels))))
        case "array":
            return [fill(schema["items"], luck) for _ in range(max(1, schema.get("minItems", 1)))]
        case "integer":
            return luck.randint(schema.get("minimum", 0), schema.get("maximum", 5))
        case "boolean":
            return luck.random() < 0.5
        case _:
            return " ".join(luck.choices(WORDS, k=schema.get("maxLength", 84) // 7))


def at_random(call):
    return fill(call.schema, call.luck)


def by_slot(weights):
    """Always picks, and by slot alone."""

    def answer(call):
        reply = at_random(call)
        if "choice" in reply:
            labels = [label for label in call.schema["properties"]["choice"]["enum"] if label != "none"]
            reply["choice"] = call.luck.choices(labels, weights[: len(labels)])[0]
        return reply

    return answer


def rough_tokens(text):
    return len(re.findall(r"\w{1,8}|[^\w\s]{1,2}", text))


class Loopback(ThreadingHTTPServer):
    """`answer(call)` returns a dict to send as JSON, a text to send as it is, or a `Fault`."""

    daemon_threads = True
    request_queue_size = 512

    def __init__(self, answer=at_random, delay=lambda call: 0, tokens=rough_tokens):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.delay, self.tokens = answer, delay, tokens
        self.calls, self.in_flight, self.most_in_flight, self.lock = [], 0, 0, threading.Lock()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def mind(self, **settings):
        return {"kind": "llm", "model": "openai/mock", "api_base": self.url, "backoff": 0.01} | settings

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients are killed in mid-request on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_POST(self):
        server = self.server
        call = Call(json.loads(self.rfile.read(int(self.headers["content-length"]))), dict(self.headers), time.time())
        with server.lock:
            server.calls.append(call)
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
        try:
            answer = server.answer(call)
            time.sleep(server.delay(call) + getattr(answer, "hang", 0))
        finally:
            with server.lock:
                server.in_flight -= 1
        if not isinstance(answer, Fault):
            self._complete(call, json.dumps(answer) if isinstance(answer, dict) else answer, "stop")
        elif answer.truncated is not None:
            self._complete(call, answer.truncated, "length")
        elif answer.drop or answer.hang:
            self.close_connection = True
        else:
            self._send(answer.status, {"error": {"message": answer.message}}, answer.headers)

    def _complete(self, call, text, finish):
        usage = {"prompt_tokens": self.server.tokens(call.prompt), "completion_tokens": self.server.tokens(text or "")}
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish}
        usage["total_tokens"] = sum(usage.values())
        self._send(
            200, {"id": "mock", "object": "chat.completion", "model": "mock", "choices": [choice], "usage": usage}
        )

    def _send(self, status, content, headers=()):
        body = json.dumps(content).encode()
        self.send_response(status)
        for name, value in [("content-type", "application/json"), ("content-length", len(body)), *headers]:
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass

"""A mock of Anthropic's Messages API: the only thing that the tests fake.

A user message that holds `RUN: command` is answered with a Bash tool call; all else with text.
"""

import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def user_texts(self):
        messages = [m for m in self.body.get("messages", []) if m["role"] == "user"]
        return [block["text"] for m in messages for block in blocks(m) if block["type"] == "text"]


def blocks(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def wanted_command(body):
    last = [m for m in body.get("messages", []) if m["role"] == "user"][-1:]
    if not body.get("tools") or not last or blocks(last[0])[-1]["type"] == "tool_result":
        return None
    found = re.findall(r"RUN: (.*)", "\n".join(b.get("text", "") for b in blocks(last[0])))
    return found[-1] if found else None


def events(body, number):
    if command := wanted_command(body):
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}
    else:
        block = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": "The mock is done."}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": []}
    stop = {"stop_reason": "tool_use" if command else "end_turn"}
    return [
        {"type": "message_start", "message": {**message, "model": body.get("model"), "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(Request(self.path, headers, body))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in events(body, len(self.server.requests)):
            data = f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            self.server.flowing.wait(30)
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *args):
        pass


class Model(ThreadingHTTPServer):
    """Clear `flowing` to hold every answer after its first event."""

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.flowing = threading.Event()
        self.flowing.set()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, request, client_address):
        pass  # Agents hang up in mid-answer when they are stopped.

    def turns(self):
        """The agent's own requests, without side requests such as the one for a title."""
        return [request for request in self.requests if request.body.get("tools")]

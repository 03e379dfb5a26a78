"""A mock of the models' APIs: Anthropic's Messages, and OpenAI's Responses and Chat Completions.

A user message that holds `RUN: command` is answered with a call of the shell tool; all else with text.
"""

import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer

DONE = "The mock is done."
USAGE = {"input_tokens": 1, "output_tokens": 1}


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    server: "Model"
    content: bytes

    @property
    def messages(self):
        return self.body.get("messages") or self.body.get("input") or []

    @property
    def user_texts(self):
        return [text for message in self.messages if message.get("role") == "user" for text in texts(message)]

    @property
    def tools(self):
        offered = self.body.get("tools") or [tool for item in self.messages for tool in item.get("tools", [])]
        return re.findall(r'"name": "(\w+)"', json.dumps(offered))

    @property
    def command(self):
        """What the user's last message asks to run, unless that has been done."""
        for message in reversed(self.messages if self.tools else []):
            if re.search(r'"(tool_result|\w+_call_output|tool)"', json.dumps(message)):
                return None
            if message.get("role") == "assistant":
                return None
            said = "\n".join(texts(message)) if message.get("role") == "user" else ""
            if found := re.findall(r"RUN: (.*)", said) or [
                then for cue, then in self.server.cues.items() if cue in said
            ]:
                return found[-1]
        return None

    @property
    def reply(self):
        return next((text for cue, text in self.server.replies.items() if cue in "".join(self.user_texts)), DONE)


def texts(message):
    content = message["content"]
    return [content] if isinstance(content, str) else [block["text"] for block in content if "text" in block]


def arguments(request):
    background = {"run_in_background": True} if request.command.endswith("# in the background") else {}
    return json.dumps({"command": request.command, "description": "Run it", **background})


def messages(request, number):
    if request.command:
        tool = next(name for name in request.tools if name.lower() == "bash")
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": arguments(request)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": request.reply}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": [], "usage": USAGE}
    return [
        {"type": "message_start", "message": {**message, "model": request.body.get("model")}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if request.command else "end_turn"},
            "usage": USAGE,
        },
        {"type": "message_stop"},
    ]


def responses(request, number):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": request.reply}]}
    if request.command:
        code = f"await tools.exec_command({json.dumps({'cmd': request.command})})"
        item = {"type": "custom_tool_call", "name": "exec", "call_id": f"call_{number}", "input": code}
    response = {"id": f"resp_{number}", "usage": {**USAGE, "total_tokens": 2}}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": {"id": f"item_{number}", **item}},
        {"type": "response.completed", "response": response},
    ]


def completions(request, number):
    delta = {"content": request.reply}
    if request.command:
        function = {"name": "bash", "arguments": arguments(request)}
        delta = {"tool_calls": [{"index": 0, "id": f"call_{number}", "type": "function", "function": function}]}
    steps = [({"role": "assistant"}, None), (delta, None), ({}, "tool_calls" if request.command else "stop")]
    chunk = {"id": f"chat_{number}", "object": "chat.completion.chunk", "created": 1, "model": request.body["model"]}
    chunk["usage"] = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    return [{**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": end}]} for delta, end in steps]


STREAMS = {"/messages": messages, "streamRawPredict": messages, "/responses": responses, "/completions": completions}
COPILOT_MODEL = {
    "id": "gpt-5-mini",
    "object": "model",
    "version": "1",
    "preview": False,
    "name": "GPT-4.1",
    "vendor": "OpenAI",
    "model_picker_enabled": True,
    "is_chat_default": True,
    "policy": {"state": "enabled"},
    "supported_endpoints": ["/chat/completions"],
    "capabilities": {
        "type": "chat",
        "family": "gpt-4.1",
        "object": "model_capabilities",
        "tokenizer": "o200k_base",
        "limits": {"max_context_window_tokens": 900_000, "max_prompt_tokens": 800_000, "max_output_tokens": 16_000},
        "supports": {"streaming": True, "tool_calls": True},
    },
}
PAGES = {
    "/copilot_internal/user": {
        "login": "someone",
        "copilot_plan": "individual",
        "chat_enabled": True,
        "endpoints": {"api": "https://api.individual.githubcopilot.com"},
    },
    "/models/session": {
        "available_models": ["gpt-5-mini"],
        "selected_model": "gpt-5-mini",
        "session_token": "s",
        "expires_at": 1 << 32,
    },
    "/models": {"object": "list", "data": [COPILOT_MODEL]},
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.loads(content) if content.startswith(b"{") else {}
        request = Request(
            self.path, {name.lower(): value for name, value in self.headers.items()}, body, self.server, content
        )
        self.server.requests.append(request)
        path = self.path.partition("?")[0]
        stream = next((stream for ending, stream in STREAMS.items() if path.endswith(ending)), None)
        if answer := self.server.override(request):
            self.answer(*answer)
        elif stream:
            self.stream(stream(request, len(self.server.requests)))
        else:
            self.answer(200 if path in PAGES else 404, PAGES.get(path, {}))

    do_GET = do_POST

    def answer(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def stream(self, events):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.chunk(f"{name}data: {json.dumps(event)}\n\n".encode())
            self.server.flowing.wait(60)
        if "choices" in events[0]:
            self.chunk(b"data: [DONE]\n\n")
        self.chunk(b"")

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def log_message(self, *args):
        pass


class Model(ThreadingHTTPServer):
    """Clear `flowing` to hold every answer after its first event. `override` may give a status and a body."""

    def __init__(self, port=0, address="127.0.0.1", tls=None):
        super().__init__((address, port), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.replies = {}  # words in a conversation, and the text that ends its turns
        self.cues = {}  # words in a message, and the command that they call for
        self.override = lambda request: None
        self.flowing = threading.Event()
        self.flowing.set()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def server_bind(self):
        """Without the reverse look-up, which has no server to ask."""
        TCPServer.server_bind(self)
        self.server_port = self.server_address[1]

    def handle_error(self, request, client_address):
        pass  # Agents hang up in mid-answer when they are stopped.

    def turns(self):
        """The agent's own requests, without side requests such as the one for a title."""
        return [request for request in self.requests if request.tools]

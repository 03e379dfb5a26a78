"""A web server of the test's own."""

import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from urllib.parse import unquote


class Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append(self.path)
        if self.headers["Upgrade"]:
            self.answer(101, b"", Upgrade="websocket", Connection="Upgrade")
            while line := self.rfile.readline():
                self.wfile.write(line.upper())
        elif self.path.startswith("/redirect?"):
            self.answer(302, b"", Location=unquote(self.path.partition("?")[2]))
        elif self.server.files.exists():
            super().do_GET()
        else:
            size = len(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.server.headers.append(dict(self.headers))
            self.answer(200, json.dumps({"path": self.path, "size": size, "headers": dict(self.headers)}).encode())

    do_POST = do_GET

    def answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in {**headers, **({"Content-Length": len(body)} if status != 101 else {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


class Web(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, address, files, tls):
        super().__init__(address, partial(Handler, directory=files))
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.files, self.seen, self.headers = files, [], []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def server_bind(self):
        """Without the reverse look-up, which has no server to ask."""
        TCPServer.server_bind(self)
        self.server_port = self.server_address[1]

    def handle_error(self, request, client_address):
        pass  # Clients hang up, and refuse certificates.

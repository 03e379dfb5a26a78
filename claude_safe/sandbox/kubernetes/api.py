"""One namespace of a cluster, through the official client.

It speaks plain JSON, since the client's typed models take a second to load.
"""

import io
import json
import os
import selectors
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl, urlencode

import urllib3
import websocket
import yaml
from kubernetes import config as kubeconfig
from kubernetes.client import Configuration
from kubernetes.client.rest import RESTClientObject
from kubernetes.stream.ws_client import create_websocket

from claude_safe.config.schema import Kubernetes
from claude_safe.errors import Error, suggest

Object = dict[str, Any]
GROUPS = {"networkpolicies": "networking.k8s.io", "selfsubjectaccessreviews": "authorization.k8s.io"}
STDIN, STDOUT = b"\0", b"\1"  # an exec's channels
SECONDS = urllib3.Timeout(connect=10, read=30)


@contextmanager
def _reading(files: str) -> Iterator[None]:
    try:
        yield
    except (kubeconfig.ConfigException, yaml.YAMLError, OSError, ValueError) as error:
        raise Error(f"{files} cannot be used: {error}", "Check that `kubectl get pods` works.") from None


def endpoint(settings: Kubernetes) -> str:
    """A task stays where it was made, whichever context is current later."""
    files = os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
    files = os.pathsep.join(map(os.path.abspath, filter(None, files.split(os.pathsep))))
    with _reading(files):
        contexts, current = kubeconfig.list_kube_config_contexts(files)
    known, name = {one["name"]: one["context"] for one in contexts}, settings.context or current["name"]
    if name not in known:
        raise Error(f"There is no context '{name}'.", suggest(name, known, "Correct kubernetes.context."))
    namespace = settings.namespace or known[name].get("namespace") or "default"
    return urlencode({"context": name, "namespace": namespace, "files": files}, safe="/:@")


class Refused(Error):
    def __init__(self, status: int, message: str) -> None:
        remedies = {
            401: "Sign in to the cluster again.",
            403: "`claude-safe doctor` checks your permissions; docs/remote.md has the Role.",
        }
        super().__init__(f"The cluster refused: {message}", remedies.get(status, "Correct that, then try again."))
        self.status = status


class Api:
    def __init__(self, place: str) -> None:
        fields = dict(parse_qsl(place))
        self.context, self.namespace, self.configuration = fields["context"], fields["namespace"], Configuration()
        with _reading(fields["files"]):
            kubeconfig.load_kube_config(fields["files"], self.context, self.configuration)
        self.http = RESTClientObject(self.configuration).pool_manager

    def _url(self, path: str, query: Any = ()) -> str:
        kind = path.partition("/")[0]
        group = f"apis/{GROUPS[kind]}/v1" if kind in GROUPS else "api/v1"
        scope = "" if kind.startswith("self") else f"namespaces/{self.namespace}/"
        return f"{self.configuration.host}/{group}/{scope}{path}?{urlencode(query)}"

    def _headers(self) -> dict[str, str]:
        return {login["key"]: login["value"] for login in self.configuration.auth_settings().values()}

    def _unreachable(self, error: object) -> Error:
        remedy = f"Check that `kubectl --context {self.context} get pods` works."
        return Error(f"The cluster {self.context} cannot be reached.", remedy, [str(error)[-200:]])

    def text(self, method: str, path: str, body: Object | None = None, **query: str) -> str:
        headers = {**self._headers(), "Content-Type": "application/json"}
        try:
            answer = self.http.request(
                method,
                self._url(path, query),
                body and json.dumps(body),
                headers=headers,
                timeout=SECONDS,
                retries=False,
            )
        except urllib3.exceptions.HTTPError as error:
            raise self._unreachable(error) from None
        text: str = answer.data.decode(errors="replace")
        if answer.status >= 300:
            raise Refused(answer.status, json.loads(text).get("message", "") if text.startswith("{") else text[:200])
        return text

    def call(self, method: str, path: str, body: Object | None = None, unless: int = 0, **query: str) -> Object:
        """Empty after the status `unless`: 404 where it may be missing, 409 where it may exist."""
        try:
            return dict(json.loads(self.text(method, path, body, **query)))
        except Refused as refusal:
            if refusal.status != unless:
                raise
            return {}

    def items(self, kind: str, **selectors: str) -> list[Object]:
        return list(self.call("GET", kind, None, 0, **selectors).get("items") or [])

    @contextmanager
    def execute(self, pod: str, argv: list[str], patience: float) -> Iterator["Stream"]:
        query = [("stdin", "true"), ("stdout", "true"), *(("command", word) for word in argv)]
        url = self._url(f"pods/{pod}/exec", query).replace("http", "ws", 1)
        websocket.setdefaulttimeout(patience)
        try:
            connection = create_websocket(self.configuration, url, self._headers())
        except websocket.WebSocketBadStatusException as error:
            raise Refused(error.status_code, (error.resp_body or b"").decode(errors="replace")[:400]) from None
        except (websocket.WebSocketException, OSError) as error:
            raise self._unreachable(error) from None
        try:
            connection.settimeout(patience)
            yield Stream(connection)
        finally:
            connection.shutdown()


class Stream(io.RawIOBase):
    """An exec's stdout and stdin. One thread may read while others send."""

    def __init__(self, connection: websocket.WebSocket) -> None:
        self.connection = connection
        self.turn = threading.Lock()  # TLS breaks when two threads use it at once
        self.rest = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self.rest:
            self._await_data()
            with self._using():
                kind, message = self.connection.recv_data(control_frame=True)
            if kind == websocket.ABNF.OPCODE_CLOSE:
                return 0
            self.rest = message[1:] if kind == websocket.ABNF.OPCODE_BINARY and message.startswith(STDOUT) else b""
        size = min(len(buffer), len(self.rest))
        buffer[:size], self.rest = self.rest[:size], self.rest[size:]
        return size

    def _await_data(self) -> None:
        with self.turn:
            sock = self.connection.sock
            if not sock or (isinstance(sock, ssl.SSLSocket) and sock.pending()):
                return
        with selectors.DefaultSelector() as selector:
            selector.register(sock, selectors.EVENT_READ)
            if not selector.select(sock.gettimeout()):
                raise TimeoutError("it has gone silent")

    def send(self, data: bytes) -> None:
        with self._using():
            self.connection.send_binary(STDIN + data)

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self.turn:
                yield
        except websocket.WebSocketException as error:
            raise ConnectionError(str(error)) from None

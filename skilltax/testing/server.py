"""A model server on loopback that does what a script says."""

import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Self

from skilltax.core.wire import ModelRequest
from skilltax.testing.actions import Action, Call, Drop, Fail, Hang, LoadSkill, Say, Script, Shell
from skilltax.testing.replies import ScriptedReply, failure, reply
from skilltax.testing.tools import use_of
from skilltax.traces.json_values import parsed
from skilltax.traces.wire import api_of, read_request

_POLL_SEC = 0.02


class ScriptedServer:
    """Speaks Messages, Responses and Chat Completions. The script is called from many threads.

    If the script raises, the client gets a 400 and the `with` block raises that error at its end.
    """

    def __init__(self, script: Script, key: str | None = None) -> None:
        self.script = script
        self.key = key
        self.port = 0
        self.requests: list[ModelRequest] = []
        """Those that reached the script, in order of arrival."""
        self.rejected: list[ModelRequest] = []
        """Those that lacked the key."""
        self.errors: list[Exception] = []
        self._listener: _Listener | None = None
        self._switching = threading.Lock()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def start(self) -> None:
        """Listen. After `stop`, on the same port as before."""
        with self._switching:
            if self._listener is None:
                self._listener = _Listener(self)
                self.port = self._listener.server_address[1]
                serve = self._listener.serve_forever
                threading.Thread(target=serve, args=[_POLL_SEC], daemon=True).start()

    def stop(self) -> None:
        """Cut the open connections and refuse new ones. A script may call it."""
        with self._switching:
            if self._listener is not None:
                self._listener.cut()
                self._listener = None

    @contextmanager
    def outage(self) -> Iterator[None]:
        self.stop()
        try:
            yield
        finally:
            self.start()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        if self.errors:
            raise self.errors[0]


class _Listener(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, owner: ScriptedServer) -> None:
        super().__init__(("127.0.0.1", owner.port), _Handler)
        self.owner = owner
        self._open: set[socket.socket] = set()

    def process_request(self, request: Any, client_address: Any) -> None:
        self._open.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self._open.discard(request)
        super().close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # a client may leave at any time
            super().handle_error(request, client_address)

    def cut(self) -> None:
        self.shutdown()
        self.server_close()
        for connection in self._open.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Listener

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        self._send(failure(None, Fail(404)), status=404)

    def do_POST(self) -> None:
        owner, api, body = self.server.owner, api_of(self.path), parsed(self._body())
        if api is None or not isinstance(body, dict):
            status = 400 if api else 404
            self._send(failure(api, Fail(status)), status=status)
            return
        request = read_request(api, body)
        keys = (self.headers["x-api-key"], self.headers["authorization"])
        if owner.key is not None and keys[0] != owner.key and keys[1] != f"Bearer {owner.key}":
            owner.rejected.append(request)
            code = None if api == "messages" else "invalid_api_key"
            self._send(failure(api, Fail(401, "Invalid API key.", code)), status=401)
            return
        owner.requests.append(request)
        try:
            action = owner.script(request)
            if not isinstance(action, Action):
                raise TypeError(f"A script returns an action, such as Say, not {action!r}.")
            plan = (
                use_of(action, request) if isinstance(action, Shell | LoadSkill | Call) else action
            )
        except Exception as error:
            owner.errors.append(error)
            plan = Fail(400, f"The script failed: {error!r}")

        streamed = body.get("stream") is True
        match plan:
            case Fail(status=status):
                self._send(failure(api, plan), streamed and status == 200, status, plan.retry_after)
            case Drop() | Hang():
                if plan != Hang():
                    self._send(reply(request, "This reply is cut"), streamed, whole=False)
                if isinstance(plan, Hang):
                    self.rfile.read()
                self.close_connection = True
            case Say(text):
                self._send(reply(request, text), streamed)
            case use:
                self._send(reply(request, use), streamed)

    def _body(self) -> bytes:
        if self.headers["transfer-encoding"] != "chunked":
            return self.rfile.read(int(self.headers["content-length"] or 0))
        body = b""
        while size := int(self.rfile.readline().partition(b";")[0].strip() or b"0", 16):
            body += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return body

    def _send(
        self,
        answer: ScriptedReply,
        streamed: bool = False,
        status: int = 200,
        retry_after: float | None = None,
        whole: bool = True,
    ) -> None:
        chunks = answer.chunks(streamed)
        self.send_response(status)
        if retry_after is not None:
            self.send_header("retry-after", f"{retry_after:g}")
        if streamed:
            self.send_header("content-type", "text/event-stream")
            self.send_header("transfer-encoding", "chunked")
            self.end_headers()
            for chunk in [*chunks, b""] if whole else chunks[: len(chunks) // 2]:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        else:
            [data] = chunks
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(data)))
            self.end_headers()
            self.wfile.write(data if whole else data[: len(data) // 2])

"""A model server on loopback that answers with exact bytes, as real providers do."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


def said(text, model="m", finish="stop", **usage):
    """A Chat Completions reply."""
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish}
    usage = {"prompt_tokens": 1000, "completion_tokens": 10} | usage
    return 200, {"model": model, "choices": [choice], "usage": usage}


@contextmanager
def raw_server(script):
    """The script gets each request, and gives a status, a body and perhaps headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            text = self.rfile.read(int(self.headers["content-length"])).decode()
            headers = {name.lower(): value for name, value in self.headers.items()}
            request = SimpleNamespace(
                path=self.path, headers=headers, text=text, body=json.loads(text)
            )
            server.requests.append(request)
            status, body, *more = script(request)
            data = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for header in (more[0] if more else {}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()

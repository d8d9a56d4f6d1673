"""Run inside a box with no network: serve a loopback port from a unix socket, then start a command.

Usage: python -I -S bridge.py PORT SOCKET COMMAND...
It runs on the agent's Python, so it needs only the standard library of any Python 3.
"""

import os
import signal
import socket
import sys
import threading
from contextlib import suppress


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        for chunk in iter(lambda: source.recv(65536), b""):
            sink.sendall(chunk)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _join(inner: socket.socket, path: str) -> None:
    with inner, socket.socket(socket.AF_UNIX) as outer, suppress(OSError):
        inner.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        outer.connect(path)
        sending = threading.Thread(target=_copy, args=(inner, outer))
        sending.start()
        _copy(outer, inner)
        sending.join()


def _serve(listener: socket.socket, path: str) -> None:
    os.setsid()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):  # agents run `pkill python`
        signal.signal(number, signal.SIG_IGN)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
    folder, name = os.path.split(path)
    os.chdir(folder)  # a socket's address holds only about 100 bytes
    while True:
        with suppress(OSError, RuntimeError):
            threading.Thread(target=_join, args=(listener.accept()[0], name)).start()


def _main(port: str, path: str, *command: str) -> None:
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.bind(("127.0.0.1", int(port)))
    listener.listen(64)
    if os.fork() == 0:
        if os.fork() == 0:  # twice, so that the command has no child it did not start
            _serve(listener, path)
        os._exit(0)
    os.wait()
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec keeps that
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(command[0], error.strerror, sep=": ", file=sys.stderr)
        sys.exit(127)


if __name__ == "__main__":
    _main(*sys.argv[1:])

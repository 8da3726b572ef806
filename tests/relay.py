"""A stretch of network between a client and a loopback port, which can fail."""

import select
import socket
import threading
from contextlib import suppress

from tests.broker import free_port


class Relay:
    def __init__(self, target_port):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._flowing = threading.Event()
        self._target = ("127.0.0.1", target_port)

    def start(self):
        self._stopping = threading.Event()
        self._flowing.set()
        listener = socket.create_server(("127.0.0.1", self.port))
        self._thread = threading.Thread(target=self._run, args=[listener], daemon=True)
        self._thread.start()
        return self

    def stop(self):
        """Close every connection, and refuse new ones."""
        self._stopping.set()
        self._thread.join()

    def cut(self):
        """A pulled cable: nothing passes and nothing closes. After `heal`, the bytes come late."""
        self._flowing.clear()

    def heal(self):
        self._flowing.set()

    def _run(self, listener):
        peers = {}
        while not self._stopping.is_set():
            if not self._flowing.wait(0.02):
                continue
            for sock in select.select([listener, *peers], [], [], 0.02)[0]:
                if sock is listener:
                    near, far = listener.accept()[0], socket.create_connection(self._target)
                    peers |= {near: far, far: near}
                    for end in (near, far):
                        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                elif sock in peers and self._flowing.is_set():
                    with suppress(OSError):
                        if data := sock.recv(65536):
                            peers[sock].sendall(data)
                            continue
                    peers.pop(peers[sock]).close()
                    peers.pop(sock).close()
        for sock in (listener, *peers):
            sock.close()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
